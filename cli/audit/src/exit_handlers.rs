//! Keeps Intel's OpenCL runtime usable until the process has ended, for the `cpu` driver.
//!
//! Exit handlers run newest first. The runtime is loaded after the program's globals are constructed,
//! so it would be torn down before their destructors, which may still launch kernels. Its calls of
//! `__cxa_atexit` are therefore bound to a function that registers nothing. That takes glibc 2.35.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const LA_FLG_BINDTO: c_uint = 1;
const LA_FLG_BINDFROM: c_uint = 2;

/// The driver opens a library of this name, which exists only if the handlers were left out.
pub const QUESTION: &[u8] = b"libzepi_opencl_has_no_exit_handlers.so";

static WERE_LEFT_OUT: AtomicBool = AtomicBool::new(false);

/// The library to open in place of [`QUESTION`].
pub fn answer() -> Option<&'static CStr> {
    WERE_LEFT_OUT.load(Relaxed).then_some(c"libc.so.6")
}

/// Which symbol bindings of the library with that file name [`la_symbind64`] is to see.
pub fn bindings_of(name: &[u8]) -> c_uint {
    match name {
        b"libc.so.6" => LA_FLG_BINDTO,
        _ if name.starts_with(b"libintelocl.so") || name.starts_with(b"libcommon_clang.so") => {
            LA_FLG_BINDFROM
        }
        _ => 0,
    }
}

extern "C" fn register_nothing() -> c_int {
    WERE_LEFT_OUT.store(true, Relaxed);
    0
}

/// Returns the address to which a symbol is bound.
///
/// # Safety
/// `symbol` points to a symbol, and `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_symbind64(
    symbol: *const libc::Elf64_Sym,
    _index: c_uint,
    _from: *mut usize,
    _to: *mut usize,
    flags: *mut c_uint,
    name: *const c_char,
) -> usize {
    /// The binding is for a call of `dlsym`, from any library.
    const LA_SYMB_DLSYM: c_uint = 8;
    // SAFETY: the dynamic linker passes a live symbol and flags, and a C string.
    unsafe {
        match CStr::from_ptr(name) == c"__cxa_atexit" && *flags & LA_SYMB_DLSYM == 0 {
            true => register_nothing as *const () as usize,
            false => (*symbol).st_value as usize,
        }
    }
}
