//! The one driver, and its devices.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use level_zero_sys::*;

use super::{builder, deferred};
use crate::config::{Config, EngineChoice, Feature, Hierarchy};
use crate::engine::{self, Engine, Paging, Program, Source, Traits};
use crate::error::{Error, Result, failure, misuse, say};
use crate::handle::{Kind, fence};
use crate::{check, control, fault, profile, schedule};

/// Past this, an allocation needs the relaxed-limits descriptor.
const MAX_ALLOCATION: u64 = (4 << 30) - (64 << 10);
/// The same under a profile whose kernels use 32-bit offsets.
const MAX_32_BIT_ALLOCATION: u64 = (4 << 30) - (8 << 10);

/// `None` if initialisation failed.
static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();

/// The engine's answers of these names, where an append finds them in one load.
static IS_INSTANT: AtomicBool = AtomicBool::new(false);
static IS_HOST: AtomicBool = AtomicBool::new(true);

pub struct Driver {
    pub config: Config,
    pub engine: Box<dyn Engine>,
    /// The root devices, then each one's sub-devices.
    pub devices: Vec<Device>,
    queue_groups: Vec<QueueGroup>,
    host_memory_size: u64,
    process: u32,
    /// The command that compiles for us, if builds are isolated.
    builder: Option<PathBuf>,
}

/// Reads the variables and starts the engine, the first time.
pub fn initialise() -> Result<&'static Driver> {
    DRIVER.get_or_init(|| Driver::start().inspect_err(|problem| say(problem)).ok());
    get()
}

#[inline]
pub fn get() -> Result<&'static Driver> {
    match DRIVER.get() {
        Some(Some(driver)) => Ok(driver),
        _ => Err(Error::plain(ZE_RESULT_ERROR_UNINITIALIZED)),
    }
}

/// Whether the engine's work takes no time.
#[inline]
pub fn is_instant() -> bool {
    IS_INSTANT.load(Relaxed)
}

/// Whether the engine's devices are the host.
#[inline]
pub fn is_host() -> bool {
    IS_HOST.load(Relaxed)
}

/// False in a forked child, which has the driver's memory but none of its threads.
pub fn is_in_first_process() -> bool {
    get().is_ok_and(|driver| driver.process == std::process::id())
}

/// Refuses a feature that is withheld.
#[inline]
pub fn need(feature: Feature) -> Result {
    get()?.config.need(feature)
}

impl Driver {
    fn start() -> Result<Self, String> {
        let mut config = Config::from_environment()?;
        let builder = match config.isolates_builds {
            _ if config.engine != EngineChoice::Cpu => None,
            Some(true) => Some(
                builder::find()
                    .ok_or("ZEPI_ISOLATE_BUILDS needs the zepi command beside the driver")?,
            ),
            None if check::enabled() => builder::find(),
            _ => None,
        };
        let engine = engine::start(config.engine, config.sub_group_size())?;
        config.fit(&*engine);
        IS_INSTANT.store(engine.is_instant(), Relaxed);
        IS_HOST.store(engine.is_host(), Relaxed);
        if is_instant() {
            fence::make_uneven();
        }
        config.profile.inspect(|it| profile::activate(it));
        if check::enabled() || config.profile.is_some() {
            check::start();
        }
        schedule::adopt(config.schedule.clone(), config.patience);
        config.faults.iter().cloned().for_each(control::inject);
        if config.last_submission != 0 {
            fault::lose_device_after(config.last_submission);
            schedule::see_every_command();
        }
        // Handlers run last to first, so this one runs before those of the engine's libraries.
        // SAFETY: the handler stays mapped, since this library is never unloaded.
        unsafe { libc::atexit(schedule::drain_at_exit) };

        let roots = (0..config.devices as usize).map(|root| (root, None));
        let parts = roots
            .clone()
            .flat_map(|(root, _)| (0..config.subdevices).map(move |part| (root, Some(part))));
        let devices = roots.chain(parts).enumerate();
        let traits = |root| {
            let mut traits = engine.traits(root).clone();
            (config.profile).inspect(|it| it.restrict(&mut traits, engine.is_instant()));
            traits
        };
        let devices = devices.map(|(index, (root, part))| Device {
            index,
            root,
            part,
            traits: traits(root),
            is_odd: engine.is_host() && config.profile.is_none() && root % 2 == 1,
            used: AtomicU64::new(0),
        });
        Ok(Self {
            devices: devices.collect(),
            builder,
            host_memory_size: engine::host_memory().size,
            process: std::process::id(),
            queue_groups: queue_groups(&config),
            config,
            engine,
        })
    }

