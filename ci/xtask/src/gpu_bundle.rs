//! `cargo xtask gpu-bundle`: one archive that tests and measures zepi on a machine with an NVIDIA GPU.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{announce, run};
use crate::releases::ur_variables;
use crate::toolchain::Toolchain;
use crate::{cargo, workspace};

const NAME: &str = "zepi-gpu";
const MOST_BYTES: u64 = 60_000_000;

pub fn pack() -> Result<()> {
    let (target, mut cargo) = (workspace::target()?, cargo::with_zepi(&Toolchain::get()?)?);
    let (folder, archive) = (target.join(NAME), target.join(format!("{NAME}.tar.xz")));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    announce("Compiling the tests and the benchmarks");
    let package = ["--release", "-p", "zepi-tests"];
    run(workspace::cargo()?
        .arg("build")
        .args(package)
        .args(["--bin", "bench"]))?;
    cargo.envs(ur_variables()?).arg("run").args(package);
    run(cargo.args(["--bin", "gpu-bundle", "--"]).arg(&folder))?;

    announce("Packing");
    let mut tar = Command::new("tar");
    // A large dictionary finds what the programs have in common.
    tar.env("XZ_OPT", "--threads=0 --lzma2=preset=2,dict=32MiB");
    tar.args(["--create", "--xz", "--sort=name", "--file"])
        .arg(&archive);
    run(tar.arg("--directory").arg(&target).arg(NAME))?;
    let size = archive.metadata()?.len();
    println!("{} ({} MB)", archive.display(), size.div_ceil(1_000_000));
    ensure!(
        size < MOST_BYTES,
        "the bundle should be under {MOST_BYTES} bytes"
    );
    Ok(())
}
