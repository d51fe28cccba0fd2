//! What is compared: zepi, Intel's plugins in several configurations, and a raw Level Zero loop.

use zepi_tests::harness::Abi;

use crate::cases::{Case, Kind};
use crate::environment::{Driver, Environment, Level};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Implementation {
    Zepi,
    /// Intel's PI plugin, or its UR adapter v1.
    Stock,
    StockV2,
    OpenCl,
    Raw,
}

impl Implementation {
    pub fn is_stock(self) -> bool {
        matches!(self, Self::Stock | Self::StockV2 | Self::OpenCl)
    }
}

type Variable = (&'static str, &'static str);

pub struct Backend {
    pub name: &'static str,
    /// `None` for the raw Level Zero loop.
    pub abi: Option<Abi>,
    pub implementation: Implementation,
    pub variables: &'static [Variable],
}

const REGULAR: Variable = ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "0");
const IMMEDIATE: Variable = ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1");
const IN_ORDER: Variable = ("UR_L0_USE_DRIVER_INORDER_LISTS", "1");
const BATCHED: Variable = ("UR_L0_V2_FORCE_BATCHED", "1");
/// The stock adapters choose code paths by the driver's version. This makes zepi's driver report a
/// version as recent as Intel's.
const RECENT_DRIVER: Variable = ("ZEPI_DRIVER_VERSION", "1.14.36035");

macro_rules! backends {
    ($($name:literal $implementation:ident $($abi:ident)? [$($variable:ident),*];)*) => {
        pub const BACKENDS: &[Backend] = &[$(Backend {
            name: $name,
            abi: [$(Some(Abi::$abi),)? None][0],
            implementation: Implementation::$implementation,
            variables: &[$($variable),*],
        }),*];
    };
}

backends! {
    "raw" Raw [];
    "pi/zepi" Zepi Pi [];
    "pi/default" Stock Pi [];
    "pi/immediate" Stock Pi [IMMEDIATE];
    "pi/in-order" Stock Pi [IMMEDIATE, IN_ORDER, RECENT_DRIVER];
    "pi/opencl" OpenCl Pi [];
    "2025.3/zepi" Zepi Ur2025_3 [];
    "2025.3/v1-regular" Stock Ur2025_3 [REGULAR];
    "2025.3/v1-immediate" Stock Ur2025_3 [IMMEDIATE];
    "2025.3/v1-in-order" Stock Ur2025_3 [IMMEDIATE, IN_ORDER, RECENT_DRIVER];
    "2025.3/v2" StockV2 Ur2025_3 [];
    "2025.3/opencl" OpenCl Ur2025_3 [];
    "2026.2/zepi" Zepi Ur2026_2 [];
    "2026.2/v1-immediate" Stock Ur2026_2 [IMMEDIATE];
    "2026.2/v2" StockV2 Ur2026_2 [];
    "2026.2/v2-batched" StockV2 Ur2026_2 [BATCHED];
    "2026.2/v2-with-args" StockV2 Ur2026_2 [RECENT_DRIVER];
}

impl Backend {
    /// Whether it is timed on this case.
    pub fn runs(&self, environment: Environment, case: &Case) -> bool {
        // 2026.2 comes with no compiler.
        let has_compiler = matches!(self.abi, Some(Abi::Pi | Abi::Ur2025_3));
        if environment.level == Level::Sycl && !has_compiler {
            return false;
        }
        match self.implementation {
            Implementation::Zepi => true,
            Implementation::OpenCl => environment.driver == Driver::Cpu,
            _ if matches!(case.kind, Kind::Scaling | Kind::Cpu) => false,
            // Level Zero forbids two threads to append to one command list at once.
            Implementation::Raw => case.name != "threads-one-queue",
            _ => environment.driver == Driver::Null || self.variables != [RECENT_DRIVER],
        }
    }

    /// The start of the platform name that a worker on this backend must report.
    pub fn platform(&self) -> &'static str {
        match (self.implementation, self.abi) {
            (Implementation::Zepi, _) => "zepi",
            (Implementation::Raw, _) => "Level Zero",
            (Implementation::OpenCl, _) => "Intel(R) OpenCL",
            (Implementation::Stock, Some(Abi::Pi)) => "Intel(R) Level-Zero",
            (Implementation::Stock, _) => "Intel(R) oneAPI Unified Runtime over Level-Zero",
            (Implementation::StockV2, _) => "Intel(R) oneAPI Unified Runtime over Level-Zero V2",
        }
    }
}
