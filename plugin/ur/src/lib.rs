//! `libur_adapter_zepi.so`: Unified Runtime, the adapter interface of DPC++ from 2025 on, over the core.
//!
//! Each entry point checks its arguments, converts them and calls the core. Only the table getters
//! are exported. `releases` has each release's tables, and what is peculiar to it.

mod adapter;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod event;
mod fingerprint;
mod front;
mod getters;
mod image;
mod ipc;
mod kernel;
mod launch;
mod memory;
mod platform;
mod pool;
mod program;
mod queue;
mod releases;
mod sampler;
mod transfer;
mod update;
mod usm;
mod virtual_memory;

use front::Front;

/// What nearly every entry point names.
mod prelude {
    pub(crate) use std::ffi::{CStr, c_char, c_void};

    pub(crate) use ur_sys::v2026_2::*;
    pub(crate) use zepi_boundary::*;
    pub(crate) use zepi_core::*;
    pub(crate) use zepi_macros::slot;

    pub(crate) use crate::front::{chained, check_flags, put_bool, unanswered};
}
