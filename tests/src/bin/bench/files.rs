//! Compiles the kernels and the SYCL program that the workers run.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use zepi_tests::compiled::{from_source, kept};
use zepi_tests::harness::{Abi, kernels};

pub fn kernels() -> Result<PathBuf> {
    let text = include_str!("../../../bench/kernels.cl");
    kept("kernels.spv", text, |path| {
        Ok(fs::write(path, kernels::BENCH.spirv())?)
    })
}

pub fn sycl_program(abi: Abi) -> Result<PathBuf> {
    let mut icpx = Command::new(abi.installed("bin/icpx"));
    icpx.env(
        "ICPXCFG",
        abi.installed("bin/x86_64-conda-linux-gnu-icpx.cfg"),
    );
    icpx.env("LD_LIBRARY_PATH", abi.installed("lib"));
    icpx.args(["-fsycl", "-O2", "-Wall", "-Werror", "-pthread"]);
    let source = ("sycl.cpp", include_str!("../../../bench/sycl.cpp"));
    from_source(&format!("sycl-{abi}"), source, icpx)
}
