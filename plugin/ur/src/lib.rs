//! `libur_adapter_zepi.so`: implements a Unified Runtime adapter, for DPC++ from 2025 on, on the
//! core.
//!
//! Each entry point checks its arguments, converts them and calls the core. Only the table getters
//! are exported. `releases` has the entry points that are particular to a release.

#[macro_use]
mod abi;
mod adapter;
mod bindless;
mod command_buffer;
#[macro_use]
#[path = "../../common/mod.rs"]
mod common;
mod context;
mod device;
mod device_info;
mod event;
mod external;
mod fingerprint;
mod getters;
mod graph;
mod image;
mod ipc;
mod kernel;
mod launch;
mod memory;
mod platform;
mod pool;
mod program;
mod queue;
#[macro_use]
mod release;
mod releases;
mod sampler;
mod update;
mod usm;
mod virtual_memory;

/// The imports that nearly every entry point needs.
mod prelude {
    pub(crate) use std::ffi::{CStr, c_char, c_void};

    pub(crate) use ur_sys::v2026_2::*;
    pub(crate) use zepi_core::*;
    pub(crate) use zepi_ffi::*;
    pub(crate) use zepi_macros::ur_entry as entry;

    pub(crate) use crate::abi::*;
}
