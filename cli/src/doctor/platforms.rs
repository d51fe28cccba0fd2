//! Asks a real SYCL runtime for its platforms, through the C++ ABI. Runs in a child process.
//!
//! This way the adapter itself decides whether it supports the runtime's release, and the runtime
//! itself applies the allow-list and the device selector.

use std::ffi::c_void;
use std::path::Path;
use std::{mem, ptr};

use anyhow::{Result, ensure};
use libloading::Library;

/// `sycl::platform::get_platforms()`, which fills in and returns the vector that it is pointed to.
const GET_PLATFORMS: &[u8] = b"_ZN4sycl3_V18platform13get_platformsEv";
type GetPlatforms = extern "C" fn(*mut c_void) -> *mut c_void;
/// `sycl::platform::get_backend() const noexcept`.
const GET_BACKEND: &[u8] = b"_ZNK4sycl3_V18platform11get_backendEv";
type GetBackend = unsafe extern "C" fn(*const Platform) -> u8;
/// `sycl::backend::ext_oneapi_level_zero`.
const LEVEL_ZERO: u8 = 2;

pub const NO_PLATFORM: &str = "it shows no Level Zero device";

/// One `std::shared_ptr`, in each supported release.
type Platform = [usize; 2];

/// Succeeds if there is a Level Zero platform. The runtime lists only those that have a device.
pub fn find(runtime: &Path) -> Result<()> {
    // A `std::vector`: its start, its end, and the end of its capacity.
    let mut vector = [ptr::null::<Platform>(); 3];
    // SAFETY: a program would load the same library, which is never closed. The functions have
    // these types in the x86-64 ABI, and the vector outlives the thread that fills it.
    unsafe {
        let library = Box::leak(Box::new(Library::new(runtime)?));
        let get_platforms = *library.get::<GetPlatforms>(GET_PLATFORMS)?;
        let get_backend = *library.get::<GetBackend>(GET_BACKEND)?;
        // A C++ exception must not unwind through Rust frames. This thread has none, so the C++
        // runtime prints the exception and ends the process.
        let (mut thread, result) = (mem::zeroed(), (&raw mut vector).cast());
        let status = libc::pthread_create(&mut thread, ptr::null(), get_platforms, result);
        ensure!(status == 0, "cannot start a thread");
        libc::pthread_join(thread, ptr::null_mut());
        let [start, end, _] = vector;
        let count = (end.addr() - start.addr()).div_ceil(size_of::<Platform>());
        let found = (0..count).any(|index| get_backend(start.add(index)) == LEVEL_ZERO);
        ensure!(found, NO_PLATFORM);
    }
    Ok(())
}
