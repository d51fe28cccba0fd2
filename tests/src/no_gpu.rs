//! Runs a program on Intel's real Level Zero driver, as a chosen product, with no GPU.
//!
//! In an undocumented mode, that driver checks arguments, compiles SPIR-V and encodes commands for
//! a named product, and then discards them. Nothing executes: waits return at once, and
//! `zeEventQueryStatus` mostly stays at "not ready".
//!
//! A C ABI test uses [`crate::harness::intel`]. Other programs use [`command`] or [`launcher`].

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::compiled;

/// Names the folder with the driver and the system libraries that it needs. `cargo xtask` sets it.
pub const LIBRARIES: &str = "ZEPI_TEST_INTEL";

/// Each product with its numbers of slices, sub-slices and execution units, which the driver only
/// reports.
pub const PRODUCTS: [(&str, &str); 6] = [
    ("bmg", "5x4x8"),
    ("dg2", "8x4x16"),
    ("pvc", "4x16x8"),
    ("lnl", "2x4x8"),
    ("mtl", "2x4x16"),
    ("adlp", "1x6x16"),
];

const SETTINGS: [(&str, &str); 7] = [
    ("NEOReadDebugKeys", "1"),
    ("NEO_CACHE_PERSISTENT", "0"),
    // 5 makes the driver encode commands and discard them. Some other values would open a socket.
    ("SetCommandStreamReceiver", "5"),
    // Debian builds the driver without the simulator's stream.
    ("UseAubStream", "0"),
    ("UseExternalAllocatorForSshAndDsh", "0"),
    // With no GPU, dg2 otherwise aborts at any image copy on an immediate list.
    ("EnableImmediateCmdListHeapSharing", "0"),
    // Makes the loader take its dispatch tables from the wrapper, and not directly from the driver.
    ("ZE_ENABLE_LOADER_DRIVER_DDI_PATH", "0"),
];

pub fn libraries() -> Result<PathBuf> {
    let folder = env::var_os(LIBRARIES).filter(|it| !it.is_empty());
    (folder.map(PathBuf::from)).with_context(|| format!("{LIBRARIES} is not set"))
}

/// Whether a test must return early because the driver could not be fetched. If so, prints a note.
pub fn is_missing() -> bool {
    let Err(why) = libraries() else { return false };
    // Not `eprintln!`, whose output is hidden for a test that passes.
    _ = writeln!(std::io::stderr(), "SKIPPED on Intel's driver: {why}");
    true
}

/// The library to name in `ZE_ENABLE_ALT_DRIVERS`: the driver, wrapped by
/// `tests/drivers/residency.c`.
pub fn driver() -> Result<PathBuf> {
    let source = ("residency.c", include_str!("../drivers/residency.c"));
    let mut cc = compiled::c_library();
    cc.arg("-Wl,--no-as-needed");
    cc.arg(libraries()?.join("libze_intel_gpu.so.1"));
    compiled::from_source("residency.so", source, cc)
}

/// The variables that load the driver and make it `product`.
pub fn variables(product: &str) -> Result<Vec<(&'static str, OsString)>> {
    let (_, shape) = (PRODUCTS.iter().find(|(name, _)| *name == product)).with_context(|| {
        let names = PRODUCTS.map(|(name, _)| name).join(", ");
        format!("{product:?} is none of the products {names}")
    })?;
    let mut variables = Vec::from(SETTINGS.map(|(name, value)| (name, value.into())));
    variables.extend([
        ("ProductFamilyOverride", product.into()),
        ("HardwareInfoOverride", shape.into()),
        ("ZE_ENABLE_ALT_DRIVERS", driver()?.into()),
        ("ZEPI_ZE_LOADER", libraries()?.join(LOADER).into()),
    ]);
    Ok(variables)
}

const LOADER: &str = "libze_loader.so.1";

/// The start of a command line that runs a program with the newer C library that the driver needs.
/// `runtime` is the `lib` folder of the program's DPC++ release.
pub fn dynamic_linker(runtime: &Path) -> Result<Vec<OsString>> {
    let libraries = libraries()?;
    // The toolchain's libraries would find their own, older versions of these first.
    let first = ["libstdc++.so.6", "libgcc_s.so.1", LOADER].map(|name| libraries.join(name));
    Ok(vec![
        libraries.join("ld-linux-x86-64.so.2").into(),
        "--library-path".into(),
        env::join_paths([&libraries, runtime])?,
        "--preload".into(),
        env::join_paths(first)?,
    ])
}

/// [`variables`] and [`dynamic_linker`] as the start of one command line. After `zepi run --`, it
/// replaces the driver that `zepi run` chose.
pub fn launcher(product: &str, runtime: &Path) -> Result<Vec<OsString>> {
    let assignments = (variables(product)?.into_iter())
        .map(|(name, value)| OsString::from_iter([name.into(), "=".into(), value]));
    let mut words = vec!["env".into()];
    words.extend(assignments.chain(dynamic_linker(runtime)?));
    Ok(words)
}

/// `program` on the driver as `product`. Variables that are set on the result afterwards win.
pub fn command(product: &str, runtime: &Path, program: &Path) -> Result<Command> {
    let linker = dynamic_linker(runtime)?;
    let mut command = Command::new(&linker[0]);
    command.args(&linker[1..]).arg(program);
    command.envs(variables(product)?);
    Ok(command)
}
