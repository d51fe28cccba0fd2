//! The one driver object, its devices, and the accounting of their memory.

use std::fmt;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;

use crate::backend::host;
use crate::backend::interface::Backend;
use crate::backend::properties::DeviceProperties;
use crate::backend::virtual_memory::VirtualMemory;
use crate::config::{BackendKind, Config, Features, Hierarchy};
use crate::diagnostic::error::{Error, Result, fail, failure, require, violation};
use crate::diagnostic::kind::ObjectKind;
use crate::handle::id::Id;
use crate::product::{self, Profile, QueueGroup};
use crate::{affinity, fault};

/// SYCL's default configuration hides Level Zero devices of any other vendor.
pub const VENDOR_ID: u32 = 0x8086;

/// The IP version of Skylake's GPU, 9.0.9. oneMKL refuses a GPU whose version it does not know.
/// This one promises libraries no matrix engine or other unit that a CPU lacks.
const PLAIN_INTEL_GPU: u32 = 9 << 22 | 9;

/// A larger allocation needs the relaxed-limits descriptor.
const MAX_ALLOCATION: u64 = (4 << 30) - (64 << 10);
/// The same under a profile whose kernels use 32-bit offsets.
const MAX_32_BIT_ALLOCATION: u64 = (4 << 30) - (8 << 10);

static DRIVER: OnceLock<Driver> = OnceLock::new();
/// What instrumented kernels call. It is set only if the sanitizer is on.
pub static CHECK_FUNCTIONS: OnceLock<zepi_spirv::checks::CheckFunctions> = OnceLock::new();

pub struct Driver {
    pub config: Config,
    pub backend: Box<dyn Backend>,
    /// The root devices, then each one's sub-devices.
    pub devices: Vec<Device>,
    pub queue_groups: Vec<QueueGroup>,
    shown_tiles: Vec<Vec<bool>>,
    host_memory_size: u64,
    process: u32,
}

pub fn get() -> Result<&'static Driver> {
    DRIVER
        .get()
        .ok_or(Error::plain(ZE_RESULT_ERROR_UNINITIALIZED))
}

/// The Intel GPU that the driver imitates, if any.
pub fn profile() -> Option<&'static Profile> {
    DRIVER.get()?.config.profile
}

/// Whether the backend skips all work, so that every command takes no time.
pub fn runs_nothing() -> bool {
    get().is_ok_and(|it| it.config.backend == BackendKind::Null)
}

/// Whether work completes as soon as it is ready.
pub fn skips_work() -> bool {
    get().is_ok_and(|it| it.config.backend == BackendKind::Null && it.config.clock_model.is_none())
}

/// Whether work goes to device queues, so that someone must poll for its completion.
pub fn has_device_queues() -> bool {
    get().is_ok_and(|it| it.config.backend == BackendKind::Cuda || it.config.clock_model.is_some())
}

/// Whether the devices are the host, so that all of their memory is ordinary host memory.
pub fn is_host() -> bool {
    !get().is_ok_and(|it| it.config.backend == BackendKind::Cuda)
}

#[inline]
pub fn is_sanitizing() -> bool {
    CHECK_FUNCTIONS.get().is_some()
}

/// Whether the devices report that they are CPUs.
pub fn acts_as_cpu() -> bool {
    get().is_ok_and(|it| it.config.device_type == ZE_DEVICE_TYPE_CPU)
}

/// False in a forked child, which has the driver's memory but none of its threads.
pub fn is_in_first_process() -> bool {
    get().is_ok_and(|driver| driver.process == std::process::id())
}

/// Fails unless the driver offers the feature.
pub fn need(feature: Features) -> Result {
    get()?.config.need(feature)
}

