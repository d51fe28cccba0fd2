//! The configuration of one process: which plugin, and the variables that it and the driver read.

use std::path::PathBuf;
use std::{env, fmt, iter};

use super::Abi;
use crate::toolchain;

const IMMEDIATE_LISTS: &str = "UR_L0_USE_IMMEDIATE_COMMANDLISTS";

const OUR_PREFIXES: [&str; 5] = [
    "ZEPI_",
    "UR_",
    "SYCL_PI_LEVEL_ZERO_",
    "SYCL_UR_",
    "ZE_DEBUG",
];

/// Variables under those prefixes that a process does inherit.
const INHERITED: [&str; 7] = [
    "ZEPI_BATCH",
    "ZEPI_TEST_",
    "ZEPI_RUNTIME_",
    "ZEPI_TOOLCHAIN",
    "ZEPI_ZE_",
    "ZEPI_LOG",
    "ZEPI_SCHEDULE",
];

#[derive(Clone, Default)]
pub struct Setup {
    pub abi: Abi,
    variables: Vec<(&'static str, String)>,
}

/// The null driver, which runs no kernels but honours waits and pauses.
pub fn null() -> Setup {
    Setup::default().set("ZEPI_DRIVER", "null")
}

/// Returns `quick`, or `full` if `ZEPI_TEST_FULL` is set.
pub fn scale<T>(quick: T, full: T) -> T {
    if env::var_os("ZEPI_TEST_FULL").is_some() {
        full
    } else {
        quick
    }
}

/// The cpu driver, which really runs kernels.
pub fn cpu() -> Setup {
    Setup::default().set("ZEPI_DRIVER", "cpu")
}

/// Intel's own driver as `product`, with no GPU; see [`crate::no_gpu`]. Skipped where it cannot be fetched.
///
/// [`super::driver`] then sees nothing, but `ZEPI_LOG=trace` puts the calls in the report.
pub fn intel(product: &str) -> Setup {
    Setup::default().set("ZEPI_TEST_PRODUCT", product)
}

impl Setup {
    /// The product, if this is on Intel's driver.
    pub fn intel_product(&self) -> Option<&str> {
        self.get("ZEPI_TEST_PRODUCT")
    }

    pub fn on(self, abi: Abi) -> Self {
        Self { abi, ..self }
    }

    pub fn set(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.retain(|(name, _)| *name != variable);
        self.variables.push((variable, value.to_string()));
        self
    }

    pub fn get(&self, variable: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(name, _)| *name == variable)?;
        Some(value)
    }

    pub fn devices(self, count: usize) -> Self {
        self.set("ZEPI_DEVICES", count)
    }

    /// Hides optional features of the driver, given as a list with commas.
    pub fn withhold(self, features: &str) -> Self {
        let all = match self.get("ZEPI_WITHHOLD") {
            Some(earlier) => format!("{earlier},{features}"),
            None => features.to_owned(),
        };
        self.set("ZEPI_WITHHOLD", all)
    }

    pub fn withholds(&self, feature: &str) -> bool {
        (self.get("ZEPI_WITHHOLD")).is_some_and(|list| list.split(',').any(|it| it == feature))
    }

    /// Has the driver imitate one of Intel's products.
    pub fn profile(self, name: &str) -> Self {
        self.set("ZEPI_PROFILE", name)
    }

    /// This configuration as each of the products that the driver can imitate.
    pub fn on_each_product(self) -> Vec<Self> {
        let products = ["dg2", "dg2-lts", "mtl", "lnl", "pvc", "bmg"];
        Vec::from(products.map(|name| self.clone().profile(name)))
    }

    /// Sets `ZEPI_CHECK`, which turns USM pooling off, so that the driver sees every allocation and
    /// free.
    pub fn unpooled(self) -> Self {
        // Tests free memory under running commands, to show that the plugin keeps it.
        self.set("ZEPI_CHECK", 1)
            .set("ZEPI_CHECK_RULES", "all,-early-free")
    }

    /// This configuration with [`crate::mock_drivers::sharing`], if that can be built.
    pub fn with_sharing(self) -> Option<Self> {
        let driver = crate::mock_drivers::sharing()?;
        Some(self.set("ZE_ENABLE_ALT_DRIVERS", driver.display()))
    }

    pub fn regular_lists(self) -> Self {
        self.set(IMMEDIATE_LISTS, 0)
    }

    pub fn has_regular_lists(&self) -> bool {
        self.get(IMMEDIATE_LISTS) == Some("0")
    }

