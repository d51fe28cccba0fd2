//! Runtime 2026.0, which only lacks some entry points of 2026.1.

use crate::release::Release;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2026_0,
    native_assert: true,
    drops_dependencies: false,
    entry_points: &[],
};
