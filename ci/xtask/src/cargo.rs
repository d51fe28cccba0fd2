//! A `cargo` command for running the tests and tools that need zepi's libraries and a toolchain.

use std::process::Command;

use anyhow::Result;

use crate::toolchain::Toolchain;
use crate::workspace;

/// A cargo runner that adds the toolchain's libraries to `LD_LIBRARY_PATH` for the executables that
/// cargo runs. Setting it for cargo itself would also affect rustc and the linker.
const RUNNER: &str = r#"target.'cfg(all())'.runner = [
    'sh', '-c', 'LD_LIBRARY_PATH="$ZEPI_TOOLCHAIN/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$@"', 'sh']"#;

/// Builds zepi, and returns a `cargo` command whose executables can find zepi and the toolchain.
pub fn with_zepi(toolchain: &Toolchain) -> Result<Command> {
    let mut cargo = workspace::cargo()?;
    cargo.env("ZEPI_TEST_LIBS", workspace::build()?);
    cargo.envs(toolchain.variables()).args(["--config", RUNNER]);
    Ok(cargo)
}