    /// Intel's plugin, or its adapter v1, in place of ours. Setting `ZEPI_TEST_STOCK` does this for
    /// every test.
    pub fn stock(self) -> Self {
        self.set("ZEPI_TEST_STOCK", 1)
    }

    /// Intel's adapter v2 in place of ours.
    pub fn stock_v2(self) -> Self {
        self.set("ZEPI_TEST_STOCK", 2)
    }

    /// Has UR's loader open Intel's OpenCL adapter of 2025.3 too, after ours.
    pub fn beside_opencl(self) -> Self {
        self.set("ZEPI_TEST_OPENCL", 1)
    }

    /// The program calls `zeInit` with these flags before the plugin is loaded.
    pub fn after_ze_init(self, flags: u32) -> Self {
        self.set("ZEPI_TEST_ZE_INIT", flags)
    }

    /// The front end must refuse to start. The body is then not run.
    pub fn refused(self) -> Self {
        self.set("ZEPI_TEST_REFUSED", 1)
    }

    /// Another loader of UR in place of the release's own.
    pub fn loader(self, path: &std::path::Path) -> Self {
        self.set("ZEPI_TEST_LOADER", path.display())
    }

    /// This configuration, and the same without `features`.
    pub fn and_without(self, features: &str) -> Vec<Self> {
        vec![self.clone(), self.withhold(features)]
    }

    /// This configuration with each way of submitting work: the default, without counter-based
    /// events, without in-order lists, and with regular command lists.
    pub fn on_each_path(self) -> Vec<Self> {
        vec![
            self.clone(),
            self.clone().withhold("counter-events"),
            self.clone().withhold("in-order-lists"),
            self.regular_lists(),
        ]
    }

    /// Makes this the configuration of the process, and returns the library to load.
    ///
    /// # Safety
    ///
    /// No other thread may use the environment meanwhile.
    pub(super) unsafe fn apply(&self) -> PathBuf {
        let among = |name: &str, prefixes: &[&str]| prefixes.iter().any(|p| name.starts_with(p));
        let strays = (env::vars_os().filter_map(|(name, _)| name.into_string().ok()))
            .filter(|name| among(name, &OUR_PREFIXES) && !among(name, &INHERITED));
        // SAFETY: the caller's promise. `vars_os` iterates over a copy.
        unsafe {
            strays.for_each(|name| env::remove_var(name));
            if self.intel_product().is_none() {
                env::set_var("ZE_ENABLE_ALT_DRIVERS", toolchain::built("libze_zepi.so"));
            }
            for (name, value) in &self.variables {
                env::set_var(name, value);
            }
        }
        if let Some(flags) = self.get("ZEPI_TEST_ZE_INIT") {
            super::ze::init(flags.parse().expect("flags"));
        }
        let (abi, stock) = (self.abi, env::var("ZEPI_TEST_STOCK").ok());
        let mut adapters = vec![match (abi, stock.as_deref()) {
            (Abi::Pi, None) => return toolchain::built("libpi_level_zero.so"),
            (Abi::Pi, _) => return abi.installed("lib/libpi_level_zero.so"),
            (_, None) => toolchain::built("libur_adapter_zepi.so"),
            (_, Some("2")) => abi.installed("lib/libur_adapter_level_zero_v2.so.0"),
            (_, Some(_)) => abi.installed("lib/libur_adapter_level_zero.so.0"),
        }];
        if self.get("ZEPI_TEST_OPENCL").is_some() {
            adapters.push(Abi::Ur2025_3.installed("lib/libur_adapter_opencl.so.0"));
        }
        let adapters = Vec::from_iter(adapters.iter().map(|it| it.as_os_str()));
        // SAFETY: the caller's promise.
        unsafe {
            env::set_var("UR_ADAPTERS_FORCE_LOAD", adapters.join(",".as_ref()));
            if let Some(stock) = stock {
                env::set_var(
                    "SYCL_UR_USE_LEVEL_ZERO_V2",
                    if stock == "2" { "1" } else { "0" },
                );
            }
        }
        let loader = self.get("ZEPI_TEST_LOADER").map(PathBuf::from);
        loader.unwrap_or_else(|| abi.installed("lib/libur_loader.so.0"))
    }
}

impl IntoIterator for Setup {
    type Item = Self;
    type IntoIter = iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        iter::once(self)
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.variables.iter().map(|(k, v)| format!("{k}={v}"));
        write!(f, "{} on {}", pairs.collect::<Vec<_>>().join(" "), self.abi)
    }
}
