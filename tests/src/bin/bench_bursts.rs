//! Runs `tests/bench/burst_bench.cpp` on the `null` driver's clock model.

use std::env;

use anyhow::{Result, ensure};
use zepi_tests::sycl::{Runtime, compile_once};
use zepi_tests::toolchain::built;

/// A submission costs the host what Intel's driver takes for an append, beyond our own driver's time.
const CLOCK_MODEL: &str = "1000,5000,1000";

fn main() -> Result<()> {
    let mut zepi = Runtime::Ur.command(built("zepi"));
    zepi.args(["run", "--driver", "null", "--"]);
    zepi.arg(compile_once(Runtime::Ur, "burst_bench"))
        .args(env::args_os().skip(1));
    let model = env::var("ZEPI_CLOCK_MODEL").unwrap_or(CLOCK_MODEL.into());
    println!("ZEPI_CLOCK_MODEL={model}\n");
    ensure!(
        zepi.env("ZEPI_CLOCK_MODEL", model).status()?.success(),
        "the benchmark failed"
    );
    Ok(())
}
