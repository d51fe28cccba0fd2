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
use crate::release::Release;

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
    let later = RELEASES
        .iter()
        .skip_while(|it| it.layout.name != release.layout.name);
    let mut is_same = true;
    let same =
        later.take_while(|it| std::mem::replace(&mut is_same, !it.layout.changed.contains(&name)));
    let mut candidates = same.flat_map(|it| it.entry_points).chain(UNSUPPORTED);
    (candidates.find(|it| it.name == name)).map_or(std::ptr::null(), |it| it.function)
}
