//! Keeps SPIR-V extensions that the runtime does not know away from it.
//!
//! Intel's runtime ends the process when it meets one, and has no query that lists them. Its reader
//! matches them by name, so a name that is nowhere in its library is one that it cannot know.

use std::ffi::CStr;
use std::sync::OnceLock;

use memchr::memmem;

use super::runtime;
use crate::backend::host;
use crate::diagnostic::error::Result;

/// Extensions that DPC++ commonly emits and that every runtime since 2024.2 reads. Most programs
/// use no others, and so skip the search.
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

/// The extension names in the runtime's library, if it can be read.
fn names_in_runtime() -> Option<Vec<String>> {
    let library = std::fs::read(host::library_of(runtime::get().set_pointer as *const ())?).ok()?;
    let name_at = |at: usize| CStr::from_bytes_until_nul(&library[at..]).ok();
    let names = memmem::find_iter(&library, "SPV_").filter_map(name_at);
    Some(names.map(|it| it.to_string_lossy().into()).collect())
}

pub fn check(extension: &str) -> Result<(), String> {
    static KNOWN: OnceLock<Vec<String>> = OnceLock::new();
    if COMMON.contains(&extension) {
        return Ok(());
    }
    let known = KNOWN.get_or_init(|| names_in_runtime().unwrap_or_default());
    // If the library lacks the common names, its SPIR-V reader is elsewhere and nothing can be
    // concluded.
    let has = |name: &str| known.iter().any(|it| it == name);
    if has(extension) || !COMMON.iter().all(|name| has(name)) {
        return Ok(());
    }
    Err(format!(
        "the OpenCL runtime does not know the SPIR-V extension {extension}"
    ))
}
