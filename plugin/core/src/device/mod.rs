//! Platforms, devices and sub-devices. They are never destroyed, and their properties are read
//! once.

mod allocation_limit;
pub(crate) mod capabilities;
pub(crate) mod clock;
mod discovery;
pub(crate) mod platform;
pub(crate) mod product;
mod sysman;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;
use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::sys::*;
use zepi_loader::{DeviceProperties, Sysman};

use self::clock::Clock;
use self::platform::Platform;
use self::product::Product;
use crate::error::Result;

pub struct Device {
    pub(crate) raw: zepi_loader::Device,
    platform: Ref<Platform>,
    parent: Option<Ref<Device>>,
    /// The card, if this is a tile that `ZE_FLAT_DEVICE_HIERARCHY=COMBINED` lists as a root device.
    composite: OnceLock<Ref<Device>>,
    sub_devices: OnceLock<Vec<Ref<Device>>>,
    properties: DeviceProperties,
    pub(crate) product: Product,
    /// The ordinals of the compute queue group, and of the copy-only queue group if there is one.
    pub(crate) compute_group: u32,
    pub(crate) copy_group: Option<u32>,
    /// The clock is leaked, since the device is never destroyed either.
    pub(crate) clock: &'static Clock,
    virtual_memory: OnceLock<bool>,
    ipc_events: OnceLock<bool>,
    sysman: OnceLock<Option<Sysman>>,
    /// The host's time, in nanoseconds, from which `check_for_hang` asks the driver again.
    next_hang_check: AtomicU64,
    /// For each other device, what this one can do with its memory, as
    /// `ZE_DEVICE_P2P_PROPERTY_FLAG_*`.
    peer_flags: DashMap<zepi_loader::Device, u32>,
    /// The devices that were granted access to this one's memory.
    pub(crate) peers: Mutex<Vec<Ref<Device>>>,
}

object!(Device, "device");

impl Device {
    fn new(
        platform: &Ref<Platform>,
        raw: zepi_loader::Device,
        parent: Option<&Ref<Self>>,
    ) -> Result<Ref<Self>> {
        let properties = raw.properties(platform.properties())?;
        let (compute, copy) = (
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0,
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0,
        );
        let group = |mask, flags| {
            let found = properties
                .queue_groups
                .iter()
                .position(|group| group.flags & mask == flags);
            found.map(|ordinal| ordinal as u32)
        };
        let this = Ref::new(Self {
            raw,
            platform: platform.clone(),
            parent: parent.cloned(),
            composite: OnceLock::new(),
            sub_devices: OnceLock::new(),
            product: Product::of(properties.ip_version, platform.properties().driver_version),
            compute_group: group(compute, compute).unwrap_or(0),
            copy_group: group(compute | copy, copy),
            clock: Box::leak(Box::new(Clock::new(raw, &properties.core))),
            virtual_memory: OnceLock::new(),
            ipc_events: OnceLock::new(),
            sysman: OnceLock::new(),
            next_hang_check: AtomicU64::new(0),
            peer_flags: DashMap::new(),
            peers: Mutex::default(),
            properties,
        });
        if parent.is_none() {
            // Retain and release do nothing on a root device. With this external reference, an
            // entry point can borrow it without an atomic operation.
            _ = Ref::<Self>::retain(this.handle());
        }
        Ok(this)
    }

    pub fn native(&self) -> usize {
        self.raw.native()
    }

    pub fn platform(&self) -> &Ref<Platform> {
        &self.platform
    }

    pub fn parent(&self) -> Option<&Ref<Self>> {
        self.parent.as_ref()
    }

    pub fn composite(&self) -> Option<&Ref<Self>> {
        self.composite.get()
    }

    /// Returns the parent or the composite device.
    fn container(&self) -> Option<&Ref<Self>> {
        self.parent().or(self.composite())
    }

    pub fn sub_devices(&self) -> &[Ref<Self>] {
        self.sub_devices.get().map_or(&[], Vec::as_slice)
    }

    pub fn properties(&self) -> &DeviceProperties {
        &self.properties
    }

    /// Whether `other` is this device or a part of it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.raw == other.raw
            || other
                .container()
                .is_some_and(|container| self.contains(container))
    }

    /// Whether the driver has in-order command lists. It cannot be asked, since a driver may ignore
    /// a flag that it does not know.
    pub(crate) fn has_in_order_lists(&self) -> bool {
        self.platform.properties().api_version >= (1, 7) || self.product.in_order_lists
    }

    /// Fails if the device has hung. Call this when a poll finds a command unfinished.
    ///
    /// Intel's driver notices a hang only in a wait that lasts half a second, so a program that
    /// only polls would never learn of it. This queries the driver at most ten times a second.
    pub(crate) fn check_for_hang(&self) -> Result<()> {
        let now = zepi_loader::coarse_host_time();
        if now >= self.next_hang_check.load(Relaxed) {
            self.next_hang_check.store(now + 100_000_000, Relaxed);
            self.raw.check_status()?;
        }
        Ok(())
    }

    /// The device's clock and the host's, in nanoseconds.
    pub fn time(&self) -> Result<(u64, u64)> {
        let (ticks, host) = self.clock.read()?;
        Ok((self.clock.nanoseconds(ticks), host))
    }

    pub fn timer_resolution(&self) -> u64 {
        self.clock.nanoseconds(1).max(1)
    }

    fn peer_flag(&self, owner: &Self, flag: ze_device_p2p_property_flag_t) -> Result<bool> {
        if self.contains(owner) || owner.contains(self) {
            return Ok(true);
        }
        if self.platform != owner.platform {
            return Ok(false);
        }
        let flags = self
            .peer_flags
            .entry(owner.raw)
            .or_try_insert_with(|| self.raw.peer_flags(owner.raw))?;
        Ok(*flags & flag.0 != 0)
    }

    /// Whether this device can read and write `owner`'s memory.
    pub fn can_access_peer(&self, owner: &Self) -> Result<bool> {
        self.peer_flag(owner, ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS)
    }

    pub fn has_peer_atomics(&self, owner: &Self) -> Result<bool> {
        self.peer_flag(owner, ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS)
    }
}
