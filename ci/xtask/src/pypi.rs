//! Makes virtual environments of wheels from PyPI.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use zepi_cache::store;

use crate::process::{announce, install};

/// Makes sure that `prefix` holds the wheels and what they depend on.
pub fn environment(prefix: &Path, specs: &[&str]) -> Result<()> {
    let recipe = specs.join(" ");
    store::ensure(prefix, &recipe, || {
        announce(format!(
            "Installing {recipe} into {} (once)",
            prefix.display()
        ));
        install(Command::new("python3").args(["-m", "venv"]).arg(prefix))
            .context("install Python 3 with its venv module")?;
        install(
            Command::new(prefix.join("bin/python"))
                .args(["-m", "pip", "install", "--only-binary", ":all:"])
                .args(specs),
        )
        .with_context(|| format!("cannot install {recipe} from PyPI"))
    })
}
