//! Where a case is measured: through which API, and on which Level Zero driver.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Abi,
    Sycl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Null,
    /// Intel's driver, simulating a GPU that runs no kernels. See `zepi_tests::no_gpu`.
    Intel,
    System,
    Cpu,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Environment {
    pub level: Level,
    pub driver: Driver,
}

impl Environment {
    pub const fn new(level: Level, driver: Driver) -> Self {
        Self { level, driver }
    }

    /// Returns all environments. `intel_driver` is [`Driver::Intel`] or [`Driver::System`].
    pub fn all(intel_driver: Driver) -> [Self; 5] {
        [
            Self::new(Level::Abi, Driver::Null),
            Self::new(Level::Sycl, Driver::Null),
            Self::new(Level::Abi, intel_driver),
            Self::new(Level::Sycl, intel_driver),
            Self::new(Level::Sycl, Driver::Cpu),
        ]
    }

    /// The name by which `--in` selects it.
    pub fn name(self) -> String {
        let level = match self.level {
            Level::Abi => "boundary",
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

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.level {
            Level::Abi => "At the boundary",
            Level::Sycl => "From SYCL",
        };
        let driver = match self.driver {
            Driver::Null => "the `null` driver",
            Driver::Intel => "Intel's driver with no GPU",
            Driver::System => "the system's driver",
            Driver::Cpu => "the `cpu` driver",
        };
        write!(f, "{level}, on {driver}")
    }
}