impl Driver {
    /// Creates the driver and its devices. From now on, [`get`] returns it.
    pub fn install(mut config: Config, backend: Box<dyn Backend>) -> Result<(), String> {
        if let Some(count) = backend.device_count() {
            (config.devices, config.subdevices) = (count as u32, 0);
        }
        config.unsupported |= backend.unsupported();
        let shown_tiles = affinity::shown_tiles(&config)?;
        let roots = (0..config.devices as usize).map(|root| (root, None));
        let subdevices_of =
            |(root, _)| (0..config.subdevices).map(move |subdevice| (root, Some(subdevice)));
        let places = roots.clone().chain(roots.flat_map(subdevices_of));
        let devices = places.enumerate().map(|(index, (root, subdevice))| Device {
            index,
            root,
            subdevice,
            properties: restricted(backend.properties(root).clone(), &config),
            is_odd: config.backend != BackendKind::Cuda
                && config.profile.is_none()
                && root % 2 == 1,
            used: AtomicU64::new(0),
        });
        let driver = Self {
            devices: devices.collect(),
            shown_tiles,
            host_memory_size: host::memory().size,
            process: std::process::id(),
            queue_groups: queue_groups(&config),
            config,
            backend,
        };
        DRIVER.get_or_init(|| driver);
        Ok(())
    }

