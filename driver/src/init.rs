//! Starts the driver at the first `zeInit`, and stops it when the process exits.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::start_backend;
use crate::check::signal;
use crate::config::{self, Config};
use crate::diagnostic::error::Result;
use crate::diagnostic::report::{ALWAYS_LONG, say};
use crate::driver::{self, Driver};
use crate::fault::SUBMISSIONS_LEFT;
use crate::memory::guard;
use crate::{control, scheduler};

/// Starts the driver, the first time. `entry_points` are the names that `ZEPI_FAIL` may use.
pub fn initialise(entry_points: &[&str]) -> Result<&'static Driver> {
    static START: Once = Once::new();
    START.call_once(|| start(entry_points).unwrap_or_else(|problem| say(&problem)));
    driver::get()
}

fn start(entry_points: &[&str]) -> Result<(), String> {
    let (config, faults) = (Config::from_environment()?, config::faults(entry_points)?);
    let backend = start_backend(config.backend, &config)?;
    ALWAYS_LONG.store(config.profile.is_some(), Relaxed);
    if zepi_findings::enabled() || config.profile.is_some() {
        scheduler::observe_every_command();
        // After the backend has started, so that this handler runs before any of the backend's.
        signal::install()?;
    }
    zepi_findings::Coverage::Started.report();
    if zepi_findings::enabled() && config.backend == config::BackendKind::Cpu {
        driver::CHECK_FUNCTIONS.get_or_init(crate::sanitizer::hooks::functions);
    }
    scheduler::set_schedule(config.schedule, config.max_delay);
    faults.into_iter().for_each(control::inject);
    if let Some(count) = config.last_submission {
        SUBMISSIONS_LEFT.store(count.into(), Relaxed);
        scheduler::observe_every_command();
    }
    Driver::install(config, backend)?;
    // Exit handlers run last to first, so this one runs before those of the backend's libraries.
    // SAFETY: the handler stays mapped, since this library is never unloaded.
    unsafe { on_exit(stop, std::ptr::null_mut()) };
    Ok(())
}

unsafe extern "C" {
    /// Like `atexit`, and passes the exit status to the handler.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Finishes all work, before the libraries below the backend are torn down. If work has to be
/// dropped, the process does not exit with success.
extern "C" fn stop(status: c_int, _: *mut c_void) {
    let Ok(driver) = driver::get() else { return };
    // A forked child has no workers, and may have inherited locks that are taken.
    let mut has_dropped_work = false;
    if driver::is_in_first_process() {
        has_dropped_work = scheduler::drain_at_exit()
            .inspect_err(|it| say(it))
            .is_err();
        guard::check_quarantine(&*driver.backend);
    }
    driver.backend.close();
    if has_dropped_work && status == 0 {
        // SAFETY: from within a handler, glibc runs the remaining handlers and uses the new status.
        unsafe { libc::exit(libc::EXIT_FAILURE) }
    }
}
