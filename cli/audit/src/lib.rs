//! An auditing library for glibc's dynamic linker; see rtld-audit(7).
//!
//! The SYCL runtime opens `libpi_level_zero.so` by an absolute path in its own folder, which no
//! search path can override. `zepi run` names this library in `LD_AUDIT`, and it then
//!
//! - answers a request for that plugin with the file that `ZEPI_PLUGIN` names;
//! - answers a request for Intel's Unified Runtime adapter with `ZEPI_ADAPTER`, and hides the second
//!   version of that adapter, and the plugin through which runtime 2024.2 would reach them;
//! - answers a request for `libze_loader.so.1` with `ZEPI_ZE_LOADER`, so that a program which calls
//!   Level Zero itself shares one loader with the plugin;
//! - swaps a C++ runtime that is older than that loader's, or the OpenCL runtime's, for the newest;
//! - leaves out the OpenCL runtime's exit handlers, for the `cpu` driver;
//! - ends a process that loads a SYCL runtime of a major version that zepi does not serve.
//!
//! This code runs inside the dynamic linker, in every child process. It keeps clear of
//! thread-local storage, and so of `std`'s printing.

mod cxx_runtime;
mod exit_handlers;

use std::ffi::{CStr, CString, c_char, c_long, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The search flag for a name as it was first asked for.
const LA_SER_ORIG: c_uint = 1;

/// The status with which `zepi run` reports failures of its own.
const CANNOT_RUN: i32 = 125;

/// A path that cannot be opened.
const NO_FILE: &CStr = c"/dev/null/hidden-by-zepi";

/// The start of glibc's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    _base: usize,
    name: *const c_char,
}

struct Replacements {
    plugin: Option<CString>,
    adapter: Option<CString>,
    loader: Option<CString>,
    /// The driver is `cpu`.
    is_cpu: bool,
    cxx_users: Vec<PathBuf>,
    /// `ZEPI_UR_RUNTIME` is set, so a SYCL runtime of an unknown newer version is accepted.
    forces_runtime: bool,
}

/// Read at the first call, before the program can change its environment.
fn replacements() -> &'static Replacements {
    static REPLACEMENTS: OnceLock<Replacements> = OnceLock::new();
    let path =
        |variable| CString::new(zepi_settings::path(variable)?.into_os_string().into_vec()).ok();
    let is_cpu = || {
        zepi_settings::text("ZEPI_DRIVER").is_some_and(|it| zepi_settings::normalize(&it) == "cpu")
    };
    REPLACEMENTS.get_or_init(|| Replacements {
        plugin: path("ZEPI_PLUGIN"),
        adapter: path("ZEPI_ADAPTER"),
        loader: path("ZEPI_ZE_LOADER"),
        is_cpu: is_cpu(),
        cxx_users: cxx_runtime::users(is_cpu()),
        forces_runtime: zepi_settings::text("ZEPI_UR_RUNTIME").is_some(),
    })
}

fn file_name(path: &CStr) -> &[u8] {
    let mut parts = path.to_bytes().rsplit(|&byte| byte == b'/');
    parts.next().unwrap_or_default()
}

/// Whether the name is that of a SYCL runtime which zepi cannot serve. Versions 8 and 9 each cover
/// several releases, which only the adapter can tell apart.
fn is_unsupported_runtime(name: &[u8]) -> bool {
    let version =
        (name.strip_prefix(b"libsycl.so.")).or_else(|| name.strip_prefix(b"libsycl-preview.so."));
    let major = version.and_then(|version| version.split(|&byte| byte == b'.').next());
    major.is_some_and(|major| match major {
        b"7" | b"8" | b"9" => false,
        [_, _, ..] => !replacements().forces_runtime,
        _ => true,
    })
}

/// Tells the dynamic linker that this library uses version 1 of the auditing interface.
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
    // SAFETY: the dynamic linker passes a C string.
    let (path, ours) = (unsafe { CStr::from_ptr(name) }, replacements());
    if flag != LA_SER_ORIG {
        let is_cxx = file_name(path) == cxx_runtime::NAME;
        let newer = is_cxx
            .then(|| cxx_runtime::newer(&ours.cxx_users, path))
            .flatten();
        // Leaked, because the dynamic linker uses the string after the call. This happens once for
        // each linker namespace.
        return newer.map_or(name, |newer| newer.into_raw());
    }
    let replacement = match file_name(path) {
        b"libpi_level_zero.so" => ours.plugin.as_deref(),
        b"libur_adapter_level_zero.so.0" => ours.adapter.as_deref(),
        b"libur_adapter_level_zero_v2.so.0" => ours.adapter.as_ref().map(|_| NO_FILE),
        // This plugin embeds an early UR loader. Runtime 2024.2 crashes at exit if an adapter
        // refuses that loader, as zepi's does.
        b"libpi_unified_runtime.so" => ours.adapter.as_ref().map(|_| NO_FILE),
        // OpenMP's offload library asks for the second name.
        b"libze_loader.so.1" | b"libze_loader.so" => ours.loader.as_deref(),
        exit_handlers::QUESTION => exit_handlers::answer(),
        _ => None,
    };
    replacement.map_or(name, CStr::as_ptr)
}

/// Called for each library that is loaded. Ends the process if it is an unsupported SYCL runtime.
/// Returns which of the library's symbol bindings are audited.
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
            b", a SYCL runtime that cannot use zepi; \
              this version serves those of DPC++ 2024.2 to 2026.2\n",
        ]
        .concat();
        // SAFETY: the pointer and length are those of one vector.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(CANNOT_RUN);
        }
    }
    match replacements().is_cpu {
        true => exit_handlers::bindings_of(file_name(path)),
        false => 0,
    }
}
