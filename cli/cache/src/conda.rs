//! Makes environments of conda-forge packages, with or without a conda on the machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{announce, install, works};
use crate::store;

const RATTLER: &str = "py-rattler==0.30.0";

/// Makes sure that `prefix` holds the packages.
pub fn environment(prefix: &Path, specs: &[&str]) -> Result<()> {
    let recipe = specs.join(" ");
    store::ensure(prefix, &recipe, || {
        announce(format!(
            "Installing {recipe} into {} (once)",
            prefix.display()
        ));
        create(prefix, specs).with_context(|| format!("cannot install {recipe} from conda-forge"))
    })
}

fn create(prefix: &Path, specs: &[&str]) -> Result<()> {
    let mut managers = ["micromamba", "mamba", "conda"].into_iter();
    match managers.find(|name| works(Command::new(name).arg("--version"))) {
        Some(manager) => install(
            Command::new(manager)
                .args([
                    "create",
                    "--yes",
                    "--override-channels",
                    "-c",
                    "conda-forge",
                    "-p",
                ])
                .arg(prefix)
                .args(specs),
        ),
        None => install(
            Command::new("python3")
                .env("PYTHONPATH", rattler()?)
                .args(["-c", include_str!("../rattler_install.py")])
                .args([prefix, &store::root()?.join("downloads")])
                .args(specs),
        ),
    }
}

/// The folder from which Python can import rattler, the library behind conda's own tools.
fn rattler() -> Result<PathBuf> {
    let folder = store::root()?.join("rattler");
    store::ensure(&folder, RATTLER, || {
        announce(format!(
            "No micromamba, mamba or conda is on PATH: fetching {RATTLER} from PyPI"
        ));
        let mut python = PathBuf::from("python3");
        if !works(Command::new(&python).args(["-m", "pip", "--version"])) {
            let venv = folder.join("venv");
            install(Command::new(&python).args(["-m", "venv"]).arg(&venv))
                .context("install micromamba, or Python 3 with pip or venv")?;
            python = venv.join("bin/python");
        }
        let pip = [
            "-m",
            "pip",
            "install",
            "--only-binary",
            ":all:",
            RATTLER,
            "--target",
        ];
        install(Command::new(python).args(pip).arg(&folder))
    })?;
    Ok(folder)
}