    pub fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        self.backend.virtual_memory().ok_or_else(|| {
            failure!(
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "the backend has no virtual or IPC memory"
            )
        })
    }

    pub fn roots(&self) -> &[Device] {
        &self.devices[..self.config.devices as usize]
    }

    /// Whether `ZE_AFFINITY_MASK` leaves `device`, or a part of it.
    pub fn is_shown(&self, device: &Device) -> bool {
        let tiles = &self.shown_tiles[device.root];
        (device.subdevice).map_or(tiles.contains(&true), |it| tiles[it as usize])
    }

    /// Whether a root device is shown with its tiles below it. If the mask leaves one tile of
    /// several, that tile takes its place.
    fn is_whole(&self, root: usize) -> bool {
        let shown = self.shown_tiles[root].iter().filter(|it| **it).count();
        self.config.subdevices <= 1 || shown > 1
    }

    /// The devices that `zeDeviceGet` gives.
    pub fn listed(&self) -> Vec<&Device> {
        let lists_root = |root| {
            self.config.subdevices <= 1
                || self.config.hierarchy == Hierarchy::Composite && self.is_whole(root)
        };
        let is_listed =
            |it: &&Device| self.is_shown(it) && it.subdevice.is_none() == lists_root(it.root);
        let mut listed = Vec::from_iter(self.devices.iter().filter(is_listed));
        listed.sort_by_key(|it| it.root);
        listed
    }

    /// Whether the device hierarchy shows `device` as a sub-device.
    pub fn shows_root_of(&self, device: &Device) -> bool {
        device.subdevice.is_some()
            && self.is_whole(device.root)
            && (self.config.hierarchy != Hierarchy::Flat || self.config.subdevices == 1)
    }

    /// The `maxMemAllocSize` of a device.
    pub fn max_allocation(&self, device: &Device) -> u64 {
        let all = device.properties.memory.size;
        match self.config.profile {
            Some(profile) if profile.has_32_bit_offsets => MAX_32_BIT_ALLOCATION.min(all),
            Some(_) => all / u64::from(self.shares(device)),
            None if is_host() => MAX_ALLOCATION.min(all),
            // On an NVIDIA GPU every kernel uses 64-bit addresses, so it needs no lower limit.
            None => all,
        }
    }

    pub fn subdevices_of(&self, device: &Device) -> impl Iterator<Item = &Device> {
        let is_child = |it: &&Device| it.subdevice.is_some() && it.root == device.index;
        self.devices.iter().filter(is_child)
    }

    /// How many devices share the root of `device` equally: 1 for a root device.
    pub fn shares(&self, device: &Device) -> u32 {
        device.subdevice.map_or(1, |_| self.config.subdevices)
    }

    fn root_memory_size(&self, device: &Device) -> u64 {
        device.properties.memory.size.min(self.config.memory_limit)
    }

    fn usable_memory(&self, device: &Device) -> u64 {
        self.root_memory_size(device)
            .min(fault::MEMORY_LIMIT.load(Relaxed))
    }

    pub fn memory_size(&self, device: &Device) -> u64 {
        self.root_memory_size(device) / u64::from(self.shares(device))
    }

    /// Sub-devices share their root's memory, and so have an equal share of what is free. Under a
    /// profile, a block that was allocated for one tile counts against that tile alone.
    pub fn free_memory(&self, device: &Device) -> u64 {
        let used = self.devices[device.root].used.load(Relaxed);
        let unused = self.usable_memory(device).saturating_sub(used);
        let free = self.backend.free_memory(device.root).unwrap_or(unused);
        let (free, shares) = (free.min(unused), u64::from(self.shares(device)));
        if self.config.profile.is_none() || device.subdevice.is_none() {
            return free / shares;
        }
        let tiles = self.subdevices_of(&self.devices[device.root]);
        let on_tiles: u64 = tiles.map(|tile| tile.used.load(Relaxed)).sum();
        ((free + on_tiles) / shares).saturating_sub(device.used.load(Relaxed))
    }

    /// No block on `device`, or on the host, can be larger than this.
    pub fn capacity(&self, device: Option<&Device>) -> u64 {
        device.map_or(self.host_memory_size, |it| it.properties.memory.size)
    }

    /// Counts `size` bytes against the memory of `device`, if they fit. Host memory is not counted.
    pub fn charge(&self, device: Option<&Device>, size: usize) -> Result {
        let Some(device) = device else { return Ok(()) };
        let (root, size) = (&self.devices[device.root], size as u64);
        let total = self.usable_memory(root);
        let fits = |used: u64| used.checked_add(size).filter(|sum| *sum <= total);
        if let Err(used) = root.used.fetch_update(Relaxed, Relaxed, fits) {
            let free = total.saturating_sub(used);
            fail!(
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                "{size} bytes are wanted, and {free} free"
            );
        }
        PEAK_MEMORY.fetch_max(root.used.load(Relaxed), Relaxed);
        if device.subdevice.is_some() {
            device.used.fetch_add(size, Relaxed);
        }
        Ok(())
    }

    /// Undoes [`Driver::charge`].
    pub fn refund(&self, device: Option<&Device>, size: usize) {
        let Some(device) = device else { return };
        let (root, size) = (&self.devices[device.root], size as u64);
        root.used.fetch_sub(size, Relaxed);
        if device.subdevice.is_some() {
            device.used.fetch_sub(size, Relaxed);
        }
    }

    /// Whether `device` can use the memory of `owner`.
    pub fn can_access(&self, device: &Device, owner: &Device) -> bool {
        device.root == owner.root
            || self.config.offers(Features::PEER_ACCESS)
                && self.backend.can_access(device.root, owner.root)
    }

    pub fn queue_group(&self, ordinal: u32) -> Result<&QueueGroup> {
        let group = self.queue_groups.get(ordinal as usize);
        group.ok_or_else(|| violation!(Value, "the device has no queue group {ordinal}"))
    }
}

pub struct Device {
    /// Its index in [`Driver::devices`].
    pub index: usize,
    /// The index of its root device, which may be itself.
    pub root: usize,
    /// Its number among its root's sub-devices.
    pub subdevice: Option<u32>,
    /// A sub-device has the properties of its root.
    pub properties: DeviceProperties,
    /// Every second device of the `cpu` and `null` drivers has a different device id and a smaller
    /// work-group limit, to expose code that assumes all devices are alike.
    is_odd: bool,
    /// Bytes allocated on it. A root's include those of its sub-devices.
    used: AtomicU64,
}

impl Device {
    pub fn handle(&self) -> ze_device_handle_t {
        ObjectKind::Device.permanent(self.index) as _
    }

