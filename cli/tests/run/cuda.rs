//! Choosing the cuda driver, tested with a mock of NVIDIA's `libcuda`.

use std::path::Path;
use std::process::Command;

use crate::doctor::{doctor, reports_failure};
use crate::harness::{Installation, ended, given, printed, refuses};

fn with_mock_cuda() -> Installation {
    let zepi = Installation::new();
    zepi.library(
        "libcuda.so.1",
        include_str!("../../../driver/tests/mock/libcuda.c"),
    );
    zepi
}

/// Lets `command` find the mock `libcuda` and a SYCL runtime, but no NVRTC.
fn on_gpu(zepi: &Installation, mut command: Command) -> Command {
    command.env("LD_LIBRARY_PATH", zepi.scratch.path());
    command.env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
    command
}

#[test]
fn auto_takes_a_gpu_that_has_an_nvrtc_and_otherwise_says_how_to_get_one() {
    let zepi = with_mock_cuda();
    let chosen = |options: &str, prefix: &Path| {
        let mut run = on_gpu(&zepi, zepi.run(options));
        ended(
            run.env("VIRTUAL_ENV", prefix)
                .args(["printenv", "ZEPI_DRIVER"]),
            0,
        )
    };
    let (driver, said) = chosen("", &given("ZEPI_TEST_NVRTC"));
    assert!(
        driver == "cuda" && said.contains("NVIDIA's GPU (--driver cuda)"),
        "{said}"
    );
    assert_eq!(chosen("--devices 2", &given("ZEPI_TEST_NVRTC")).0, "cpu");
    let (driver, said) = chosen("", "/nowhere".as_ref());
    assert!(
        driver == "cpu" && said.contains("run `zepi setup`"),
        "{said}"
    );
    assert_eq!(said.lines().count(), 1);
}

#[test]
fn nvrtc_is_found_in_a_wheel_and_in_the_cache() {
    let zepi = with_mock_cuda();
    let nvrtc = given("ZEPI_TEST_NVRTC");
    let wheel = zepi.link(
        "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib",
        nvrtc.join("lib"),
    );
    let cached = zepi.link("cache/nvrtc", &nvrtc).join("lib");
    for (variable, folder, lib) in [
        ("VIRTUAL_ENV", "venv", wheel),
        ("ZEPI_CACHE", "cache", cached),
    ] {
        let mut run = on_gpu(&zepi, zepi.run("--driver cuda"));
        run.env(variable, zepi.scratch.path().join(folder));
        let found = printed(run.args(["printenv", "ZEPI_NVRTC"]));
        assert_eq!(Path::new(&found), lib.join("libnvrtc.so.12"));
    }
}

#[test]
fn the_doctor_names_what_the_cuda_driver_lacks() {
    let zepi = with_mock_cuda();
    let doctor = || on_gpu(&zepi, doctor(&zepi, "--driver cuda"));
    reports_failure(
        &mut doctor(),
        "nvrtc",
        "there is no libnvrtc.so.13 or libnvrtc.so.12",
        "zepi setup",
    );
    reports_failure(
        doctor().env("ZEPI_NVRTC", "/no/such.so"),
        "nvrtc",
        "/no/such.so",
        "unset ZEPI_NVRTC",
    );
    for (variable, value, cause) in [
        ("MOCK_CUDA_GPUS", "0", "cuInit gave CUDA error 100"),
        ("MOCK_CUDA_VERSION", "11080", "driver is for CUDA 11"),
        ("MOCK_CUDA_CAPABILITY", "6", "compute capability below 7.0"),
    ] {
        reports_failure(doctor().env(variable, value), "driver", cause, "nvidia-smi");
    }
}

#[test]
fn without_a_gpu_the_cuda_driver_is_refused() {
    let zepi = with_mock_cuda();
    let mut run = on_gpu(&zepi, zepi.run("--driver cuda"));
    refuses(run.env("MOCK_CUDA_GPUS", "0"), 125, "found no NVIDIA GPU");
}