    /// As [`Engine::build`], but with the compiler in another process if builds are isolated.
    pub fn build(
        &self,
        device: &Device,
        sources: &[Arc<Source>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        let builder = self.builder.as_ref().filter(|_| compiled.is_none());
        let fresh = builder
            .map(|zepi| builder::compile(zepi, sources))
            .transpose()?;
        let fresh = fresh.as_deref().filter(|code| !code.is_empty());
        self.engine.build(device.root, sources, compiled.or(fresh))
    }

    pub fn paging(&self) -> Result<&dyn Paging> {
        self.engine.paging().ok_or_else(|| {
            failure!(
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "the engine has no virtual or IPC memory"
            )
        })
    }

    pub fn roots(&self) -> &[Device] {
        &self.devices[..self.config.devices as usize]
    }

    /// The devices that `zeDeviceGet` gives.
    pub fn listed(&self) -> &[Device] {
        match self.config.hierarchy {
            Hierarchy::Flat | Hierarchy::Combined if self.config.subdevices > 1 => {
                &self.devices[self.config.devices as usize..]
            }
            _ => self.roots(),
        }
    }

    /// Whether the application can tell that `device` is part of another.
    pub fn shows_root_of(&self, device: &Device) -> bool {
        device.part.is_some()
            && (self.config.hierarchy != Hierarchy::Flat || self.config.subdevices == 1)
    }

    /// Past this, an allocation needs the relaxed-limits descriptor.
    pub fn max_allocation(&self, device: &Device) -> u64 {
        let all = device.traits.memory.size;
        match self.config.profile {
            Some(profile) if profile.has_32_bit_offsets => MAX_32_BIT_ALLOCATION.min(all),
            Some(_) => all / u64::from(self.shares(device)),
            None if is_host() => MAX_ALLOCATION.min(all),
            // A GPU of NVIDIA's has no narrow addresses, and so no need of the relaxed limits.
            None => all,
        }
    }

    pub fn parts_of(&self, device: &Device) -> impl Iterator<Item = &Device> + Clone {
        let parent = device.index;
        self.devices
            .iter()
            .filter(move |it| it.part.is_some() && it.root == parent)
    }

    /// Into how many equal shares `device` and its siblings divide their root.
    pub fn shares(&self, device: &Device) -> u32 {
        if device.part.is_some() {
            self.config.subdevices
        } else {
            1
        }
    }

    fn root_memory_size(&self, device: &Device) -> u64 {
        device.traits.memory.size.min(self.config.memory_limit)
    }

    fn usable_memory(&self, device: &Device) -> u64 {
        self.root_memory_size(device).min(fault::memory_limit())
    }

    pub fn memory_size(&self, device: &Device) -> u64 {
        self.root_memory_size(device) / u64::from(self.shares(device))
    }

    /// Sub-devices share their root's memory, and so have an equal share of what is free. Under a
    /// profile, a block that was allocated for one tile counts against that tile alone.
    pub fn free_memory(&self, device: &Device) -> u64 {
        deferred::collect();
        let used = self.devices[device.root].used.load(Relaxed);
        let unused = self.usable_memory(device).saturating_sub(used);
        let free = self.engine.free_memory(device.root).unwrap_or(unused);
        let (free, shares) = (free.min(unused), u64::from(self.shares(device)));
        if self.config.profile.is_none() || device.part.is_none() {
            return free / shares;
        }
        let tiles = self.parts_of(&self.devices[device.root]);
        let on_tiles: u64 = tiles.map(|tile| tile.used.load(Relaxed)).sum();
        ((free + on_tiles) / shares).saturating_sub(device.used.load(Relaxed))
    }

    /// No block on `device`, or on the host, can be larger than this.
    pub fn capacity(&self, device: Option<&Device>) -> u64 {
        device.map_or(self.host_memory_size, |it| it.traits.memory.size)
    }

    /// Counts `size` bytes against the memory of `device`, if there is one and `make` succeeds.
    pub fn charged<T>(
        &self,
        device: Option<&Device>,
        size: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        deferred::collect();
        if let Some(device) = device {
            self.charge(device, size as u64)?;
        }
        make().inspect_err(|_| self.refund(device, size))
    }

    pub fn charge(&self, device: &Device, size: u64) -> Result {
        let root = device.root;
        let total = self.usable_memory(&self.devices[root]);
        let fits = |used: u64| used.checked_add(size).filter(|sum| *sum <= total);
        self.devices[root]
            .used
            .fetch_update(Relaxed, Relaxed, fits)
            .map_err(|used| {
                let free = total.saturating_sub(used);
                failure!(
                    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                    "{size} bytes are wanted, and {free} free"
                )
            })?;
        if device.part.is_some() {
            device.used.fetch_add(size, Relaxed);
        }
        Ok(())
    }

    pub fn refund(&self, device: Option<&Device>, size: usize) {
        if let Some(device) = device {
            self.devices[device.root]
                .used
                .fetch_sub(size as u64, Relaxed);
            if device.part.is_some() {
                device.used.fetch_sub(size as u64, Relaxed);
            }
        }
    }

    /// Whether `device` can use the memory of `owner`.
    #[inline]
    pub fn reaches(&self, device: &Device, owner: &Device) -> bool {
        device.root == owner.root
            || self.config.offers(Feature::PeerAccess)
                && self.engine.reaches(device.root, owner.root)
    }

    pub fn queue_groups(&self) -> &[QueueGroup] {
        &self.queue_groups
    }

    pub fn queue_group(&self, ordinal: u32) -> Result<&QueueGroup> {
        self.queue_groups().get(ordinal as usize).ok_or_else(|| {
            misuse!(
                Value,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "the device has no queue group {ordinal}"
            )
        })
    }
}

pub struct Device {
    /// Its place among all devices.
    pub index: usize,
    /// The index of its root device, which may be itself.
    pub root: usize,
    /// Its number among its root's sub-devices.
    pub part: Option<u32>,
    /// Those of its root.
    pub traits: Traits,
    /// Odd devices of the host differ from even ones, to expose code that takes all to be alike.
    is_odd: bool,
    /// Bytes allocated on it. A root's include those of its sub-devices.
    used: AtomicU64,
}

impl Device {
    pub fn handle(&self) -> ze_device_handle_t {
        Kind::Device.permanent(self.index) as _
    }

