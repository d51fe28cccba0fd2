//! An auditing library for glibc's dynamic linker; see rtld-audit(7).
//!
//! The SYCL runtime opens `libpi_level_zero.so` by an absolute path in its own folder, which no
//! search path can override. `zepi run` names this library in `LD_AUDIT`, and it then
//!
//! - answers a request for that plugin with the file that `ZEPI_PLUGIN` names;
//! - answers a request for `libze_loader.so.1` with `ZEPI_ZE_LOADER`, so that a program which calls
//!   Level Zero itself shares one loader with the plugin;
//! - ends a process that loads a SYCL runtime which would never ask for the plugin.
//!
//! This code runs inside the dynamic linker, in every child process. It keeps clear of
//! thread-local storage, and so of `std`'s printing.

use std::ffi::{CStr, CString, c_char, c_long, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

/// The search flag for a name as it was first asked for.
const LA_SER_ORIG: c_uint = 1;

/// The status with which `zepi run` reports failures of its own.
const CANNOT_RUN: i32 = 125;

/// The start of glibc's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    _base: usize,
    name: *const c_char,
}

struct Replacements {
    plugin: Option<CString>,
    loader: Option<CString>,
}

/// Read at the first call, before the program can change its environment.
fn replacements() -> &'static Replacements {
    static REPLACEMENTS: OnceLock<Replacements> = OnceLock::new();
    let path = |variable| {
        let value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
        CString::new(value.into_vec()).ok()
    };
    REPLACEMENTS.get_or_init(|| Replacements {
        plugin: path("ZEPI_PLUGIN"),
        loader: path("ZEPI_ZE_LOADER"),
    })
}

fn file_name(path: &CStr) -> &[u8] {
    let mut parts = path.to_bytes().rsplit(|&byte| byte == b'/');
    parts.next().unwrap_or_default()
}

/// Whether the name is that of a SYCL runtime whose major version is not 7.
fn is_unsupported_runtime(name: &[u8]) -> bool {
    (name.strip_prefix(b"libsycl.so."))
        .or_else(|| name.strip_prefix(b"libsycl-preview.so."))
        .is_some_and(|version| version != b"7" && !version.starts_with(b"7."))
}

/// Agrees on the first version of the auditing interface.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_latest: c_uint) -> c_uint {
    replacements();
    1
}

/// Gives the path to open in place of `name`.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    flag: c_uint,
) -> *const c_char {
    if flag != LA_SER_ORIG {
        return name;
    }
    // SAFETY: the dynamic linker passes a C string.
    let replacement = match file_name(unsafe { CStr::from_ptr(name) }) {
        b"libpi_level_zero.so" => &replacements().plugin,
        b"libze_loader.so.1" => &replacements().loader,
        _ => &None,
    };
    replacement.as_deref().map_or(name, CStr::as_ptr)
}

/// Looks at each library that has been mapped. Asks to see none of its symbol bindings.
///
/// # Safety
/// `map` points to a link map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(
    map: *const LinkMap,
    _namespace: c_long,
    _cookie: *mut usize,
) -> c_uint {
    // SAFETY: the dynamic linker passes a live link map, whose name is a C string.
    let path = unsafe { CStr::from_ptr((*map).name) };
    if replacements().plugin.is_some() && is_unsupported_runtime(file_name(path)) {
        let message = [
            b"zepi: the program loads ",
            path.to_bytes(),
            b", a SYCL runtime that cannot use zepi's plugin; \
              this version serves libsycl.so.7 of DPC++ 2024.2\n",
        ]
        .concat();
        // SAFETY: the pointer and length are those of one vector.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(CANNOT_RUN);
        }
    }
    0
}
