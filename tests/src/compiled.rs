//! Files that tests and the benchmark compile when they run. Each is kept in the target folder, and
//! made again when its inputs change.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::toolchain::built;

pub fn folder() -> Result<PathBuf> {
    let folder = built("test-files");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// The file that `make` writes, under a name that contains a hash of its inputs.
pub fn kept(
    name: &str,
    inputs: impl Hash,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let path = folder()?.join(format!("{:016x}-{name}", hasher.finish()));
    if !path.exists() {
        let scratch = tempfile::tempdir_in(folder()?)?;
        let unfinished = scratch.path().join(name);
        make(&unfinished)?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

/// What `compiler` makes of a source, which is given as its file's name and its text.
pub fn from_source(
    name: &str,
    (file, text): (&str, &str),
    mut compiler: Command,
) -> Result<PathBuf> {
    kept(name, (text, format!("{compiler:?}")), |output| {
        eprintln!("Compiling {file} as {name}");
        let source = output.with_file_name(file);
        fs::write(&source, text)?;
        compiler.arg(source).arg("-o").arg(output);
        let status = (compiler.status()).with_context(|| format!("cannot start {compiler:?}"))?;
        ensure!(status.success(), "{file} did not compile");
        Ok(())
    })
}

/// The system's C compiler, set to make a shared library.
pub fn c_library() -> Command {
    let mut cc = Command::new("cc");
    cc.env_remove("LD_LIBRARY_PATH");
    cc.args(["-shared", "-fPIC", "-O2", "-Wall", "-Werror"]);
    cc
}
