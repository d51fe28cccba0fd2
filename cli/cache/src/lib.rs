//! The cache of downloaded tools and libraries, which `zepi setup` and `cargo xtask` share: its
//! location, the package versions, and how entries are installed.

pub mod conda;
pub mod process;
pub mod store;

use std::path::{self, Path, PathBuf};

/// The DPC++ release that the PI plugin is tested with.
pub const DPCPP_PI: &str = "2024.2.1";
/// The DPC++ release that the Unified Runtime adapter is tested with.
pub const DPCPP_UR: &str = "2025.3.2";
/// The Level Zero loader that zepi is tested with, as conda names it.
pub const LOADER_PACKAGE: &str = "level-zero=1.33.1";

/// The loader that `zepi setup` fetches. Later builds need a C++ runtime from GCC 14, which a Python
/// interpreter that is already running cannot switch to.
pub const PORTABLE_LOADER_PACKAGE: &str = "level-zero=1.29.0";

/// The NVRTC that is fetched. It serves drivers for CUDA 12 and 13, and older GPUs than 13's does.
pub const NVRTC_PACKAGE: &str = "cuda-nvrtc=12.9";
/// The entry of the cache that holds it.
pub const NVRTC_ENTRY: &str = "nvrtc";

/// Returns the path in a variable, made absolute. A blank variable counts as unset.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    path::absolute(zepi_settings::path(variable)?).ok()
}

/// `ZEPI_CACHE`, or else `zepi` in the user's cache folder.
pub fn root() -> Option<PathBuf> {
    path_in("ZEPI_CACHE")
        .or_else(|| Some(path_in("XDG_CACHE_HOME")?.join("zepi")))
        .or_else(|| Some(path_in("HOME")?.join(".cache/zepi")))
}

/// The conda environment with DPC++, its OpenCL runtime and the Level Zero loader.
pub fn toolchain(root: &Path, version: &str) -> PathBuf {
    root.join(format!("dpcpp-{version}"))
}

/// The file that is written last when `entry` is installed. An entry without it is incomplete.
pub fn ready_mark(entry: &Path) -> PathBuf {
    entry.join(".zepi-ready")
}
