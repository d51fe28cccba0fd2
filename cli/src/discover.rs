//! Finds zepi's own libraries, and those that others install.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zepi_cache::{self as cache, path_in};

use crate::program;

const SYSTEM_FOLDERS: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// A library that is installed beside this executable.
pub fn own_library(name: &str) -> Result<PathBuf> {
    let executable = env::current_exe().context("cannot tell where zepi is installed")?;
    let path = executable.with_file_name(name);
    ensure!(
        path.is_file(),
        "{} is missing; zepi's libraries belong beside the command, \
         where `cargo build --release` puts them",
        path.display()
    );
    Ok(path)
}

/// The folders in which libraries for one program are looked for, the most fitting first.
pub struct Search(Vec<PathBuf>);

impl Search {
    /// `program` may be a launcher or a script, so the Python that it would start counts too.
    pub fn new(program: Option<&Path>) -> Self {
        let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let prefix_of = |program: &Path| program.ancestors().nth(2).map(PathBuf::from);
        let prefixes = [
            program.and_then(prefix_of),
            path_in("VIRTUAL_ENV"),
            path_in("CONDA_PREFIX"),
            path_in("CMPLR_ROOT"),
            path_in("ONEAPI_ROOT").map(|root| root.join("compiler/latest")),
            (program::find("python3".as_ref()).ok()).and_then(|python| prefix_of(&python)),
            // Where `pip install --user` puts a wheel's libraries.
            path_in("PYTHONUSERBASE").or_else(|| Some(path_in("HOME")?.join(".local"))),
        ];
        let cached = [cache::DPCPP_PI, cache::DPCPP_UR]
            .into_iter()
            .filter_map(|version| Some(cache::toolchain(&cache::root()?, version)))
            .filter(|prefix| cache::ready_mark(prefix).exists());
        let folders = (env::split_paths(&library_path))
            .filter_map(|folder| path::absolute(folder).ok())
            .chain(prefixes.iter().flatten().map(|prefix| prefix.join("lib")))
            .chain(SYSTEM_FOLDERS.map(PathBuf::from))
            .chain(cached.map(|prefix| prefix.join("lib")));
        Self(folders.collect())
    }

    pub fn loader(&self) -> Option<PathBuf> {
        self.first(&["libze_loader.so.1"])
    }

    /// Intel's OpenCL CPU runtime, which conda keeps in a folder of its own.
    pub fn opencl_runtime(&self) -> Option<PathBuf> {
        self.first(&["libintelocl.so", "intel-ocl-cpu/libintelocl.so"])
    }

    fn first(&self, names: &[&str]) -> Option<PathBuf> {
        (self.0.iter())
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .find(|path| path.is_file())
    }
}
