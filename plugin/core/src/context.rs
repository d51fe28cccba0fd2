//! Contexts, and what their queues share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use zepi_handles::{Object, ObjectId, Ref, object};
use zepi_loader::{Address, Native};

use crate::error::report;
use crate::pending_work::{PendingWork, Users};
use crate::pool::events::EventPool;
use crate::pool::lists::ListCache;
use crate::usm::Usm;
use crate::{Device, Platform, Result};

type Deleter = Box<dyn FnOnce() + Send>;

pub struct Context {
    pub(crate) lists: ListCache,
    pub(crate) events: EventPool,
    pub(crate) usm: Usm,
    pub(crate) raw: zepi_loader::Context,
    devices: Vec<Ref<Device>>,
    /// The devices that are part of no other in `devices`. A buffer has a copy on each.
    homes: Vec<Ref<Device>>,
    /// Every queue that has unfinished work, and some that had.
    active_queues: Mutex<FxHashMap<ObjectId, Arc<dyn PendingWork>>>,
    active_count: AtomicUsize,
    pub(crate) migration: Mutex<()>,
    deleters: Mutex<Vec<Deleter>>,
    borrowed: bool,
}

object!(Context, "context", Context::last_release);

impl Context {
    /// Makes a context, or wraps `native`.
    pub fn new(given: &[Ref<Device>], native: Option<Native>) -> Result<Ref<Self>> {
        let platform = given
            .first()
            .ok_or_else(|| error!(InvalidValue, "a context needs a device"))?
            .platform();
        let mut devices: Vec<Ref<Device>> = Vec::new();
        for device in given {
            ensure!(
                device.platform() == platform,
                InvalidDevice,
                "the devices are of different platforms"
            );
            if !devices.contains(device) {
                devices.push(device.clone());
            }
        }
        let is_part = |device: &Ref<Device>| {
            devices
                .iter()
                .any(|other| other != device && other.covers(device))
        };
        let homes = devices
            .iter()
            .filter(|device| !is_part(device))
            .cloned()
            .collect();
        let raw = match native {
            Some(native) => zepi_loader::Context::adopt(native),
            None => zepi_loader::Context::new(platform.driver)?,
        };
        Ok(Ref::new(Self {
            lists: ListCache::default(),
            events: EventPool::new(&raw, devices.iter().map(|device| device.raw).collect()),
            usm: Usm::default(),
            raw,
            devices,
            homes,
            active_queues: Mutex::default(),
            active_count: AtomicUsize::new(0),
            migration: Mutex::default(),
            deleters: Mutex::default(),
            borrowed: native.is_some_and(|native| native.is_borrowed()),
        }))
    }

    pub fn native(&self) -> usize {
        self.raw.native()
    }

    pub fn platform(&self) -> &Ref<Platform> {
        self.devices[0].platform()
    }

    pub fn devices(&self) -> &[Ref<Device>] {
        &self.devices
    }

    pub(crate) fn homes(&self) -> &[Ref<Device>] {
        &self.homes
    }

    pub(crate) fn covers(&self, device: &Device) -> bool {
        self.home_of(device).is_ok()
    }

    #[inline(always)]
    pub fn check_device(&self, device: &Device) -> Result<()> {
        if self
            .homes
            .first()
            .is_some_and(|first| std::ptr::eq(&**first, device))
        {
            return Ok(());
        }
        self.home_of(device).map(drop)
    }

    /// Fails unless the context of an object, which the message calls `what`, is this one.
    #[inline]
    pub(crate) fn check_same(this: &Ref<Self>, other: &Ref<Self>, what: &str) -> Result<()> {
        ensure!(
            this == other,
            InvalidContext,
            "the {} belongs to another context",
            { what }
        );
        Ok(())
    }

    /// The index in [`Self::homes`] of `device`, or of the device that it is part of.
    pub(crate) fn home_of(&self, device: &Device) -> Result<usize> {
        let home = self.homes.iter().position(|home| home.covers(device));
        home.ok_or_else(|| error!(InvalidDevice, "the device is not in the context"))
    }

