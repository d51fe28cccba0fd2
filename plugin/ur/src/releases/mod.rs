//! The releases of the SYCL runtime that the adapter serves, and how each lays out its tables.
//!
//! docs/contributing.md says how to add one.

#[macro_use]
pub mod release;
#[macro_use]
mod common_tables;
mod v2025_3;
mod v2026_2;

use self::release::Release;

pub const RELEASES: [&Release; 2] = [&v2025_3::RELEASE, &v2026_2::RELEASE];
