//! C declarations of Level Zero: the core API, and the part of Sysman that reports memory.
//!
//! C enums are integer newtypes, so a value that these headers do not know is still sound.

#![no_std]

pub mod check;
#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;

pub use generated::*;
