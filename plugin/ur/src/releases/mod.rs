//! The releases of the SYCL runtime that the adapter serves.
//!
//! A release takes each entry point from the next release, unless it lists one of its own.
//! Invariant: it never takes one that it declares with other types. docs/contributing.md says how
//! to add a release.

mod unsupported;
#[macro_use]
mod v2025_1;
mod v2025_0;
mod v2025_2;
mod v2025_3;
mod v2026_0;
mod v2026_1;
mod v2026_2;

use self::unsupported::UNSUPPORTED;
use crate::release::{EntryPoint, Release};

/// Oldest first.
pub const RELEASES: [&Release; 7] = [
    &v2025_0::RELEASE,
    &v2025_1::RELEASE,
    &v2025_2::RELEASE,
    &v2025_3::RELEASE,
    &v2026_0::RELEASE,
    &v2026_1::RELEASE,
    &v2026_2::RELEASE,
];

/// Returns the function for the slot with that name, or null if there is none.
pub fn function(release: &Release, name: &str) -> *const () {
    let find = |list: &[EntryPoint]| list.iter().find(|it| it.name == name).map(|it| it.function);
    let is_earlier = |it: &&Release| it.layout.name != release.layout.name;
    for release in RELEASES.into_iter().skip_while(is_earlier) {
        if let Some(function) = find(release.entry_points) {
            return function;
        }
        if release.layout.changed.contains(&name) {
            break;
        }
    }
    find(UNSUPPORTED).unwrap_or(std::ptr::null())
}
