//! Loads, initialises and tears down a PI plugin.

pub(super) mod commands;
pub(super) mod invalid_calls;

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use libloading::Library;
use pi_sys::*;

use super::calls::pi::{ALL, entries};
use super::{Context, Device, Error, Event, Handle, Queue, Result};

const SLOTS: usize = size_of::<_pi_plugin_FunctionPointers>() / size_of::<usize>();

static LIBRARY: OnceLock<Library> = OnceLock::new();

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
pub fn slots() -> Vec<usize> {
    ALL.iter().map(|it| it.address.load(Relaxed)).collect()
}

/// Calls `piPluginInit` as a runtime of this PI version does, and returns the plugin's version.
pub fn initialise_as(version: &CStr) -> Result<String> {
    let mut plugin = pi_plugin::default();
    for (i, &byte) in version.to_bytes().iter().enumerate() {
        // The runtime starts both fields at its own version.
        (plugin.PiVersion[i], plugin.PluginVersion[i]) = (byte as _, byte as _);
    }
    let address = symbol("piPluginInit").expect("the plugin exports piPluginInit");
    type Init = unsafe extern "C" fn(*mut pi_plugin) -> pi_result;
    // SAFETY: that is the function's signature, and the struct is whole.
    let code = unsafe { std::mem::transmute::<usize, Init>(address)(&mut plugin) };
    if code != PI_SUCCESS {
        return Err(Error::new("piPluginInit", code.0));
    }
    // SAFETY: the table is a C struct of that many function pointers.
    let slots: [usize; SLOTS] = unsafe { std::mem::transmute(plugin.PiFunctionTable) };
    for (entry, address) in ALL.iter().zip(slots) {
        entry.address.store(address, Relaxed);
    }
    let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(&plugin.PluginVersion));
    Ok(text.expect("a C string").to_string_lossy().into_owned())
}

pub(super) fn tear_down() -> Result<()> {
    // The runtime passes a flag that the header does not mention, and Intel's plugin sets it.
    let mut released = false;
    pi!(piTearDown((&raw mut released).cast()))?;
    assert!(released, "piTearDown did not set the runtime's flag");
    Ok(())
}

pub(super) fn last_error() -> *const c_char {
    let (entry, mut text) = (&entries::piPluginGetLastError, null_mut());
    let is_bound = entry.address.load(Relaxed) != 0;
    // This call returns the code of the last error, so only a text shows that it worked.
    if is_bound && pi!(piPluginGetLastError(&mut text)).is_err() && !text.is_null() {
        entry.succeeded.store(true, Relaxed);
    }
    text
}

impl Context {
    /// A queue, for PI's properties without their final 0.
    pub fn queue_with(self, device: Device, properties: &[u64]) -> Result<Queue> {
        let mut ended = [properties, &[0, 0, 0]].concat();
        create!(pi! piextQueueCreate(self.raw(), device.raw(), ended.as_mut_ptr()))
    }
}

impl Event {
    pub fn set_status(self, status: i32) -> Result<()> {
        pi!(piEventSetStatus(self.raw(), status))
    }
}
