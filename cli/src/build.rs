//! `zepi build`: the child process in which the driver compiles a module when `ZEPI_ISOLATE_BUILDS`
//! is set, so that a crash of the compiler does not end the program.

use anyhow::{Result, ensure};
use libloading::Library;

use crate::installation::{self, DRIVER};
use crate::supervise::forbid_core_dump;

pub fn serve() -> Result<()> {
    // The parent reports a crash as a failed build, so a core dump is of no use.
    forbid_core_dump();
    // SAFETY: this is zepi's own driver, whose function has this type and no requirements.
    let answered = unsafe {
        let driver = Library::new(installation::library(DRIVER)?)?;
        driver.get::<extern "C" fn() -> bool>(b"zepiServeBuild")?()
    };
    ensure!(answered, "only the driver runs `zepi build`");
    // SAFETY: there is nothing to flush, and the driver need not wait for the compiler's teardown.
    unsafe { libc::_exit(0) }
}
