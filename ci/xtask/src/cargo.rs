//! A `cargo` command for running the tests and tools that need zepi's libraries and a toolchain.

use std::process::Command;

use anyhow::Result;

use crate::toolchain::Toolchain;
use crate::workspace;

/// Gives the toolchain's libraries to the executables that cargo starts, but not to its compilers.
const RUNNER: &str = r#"target.'cfg(all())'.runner = [
    'sh', '-c', 'LD_LIBRARY_PATH="$ZEPI_TOOLCHAIN/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$@"', 'sh']"#;

/// Builds zepi, and gives a cargo whose executables find it and the toolchain.
pub fn with_zepi(toolchain: &Toolchain) -> Result<Command> {
    let mut cargo = workspace::cargo()?;
    cargo.env("ZEPI_TEST_LIBS", workspace::build()?);
    cargo.envs(toolchain.variables()).args(["--config", RUNNER]);
    Ok(cargo)
}
