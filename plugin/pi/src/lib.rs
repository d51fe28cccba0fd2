//! `libpi_level_zero.so`: PI 15.47, the plugin interface of DPC++ 2024.2, over the core.
//!
//! Each entry point checks its arguments, converts them and calls the core. `#[entry]` writes the
//! exported C function, and `table` has the compiler compare each with its slot's type.

mod command_buffer;
mod context;
mod device;
mod device_info;

mod event;
mod front;
mod image;
mod kernel;
mod memory;
mod platform;
mod plugin;
mod program;
mod queue;
mod sampler;
mod table;
mod transfer;
mod usm;

use front::Front;

/// What nearly every entry point names.
mod prelude {
    pub(crate) use std::ffi::{CStr, c_char, c_void};

    pub(crate) use pi_sys::*;
    pub(crate) use zepi_boundary::*;
    pub(crate) use zepi_core::*;
    pub(crate) use zepi_macros::entry;
}
