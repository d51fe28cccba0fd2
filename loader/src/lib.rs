//! Opens the Level Zero loader and wraps its objects.
//!
//! Each wrapper owns its handle and retains its parent, so objects are destroyed in the right
//! order. Level Zero does not lock lists and kernels, so their methods take `&mut self`.
//!
//! Invariant: safe code cannot corrupt memory through this crate. The functions that make the
//! device or the driver use memory or a handle that no wrapper retains are `unsafe`.

#[macro_use]
mod api;
mod clock;
mod context;
mod descriptor;
mod device;
mod device_extensions;
mod device_properties;
mod driver;
mod error;
mod event;
mod exit;
mod external;
mod graph;
mod host_function;
mod host_import;
mod image;
mod ipc;
mod kernel;
mod list;
mod memory;
mod module;
mod owned;
mod program_order;
mod queue;
mod sysman;
mod virtual_memory;
mod wrapping;

pub use api::Loader;
pub use clock::{coarse_host_time, host_time};
pub use context::Context;
pub use descriptor::{Descriptor, DescriptorBytes, duplicate};
pub use device::Device;
pub use device_extensions::{ExtensionProperties, PitchedLimits, XeTopology};
pub use device_properties::DeviceProperties;
pub use driver::{Driver, DriverProperties};
pub use error::{Error, Result};
pub use event::{Event, EventKind, EventPool, IpcEventHandle};
pub use external::{Semaphore, Sharing};
pub use graph::{ExecutableGraph, Graph};
pub use host_function::{AppendHostFunction, HostFunction};
pub use host_import::HostImport;
pub use image::{Image, ImageDesc, ImageSource, Sampler, SamplerDesc};
pub use ipc::{IpcExport, IpcHandle, IpcImport};
pub use kernel::{Kernel, KernelProperties};
pub use level_zero_sys as sys;
pub use list::{CommandList, Dependencies, ListReference, Op, Pitch};
pub use memory::{Address, Allocation, AllocationInfo, MemoryKind, Placement};
pub use memory::{host_memory, host_page_size};
pub use module::{Build, Input, Module};
pub use owned::{
    EventHandle, ImageHandle, KernelHandle, ListHandle, Native, Ownership, SemaphoreHandle,
};
pub use program_order::ProgramOrder;
pub use queue::{CommandQueue, Fence, QueueDesc};
pub use sysman::Sysman;
pub use virtual_memory::{Access, Mapping, PhysicalMemory, Reservation};
