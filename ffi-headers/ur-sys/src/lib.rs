//! C declarations of Unified Runtime, for each DPC++ release that zepi serves.
//!
//! [`v2026_2`] is whole. Every other release has only what differs from it, and re-exports the
//! rest, so a type that did not change is one Rust type. The functions are declared for their
//! types alone: nothing links to them.
//!
//! C enums are integer newtypes, so a value that these headers do not know is still sound.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clashing_extern_declarations)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

pub mod v2025_3;
pub mod v2026_2;
