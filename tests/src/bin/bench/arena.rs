//! Where a case is measured, and who takes part.

use std::fmt;

use zepi_tests::rig::Front;

use crate::cases::{Case, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Boundary,
    Sycl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Null,
    /// Intel's, with no GPU.
    Intel,
    System,
    Cpu,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Arena {
    pub level: Level,
    pub driver: Driver,
}

impl Arena {
    pub const fn new(level: Level, driver: Driver) -> Self {
        Self { level, driver }
    }

    /// All arenas, given which of Intel's drivers is used.
    pub fn all(intels: Driver) -> [Self; 5] {
        [
            Self::new(Level::Boundary, Driver::Null),
            Self::new(Level::Sycl, Driver::Null),
            Self::new(Level::Boundary, intels),
            Self::new(Level::Sycl, intels),
            Self::new(Level::Sycl, Driver::Cpu),
        ]
    }

    /// As the command line has it.
    pub fn name(self) -> String {
        let level = match self.level {
            Level::Boundary => "boundary",
            Level::Sycl => "sycl",
        };
        let driver = match self.driver {
            Driver::Null => "null",
            Driver::Intel => "intel",
            Driver::System => "system",
            Driver::Cpu => "cpu",
        };
        format!("{level}-{driver}")
    }
}

impl fmt::Display for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.level {
            Level::Boundary => "At the boundary",
            Level::Sycl => "From SYCL",
        };
        let driver = match self.driver {
            Driver::Null => "the `null` engine",
            Driver::Intel => "Intel's driver with no GPU",
            Driver::System => "the system's driver",
            Driver::Cpu => "the `cpu` engine",
        };
        write!(f, "{level}, on {driver}")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    Zepi,
    /// The PI plugin, or UR's adapter v1.
    Stock,
    StockV2,
    OpenCl,
    Raw,
}

impl Maker {
    pub fn is_stock(self) -> bool {
        matches!(self, Self::Stock | Self::StockV2 | Self::OpenCl)
    }
}

type Variable = (&'static str, &'static str);

pub struct Contestant {
    pub name: &'static str,
    /// The raw loop has none.
    pub front: Option<Front>,
    pub maker: Maker,
    pub variables: &'static [Variable],
}

const REGULAR: Variable = ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "0");
const IMMEDIATE: Variable = ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1");
const IN_ORDER: Variable = ("UR_L0_USE_DRIVER_INORDER_LISTS", "1");
/// The stock adapters choose paths by the driver's version. Intel's own driver has a later one.
const RECENT_DRIVER: Variable = ("ZEPI_DRIVER_VERSION", "1.14.36035");

macro_rules! contestants {
    ($($name:literal $maker:ident $($front:ident)? [$($variable:ident),*];)*) => {
        pub const CONTESTANTS: &[Contestant] = &[$(Contestant {
            name: $name,
            front: [$(Some(Front::$front),)? None][0],
            maker: Maker::$maker,
            variables: &[$($variable),*],
        }),*];
    };
}

contestants! {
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
    "2026.2/v2-with-args" StockV2 Ur2026_2 [RECENT_DRIVER];
}

impl Contestant {
    /// Whether it is timed on this case.
    pub fn enters(&self, arena: Arena, case: &Case) -> bool {
        // 2026.2 comes with no compiler.
        let has_compiler = matches!(self.front, Some(Front::Pi | Front::Ur2025_3));
        if arena.level == Level::Sycl && !has_compiler {
            return false;
        }
        match self.maker {
            Maker::Zepi => true,
            Maker::OpenCl => arena.driver == Driver::Cpu,
            _ if matches!(case.kind, Kind::Crowd | Kind::Cpu) => false,
            // A list takes one thread at a time.
            Maker::Raw => case.name != "threads-one-queue",
            _ => arena.driver == Driver::Null || self.variables != [RECENT_DRIVER],
        }
    }

    /// How the name of its platform starts.
    pub fn platform(&self) -> &'static str {
        match (self.maker, self.front) {
            (Maker::Zepi, _) => "zepi",
            (Maker::Raw, _) => "Level Zero",
            (Maker::OpenCl, _) => "Intel(R) OpenCL",
            (Maker::Stock, Some(Front::Pi)) => "Intel(R) Level-Zero",
            (Maker::Stock, _) => "Intel(R) oneAPI Unified Runtime over Level-Zero",
            (Maker::StockV2, _) => "Intel(R) oneAPI Unified Runtime over Level-Zero V2",
        }
    }
}