    pub fn max_group_size(&self) -> u32 {
        let most = self.traits.max_group_size;
        if self.is_odd { (most / 4).max(1) } else { most }
    }

    /// With no profile, it is like no id that the stock plugins treat specially.
    pub fn product_id(&self) -> u32 {
        profile::active().map_or(0xFE10 + u32::from(self.is_odd), |it| it.device_id)
    }

    /// Whether `other` is this device or one of its sub-devices.
    #[inline]
    pub fn covers(&self, other: &Device) -> bool {
        self.index == other.index || self.index == other.root
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "device {}", self.root)?;
        self.part.map_or(Ok(()), |part| write!(out, ".{part}"))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct QueueGroup {
    pub ordinal: u32,
    pub runs_kernels: bool,
    pub queues: u32,
    pub max_fill_pattern: usize,
}

/// Copy-only groups come last, so that leaving them out changes no ordinal.
fn queue_groups(config: &Config) -> Vec<QueueGroup> {
    const OWN: &[QueueGroup] = &[
        QueueGroup {
            ordinal: 0,
            runs_kernels: true,
            queues: 4,
            max_fill_pattern: 128,
        },
        QueueGroup {
            ordinal: 1,
            runs_kernels: false,
            queues: 1,
            max_fill_pattern: 4,
        },
    ];
    let mut groups = config.profile.map_or(OWN, |it| it.queue_groups).to_vec();
    groups.retain(|group| group.runs_kernels || config.offers(Feature::CopyEngine));
    for group in groups.iter_mut().filter(|group| !group.runs_kernels) {
        group.max_fill_pattern = config.copy_pattern.unwrap_or(group.max_fill_pattern);
    }
    groups
}
