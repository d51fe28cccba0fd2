//! The kinds of object. Every handle has its object's kind in its top byte.

/// The values are such that no user-space address looks like a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ObjectKind {
    Driver = 0xE0,
    Device,
    MemoryModule,
    Context,
    Queue,
    List,
    Fence,
    EventPool,
    Event,
    Module,
    BuildLog,
    Kernel,
    Memory,
    Image,
    Sampler,
    Import,
    PhysicalMemory,
    Reservation,
    Mapping,
    IpcHandle,
    Stream,
    Graph,
    ExecutableGraph,
}

/// In the order of the variants.
const KIND_NAMES: [&str; 23] = [
    "driver",
    "device",
    "memory module",
    "context",
    "queue",
    "list",
    "fence",
    "event pool",
    "event",
    "module",
    "build log",
    "kernel",
    "memory",
    "image",
    "sampler",
    "imported memory",
    "physical memory",
    "reservation",
    "mapping",
    "IPC handle",
    "stream",
    "graph",
    "executable graph",
];

pub const KIND_SHIFT: u32 = 56;

impl ObjectKind {
    pub fn name(self) -> &'static str {
        KIND_NAMES[self as usize - Self::Driver as usize]
    }

    /// Whether the top byte of `handle` is this kind. The handle may still be stale.
    pub fn is_in(self, handle: u64) -> bool {
        handle >> KIND_SHIFT == self as u64
    }

    /// The name of the kind in the top byte of `handle`, if it has one.
    pub fn name_in(handle: u64) -> Option<&'static str> {
        let position = ((handle >> KIND_SHIFT) as usize).checked_sub(Self::Driver as usize)?;
        KIND_NAMES.get(position).copied()
    }

    /// The handle of object number `index`, of a kind that is never destroyed.
    pub fn permanent(self, index: usize) -> u64 {
        (self as u64) << KIND_SHIFT | index as u64
    }
}
