//! Runs kernels and copies: on an OpenCL CPU runtime, on a CUDA GPU, or not at all.
//!
//! A backend sees only requests that have passed the API's checks, and only work that is ready to
//! run. Handles, ordering, events and lifetimes are the same for all backends, and live above.

pub mod clock_model;
mod cpu;
mod cuda;
mod flags;
pub mod host;
mod host_virtual_memory;
pub mod interface;
mod null;
pub mod properties;
pub mod source_lines;
pub mod virtual_memory;
pub mod work;

use self::interface::Backend;
use crate::config::{BackendKind, Config};
use crate::diagnostic::error::Result;

/// The error says what is missing.
pub fn start_backend(kind: BackendKind, config: &Config) -> Result<Box<dyn Backend>, String> {
    Ok(match kind {
        BackendKind::Cpu => Box::new(cpu::Cpu::start(config.sub_group_size())?),
        BackendKind::Cuda => Box::new(cuda::Cuda::start()?),
        BackendKind::Null => Box::new(null::Null::new(config.clock_model)),
    })
}
