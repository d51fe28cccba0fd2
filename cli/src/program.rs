//! Finds the program to run, and checks that the dynamic linker will honour `LD_AUDIT` for it.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::{env, fmt, io, ptr};

use anyhow::{Result, ensure};

use crate::problem::Problem;

/// A program that cannot be started.
#[derive(Debug)]
pub struct Unrunnable {
    name: PathBuf,
    cause: io::Error,
}

impl Unrunnable {
    pub fn new(name: &OsStr, cause: io::Error) -> Self {
        let name = name.into();
        Self { name, cause }
    }

    /// The exit status that a shell gives in the same case.
    pub fn status(&self) -> u8 {
        match self.cause.kind() {
            io::ErrorKind::NotFound => 127,
            _ => 126,
        }
    }
}

impl fmt::Display for Unrunnable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cannot run {}: {}", self.name.display(), self.cause)
    }
}

impl std::error::Error for Unrunnable {}

/// The absolute path of the file that a shell would run for `name`.
pub fn find(name: &OsStr) -> Result<PathBuf, Unrunnable> {
    let found = if name.as_bytes().contains(&b'/') {
        Path::new(name).metadata().map(|_| name.into())
    } else {
        let folders = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
        (env::split_paths(&folders).map(|folder| folder.join(name)))
            .find(|path| path.is_file() && has_mode(path, 0o111))
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not on PATH"))
    };
    (found.and_then(path::absolute)).map_err(|cause| Unrunnable::new(name, cause))
}

/// Refuses a program that gains privileges, since the dynamic linker ignores `LD_AUDIT` for it.
pub fn check_unprivileged(path: &Path) -> Result<()> {
    let privileged =
        path.is_file() && (has_mode(path, libc::S_ISUID | libc::S_ISGID) || has_capabilities(path));
    ensure!(
        !privileged,
        Problem::new(
            format!(
                "{} is setuid or setgid, or has file capabilities, so the dynamic linker would \
                 leave zepi out of it",
                path.display()
            ),
            "start zepi from inside it, as in `sudo zepi run -- PROGRAM`"
        )
    );
    Ok(())
}

fn has_mode(path: &Path, bits: u32) -> bool {
    (path.metadata()).is_ok_and(|file| file.permissions().mode() & bits != 0)
}

fn has_capabilities(path: &Path) -> bool {
    let attribute = c"security.capability";
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: both names are C strings, and with a size of zero nothing is written.
        unsafe { libc::getxattr(path.as_ptr(), attribute.as_ptr(), ptr::null_mut(), 0) > 0 }
    })
}
