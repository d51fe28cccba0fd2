//! Runs `tests/bench/check_bench.cpp` on the `cpu` driver.

use anyhow::{Result, ensure};
use zepi_tests::sycl::{Runtime, compile_once};
use zepi_tests::toolchain::built;

fn main() -> Result<()> {
    let mut zepi = Runtime::Ur.command(built("zepi"));
    // With `--check`, a finding in any sample fails the run. The program sets the variable for each.
    zepi.args(["run", "--driver", "cpu", "--check", "--"]);
    let status = zepi
        .arg(compile_once(Runtime::Ur, "check_bench"))
        .status()?;
    ensure!(status.success(), "the benchmark failed");
    Ok(())
}
