//! Gives a file a second path, through a symbolic link, if its own path cannot be put in a list
//! such as `LD_AUDIT` because it is too long or contains a separator.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use zepi_cache::path_in;

/// The separators of the lists, and the `$` that starts a dynamic linker token such as `$LIB`.
const SYNTAX: &[u8] = b":;,$";
/// Leaves room for a file name within the 254 bytes that glibc allows an entry of `LD_AUDIT`.
const LONGEST_FOLDER: usize = 230;

fn is_plain(folder: &Path) -> bool {
    let bytes = folder.as_os_str().as_bytes();
    bytes.len() <= LONGEST_FOLDER && !bytes.iter().any(|byte| SYNTAX.contains(byte))
}

/// Returns a path of `file` through a link to its folder, if one is needed and can be created.
/// Otherwise returns `file`.
pub fn plain(file: PathBuf) -> PathBuf {
    let through_link = || {
        let folder = file.parent().filter(|folder| !is_plain(folder))?;
        let runtime = path_in("XDG_RUNTIME_DIR").map(|folder| folder.join("zepi"));
        let mut places = [zepi_cache::root(), runtime].into_iter().flatten();
        let link = places.find_map(|place| link(folder, &place.join("links")))?;
        Some(link.join(file.file_name()?))
    };
    through_link().unwrap_or(file)
}

fn link(folder: &Path, place: &Path) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    folder.hash(&mut hasher);
    let link = Some(place.join(format!("{:016x}", hasher.finish()))).filter(|it| is_plain(it))?;
    // An earlier or a concurrent run may have made it, so only the result counts.
    _ = fs::create_dir_all(place).and_then(|()| symlink(folder, &link));
    (fs::read_link(&link).ok()? == folder).then_some(link)
}
