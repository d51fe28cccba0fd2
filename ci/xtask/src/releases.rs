//! Fetches the releases of the SYCL runtime that use Unified Runtime.

use std::path::PathBuf;

use anyhow::Result;
use zepi_cache::{self as cache, store};

use crate::pypi;
use crate::toolchain::{Toolchain, require};

pub struct UrRelease {
    pub name: &'static str,
    version: &'static str,
    /// conda-forge has its compiler. Otherwise PyPI has the runtime and its headers.
    pub has_compiler: bool,
}

impl UrRelease {
    const fn with_compiler(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            has_compiler: true,
        }
    }

    const fn runtime(name: &'static str, version: &'static str) -> Self {
        Self {
            has_compiler: false,
            ..Self::with_compiler(name, version)
        }
    }
}

const OLDEST: UrRelease = UrRelease::runtime("2025.0", "2025.0.5");
const FOR_MOST_TESTS: UrRelease = UrRelease::with_compiler("2025.3", cache::DPCPP_UR);
pub const NEWEST: UrRelease = UrRelease::runtime("2026.2", "2026.2.1");

/// Those that `cargo xtask test` fetches.
pub const ALWAYS_TESTED: [UrRelease; 3] = [OLDEST, FOR_MOST_TESTS, NEWEST];

/// Oldest first.
pub const UR_RELEASES: [UrRelease; 7] = [
    OLDEST,
    UrRelease::with_compiler("2025.1", "2025.1.0"),
    UrRelease::with_compiler("2025.2", "2025.2.0"),
    FOR_MOST_TESTS,
    UrRelease::runtime("2026.0", "2026.0.0"),
    UrRelease::runtime("2026.1", "2026.1.2"),
    NEWEST,
];

impl UrRelease {
    /// Such as `ZEPI_TOOLCHAIN_2025_3` or `ZEPI_RUNTIME_2026_2`.
    fn variable(&self) -> String {
        let kind = if self.has_compiler {
            "TOOLCHAIN"
        } else {
            "RUNTIME"
        };
        format!("ZEPI_{kind}_{}", self.name.replace('.', "_"))
    }

    /// Returns the prefix that the release's variable names, or else the cache's.
    pub fn fetch(&self) -> Result<PathBuf> {
        let prefix = match cache::path_in(&self.variable()) {
            Some(prefix) => prefix,
            None if self.has_compiler => Toolchain::install(self.version)?,
            None => {
                let prefix = store::root()?.join(format!("runtime-{}", self.version));
                pypi::environment(&prefix, &[&format!("intel-sycl-rt=={}", self.version)])?;
                prefix
            }
        };
        require(&prefix, &["lib/libsycl.so", "lib/libur_loader.so.0"])?;
        Ok(prefix)
    }
}

/// What the tests need to find these releases.
pub fn variables(releases: &[UrRelease]) -> Result<Vec<(String, PathBuf)>> {
    (releases.iter())
        .map(|it| Ok((it.variable(), it.fetch()?)))
        .collect()
}

/// The variables of the releases that the benchmarks and the runs on a GPU use.
pub fn ur_variables() -> Result<Vec<(String, PathBuf)>> {
    variables(&[FOR_MOST_TESTS, NEWEST])
}
