//! The paths of the built libraries and the toolchains, which `cargo xtask` passes in environment
//! variables.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// With these, the user chooses among the system's drivers and devices.
pub const CHOOSING: [&str; 2] = ["ZE_ENABLE_ALT_DRIVERS", "ZE_AFFINITY_MASK"];

fn folder(variable: &str) -> PathBuf {
    match env::var_os(variable) {
        Some(path) => path.into(),
        None => panic!("{variable} is not set: use `cargo xtask test` or `cargo xtask bench`"),
    }
}

/// One of the project's release-built files.
pub fn built(name: &str) -> PathBuf {
    folder("ZEPI_TEST_LIBS").join(name)
}

/// A path inside the installation of DPC++ 2024.2.
pub fn installed(path: &str) -> PathBuf {
    folder("ZEPI_TOOLCHAIN").join(path)
}

/// A path inside a release that uses Unified Runtime, such as "2025.1".
pub fn installed_release(release: &str, path: &str) -> PathBuf {
    let suffix = release.replace('.', "_");
    let with_compiler = env::var_os(format!("ZEPI_TOOLCHAIN_{suffix}")).map(PathBuf::from);
    (with_compiler.unwrap_or_else(|| folder(&format!("ZEPI_RUNTIME_{suffix}")))).join(path)
}

/// The folder that holds a release's `ur_api.h`.
pub fn ur_headers(release: &str) -> PathBuf {
    let folders = ["include", "include/sycl", "include/unified-runtime"];
    (folders.iter().map(|it| installed_release(release, it)))
        .find(|it| it.join("ur_api.h").exists())
        .expect("each release has the header")
}

/// The entry points that a release's loader passes to an adapter, in the order of the installed list.
pub fn ur_entry_points(release: &str) -> Vec<String> {
    let path = ur_headers(release).join("ur_api_funcs.def");
    let list = std::fs::read_to_string(path).expect("the runtime's list");
    (list.lines())
        .filter_map(|line| line.strip_prefix("_UR_API(")?.strip_suffix(')'))
        .filter(|name| !is_the_loaders_own(name))
        .map(String::from)
        .collect()
}

/// Whether UR's loader serves this entry point itself, so that no adapter has it.
pub(crate) fn is_the_loaders_own(name: &str) -> bool {
    name.starts_with("urLoader") || name == "urDeviceGetSelected"
}

/// Passes a macro the releases of Unified Runtime before the newest, each as the name of a test and
/// as text. Those that `cargo xtask test` does not fetch have `#[ignore]`.
#[macro_export]
macro_rules! for_older_releases {
    ($tests:ident) => {
        $tests! {
            ur_2025_0 "2025.0"
            #[ignore = "`cargo xtask releases` runs it"] ur_2025_1 "2025.1"
            #[ignore = "`cargo xtask releases` runs it"] ur_2025_2 "2025.2"
            ur_2025_3 "2025.3"
            #[ignore = "`cargo xtask releases` runs it"] ur_2026_0 "2026.0"
            #[ignore = "`cargo xtask releases` runs it"] ur_2026_1 "2026.1"
        }
    };
}

/// A path inside the installation of MPICH.
pub fn mpi(path: &str) -> PathBuf {
    folder("ZEPI_MPI").join(path)
}

/// A path inside the installation of oneDNN 3.9.
pub fn onednn(path: &str) -> PathBuf {
    folder("ZEPI_ONEDNN").join(path)
}

/// NVRTC's library.
pub fn nvrtc() -> PathBuf {
    folder("ZEPI_TEST_NVRTC").join("lib/libnvrtc.so.12")
}

/// The official Level Zero loader.
pub fn ze_loader() -> PathBuf {
    folder("ZEPI_ZE_LOADER")
}

/// The folder that holds `level_zero/`, where the headers are installed.
pub fn ze_include() -> Option<PathBuf> {
    (env::var_os("ZEPI_ZE_INCLUDE").map(PathBuf::from))
        .filter(|folder| folder.join("level_zero").is_dir())
}

/// Runs a tool to its end and returns what it printed. Panics with its complaint if it fails.
pub fn output_of(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The names in the installed `pi.def`, in the order of the table's slots.
pub fn pi_entry_points() -> Vec<String> {
    let path = installed("include/sycl/detail/pi.def");
    let list = std::fs::read_to_string(path).expect("DPC++ installs pi.def");
    (list.lines())
        .filter_map(|line| line.trim().strip_prefix("_PI_API(")?.strip_suffix(')'))
        .map(String::from)
        .collect()
}
