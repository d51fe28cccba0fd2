//! Every call of the plugin's PI functions. The methods here add no checks of their own.

/// Calls an entry point through the table, and records its name if it succeeds.
macro_rules! pi {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::rig::pi::table().$name.expect("every slot is filled");
        // SAFETY: each method passes pointers that are null or cover what the call touches, for
        // as long as it does. Handles may be anything, since the plugin promises to check them.
        let code = unsafe { function($($argument),*) };
        let slot = std::mem::offset_of!($crate::rig::pi::Table, $name) / size_of::<usize>();
        $crate::rig::pi::judge(slot, stringify!($name), code)
    }};
}

/// Calls an entry point whose last argument receives a new handle, which the rig then holds.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::ptr::null_mut();
        pi!($name($($argument,)* &mut out)).map(|()| $crate::rig::pi::handles::hold(out))
    }};
}

mod commands;
mod events;
mod handles;
mod intercept;
mod memory;
mod misuse;
mod native;
mod platform;
mod programs;
mod query;

use std::ffi::CStr;
use std::fmt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;
use pi_sys::*;

pub use commands::Stream;
pub use handles::*;
pub use intercept::{entry_points, retrying};
pub use memory::{ImageShape, Usm};
pub use misuse::{Impostors, Verdict, misusing};
pub use native::{NativeQueue, Ownership};
pub use programs::Argument;
pub use query::Query;

type Table = _pi_plugin_FunctionPointers;
const SLOTS: usize = size_of::<Table>() / size_of::<usize>();

static LIBRARY: OnceLock<Library> = OnceLock::new();
static TABLE: OnceLock<Table> = OnceLock::new();
static SUCCEEDED: [OnceLock<&str>; SLOTS] = [const { OnceLock::new() }; SLOTS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub entry_point: &'static str,
    pub code: pi_result,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned {}", self.entry_point, self.code.0)
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;

#[inline]
fn table() -> &'static Table {
    if intercept::is_on() {
        return intercept::table();
    }
    TABLE.get().expect("the plugin is initialised")
}

#[inline]
fn judge(slot: usize, entry_point: &'static str, code: pi_result) -> Result<()> {
    if code != PI_SUCCESS {
        return Err(Error { entry_point, code });
    }
    SUCCEEDED[slot].get_or_init(|| entry_point);
    Ok(())
}

/// The entry points that have returned `PI_SUCCESS` in this process.
pub fn succeeded() -> Vec<&'static str> {
    SUCCEEDED
        .iter()
        .filter_map(|it| it.get().copied())
        .collect()
}

pub(super) fn load(path: &Path) {
    // SAFETY: a PI plugin, which is made to be opened this way.
    LIBRARY.get_or_init(|| unsafe { Library::new(path) }.expect("the plugin loads"));
}

/// What `dlsym` finds in the plugin.
pub fn symbol(name: &str) -> Option<usize> {
    // SAFETY: the address is only read as a number.
    let found = unsafe { LIBRARY.get()?.get::<usize>(name.as_bytes()) };
    found.ok().map(|address| *address)
}

/// The addresses that `piPluginInit` put in the table.
pub fn slots() -> [usize; SLOTS] {
    // SAFETY: the table is a C struct of that many function pointers.
    unsafe { std::mem::transmute(*TABLE.get().expect("the plugin is initialised")) }
}

/// Calls `piPluginInit` as a runtime of this PI version does, and returns the plugin's version.
pub fn initialise_as(version: &CStr) -> Result<String> {
    let mut plugin = pi_plugin::default();
    for (i, &byte) in version.to_bytes().iter().enumerate() {
        // The runtime starts both fields at its own version.
        (plugin.PiVersion[i], plugin.PluginVersion[i]) = (byte as _, byte as _);
    }
    let entry_point = "piPluginInit";
    let address = symbol(entry_point).expect("the plugin exports piPluginInit");
    type Init = unsafe extern "C" fn(*mut pi_plugin) -> pi_result;
    // SAFETY: that is the function's signature, and the struct is whole.
    let code = unsafe { std::mem::transmute::<usize, Init>(address)(&mut plugin) };
    if code != PI_SUCCESS {
        return Err(Error { entry_point, code });
    }
    TABLE.get_or_init(|| plugin.PiFunctionTable);
    let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(&plugin.PluginVersion));
    Ok(text.expect("a C string").to_string_lossy().into_owned())
}

pub fn initialise() -> Result<()> {
    initialise_as(c"15.47").map(drop)
}

pub fn tear_down() -> Result<()> {
    // The runtime passes a flag that the header does not mention, and Intel's plugin sets it.
    let mut released = false;
    pi!(piTearDown((&raw mut released).cast()))?;
    assert!(released, "piTearDown did not set the runtime's flag");
    Ok(())
}

/// This thread's last-error text.
pub fn last_error() -> String {
    let mut text = null_mut();
    // The result repeats the error that the text describes, so the text is the sign of success.
    if TABLE.get().is_some() && pi!(piPluginGetLastError(&mut text)).is_err() && !text.is_null() {
        let slot = std::mem::offset_of!(Table, piPluginGetLastError) / size_of::<usize>();
        SUCCEEDED[slot].get_or_init(|| "piPluginGetLastError");
    }
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the plugin keeps the string until this thread's next error.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// Calls an entry point with 0 or null for every argument.
pub fn call_with_zeros(name: &str) -> pi_result {
    // SAFETY: the plugin promises to check for nulls.
    unsafe { call_with_words(symbol(name).expect("an entry point"), &[]) }
}

/// Calls the entry point at `address`, with zeros after `words`.
///
/// # Safety
///
/// The words must be arguments that the entry point can take.
unsafe fn call_with_words(address: usize, words: &[usize]) -> pi_result {
    #[rustfmt::skip]
    type Widest = unsafe extern "C" fn(
        usize, usize, usize, usize, usize, usize, usize,
        usize, usize, usize, usize, usize, usize, usize,
    ) -> pi_result;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] =
        std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    // SAFETY: in the System V ABI each integer or pointer takes one word and the caller cleans
    // up, so a callee ignores extra arguments. No entry point has more than these.
    unsafe {
        std::mem::transmute::<usize, Widest>(address)(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    }
}

/// The count and the pointer by which PI takes a list. An empty list is a null pointer.
fn list<T, Raw>(items: &[T]) -> (u32, *const Raw) {
    const { assert!(size_of::<T>() == size_of::<Raw>()) };
    match items {
        [] => (0, std::ptr::null()),
        _ => (items.len() as u32, items.as_ptr().cast()),
    }
}
