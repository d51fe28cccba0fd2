//! Keeps SPIR-V extensions that the runtime does not know away from it.
//!
//! Intel's runtime ends the process when it meets one, and has no query that lists them. Its reader
//! matches them by name, so a name that is nowhere in its library is one that it cannot know.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use memchr::memmem;

use super::runtime::Runtime;

/// What DPC++ commonly emits and every runtime since 2024.2 reads. These spare most programs the
/// search.
const COMMON: [&str; 10] = [
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_INTEL_fp_fast_math_mode",
    "SPV_INTEL_global_variable_decorations",
    "SPV_INTEL_optnone",
    "SPV_INTEL_subgroups",
    "SPV_INTEL_unstructured_loop_controls",
    "SPV_KHR_expect_assume",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
];

/// The extension names in the runtime's library; none if it cannot be read.
fn names_in(runtime: &Runtime) -> Option<Vec<String>> {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves a C string in it when it succeeds.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(runtime.set_pointer as *const _, &mut info) != 0;
        found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    let library = std::fs::read(OsStr::from_bytes(path.to_bytes())).ok()?;
    let names = memmem::find_iter(&library, "SPV_")
        .filter_map(|at| CStr::from_bytes_until_nul(&library[at..]).ok());
    Some(
        names
            .map(|name| name.to_string_lossy().into_owned())
            .collect(),
    )
}

pub fn check(runtime: &Runtime, extension: &str) -> Result<(), String> {
    static KNOWN: OnceLock<Vec<String>> = OnceLock::new();
    if COMMON.contains(&extension) {
        return Ok(());
    }
    let known = KNOWN.get_or_init(|| names_in(runtime).unwrap_or_default());
    // A library without the common names keeps its reader elsewhere, and tells us nothing.
    let has = |name: &str| known.iter().any(|it| it == name);
    if has(extension) || !COMMON.iter().all(|name| has(name)) {
        return Ok(());
    }
    Err(format!(
        "the OpenCL runtime does not know the SPIR-V extension {extension}"
    ))
}
