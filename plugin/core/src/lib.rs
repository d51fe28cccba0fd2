//! The objects of the backend. Front ends check arguments, convert them and call this.
//!
//! # Lock order
//!
//! A thread takes locks only from the top of this table down. None is held across a wait for the
//! device, or across a caller's callback.
//!
//! | Lock | Guards |
//! |---|---|
//! | A command buffer's `Script` | The commands of an updatable one |
//! | A command buffer's `State` | The list being recorded, and its last execution |
//! | `Kernel::state` | Arguments, and what the driver was last sent |
//! | `Instance::shared` | A native kernel that has several wrappers |
//! | `Context::migration` | Where the buffers of a context with several devices are |
//! | `Memory::residence` | Which copies of one buffer are current |
//! | `Queue::scheduler` | A queue's lists: the order of submission |
//! | `Queue::ledger` | What a queue's unfinished commands hold |
//! | `Usm::device_pools` | A context's default pools |
//! | `TIMELINE` | The unfinished commands of a trace |
//! | All others | Leaves: pools, caches, programs, callbacks, the reaper's lists |

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod clock;
mod command;
mod command_buffer;
mod context;
mod device;
mod event;
mod exported;
mod hold;
mod kernel;
mod lifecycle;
pub mod limits;
mod memory;
pub mod misuse;
mod platform;
mod program;
mod queue;
mod reaper;
mod sampler;
mod scratch;
mod settings;
pub mod timeline;
mod usm;

pub use command::{Command, CommandKind, Corner, ImageRegion, Place, Region};
pub use command_buffer::{CommandBuffer, Leeway, RecordedCommand, RecordingOptions, Update};
pub use context::Context;
pub use device::{Device, VectorElement};
pub use error::{Error, Kind, Result};
pub use event::{Event, Times, Waits};
pub use kernel::{Argument, Arguments, CacheConfig, Kernel, Launch, SetArguments};
pub use lifecycle::{initialise, tear_down};
pub use memory::{
    Access, ChannelOrder, ChannelType, HostData, ImageFormat, ImageLayout, ImageShape, MapAccess,
    Memory,
};
pub use platform::Platform;
pub use program::{Program, Stage};
pub use queue::{Express, NativeQueue, Order, Priority, Queue, QueueOptions, Submission};
pub use sampler::{Sampler, SamplerOptions};
pub use settings::{Settings, settings};
pub use usm::{
    Account, Gauge, IPC_HANDLE_SIZE, PhysicalMemory, PoolOptions, UsmInfo, UsmOptions, UsmPool,
};
pub use zepi_handles::{Counted, Lent, Object, Ref, ReleaseError, set_dispatch_table};
pub use zepi_loader::{
    Access as PageAccess, Address, MemoryKind, Native, Ownership, host_time, sys as ze,
};
