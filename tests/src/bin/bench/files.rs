//! Compiles the kernels and the SYCL program that the workers run.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use zepi_tests::compiled::{from_source, kept};
use zepi_tests::rig::{Front, kernels};

pub fn kernels() -> Result<PathBuf> {
    let text = include_str!("../../../bench/kernels.cl");
    kept("kernels.spv", text, |path| {
        Ok(fs::write(path, kernels::BENCH.spirv())?)
    })
}

pub fn sycl_program(front: Front) -> Result<PathBuf> {
    let mut icpx = Command::new(front.installed("bin/icpx"));
    icpx.env(
        "ICPXCFG",
        front.installed("bin/x86_64-conda-linux-gnu-icpx.cfg"),
    );
    icpx.env("LD_LIBRARY_PATH", front.installed("lib"));
    icpx.args(["-fsycl", "-O2", "-Wall", "-Werror", "-pthread"]);
    let source = ("sycl.cpp", include_str!("../../../bench/sycl.cpp"));
    from_source(&format!("sycl-{front}"), source, icpx)
}
