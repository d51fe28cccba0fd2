//! Reflection: what the host must know about a module in order to build and launch its kernels.

pub mod constants;
pub mod interface;
pub mod layout;
mod types;
