//! Keeps the C++ runtime new enough for the Level Zero loader.
//!
//! A process has one `libstdc++.so.6`, the first that it loads. Python's wheels load the system's,
//! and a loader from conda, which needs the newer one beside it, then fails to load.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

pub const NAME: &[u8] = b"libstdc++.so.6";

/// The runtime beside `loader`, if it is newer than `candidate`. Newer ones serve older programs.
pub fn newer_beside(loader: &CStr, candidate: &CStr) -> Option<CString> {
    let [loader, candidate] =
        [loader, candidate].map(|it| Path::new(OsStr::from_bytes(it.to_bytes())));
    let found = revision(candidate)?;
    let beside = (loader.canonicalize().ok()?).with_file_name(OsStr::from_bytes(NAME));
    (revision(&beside)? > found).then(|| CString::new(beside.into_os_string().into_vec()).ok())?
}

/// The N of the `libstdc++.so.6.0.N` that `link` leads to.
fn revision(link: &Path) -> Option<u32> {
    let file = link.canonicalize().ok()?;
    let name = file.file_name()?.to_str()?;
    name.strip_prefix("libstdc++.so.6.0.")?.parse().ok()
}
