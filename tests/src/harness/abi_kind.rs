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
            _ => toolchain::installed_release(&self.to_string(), path),
        }
    }

    /// The names of the entry points, in the order of the installed list.
    pub fn declared(self) -> Vec<String> {
        match self {
            Self::Pi => toolchain::pi_entry_points(),
            _ => toolchain::ur_entry_points(&self.to_string()),
        }
    }

    pub(super) fn choose(self) {
        assert_eq!(*CHOSEN.get_or_init(|| self), self, "one for each process");
    }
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
