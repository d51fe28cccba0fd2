//! An installed release of the SYCL runtime that uses Unified Runtime.

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Clone)]
pub struct Release {
    /// Such as "2025.3".
    pub name: String,
    pub prefix: PathBuf,
    /// The Rust declarations of its header, once they are generated.
    pub declarations: String,
}

impl Release {
    pub fn parse(argument: &str) -> Result<Self> {
        let (name, prefix) = argument.split_once('=').context("it has no `=`")?;
        Ok(Self {
            name: name.into(),
            prefix: prefix.into(),
            declarations: String::new(),
        })
    }

    /// The name of its module in `ur-sys`.
    pub fn module(&self) -> String {
        format!("v{}", self.name.replace('.', "_"))
    }

    /// Releases keep UR's headers in different folders.
    pub fn header(&self, file: &str) -> Result<PathBuf> {
        let folders = ["include", "include/sycl", "include/unified-runtime"];
        (folders.iter().map(|it| self.prefix.join(it).join(file)))
            .find(|path| path.exists())
            .with_context(|| format!("{} has no {file}", self.prefix.display()))
    }
}
