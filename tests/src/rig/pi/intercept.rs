//! Puts a hook between the rig and every entry point, which sees each call as plain words.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use pi_sys::*;

use super::{Error, SLOTS, Table, call_with_words, slots};

pub(super) struct Signature {
    pub name: &'static str,
    /// The Rust type of each parameter, with a space between any two tokens.
    pub parameters: &'static [&'static str],
}

macro_rules! signatures {
    ($($slot:literal $name:ident($($argument:ident: $type:literal),*);)*) => {
        static SIGNATURES: [Signature; SLOTS] =
            [$(Signature { name: stringify!($name), parameters: &[$($type),*] }),*];

        fn stand_ins() -> [usize; SLOTS] {
            [$({
                extern "C" fn stand_in($($argument: usize),*) -> pi_result {
                    dispatch($slot, &[$($argument),*])
                }
                stand_in as *const () as usize
            }),*]
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/signatures.rs"));

/// The names of all entry points.
pub fn entry_points() -> impl Iterator<Item = &'static str> {
    SIGNATURES.iter().map(|signature| signature.name)
}

/// A call that the rig is making. The unused high bits of a narrow argument may be anything.
pub(super) struct Call<'a> {
    pub signature: &'static Signature,
    pub address: usize,
    pub words: &'a [usize],
}

impl Call<'_> {
    pub fn make(&self) -> pi_result {
        // SAFETY: these are the arguments that the rig passed, and its call is still under way.
        unsafe { call_with_words(self.address, self.words) }
    }
}

type Hook = Box<dyn FnMut(&Call) -> pi_result + Send>;
static HOOK: Mutex<Option<Hook>> = Mutex::new(None);
static ON: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn is_on() -> bool {
    ON.load(Relaxed)
}

pub(super) fn table() -> &'static Table {
    static TABLE: OnceLock<Table> = OnceLock::new();
    // SAFETY: each stand-in takes as many words as its slot's function, which the System V ABI
    // passes alike. Only an unsupported entry point, which the rig never calls so, takes floats.
    TABLE.get_or_init(|| unsafe { std::mem::transmute(stand_ins()) })
}

fn dispatch(slot: usize, words: &[usize]) -> pi_result {
    let (signature, address) = (&SIGNATURES[slot], slots()[slot]);
    let mut hook = HOOK.lock().unwrap();
    hook.as_mut().expect("a hook")(&Call {
        signature,
        address,
        words,
    })
}

/// Has `hook` make each call of `work`, which must call from one thread and not from callbacks.
pub(super) fn with_hook<T>(hook: Hook, work: impl FnOnce() -> T) -> T {
    *HOOK.lock().unwrap() = Some(hook);
    ON.store(true, Relaxed);
    let value = work();
    ON.store(false, Relaxed);
    value
}

/// Runs `work` as a caller does who tries each failed call once more. Also returns the first errors.
pub fn retrying<T>(work: impl FnOnce() -> T) -> (T, Vec<Error>) {
    let (sender, errors) = std::sync::mpsc::channel();
    let hook = move |call: &Call| {
        let (entry_point, code) = (call.signature.name, call.make());
        if code == PI_SUCCESS || entry_point == "piPluginGetLastError" {
            return code;
        }
        sender
            .send(Error { entry_point, code })
            .expect("the receiver outlives the work");
        call.make()
    };
    (with_hook(Box::new(hook), work), errors.try_iter().collect())
}
