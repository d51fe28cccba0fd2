//! Reflection: what the host must know about a module in order to build and launch its kernels.

mod built_ins;
pub mod calls;
pub mod constants;
pub mod interface;
pub mod layout;
pub mod source;
pub mod types;
