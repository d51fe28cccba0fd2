//! Contexts, and what their queues share.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use smallvec::SmallVec;
use zepi_handles::{Object, Ref, Weak, object};
use zepi_loader::{Address, Native};

use crate::error::report;
use crate::event::SignalPool;
use crate::hold::Hold;
use crate::queue::ListCache;
use crate::usm::Usm;
use crate::{Device, Platform, Queue, Result, reaper};

type Deleter = Box<dyn FnOnce() + Send>;

pub struct Context {
    pub(crate) lists: ListCache,
    pub(crate) signals: SignalPool,
    pub(crate) usm: Usm,
    pub(crate) raw: zepi_loader::Context,
    devices: Vec<Ref<Device>>,
    /// The devices that are part of no other in `devices`. A buffer has a copy on each.
    homes: Vec<Ref<Device>>,
    /// Every queue that has unfinished work, and some that had.
    busy: Mutex<Vec<Weak<Queue>>>,
    busy_count: AtomicUsize,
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
            signals: SignalPool::new(&raw, devices.iter().map(|device| device.raw).collect()),
            usm: Usm::default(),
            raw,
            devices,
            homes,
            busy: Mutex::default(),
            busy_count: AtomicUsize::new(0),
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

    fn change_busy(&self, change: impl FnOnce(&mut Vec<Weak<Queue>>)) {
        let mut busy = self.busy.lock();
        change(&mut busy);
        self.busy_count.store(busy.len(), Release);
    }

    pub(crate) fn list_busy(&self, queue: &Ref<Queue>) {
        self.change_busy(|busy| busy.push(queue.downgrade()));
    }

    pub(crate) fn unlist_busy(&self, queue: Weak<Queue>) {
        self.change_busy(|busy| busy.retain(|other| *other != queue));
    }

    pub(crate) fn forget_dead_queues(&self) {
        self.change_busy(|busy| busy.retain(Weak::is_alive));
    }

    #[inline]
    pub(crate) fn has_busy_queues(&self) -> bool {
        self.busy_count.load(Acquire) != 0
    }

    pub(crate) fn busy_queues(&self) -> impl Iterator<Item = Ref<Queue>> {
        let queues = SmallVec::<[Weak<Queue>; 8]>::from_slice(&self.busy.lock());
        queues.into_iter().filter_map(|queue| queue.upgrade())
    }

    /// Answers the last release of an object that commands may hold.
    ///
    /// They let go of it as soon as they end. If it is borrowed, that is waited for.
    pub(crate) fn see_out<T: Object>(&self, object: &Ref<T>, borrowed: bool) {
        if !object.is_shared() {
            return;
        }
        for queue in self.busy_queues() {
            if borrowed {
                report(Queue::wait_for_holders(&queue, |hold| {
                    hold.keeps(object.handle())
                }));
            } else {
                Queue::watch(&queue, None);
            }
        }
    }

    /// Gives everything that is cached and idle back to the driver.
    pub(crate) fn empty_pools(&self) {
        self.lists.clear();
        self.signals.clear();
        self.usm.pool.trim();
    }

    /// Runs `allocate`, and again after giving back cached memory. This never waits.
    pub(crate) fn with_spare_room<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            let trimmed = || {
                Self::table()
                    .live()
                    .map(|context| context.usm.pool.trim())
                    .sum::<usize>()
            };
            if error.is_out_of_memory() && trimmed() > 0 {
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
            // Work behind a host event is left out: this thread may be the one to signal it.
            for queue in context.busy_queues().filter(|queue| !queue.is_gated()) {
                any |= Queue::wait_for_holders(&queue, Hold::is_released_memory)?;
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
            this.busy_queues()
                .for_each(|queue| report(Queue::finish(&queue)));
            reaper::let_pass_end();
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
