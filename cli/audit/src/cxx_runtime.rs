//! Keeps the C++ runtime new enough for the Level Zero loader and the OpenCL runtime.
//!
//! A process has one `libstdc++.so.6`, the first that it loads. Python's wheels load the system's,
//! and a library from conda, which needs the newer one that came with it, then fails to load.

use std::env;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub const NAME: &[u8] = b"libstdc++.so.6";

/// Returns the libraries that may need a newer C++ runtime: the Level Zero loader and, with the cpu
/// driver, the OpenCL runtimes.
pub fn users(is_cpu: bool) -> Vec<PathBuf> {
    let opencl = env::var_os("OCL_ICD_FILENAMES").filter(|_| is_cpu);
    let loader = zepi_settings::path("ZEPI_ZE_LOADER");
    (opencl.iter().flat_map(env::split_paths))
        .chain(loader)
        .collect()
}

/// Returns the newest C++ runtime that is installed next to one of `users`, if it is newer than
/// `candidate`. libstdc++ is backward compatible, so the program still works with it.
pub fn newer(users: &[PathBuf], candidate: &CStr) -> Option<CString> {
    let found = revision(Path::new(OsStr::from_bytes(candidate.to_bytes())))?;
    let with_revision = |runtime: PathBuf| Some((revision(&runtime)?, runtime));
    let theirs = users.iter().filter_map(|user| with_revision(beside(user)?));
    let (_, newest) = theirs.max().filter(|(revision, _)| *revision > found)?;
    CString::new(newest.into_os_string().into_vec()).ok()
}

fn beside(user: &Path) -> Option<PathBuf> {
    let mut folder = user.canonicalize().ok()?;
    folder.pop();
    // conda keeps the OpenCL runtime one level down.
    if folder.ends_with("intel-ocl-cpu") {
        folder.pop();
    }
    Some(folder.join(OsStr::from_bytes(NAME)))
}

/// The N of the `libstdc++.so.6.0.N` that `link` leads to.
fn revision(link: &Path) -> Option<u32> {
    let file = link.canonicalize().ok()?;
    let name = file.file_name()?.to_str()?;
    name.strip_prefix("libstdc++.so.6.0.")?.parse().ok()
}
