//! The Intel GPUs that the driver can imitate. This is data only: the `profile` module acts on it.
//!
//! The reported figures are those that Intel's driver 26.27 gives for each product when it runs
//! with no GPU. Device ids are those of cards that are sold. The behaviours come from the source of
//! that driver, and of 25.18 for `dg2-lts`. None was measured on hardware.

use level_zero_sys::*;

#[derive(Debug)]
pub struct Profile {
    pub name: &'static str,
    pub api_version: ze_api_version_t,
    /// Major, minor and build number.
    pub driver_version: &'static str,
    pub device_id: u32,
    /// Architecture, release and revision.
    ip_version: [u32; 3],
    pub flags: ze_device_property_flags_t,
    pub queue_groups: &'static [QueueGroup],
    /// Tiles on one card. With several, each is a device of its own by default.
    pub tiles: u32,
    /// Kernels use 32-bit offsets unless built for more, and allocations are limited to match.
    pub has_32_bit_offsets: bool,
    pub local_memory_size: u32,
    /// The width of an EU, and the smallest sub-group.
    pub simd_width: u32,
    pub cache_line_size: usize,
    pub has_doubles: bool,
    pub has_images: bool,
    pub has_host_atomics: bool,
    pub timer_hertz: u64,
    pub global_timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,

    /// The host sees what the compute engine wrote only after a flush (`isDcFlushAllowed`). Where
    /// none is needed, ordinary events become counter-based on in-order immediate lists.
    pub host_needs_flush: bool,
    /// The same for the copy engine (`crossEngineCacheFlushRequired`).
    pub copy_engine_needs_flush: bool,
    /// A counter-based event with a signal scope flushes, as an ordinary one does. Otherwise the
    /// host's wait for it does (`isFlushRequiredForSignal`, `isCacheFlushRequiredForHostSync`).
    pub counter_events_flush: bool,
    /// A query spins until a kernel's timestamps are written (`queryCounterBasedEventStatus`).
    pub timestamp_query_blocks: bool,
    /// An event writes to the immediate list that signalled it (`Event::unsetCmdQueue`).
    pub event_writes_to_list: bool,
    /// The host does small copies to and from device memory (`copyThroughLockedPtrEnabled`).
    pub copies_on_host: bool,
    /// Pageable memory is copied through staging buffers (`isStagingBuffersEnabled`).
    pub stages_copies: bool,
    /// Copies on a compute list may run on the copy engine.
    pub offloads_copies: bool,
    /// Commands of immediate lists can pass a blocked one (`isRelaxedOrderingDispatchAllowed`).
    pub has_relaxed_ordering: bool,
}

/// A command queue group of a device.
#[derive(Clone, Copy, Debug)]
pub struct QueueGroup {
    pub ordinal: u32,
    pub runs_kernels: bool,
    pub queues: u32,
    pub max_fill_pattern: usize,
}

pub const fn compute(ordinal: u32) -> QueueGroup {
    QueueGroup {
        ordinal,
        runs_kernels: true,
        queues: 1,
        max_fill_pattern: usize::MAX,
    }
}

pub const fn copy(ordinal: u32, queues: u32, max_fill_pattern: usize) -> QueueGroup {
    QueueGroup {
        ordinal,
        runs_kernels: false,
        queues,
        max_fill_pattern,
    }
}

const INTEGRATED: u32 = ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0;
const ON_DEMAND_PAGING: u32 = ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING.0;

/// Arc A-series.
const DG2: Profile = Profile {
    name: "dg2",
    api_version: ZE_API_VERSION_1_15,
    driver_version: "1.15.39122",
    device_id: 0x56A0,
    ip_version: [12, 55, 8],
    flags: 0,
    queue_groups: &[compute(0), copy(1, 1, 16)],
    tiles: 1,
    has_32_bit_offsets: true,
    local_memory_size: 64 << 10,
    simd_width: 8,
    cache_line_size: 64,
    has_doubles: false,
    has_images: true,
    has_host_atomics: false,
    timer_hertz: 12_000_048,
    global_timestamp_bits: 36,
    kernel_timestamp_bits: 32,
    host_needs_flush: true,
    copy_engine_needs_flush: true,
    counter_events_flush: false,
    timestamp_query_blocks: true,
    event_writes_to_list: true,
    copies_on_host: true,
    stages_copies: false,
    offloads_copies: false,
    has_relaxed_ordering: false,
};

