//! A typed function for each entry point. `build.rs` lists the signatures.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Error, Result};
use crate::harness::{Abi, current_abi};
use crate::toolchain::is_the_loaders_own;

pub(super) struct Entry {
    pub name: &'static str,
    pub names: &'static [&'static str],
    /// The Rust type of each parameter, with a space between any two tokens.
    pub types: &'static [&'static str],
    pub address: AtomicUsize,
    pub succeeded: AtomicBool,
    with_zeros: fn() -> Result<()>,
}

impl Entry {
    #[inline]
    fn judge(&self, raw: i32) -> Result<()> {
        if raw != 0 {
            return Err(Error::new(self.name, raw));
        }
        self.succeeded.store(true, Relaxed);
        Ok(())
    }
}

macro_rules! signatures {
    ($($name:ident($($argument:ident $label:literal $text:literal: $type:ty),*);)*) => {
        use super::*;
        use crate::harness::abi::intercept::{self, with_word, word};

        pub static ALL: &[&Entry] = &[$(&entries::$name),*];

        pub mod entries {
            use super::*;

            $(pub static $name: Entry = Entry {
                name: stringify!($name),
                names: &[$($label),*],
                types: &[$($text),*],
                address: AtomicUsize::new(0),
                succeeded: AtomicBool::new(false),
                // SAFETY: zeros are a value of any C type, and the front ends check for nulls.
                with_zeros: || unsafe { super::$name($(std::mem::zeroed::<$type>()),*) },
            };)*
        }

        $(#[inline]
        pub unsafe fn $name($($argument: $type),*) -> Result<()> {
            let entry = &entries::$name;
            let address = entry.address.load(Relaxed);
            assert!(address != 0, concat!("this front end has no ", stringify!($name)));
            type Function = unsafe extern "C" fn($($type),*) -> i32;
            // SAFETY: that is the entry point's signature. The caller vouches for the arguments,
            // and a hook for those that it replaces.
            entry.judge(unsafe {
                let function = std::mem::transmute::<usize, Function>(address);
                match intercept::is_on() {
                    false => function($($argument),*),
                    true => intercept::dispatch(entry, &[$(word($argument)),*], &|words| {
                        function($(with_word($argument, words.next())),*)
                    }),
                }
            })
        })*
    };
}

macro_rules! modules {
    ($($module:ident: $($sys:ident)::+;)*) => {$(
        #[allow(non_snake_case, non_upper_case_globals, unused_variables)]
        #[allow(clippy::too_many_arguments)]
        pub(super) mod $module {
            use $($sys)::+::*;

            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), "_signatures.rs"));
        }
    )*};
}

modules! {
    pi: pi_sys;
    ur_2025_3: ur_sys::v2025_3;
    ur_2026_2: ur_sys::v2026_2;
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    // As in `ur-sys`, the module of 2025.3 has only what differs from 2026.2. Of the rest, 2025.3
    // has those entry points that its loader exports.
    let (own, shared) = match current_abi() {
        Abi::Pi => (pi::ALL, &[][..]),
        Abi::Ur2025_3 => (ur_2025_3::ALL, ur_2026_2::ALL),
        Abi::Ur2026_2 => (ur_2026_2::ALL, &[][..]),
    };
    let is_shared =
        |it: &&&Entry| it.address.load(Relaxed) != 0 && own.iter().all(|own| own.name != it.name);
    let all = own.iter().chain(shared.iter().filter(is_shared));
    all.copied().filter(|it| !is_the_loaders_own(it.name))
}

/// The names of all entry points of this front end.
pub fn entry_points() -> impl Iterator<Item = &'static str> {
    entries().map(|entry| entry.name)
}

/// The entry points that have succeeded in this process.
pub fn succeeded() -> Vec<&'static str> {
    let all = [pi::ALL, ur_2025_3::ALL, ur_2026_2::ALL].concat();
    let did = |name: &&str| (all.iter()).any(|it| it.name == *name && it.succeeded.load(Relaxed));
    entry_points().filter(did).collect()
}

/// Calls an entry point with 0 or null for every argument.
pub fn call_with_zeros(name: &str) -> Result<()> {
    let entry = entries().find(|it| it.name == name);
    (entry.expect("an entry point").with_zeros)()
}
