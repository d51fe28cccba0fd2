//! `libpi_level_zero.so`: PI 15.47, the plugin interface of DPC++ 2024.2, over the core.
//!
//! Each entry point checks its arguments, converts them and calls the core. `#[entry]` writes the
//! exported C function, and `table` has the compiler compare each with its slot's type.

#[macro_use]
mod abi;
#[macro_use]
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

/// What nearly every entry point names.
mod prelude {
    pub(crate) use std::ffi::{CStr, c_char, c_void};

    pub(crate) use pi_sys::*;
    pub(crate) use zepi_core::*;
    pub(crate) use zepi_ffi::*;
    pub(crate) use zepi_macros::pi_entry as entry;

    pub(crate) use crate::abi::*;
}
