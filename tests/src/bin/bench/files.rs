//! What the workers need compiled. It is kept beside the executable, and made again on a change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use zepi_tests::rig::{Front, kernels};

use crate::no_gpu;

pub fn folder() -> Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("bench-files");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// The file that `make` writes, under a name that tells its inputs.
fn kept(name: &str, inputs: impl Hash, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let path = folder()?.join(format!("{:016x}-{name}", hasher.finish()));
    if !path.exists() {
        let unfinished = path.with_extension(process::id().to_string());
        make(&unfinished)?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

fn compiled(name: &str, (file, text): (&str, &str), mut compiler: Command) -> Result<PathBuf> {
    kept(name, (text, format!("{compiler:?}")), |output| {
        eprintln!("Compiling tests/bench/{file} as {name}");
        let scratch = tempfile::tempdir()?;
        fs::write(scratch.path().join(file), text)?;
        compiler
            .arg(scratch.path().join(file))
            .arg("-o")
            .arg(output);
        let status = (compiler.status()).with_context(|| format!("cannot start {compiler:?}"))?;
        ensure!(status.success(), "{file} did not compile");
        Ok(())
    })
}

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
    compiled(&format!("sycl-{front}"), source, icpx)
}

pub fn residency(intels_libraries: &Path) -> Result<PathBuf> {
    let mut cc = Command::new("cc");
    cc.env_remove("LD_LIBRARY_PATH");
    cc.args([
        "-shared",
        "-fPIC",
        "-O2",
        "-Wall",
        "-Werror",
        "-Wl,--no-as-needed",
    ]);
    cc.arg(intels_libraries.join(no_gpu::DRIVER));
    let source = ("residency.c", include_str!("../../../bench/residency.c"));
    compiled("residency.so", source, cc)
}
