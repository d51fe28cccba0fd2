//! The C entry points. Each is a plain Rust function that checks its arguments; `tables` gives it
//! its C name, and `shim` converts the arguments.

mod append;
mod argument;
mod chain;
mod device;
mod driver;
mod event;
mod external;
mod graph;
mod image;
mod ipc;
mod kernel;
mod launch;
mod list;
mod memory;
mod module;
mod output;
mod shim;
mod sysman;
mod tables;
mod virtual_memory;
