//! Finds zepi's own libraries.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::alias;
use crate::problem::Problem;

pub const AUDITOR: &str = "libzepi_audit.so";
pub const PLUGIN: &str = "libpi_level_zero.so";
pub const ADAPTER: &str = "libur_adapter_zepi.so";
pub const DRIVER: &str = "libze_zepi.so";
pub const LIBRARIES: [&str; 4] = [AUDITOR, PLUGIN, ADAPTER, DRIVER];

pub const REINSTALL: &str = "install zepi again, or in a checkout run `cargo build --release`";

/// The real path of this executable, whatever link it was started through.
pub fn executable() -> Result<PathBuf> {
    env::current_exe().context("cannot tell where zepi is installed")
}

/// The `PREFIX` of `PREFIX/bin/program`.
pub fn prefix_of(program: &Path) -> Option<PathBuf> {
    program.ancestors().nth(2).map(PathBuf::from)
}

/// The folder of the libraries: that of the executable in a build, else `PREFIX/lib/zepi`.
pub fn folder() -> Result<PathBuf> {
    let executable = executable()?;
    let beside = executable.parent().unwrap_or(&executable).to_owned();
    let installed = beside.parent().unwrap_or(&beside).join("lib/zepi");
    let has_any = |folder: &&PathBuf| LIBRARIES.iter().any(|name| folder.join(name).is_file());
    match [&beside, &installed].into_iter().find(has_any) {
        Some(folder) => Ok(folder.clone()),
        None => bail!(Problem::new(
            format!(
                "zepi's libraries are neither in {} nor in {}, as after `cargo install`, which \
                 brings the command alone",
                beside.display(),
                installed.display()
            ),
            "run `cargo uninstall zepi`, then `pip install .` in the checkout, or unpack the \
             tarball that `cargo xtask dist` makes",
        )),
    }
}

/// Returns the path of one of zepi's libraries, through a link if its real path cannot be put in a
/// list such as `LD_AUDIT`.
pub fn library(name: &str) -> Result<PathBuf> {
    let path = folder()?.join(name);
    ensure!(
        path.is_file(),
        Problem::new(format!("{} is missing", path.display()), REINSTALL)
    );
    Ok(alias::plain(path))
}
