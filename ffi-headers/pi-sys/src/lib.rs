//! C declarations of PI 15.47, the plugin interface of DPC++ 2024.2.
//!
//! C enums are integer newtypes, so a value that these headers do not know is still sound.

#![no_std]

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;

pub use generated::*;
