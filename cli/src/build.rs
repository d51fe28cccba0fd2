//! `zepi build`: the process in which the `cpu` driver compiles modules, so that a crash of the
//! compiler does not end the program.

use std::io;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Result, ensure};
use libloading::Library;

use crate::installation::{self, DRIVER};
use crate::supervise::forbid_core_dump;

/// Goes on in a new process that is no child of the program, and has none of its files open. So a
/// program that waits for all its children, or for a pipe to be closed, does not wait for this one.
/// It has a session of its own, so that a Ctrl-C which the program handles fails no build.
fn detach() -> io::Result<()> {
    // SAFETY: the process has one thread, and owns no descriptor above 2.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::setsid(),
            _ => libc::_exit(0),
        };
    }
    Ok(())
}

pub fn serve() -> Result<()> {
    let is_for_driver = std::fs::metadata("/dev/stdin").is_ok_and(|it| it.file_type().is_socket());
    ensure!(is_for_driver, "only the driver runs `zepi build`");
    detach()?;
    // The driver reports a crash as a failed build, so a core dump is of no use.
    forbid_core_dump();
    // SAFETY: this is zepi's own driver, whose function has this type and no requirements.
    unsafe {
        let driver = Library::new(installation::library(DRIVER)?)?;
        driver.get::<extern "C" fn()>(b"zepiServeBuilds")?();
        // There is nothing to flush, and no need for the compiler's teardown.
        libc::_exit(0)
    }
}
