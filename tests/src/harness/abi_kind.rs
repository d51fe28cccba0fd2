//! The three C ABIs of the plugin (PI and two releases of UR), and which one this process has
//! loaded.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::toolchain;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Abi {
    #[default]
    Pi,
    Ur2025_3,
    Ur2026_2,
}

static CHOSEN: OnceLock<Abi> = OnceLock::new();

/// The front end that this process has loaded.
#[inline]
pub fn current_abi() -> Abi {
    *CHOSEN.get().expect("a front end is loaded")
}

impl Abi {
    pub const ALL: &[Self] = &[Self::Pi, Self::Ur2025_3, Self::Ur2026_2];
    pub const PI: &[Self] = &[Self::Pi];
    pub const UR: &[Self] = &[Self::Ur2025_3, Self::Ur2026_2];

    pub fn named(name: &str) -> Self {
        let found = Self::ALL.iter().find(|it| it.to_string() == name);
        *found.unwrap_or_else(|| panic!("{name:?} is none of pi, 2025.3 and 2026.2"))
    }

    /// A path inside the runtime that has this interface.
    pub fn installed(self, path: &str) -> PathBuf {
        match self {
            Self::Pi => toolchain::installed(path),
            Self::Ur2025_3 => toolchain::installed_2025_3(path),
            Self::Ur2026_2 => toolchain::installed_2026_2(path),
        }
    }

    /// The names of the entry points, in the order of the installed list.
    pub fn declared(self) -> Vec<String> {
        let path = match self {
            Self::Pi => return toolchain::pi_entry_points(),
            Self::Ur2025_3 => "include/ur_api_funcs.def",
            Self::Ur2026_2 => "include/unified-runtime/ur_api_funcs.def",
        };
        let list = std::fs::read_to_string(self.installed(path)).expect("the runtime's list");
        (list.lines())
            .filter_map(|line| line.strip_prefix("_UR_API(")?.strip_suffix(')'))
            .filter(|name| !is_the_loaders_own(name))
            .map(String::from)
            .collect()
    }

    pub(super) fn choose(self) {
        assert_eq!(*CHOSEN.get_or_init(|| self), self, "one for each process");
    }
}

/// Whether UR's loader serves this entry point itself, so that no adapter has it.
pub(super) fn is_the_loaders_own(name: &str) -> bool {
    name.starts_with("urLoader") || name == "urDeviceGetSelected"
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pi => "pi",
            Self::Ur2025_3 => "2025.3",
            Self::Ur2026_2 => "2026.2",
        })
    }
}
