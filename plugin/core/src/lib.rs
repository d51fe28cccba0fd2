//! The objects of the backend. Front ends check arguments, convert them and call this.
//!
//! # Lock order
//!
//! A thread takes locks only from the top of this table down. None is held across a wait for the
//! device, or across a caller's callback.
//!
//! | Lock | Guards |
//! |---|---|
//! | `CommandBuffer::state` | The recording, and its last run |
//! | `Kernel::state` | Arguments, and what the driver was last sent |
//! | `DeviceKernel::native_lock` | A native kernel that has several wrappers |
//! | `Context::migration` | Which devices have the memory objects of a context with several devices |
//! | `Contents::coherence` | Which copies of one memory object are valid |
//! | `Queue::state` | A queue's streams, and its unfinished and deferred commands. One queue at a time |
//! | `DeviceKernel::for_deferred_launches` | The Level Zero kernel that deferred launches use |
//! | `Usm::device_pools` | A context's default pools |
//! | `TIMELINE` | The unfinished commands of a trace |
//! | All others | Leaves: pools, caches, programs, callbacks, the completion thread's lists |

#![deny(unsafe_code)]

#[macro_use]
mod error;

mod clock;
mod command;
mod command_buffer;
mod completion_thread;
mod context;
mod device;
mod enqueue;
mod event;
mod exported;
mod kernel;
mod lifecycle;
pub mod limits;
mod memory;
pub mod misuse;
mod pending_work;
mod platform;
mod pool;
mod program;
mod queue;
mod sampler;
mod settings;
mod stream;
pub mod timeline;
mod usm;

pub use command::image::ImageRegion;
pub use command::launch::KernelLaunch;
pub use command::place::{Place, Region};
pub use command::{Command, Corner};
pub use command_buffer::update::{RecordedCommand, Update, UpdateOptions};
pub use command_buffer::{CommandBuffer, RecordingOptions};
pub use context::Context;
pub use device::{Device, VectorElement};
pub use error::{Error, Kind, Result};
pub use event::kind::CommandKind;
pub use event::timing::Times;
pub use event::{Event, Waits};
pub use kernel::Kernel;
pub use kernel::arguments::{ArgCache, Argument, SetArguments};
pub use kernel::device_kernel::CacheConfig;
pub use kernel::geometry::Launch;
pub use lifecycle::{initialise, tear_down};
pub use memory::mapping::MapAccess;
pub use memory::{
    Access, ChannelOrder, ChannelType, HostData, ImageFormat, ImageLayout, ImageShape, Memory,
};
pub use platform::Platform;
pub use program::{Program, Stage};
pub use queue::Queue;
pub use queue::options::{EnqueueArgs, Order, Priority, QueueOptions};
pub use sampler::{Sampler, SamplerOptions};
pub use settings::{Settings, settings};
pub use stream::list::NativeQueue;
pub use usm::{
    Account, Gauge, IPC_HANDLE_SIZE, PhysicalMemory, PoolOptions, UsmInfo, UsmOptions, UsmPool,
};
pub use zepi_handles::{Lent, Object, Ref, ReleaseError, set_dispatch_table};
pub use zepi_loader::{
    Access as PageAccess, Address, MemoryKind, Native, Ownership, host_time, sys as ze,
};
