//! `libpi_level_zero.so`: implements PI 15.47, the plugin interface of DPC++ 2024.2, on the core.
//!
//! Each entry point checks its arguments, converts them and calls the core. `#[entry]` writes the
//! exported C function, and in `table` the compiler checks each against the type of its slot.

#[macro_use]
mod abi;
mod command_buffer;
#[path = "../../common/mod.rs"]
mod common;
mod context;
mod device;
mod device_info;
mod event;
mod global;
mod image;
mod kernel;
mod memory;
mod platform;
mod plugin;
mod program;
mod queue;
mod sampler;
mod table;
mod usm;

/// The imports that nearly every entry point needs.
mod prelude {
    pub(crate) use std::ffi::{CStr, c_char, c_void};

    pub(crate) use pi_sys::*;
    pub(crate) use zepi_core::*;
    pub(crate) use zepi_ffi::*;
    pub(crate) use zepi_macros::pi_entry as entry;

    pub(crate) use crate::abi::*;
}
