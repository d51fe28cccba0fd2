//! The description of one release of the SYCL runtime: its dispatch tables, slot by slot.

use std::sync::OnceLock;

use crate::prelude::*;

/// The slots of one table, in order. `api` names the release's declarations.
///
/// | Written | Is |
/// |---|---|
/// | `(module::urName)` | Our function, whose type the compiler compares with the header's |
/// | `urName` | Unsupported |
/// | `_` | A slot that is never called |
macro_rules! slots {
    (@ _) => { Slot { name: None, function: std::ptr::null() } };
    (@ (self::$name:ident)) => { slots!(@ $name = self::$name) };
    (@ ($module:ident::$name:ident)) => { slots!(@ $name = crate::$module::$name) };
    (@ $name:ident = $function:path) => {{
        let _same_type = [api::$name, $function];
        Slot { name: Some(stringify!($name)), function: $function as *const () }
    }};
    (@ $name:ident) => {{
        // On x86-64 a function may ignore the arguments that it is passed.
        extern "C" fn unsupported() -> ur_result_t {
            refuse::<Abi>(stringify!($name))
        }
        let _declared = api::$name;
        Slot { name: Some(stringify!($name)), function: unsupported as *const () }
    }};
    ($($slot:tt)*) => { &[$(slots!(@ $slot)),*] };
}

pub struct Release {
    /// The runtime's version, such as "2025.3".
    pub name: &'static str,
    pub version: ur_api_version_t,
    /// Whether Intel's adapters of this release leave a kernel's `assert` to the driver.
    pub native_assert: bool,
    /// The tables with their names, in the order of the combined dispatch table that every handle
    /// points to.
    pub tables: &'static [(&'static str, &'static [Slot])],
}

pub struct Slot {
    pub name: Option<&'static str>,
    pub function: *const (),
}

// SAFETY: the pointer is null or that of a function.
unsafe impl Sync for Slot {}

impl Release {
    pub fn entry_points(&self) -> impl Iterator<Item = &'static str> {
        let slots = self.tables.iter().flat_map(|(_, slots)| *slots);
        slots.filter_map(|slot| slot.name)
    }
}

/// Every handle points to the same dispatch table, so a process can have only one release.
pub static SERVED: OnceLock<&Release> = OnceLock::new();

pub fn served_release() -> Option<&'static Release> {
    SERVED.get().copied()
}
