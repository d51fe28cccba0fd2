//! Searches the usual installation folders for the Level Zero loader, OpenCL runtimes, NVRTC and
//! SYCL runtimes.

use std::collections::BTreeSet;
use std::env;
use std::path::{self, Path, PathBuf};

use zepi_cache::{self as cache, path_in};

use crate::installation::{self, prefix_of};
use crate::program;

/// The entries of the cache that `zepi setup` makes.
pub const LOADER_ENTRY: &str = "level-zero";
pub const OPENCL_ENTRY: &str = "opencl-cpu";

const SYSTEM_FOLDERS: [&str; 5] = [
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// The folders to search for one program's libraries, in order of preference.
pub struct Search(Vec<PathBuf>);

impl Search {
    /// `program` may be a launcher or a script, so the prefix of `python3` on `PATH` is searched
    /// too.
    pub fn new(program: Option<&Path>) -> Self {
        let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let compiler_of = |oneapi: PathBuf| oneapi.join("compiler/latest");
        let active = [
            program.and_then(prefix_of),
            path_in("VIRTUAL_ENV"),
            path_in("CONDA_PREFIX"),
            path_in("CMPLR_ROOT"),
            path_in("ONEAPI_ROOT").map(compiler_of),
            (installation::executable().ok()).and_then(|zepi| prefix_of(&zepi)),
            (program::find("python3".as_ref()).ok()).and_then(|python| prefix_of(&python)),
            // Where `pip install --user` puts a wheel's libraries.
            path_in("PYTHONUSERBASE").or_else(|| Some(path_in("HOME")?.join(".local"))),
        ];
        // Where oneAPI's installer puts it, for one user and for all.
        let oneapi = [path_in("HOME"), Some("/opt".into())]
            .map(|parent| Some(compiler_of(parent?.join("intel/oneapi"))));
        let cached = (cache::root().into_iter())
            .flat_map(|root| {
                [
                    root.join(LOADER_ENTRY),
                    root.join(OPENCL_ENTRY),
                    root.join(cache::NVRTC_ENTRY),
                    cache::toolchain(&root, cache::DPCPP_PI),
                    cache::toolchain(&root, cache::DPCPP_UR),
                ]
            })
            .filter(|prefix| cache::ready_mark(prefix).exists());
        let libraries = |prefix: PathBuf| prefix.join("lib");
        let folders = (env::split_paths(&library_path))
            .filter_map(|folder| path::absolute(folder).ok())
            .chain(active.into_iter().flatten().map(libraries))
            .chain(SYSTEM_FOLDERS.map(PathBuf::from))
            .chain(oneapi.into_iter().flatten().map(libraries))
            .chain(cached.map(libraries));
        Self(folders.collect())
    }

    pub fn loaders(&self) -> Vec<PathBuf> {
        self.files(&["libze_loader.so.1"])
    }

    /// Intel's OpenCL CPU runtime, which conda keeps in a folder of its own.
    pub fn opencl_runtimes(&self) -> Vec<PathBuf> {
        self.files(&["libintelocl.so", "intel-ocl-cpu/libintelocl.so"])
    }

    /// The newest release first. NVIDIA's wheels keep theirs in `site-packages`.
    pub fn nvrtcs(&self) -> Vec<PathBuf> {
        let pythons = (self.0.iter())
            .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten())
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
            .map(|entry| Path::new(&entry.file_name()).join("site-packages/nvidia"));
        let wheels = pythons.flat_map(|it| ["cu13/lib", "cuda_nvrtc/lib"].map(|lib| it.join(lib)));
        let places = BTreeSet::from_iter(wheels.chain([PathBuf::new()]));
        let named = |name: String| Vec::from_iter(places.iter().map(|place| place.join(&name)));
        (zepi_translator::nvrtc::MAJOR_VERSIONS.into_iter())
            .flat_map(|major| self.files(&named(zepi_translator::nvrtc::file_name(major))))
            .collect()
    }

    /// Each file that has one of these names, once.
    pub fn files(&self, names: &[impl AsRef<Path>]) -> Vec<PathBuf> {
        let mut seen = BTreeSet::new();
        (self.0.iter())
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .filter(|path| path.is_file() && seen.insert(path.canonicalize().ok()))
            .collect()
    }
}
