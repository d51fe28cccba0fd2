//! Contexts: their devices, their pools, and the list of their queues that have work.
//!
//! Invariant: the completion thread watches an unfinished command, or else its queue is among those
//! with new commands. That is how a free, or the last release of an object, finds the commands that
//! may still use it.

mod reclaim;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use smallvec::SmallVec;
use zepi_handles::{Object, ObjectId, Ref, object};
use zepi_loader::{Address, Allocation, Native};

use crate::device::Device;
use crate::device::platform::Platform;
use crate::error::{Result, report};
use crate::pending_work::PendingWork;
use crate::pool::address_space::AddressSpace;
use crate::pool::deferred_free::{DeferredFree, DeferredFrees};
use crate::pool::events::EventPool;
use crate::pool::ipc_handles::IpcHandles;
use crate::pool::lists::ListCache;
use crate::pool::memory::MemoryPool;

type Queues = BTreeMap<ObjectId, Arc<dyn PendingWork>>;
type Deleter = Box<dyn FnOnce() + Send>;

pub struct Context {
    pub(crate) lists: ListCache,
    pub(crate) events: EventPool,
    pub(crate) ipc_handles: Mutex<IpcHandles>, // Dropped before the memory that they name.
    /// Lets most frees skip the lock of `ipc_handles`.
    pub(crate) has_ipc_handles: AtomicBool,
    pub(crate) address_space: Mutex<AddressSpace>,
    /// The views of bindless images, by device and image handle, each with its allocation serial.
    pub(crate) image_handles: Mutex<BTreeMap<(usize, u64), (DeferredFree, u64)>>,
    /// The USM of `usm/external.rs`, by the caller's pointer, each with its allocation serial.
    pub(crate) external_allocations: Mutex<BTreeMap<Address, (Allocation, u64)>>,
    pub(crate) deferred_frees: Arc<DeferredFrees>,
    /// The serial number of the latest allocation. It starts at 1, which stands for all memory that
    /// zepi has not allocated.
    allocation_serial: AtomicU64,
    pub(crate) memory: Arc<MemoryPool>,
    pub(crate) raw: zepi_loader::Context,
    devices: Vec<Ref<Device>>,
    /// The devices that are part of no other in `devices`. A buffer has a copy on each.
    root_devices: Vec<Ref<Device>>,
    /// Every queue that was ever used.
    queues: Mutex<Queues>,
    /// Those that were given commands since the last free or release, or have a native handle.
    queues_with_new_commands: Mutex<Queues>,
    has_new_commands: AtomicBool,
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
        let memory = MemoryPool::new();
        let raw = match native {
            Some(native) => {
                memory.note_native_handle();
                zepi_loader::Context::adopt(native)
            }
            None => zepi_loader::Context::new(platform.driver)?,
        };
        Ok(Ref::new(Self {
            lists: ListCache::default(),
            events: EventPool::new(&raw, devices.iter().map(|device| device.raw).collect()),
            ipc_handles: Mutex::default(),
            has_ipc_handles: AtomicBool::new(false),
            address_space: Mutex::default(),
            image_handles: Mutex::default(),
            external_allocations: Mutex::default(),
            deferred_frees: Arc::default(),
            allocation_serial: AtomicU64::new(1),
            memory,
            raw,
            devices,
            root_devices,
            queues: Mutex::default(),
            queues_with_new_commands: Mutex::default(),
            has_new_commands: AtomicBool::new(false),
            migration: Mutex::default(),
            deleters: Mutex::default(),
            borrowed,
        }))
    }

    pub fn export(&self) -> usize {
        self.memory.note_native_handle();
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

    /// The serial number of the latest allocation. See `pool/deferred_free.rs`.
    #[inline(always)]
    pub(crate) fn allocation_serial(&self) -> u64 {
        self.allocation_serial.load(Relaxed)
    }

    #[inline]
    pub(crate) fn next_allocation_serial(&self) -> u64 {
        self.allocation_serial.fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn add_queue(&self, queue: ObjectId, work: Arc<dyn PendingWork>) {
        self.queues.lock().insert(queue, work);
    }

    pub(crate) fn remove_queue(&self, queue: ObjectId) {
        self.queues.lock().remove(&queue);
        self.clear_new_commands(queue);
    }

    pub(crate) fn queues(&self) -> Vec<Arc<dyn PendingWork>> {
        self.queues.lock().values().cloned().collect()
    }

    pub(crate) fn note_new_commands(&self, queue: ObjectId, work: Arc<dyn PendingWork>) {
        let mut queues = self.queues_with_new_commands.lock();
        queues.insert(queue, work);
        self.has_new_commands.store(true, Release);
    }

    pub(crate) fn clear_new_commands(&self, queue: ObjectId) {
        let mut queues = self.queues_with_new_commands.lock();
        queues.remove(&queue);
        self.has_new_commands.store(!queues.is_empty(), Release);
    }

    /// Calls [`PendingWork::watch_new_commands`] for each queue that has any.
    #[inline]
    pub(crate) fn watch_new_commands(&self, is_for_free: bool) {
        if self.has_new_commands.load(Acquire) {
            let queues = self.queues_with_new_commands.lock();
            let list: SmallVec<[_; 8]> = queues.values().cloned().collect();
            drop(queues);
            list.iter()
                .for_each(|it| it.watch_new_commands(is_for_free));
        }
    }

    /// Keeps `freed` alive until the commands have completed that were submitted so far, and not
    /// before the allocation with that serial number.
    pub(crate) fn defer_free(&self, serial: u64, freed: impl Into<Arc<DeferredFree>>) {
        self.watch_new_commands(true);
        self.deferred_frees.add(serial, freed.into());
    }

    /// Handles the caller's last release of an object that commands may still retain.
    ///
    /// They release it as soon as they complete. If the object is `borrowed`, this waits for that,
    /// because its owner may destroy the native handle next.
    pub(crate) fn on_last_release_of<T: Object>(&self, object: &Ref<T>, borrowed: bool) {
        if object.is_shared() && borrowed {
            (self.queues().iter()).for_each(|queue| report(queue.wait_for(object.handle())));
        } else if object.is_shared() {
            self.watch_new_commands(false);
        }
    }

    /// Gives everything that is cached and idle back to the driver.
    pub(crate) fn empty_pools(&self) {
        self.lists.clear();
        self.events.clear();
        self.memory.trim();
    }

    /// The owner of a borrowed context may destroy it next, so this waits and empties the pools.
    pub fn on_last_release(this: &Ref<Self>) {
        if this.borrowed {
            (this.queues().iter()).for_each(|queue| report(queue.finish()));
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
