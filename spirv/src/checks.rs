//! The interface between instrumented code and whatever checks it.
//!
//! [`instrument`](crate::passes::instrument) makes a module import the functions of [`Check`]. Each
//! takes and returns 64-bit integers. An *item* is a work-item's linear id in its work-group, and an
//! *operation* is a packed [`Operation`].

use std::sync::atomic::AtomicU64;

pub use rspirv::spirv::{MemorySemantics, Scope};

/// A function that instrumented code calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// `(launch, group)`: a work-item starts. `launch` is an argument that the pass adds after the
    /// kernel's own, which points to [`KnownChunks`]. `group` is the work-group's linear id.
    Start,
    /// `(key, size) -> address`: returns the work-group's storage for a local array, which the code
    /// uses in place of its own. For a kernel argument the key is its index, and the size is 0.
    Local,
    /// `(address, size)`: the code may use this variable in global memory.
    Global,
    /// `(address, operation, item, base, value) -> address`: precedes an access, which then goes to
    /// the returned address. `base` is the pointer from which the address was computed. `value` is
    /// what a store with [`Flags::HAS_VALUE`] writes, or the memory semantics of an atomic operation.
    /// The result may have [`Flags::UNWRITTEN`] set.
    Access,
    /// `(to, operation, item, from, size)`: replaces a copy of memory.
    Copy,
    /// `(scope, operation, item, sub_group)`: precedes a barrier or group operation. A fence has the
    /// scope of an invocation.
    Barrier,
    /// `(site, item)`: the program's code calls a function of a SYCL or C++ header. After the call,
    /// the site is 0.
    Call,
    /// `(operation, item)`: precedes, and follows, a call of a function that may reach a barrier.
    Enter,
    Leave,
}

impl Check {
    pub const ALL: [Self; 9] = [
        Self::Start,
        Self::Local,
        Self::Global,
        Self::Access,
        Self::Copy,
        Self::Barrier,
        Self::Call,
        Self::Enter,
        Self::Leave,
    ];

    /// The name under which it is imported.
    pub fn name(self) -> String {
        format!("__zepi_check_{self:?}").to_lowercase()
    }

    pub fn parameter_count(self) -> usize {
        match self {
            Self::Access | Self::Copy => 5,
            Self::Barrier => 4,
            _ => 2,
        }
    }
}

/// The aligned chunks of 256 bytes that a kernel may read with no call, because another read would tell the checker
/// nothing. A chunk's entry is at its number modulo the length.
pub type KnownChunks = [AtomicU64; 1 << KNOWN_CHUNK_BITS];
pub const KNOWN_CHUNK_BITS: u32 = 16;
pub const CHUNK_BITS: u32 = 8;
/// An entry's low bits are the rest of the chunk's number.
pub const TAG_BITS: u32 = 24;
pub const NO_KNOWN_CHUNK: u64 = u64::MAX;

/// The entry for the chunk at `address`, whose reads go to `offset` from there.
pub fn known_chunk(address: usize, offset: usize) -> u64 {
    (offset << (TAG_BITS - CHUNK_BITS) | address >> (CHUNK_BITS + KNOWN_CHUNK_BITS)) as u64
}

/// The address of a host function for each of [`Check::ALL`].
pub type CheckFunctions = [u64; Check::ALL.len()];

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u64 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// The access is atomic or volatile.
        const ATOMIC = 1 << 2;
        /// The code computes with what the memory holds, and does not only copy it.
        const NEEDS_VALUE = 1 << 3;
        /// The code uses the result of an atomic access, so it can learn what others have done.
        const OBSERVES = 1 << 4;
        const HAS_VALUE = 1 << 5;
        /// The pointer is generic, so it may be one to private memory.
        const GENERIC = 1 << 6;
        /// The site lies in a function of a SYCL or C++ header.
        const IN_HEADER = 1 << 7;
        /// On the result of a load: nothing wrote these bytes. On a store: it copies such bytes.
        const UNWRITTEN = 1 << 63;
    }
}

/// One instruction of a program: the number of its module, and its index there before the pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

impl Site {
    const INDEX_BITS: u32 = 24;

    pub fn new(module: usize, index: usize) -> Option<Self> {
        (module < 1 << (31 - Self::INDEX_BITS) && index < 1 << Self::INDEX_BITS)
            .then_some(Self((module << Self::INDEX_BITS | index) as u32))
    }

    pub fn module(self) -> usize {
        (self.0 >> Self::INDEX_BITS) as usize
    }

    pub fn index(self) -> usize {
        (self.0 % (1 << Self::INDEX_BITS)) as usize
    }
}

/// What is known of an instruction before it runs.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Operation(pub u64);

impl Operation {
    pub const MAX_SIZE: usize = (1 << 24) - 1;

    #[inline(always)]
    pub fn new(site: Site, size: usize, flags: Flags) -> Self {
        Self(u64::from(site.0) << 32 | (size.min(Self::MAX_SIZE) as u64) << 8 | flags.bits())
    }

    #[inline(always)]
    pub fn site(self) -> Site {
        Site((self.0 << 1 >> 33) as u32)
    }

    /// The number of bytes that are accessed.
    #[inline(always)]
    pub fn size(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }

    #[inline(always)]
    pub fn has(self, any_of: Flags) -> bool {
        self.0 & any_of.bits() != 0
    }
}
