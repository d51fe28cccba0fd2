//! The C entry points. Each is a plain function here; `tables` gives it its C name and shim.

mod append;
mod argument;
mod device;
mod driver;
mod event;
mod image;
mod ipc;
mod kernel;
mod launch;
mod list;
mod memory;
mod module;
mod shim;
mod sysman;
mod tables;
mod virtual_memory;

pub use tables::has_function;