    /// Has `deleter` run when the context is destroyed.
    pub fn on_destroy(&self, deleter: impl FnOnce() + Send + 'static) {
        self.deleters.lock().push(Box::new(deleter));
    }

    /// Registers host memory for faster copies, where the driver can.
    pub fn import_host_memory(&self, start: Address, size: usize) -> Result<()> {
        match &self.platform().host_import {
            Some(extension) if self.locate(start)?.is_none() => Ok(extension.import(start, size)?),
            _ => Ok(()),
        }
    }

    /// USM needs no import, and so no release either.
    pub fn release_host_memory(&self, start: Address) -> Result<()> {
        match &self.platform().host_import {
            Some(extension) if self.usm.pool.slab_at(start).is_none() => {
                crate::usm::forget_addresses();
                Ok(extension.release(start)?)
            }
            _ => Ok(()),
        }
    }

    /// Enters a queue among the active ones, or with `None` removes it.
    pub(crate) fn set_queue_active(&self, queue: ObjectId, work: Option<Arc<dyn PendingWork>>) {
        let mut active = self.active_queues.lock();
        match work {
            Some(work) => active.insert(queue, work),
            None => active.remove(&queue),
        };
        self.active_count.store(active.len(), Release);
    }

    #[inline]
    pub(crate) fn has_active_queues(&self) -> bool {
        self.active_count.load(Acquire) != 0
    }

    pub(crate) fn active_queues(&self) -> SmallVec<[Arc<dyn PendingWork>; 8]> {
        self.active_queues.lock().values().cloned().collect()
    }

    /// Handles the caller's last release of an object that commands may still retain.
    ///
    /// They release it as soon as they complete. If the object is `borrowed`, this waits for that,
    /// because its owner may destroy the native handle next.
    pub(crate) fn on_last_release_of<T: Object>(&self, object: &Ref<T>, borrowed: bool) {
        if !object.is_shared() {
            return;
        }
        for queue in self.active_queues() {
            match borrowed {
                true => report(queue.wait_for(Users::Of(object.handle()))),
                false => queue.retain_until_complete(None),
            }
        }
    }

    /// Gives everything that is cached and idle back to the driver.
    pub(crate) fn empty_pools(&self) {
        self.lists.clear();
        self.events.clear();
        self.usm.pool.trim();
    }

    /// Gives the idle memory of all contexts back to the drivers. Returns whether there was any.
    pub(crate) fn trim_pools() -> bool {
        let trimmed = Self::table().live().map(|context| context.usm.pool.trim());
        trimmed.sum::<usize>() > 0
    }

    /// Runs `allocate`, and again after giving back cached memory. This never waits.
    pub(crate) fn with_spare_room<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error.is_out_of_memory() && Self::trim_pools() {
                allocate()
            } else {
                Err(error)
            }
        })
    }

    /// Waits for memory that is freed but still in use, and gives it back. Says if there was any.
    pub(crate) fn make_room() -> Result<bool> {
        let mut any = false;
        for context in Self::table().live() {
            for queue in context.active_queues() {
                any |= queue.wait_for(Users::OfReleasedMemory)?;
            }
            context.usm.pool.trim();
        }
        Ok(any)
    }

    /// Runs `allocate`, and again after [`Self::make_room`].
    pub(crate) fn with_room<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error.is_out_of_memory() {
                Self::make_room().and_then(|_| allocate())
            } else {
                Err(error)
            }
        })
    }

    /// The owner of a borrowed context may destroy it next, so nothing of ours may linger in it.
    fn last_release(this: &Ref<Self>) {
        if this.borrowed {
            (this.active_queues().iter()).for_each(|queue| report(queue.finish()));
            this.empty_pools();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.deleters
            .get_mut()
            .drain(..)
            .for_each(|deleter| deleter());
        self.usm.pool.report_never_freed();
    }
}
