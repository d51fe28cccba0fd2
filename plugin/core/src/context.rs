//! Contexts: their devices, their pools, and the list of their queues that have work.
//!
//! Invariant: a queue with unfinished commands is among its context's active queues. That is how a
//! free, or the last release of an object, finds the commands that may still use it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use zepi_handles::{Object, ObjectId, Ref, object};
use zepi_loader::Native;

use crate::device::Device;
use crate::device::platform::Platform;
use crate::error::{Result, report};
use crate::pending_work::{PendingWork, Retained, Users};
use crate::pool::address_space::AddressSpace;
use crate::pool::deferred_free::DeferredFree;
use crate::pool::events::EventPool;
use crate::pool::ipc_handles::IpcHandles;
use crate::pool::lists::ListCache;
use crate::pool::memory::MemoryPool;

type Deleter = Box<dyn FnOnce() + Send>;

pub struct Context {
    pub(crate) lists: ListCache,
    pub(crate) events: EventPool,
    pub(crate) ipc_handles: Mutex<IpcHandles>, // Dropped before the memory that they name.
    /// Lets most frees skip the lock of `ipc_handles`.
    pub(crate) has_ipc_handles: AtomicBool,
    pub(crate) address_space: Mutex<AddressSpace>,
    pub(crate) memory: Arc<MemoryPool>,
    pub(crate) raw: zepi_loader::Context,
    devices: Vec<Ref<Device>>,
    /// The devices that are part of no other in `devices`. A buffer has a copy on each.
    root_devices: Vec<Ref<Device>>,
    /// Every queue that has unfinished work, and some that had.
    active_queues: Mutex<FxHashMap<ObjectId, Arc<dyn PendingWork>>>,
    active_count: AtomicUsize,
    pub(crate) migration: Mutex<()>,
    deleters: Mutex<Vec<Deleter>>,
    borrowed: bool,
}

object!(Context, "context");

impl Context {
    /// Creates a context, or wraps `native`.
    pub fn new(
        given: &[Ref<Device>],
        native: Option<Native<zepi_loader::Context>>,
    ) -> Result<Ref<Self>> {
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
                .any(|other| other != device && other.contains(device))
        };
        let root_devices = devices
            .iter()
            .filter(|device| !is_part(device))
            .cloned()
            .collect();
        let borrowed = native.as_ref().is_some_and(Native::is_borrowed);
        let raw = match native {
            Some(native) => zepi_loader::Context::adopt(native),
            None => zepi_loader::Context::new(platform.driver)?,
        };
        Ok(Ref::new(Self {
            lists: ListCache::default(),
            events: EventPool::new(&raw, devices.iter().map(|device| device.raw).collect()),
            ipc_handles: Mutex::default(),
            has_ipc_handles: AtomicBool::new(false),
            address_space: Mutex::default(),
            memory: Arc::default(),
            raw,
            devices,
            root_devices,
            active_queues: Mutex::default(),
            active_count: AtomicUsize::new(0),
            migration: Mutex::default(),
            deleters: Mutex::default(),
            borrowed,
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

    pub(crate) fn root_devices(&self) -> &[Ref<Device>] {
        &self.root_devices
    }

    pub(crate) fn contains(&self, device: &Device) -> bool {
        self.root_index(device).is_ok()
    }

    #[inline(always)]
    pub fn check_device(&self, device: &Device) -> Result<()> {
        if self
            .root_devices
            .first()
            .is_some_and(|first| std::ptr::eq(&**first, device))
        {
            return Ok(());
        }
        self.root_index(device).map(drop)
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

    /// The index in [`Self::root_devices`] of `device`, or of the device that it is part of.
    pub(crate) fn root_index(&self, device: &Device) -> Result<usize> {
        let root = self
            .root_devices
            .iter()
            .position(|root| root.contains(device));
        root.ok_or_else(|| error!(InvalidDevice, "the device is not in the context"))
    }

    /// Has `deleter` run when the context is destroyed.
    pub fn on_destroy(&self, deleter: impl FnOnce() + Send + 'static) {
        self.deleters.lock().push(Box::new(deleter));
    }

    /// Adds a queue to the active ones, or with `None` removes it.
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

    /// Keeps `freed` alive until the commands submitted so far have completed.
    pub(crate) fn defer_free(&self, freed: impl Into<Arc<DeferredFree>>) {
        let freed: Arc<dyn Retained> = freed.into();
        for queue in self.active_queues() {
            queue.retain_until_complete(Some(&freed));
        }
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
        self.memory.trim();
    }

    /// Gives the idle memory of all contexts back to the drivers. Returns whether there was any.
    pub(crate) fn trim_pools() -> bool {
        let trimmed = Ref::<Self>::all().map(|context| context.memory.trim());
        trimmed.sum::<usize>() > 0
    }

    /// Runs `allocate`, and again after giving back cached memory. This never waits.
    pub(crate) fn retry_after_trim<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error.is_out_of_memory() && Self::trim_pools() {
                allocate()
            } else {
                Err(error)
            }
        })
    }

    /// Waits for memory that is freed but still in use, and gives it back to the driver. Returns
    /// whether there was any.
    pub(crate) fn reclaim() -> Result<bool> {
        let mut any = false;
        for context in Ref::<Self>::all() {
            for queue in context.active_queues() {
                any |= queue.wait_for(Users::OfReleasedMemory)?;
            }
            context.memory.trim();
        }
        Ok(any)
    }

    /// Runs `allocate`, and again after [`Self::reclaim`].
    pub(crate) fn retry_on_oom<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error.is_out_of_memory() {
                Self::reclaim().and_then(|_| allocate())
            } else {
                Err(error)
            }
        })
    }

    /// The owner of a borrowed context may destroy it next, so this waits and empties the pools.
    pub fn on_last_release(this: &Ref<Self>) {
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
        self.memory.report_never_freed();
    }
}