    pub fn max_group_size(&self) -> u32 {
        let most = self.properties.max_group_size;
        if self.is_odd { (most / 4).max(1) } else { most }
    }

    /// Without a profile, this is an id that Intel's plugins do not treat specially.
    pub fn product_id(&self) -> u32 {
        profile().map_or(0xFE10 + u32::from(self.is_odd), |it| it.device_id)
    }

    pub fn ip_version(&self) -> u32 {
        match profile() {
            Some(profile) => profile.ip_version(),
            None if is_host() && !runs_nothing() && !acts_as_cpu() => PLAIN_INTEL_GPU,
            None => self.product_id(),
        }
    }

    /// Fails unless this device can use `what`, which lives on `owner`.
    pub fn check_peer_access(&self, what: &dyn fmt::Display, owner: &Device) -> Result {
        require!(
            get()?.can_access(self, owner),
            Device,
            "{what} is on {owner}, to which {self} has no peer access"
        );
        Ok(())
    }

    /// Whether `other` is this device or one of its sub-devices.
    pub fn contains(&self, other: &Device) -> bool {
        self.index == other.index || self.index == other.root
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "device {}", self.root)?;
        self.subdevice
            .map_or(Ok(()), |subdevice| write!(out, ".{subdevice}"))
    }
}

/// Copy-only groups come last, so that leaving them out changes no ordinal.
fn queue_groups(config: &Config) -> Vec<QueueGroup> {
    const OWN: &[QueueGroup] = &[
        QueueGroup {
            queues: 4,
            max_fill_pattern: 128,
            ..product::compute(0)
        },
        product::copy(1, 1, 4),
    ];
    let mut groups = config.profile.map_or(OWN, |it| it.queue_groups).to_vec();
    groups.retain(|group| group.runs_kernels || config.offers(Features::COPY_ENGINE));
    for group in groups.iter_mut().filter(|group| !group.runs_kernels) {
        group.max_fill_pattern = config.copy_pattern.unwrap_or(group.max_fill_pattern);
    }
    groups
}

/// The context, device and queue group that a command list or queue was created for.
#[derive(Clone, Copy)]
pub struct QueueScope {
    pub context: Id,
    pub device: &'static Device,
    pub group: &'static QueueGroup,
}

/// The most bytes that any root device has had allocated.
pub static PEAK_MEMORY: AtomicU64 = AtomicU64::new(0);

// Limits that all the imitated products share.
const MAX_ARGUMENTS_SIZE: u32 = 2048;

const MAX_SUB_GROUP_SIZE: u32 = 32;

/// The longest side of an image of one, two and three dimensions.
const MAX_IMAGE_SIDES: [u32; 3] = [16384, 16384, 2048];

/// Lowers a backend's limits to those of the profile, if there is one.
fn restricted(mut properties: DeviceProperties, config: &Config) -> DeviceProperties {
    let Some(profile) = config.profile else {
        return properties;
    };
    properties.name = format!("{} imitating {}", properties.name, profile.name);
    // A backend that runs nothing can also meet a limit that is higher than its own.
    if config.backend == BackendKind::Null
        || properties.local_memory_size > profile.local_memory_size
    {
        properties.local_memory_size = profile.local_memory_size;
    }
    let is_allowed = |size: &u32| (profile.simd_width..=MAX_SUB_GROUP_SIZE).contains(size);
    if properties.sub_group_sizes.iter().any(is_allowed) {
        properties.sub_group_sizes.retain(is_allowed);
    }
    properties.max_arguments_size = properties.max_arguments_size.min(MAX_ARGUMENTS_SIZE);
    for (side, most) in properties
        .image_limits
        .sides
        .iter_mut()
        .zip(MAX_IMAGE_SIDES)
    {
        *side = most.min(*side);
    }
    if !profile.has_doubles {
        properties.float_flags[2] = 0;
    }
    properties
}
