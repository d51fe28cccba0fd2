//! The small Level Zero drivers of `tests/drivers`, compiled on need.
//!
//! Each function gives the library to name in `ZE_ENABLE_ALT_DRIVERS`, or `None`, with a message, if
//! what it needs could not be fetched.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;

use crate::{compiled, no_gpu, toolchain};

const NPU: (&str, &str) = ("npu.c", include_str!("../drivers/npu.c"));

fn library(name: &str, source: (&str, &str), options: &[&OsStr]) -> Option<PathBuf> {
    let Some(headers) = toolchain::ze_include() else {
        // Not `eprintln!`, whose output is hidden for a test that passes.
        _ = writeln!(
            std::io::stderr(),
            "SKIPPED: {name} needs the Level Zero headers"
        );
        return None;
    };
    let mut cc = compiled::c_library();
    cc.arg("-isystem").arg(headers).args(options);
    Some(compiled::from_source(name, source, cc).expect("the mock driver compiles"))
}

/// Like Intel's NPU driver.
pub fn npu() -> Option<PathBuf> {
    library("npu.so", NPU, &[])
}

/// A GPU driver whose only device fails a query.
pub fn faulty_gpu() -> Option<PathBuf> {
    library("faulty-gpu.so", NPU, &["-DAS_GPU".as_ref()])
}

/// Intel's driver with no GPU, and with a Sysman for a card of two tiles.
pub fn intel_with_sysman() -> Option<PathBuf> {
    if no_gpu::is_missing() {
        return None;
    }
    let driver = no_gpu::driver().expect("Intel's driver");
    let source = ("sysman.c", include_str!("../drivers/sysman.c"));
    library(
        "sysman.so",
        source,
        &["-Wl,--no-as-needed".as_ref(), driver.as_ref()],
    )
}

/// zepi's driver, with the calls for bindless images, external semaphores and IPC events.
pub fn sharing() -> Option<PathBuf> {
    let source = ("sharing.c", include_str!("../drivers/sharing.c"));
    let driver = toolchain::built("libze_zepi.so");
    library(
        "sharing.so",
        source,
        &["-Wl,--no-as-needed".as_ref(), driver.as_ref()],
    )
}

/// zepi's driver wrapped by `tests/drivers/older_gpu.c`, which makes it behave like Intel's older
/// drivers.
pub fn older_gpu() -> PathBuf {
    let source = ("older_gpu.c", include_str!("../drivers/older_gpu.c"));
    let mut cc = compiled::c_library();
    cc.arg("-Wl,--no-as-needed");
    cc.arg(toolchain::built("libze_zepi.so"));
    compiled::from_source("older_gpu.so", source, cc).expect("the mock compiles")
}
