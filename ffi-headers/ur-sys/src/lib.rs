//! C declarations of Unified Runtime, for each DPC++ release that zepi serves.
//!
//! The module of the newest release is whole. Every other has only what differs from it, and
//! re-exports the rest, so a type that did not change is one Rust type. The functions are declared
//! for their types alone: nothing links to them.
//!
//! C enums are integer newtypes, so a value that these headers do not know is still sound.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clashing_extern_declarations)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
pub mod layouts;
pub mod v2025_0;
pub mod v2025_1;
pub mod v2025_2;
pub mod v2025_3;
pub mod v2026_0;
pub mod v2026_1;
pub mod v2026_2;

/// A release's dispatch tables, and how its interface differs from those of later releases.
pub struct Layout {
    /// Such as "2025.3".
    pub name: &'static str,
    /// What its loader passes to an adapter. Most releases pass the same.
    pub version: v2026_2::ur_api_version_t,
    /// Each table's name and entry points, in the order of `ur_dditable_t`. A slot that is never
    /// called has an empty name.
    pub tables: &'static [(&'static str, &'static [&'static str])],
    /// The entry points that the next release lacks, or declares with other types.
    pub changed: &'static [&'static str],
    /// Values of `ur_device_info_t`, each with that of the same query in the newest release.
    pub renumbered_device_queries: &'static [(u32, u32)],
}

impl Layout {
    pub fn entry_points(&self) -> impl Iterator<Item = &'static str> {
        let slots = self.tables.iter().flat_map(|(_, slots)| *slots);
        slots.copied().filter(|name| !name.is_empty())
    }
}