/// Arc A-series on the long-term-support driver, 25.18.
const DG2_LTS: Profile = Profile {
    name: "dg2-lts",
    api_version: ZE_API_VERSION_1_6,
    driver_version: "1.6.33578",
    counter_events_flush: true,
    timestamp_query_blocks: false,
    event_writes_to_list: false,
    ..DG2
};

/// Core Ultra, series 1.
const MTL: Profile = Profile {
    name: "mtl",
    device_id: 0x7D40,
    ip_version: [12, 70, 4],
    flags: INTEGRATED,
    queue_groups: &[compute(0), compute(1), copy(2, 1, 16)],
    has_doubles: true,
    has_host_atomics: true,
    copies_on_host: false,
    ..DG2
};

/// Core Ultra 200V.
const LNL: Profile = Profile {
    name: "lnl",
    device_id: 0x64A0,
    ip_version: [20, 4, 4],
    flags: INTEGRATED | ON_DEMAND_PAGING,
    queue_groups: &[compute(0), copy(1, 1, 1)],
    has_32_bit_offsets: false,
    local_memory_size: 128 << 10,
    simd_width: 16,
    cache_line_size: 256,
    global_timestamp_bits: 64,
    kernel_timestamp_bits: 64,
    copy_engine_needs_flush: false,
    stages_copies: true,
    ..MTL
};

/// Arc B-series.
const BMG: Profile = Profile {
    name: "bmg",
    device_id: 0xE20B,
    ip_version: [20, 1, 0],
    flags: ON_DEMAND_PAGING,
    host_needs_flush: false,
    copies_on_host: true,
    offloads_copies: true,
    ..LNL
};

/// Data Center GPU Max 1550.
const PVC: Profile = Profile {
    name: "pvc",
    device_id: 0x0BD5,
    ip_version: [12, 60, 7],
    flags: 0,
    queue_groups: &[compute(0), copy(1, 1, 1), copy(2, 6, 1)],
    tiles: 2,
    cache_line_size: 64,
    has_images: false,
    has_host_atomics: false,
    global_timestamp_bits: 36,
    kernel_timestamp_bits: 32,
    stages_copies: false,
    has_relaxed_ordering: true,
    ..BMG
};

pub static PROFILES: [Profile; 6] = [DG2, DG2_LTS, MTL, LNL, BMG, PVC];

impl Profile {
    /// As the IP version extension packs it.
    pub fn ip_version(&self) -> u32 {
        let [architecture, release, revision] = self.ip_version;
        architecture << 22 | release << 14 | revision
    }

    /// Whether the driver has the extensions for vector sizes, cache line size and EU count.
    pub fn has_size_extensions(&self) -> bool {
        self.api_version.0 >= ZE_API_VERSION_1_13.0
    }
}

/// How a command is ordered with the others in its ring buffer, which all lists on one engine
/// share.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dispatch {
    /// It follows the earlier commands, and the later ones follow it.
    #[default]
    InOrder,
    /// It follows the earlier commands, but later ones of other lists may pass it.
    Relaxed,
    /// A copy that the host performs, which never enters the ring.
    Host,
}

/// What Intel's driver would have encoded for a command.
#[derive(Clone, Copy, Default)]
pub struct Encoding {
    pub dispatch: Dispatch,
    /// The device's cache is flushed before the command's event is signalled.
    pub flushes: bool,
    /// A task count update, which flushes and tells the host how far the ring has run, follows it.
    pub updates_task_count: bool,
    /// Intel's driver would have finished the command before the append returned.
    pub is_synchronous: bool,
}
