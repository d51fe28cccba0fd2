//! The objects of the backend. The PI and UR front ends check their arguments and call this crate.
//!
//! Start with `command/data.rs`: its `CommandData` keeps a launch's kernel alive, and it states the
//! order of destruction. `enqueue/mod.rs` is the path of every command, and `stream/mod.rs` gives
//! commands to the device.
//!
//! # Layers
//!
//! A module imports none from a later row. `cargo xtask imports` checks that there is no circle.
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, `settings`, `limits`, `pending_work`, `completion_thread` and the like | Basics |
//! | `device`, `pool`, `context` | Devices, and what a context keeps for reuse |
//! | `event`, `usm`, `memory`, `sampler`, `semaphore`, `program`, `kernel` | The objects that commands use |
//! | `command`, `command_buffer`, `graph` | Commands as Level Zero operations, and what they retain |
//! | `stream`, `queue` | Submission, completion and waits |
//! | `trace`, `enqueue`, `lifecycle` | What the entry points call |
//!
//! # Lock order
//!
//! A thread takes locks only from the top of this table down. None is held across a wait for the
//! device, or across a caller's callback.
//!
//! | Lock | Guards |
//! |---|---|
//! | `CommandBuffer::state`, `ExecutableGraph::last_run` | The recording, and its last run |
//! | `Kernel::state` | Arguments, and what the driver was last sent |
//! | `DeviceKernel::native_lock` | A native kernel that has several wrappers |
//! | `Context::migration` | Which devices have the memory objects of a context with several devices |
//! | `RootMemory::coherence` | Which copies of one memory object are valid |
//! | `Imported::unused_image` | An imported image, until its device is known |
//! | `CAPTURES` | Which queues are capturing graphs |
//! | `Queue::state` | A queue's streams, and its unfinished and deferred commands. One queue at a time |
//! | `DeviceKernel::for_deferred_launches` | The Level Zero kernel that deferred launches use |
//! | `Graph::raw` | A Level Zero graph |
//! | `DEVICE_POOLS` | The default USM pools |
//! | `TRACE` | The unfinished commands of a trace |
//! | All others | Leaves: pools, caches, programs, callbacks, the completion thread's lists |

#![deny(unsafe_code)]

#[macro_use]
mod error;
#[macro_use]
mod reused_vec;

mod command;
mod command_buffer;
mod completion_thread;
mod context;
mod device;
pub mod diagnostics;
mod enqueue;
mod event;
mod fork;
mod graph;
mod kernel;
mod lifecycle;
pub mod limits;
mod memory;
mod native_handle_map;
mod pending_work;
mod pool;
mod program;
mod program_order;
mod queue;
mod sampler;
mod semaphore;
mod settings;
mod stream;
pub mod trace;
mod usm;

pub use command::image::ImageRegion;
pub use command::launch::KernelLaunch;
pub use command::operand::{Operand, Region};
pub use command::{Command, RectOperand};
pub use command_buffer::update::{RecordedCommand, Update, UpdateOptions};
pub use command_buffer::{CommandBuffer, RecordingOptions};
pub use context::Context;
pub use device::Device;
pub use device::capabilities::VectorElement;
pub use device::platform::{Features, Platform};
pub use error::{Error, ErrorKind, Result};
pub use event::kind::CommandKind;
pub use event::timing::Times;
pub use event::{Event, Waits};
pub use graph::{ExecutableGraph, Graph};
pub use kernel::Kernel;
pub use kernel::arguments::{ArgCache, Argument, SetArguments};
pub use kernel::device_kernel::CacheConfig;
pub use kernel::nd_range::NdRange;
pub use lifecycle::{initialise, tear_down};
pub use memory::bindless::ImageMemory;
pub use memory::format::{ChannelOrder, ChannelType, ImageFormat, ImageLayout, ImageShape};
pub use memory::mapping::MapAccess;
pub use memory::{Access, HostData, Memory};
pub use pool::stats::PoolOptions;
pub use program::device_program::Imports;
pub use program::{BuildStatus, Program};
pub use queue::Queue;
pub use queue::options::{EnqueueArgs, Order, Priority, QueueOptions};
pub use sampler::Sampler;
pub use semaphore::ExternalSemaphore;
pub use settings::settings;
pub use stream::list::{ImportedQueue, NativeQueue};
pub use usm::external::{ExternalMemory, HandleType as ExternalHandleType};
pub use usm::ipc::IPC_HANDLE_SIZE;
pub use usm::user_pool::UsmPool;
pub use usm::virtual_memory::PhysicalMemory;
pub use usm::{UsmInfo, UsmOptions};
pub use zepi_handles::{Borrowed, Object, Ref, ReleaseError, RetainError, set_dispatch_table};
pub use zepi_loader::{
    Access as PageAccess, Address, HostFunction, MemoryKind, Native, Ownership,
    SamplerDesc as SamplerOptions, host_time, sys as ze,
};
