//! The USM pools that callers create, and the default pool of each device.
//!
//! Each is only an index into the context's `MemoryPool`, which keeps their slabs and figures apart.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use zepi_handles::{Ref, Weak, object};

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::pool::stats::{PoolId, PoolOptions, PoolStats};

/// Its allocations stay valid after it is destroyed.
pub struct UsmPool {
    pub(super) index: PoolId,
    options: PoolOptions,
    context: Weak<Context>,
    /// `None` for a device's default pool, which is destroyed with its context.
    _parent: Option<Ref<Context>>,
}

object!(UsmPool, "USM pool");

/// By the handles of the context and the device.
static DEVICE_POOLS: Mutex<BTreeMap<[usize; 2], DevicePools>> = Mutex::new(BTreeMap::new());

struct DevicePools {
    default: Ref<UsmPool>,
    chosen: Option<Weak<UsmPool>>,
}

impl UsmPool {
    pub fn new(context: &Ref<Context>, options: PoolOptions) -> Ref<Self> {
        Self::open(context, options, Some(context.clone()))
    }

    fn open(
        context: &Ref<Context>,
        options: PoolOptions,
        parent: Option<Ref<Context>>,
    ) -> Ref<Self> {
        context.memory.add_pool(|index| {
            Ref::new(Self {
                index,
                options,
                context: context.downgrade(),
                _parent: parent,
            })
        })
    }

    fn with_device<T>(
        context: &Ref<Context>,
        device: &Ref<Device>,
        action: impl FnOnce(&mut DevicePools) -> T,
    ) -> Result<T> {
        context.root_index(device)?;
        let key = [context.handle(), device.handle()];
        let mut all = DEVICE_POOLS.lock();
        Ok(action(all.entry(key).or_insert_with(|| {
            context.on_destroy(move || _ = DEVICE_POOLS.lock().remove(&key));
            DevicePools {
                default: Self::open(context, PoolOptions::default(), None),
                chosen: None,
            }
        })))
    }

    /// It lives as long as the context.
    pub fn default_of(context: &Ref<Context>, device: &Ref<Device>) -> Result<Ref<Self>> {
        Self::with_device(context, device, |pools| pools.default.clone())
    }

    /// The pool that was chosen for the device, while that lives; or else its default.
    pub fn current_of(context: &Ref<Context>, device: &Ref<Device>) -> Result<Ref<Self>> {
        Self::with_device(context, device, |pools| {
            (pools.chosen.and_then(|pool| pool.upgrade())).unwrap_or_else(|| pools.default.clone())
        })
    }

    pub fn choose(this: &Ref<Self>, context: &Ref<Context>, device: &Ref<Device>) -> Result<()> {
        this.check_context(context)?;
        Self::with_device(context, device, |pools| {
            pools.chosen = Some(this.downgrade())
        })
    }

    pub fn context(&self) -> Result<Ref<Context>> {
        (self.context.upgrade()).ok_or_else(|| error!(InvalidContext, "the pool's context is gone"))
    }

    pub fn check_context(&self, context: &Context) -> Result<()> {
        ensure!(
            std::ptr::eq(&*self.context()?, context),
            InvalidContext,
            "the pool belongs to another context"
        );
        Ok(())
    }

    pub fn options(&self) -> PoolOptions {
        self.options
    }

    /// Calls `action` with the pool's figures, which it may change.
    pub fn stats<T>(&self, action: impl FnOnce(&mut PoolStats) -> T) -> Result<T> {
        Ok(self.context()?.memory.with_stats(self.index, action))
    }

    /// Gives idle memory back to the driver, until the pool has no more than `bytes` in all.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        self.context()?.memory.trim_pool(self.index, bytes);
        Ok(())
    }
}

impl Drop for UsmPool {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade() {
            let pool = &context.memory;
            pool.with_stats(self.index, |stats| stats.closed = true);
            pool.trim_pool(self.index, 0);
        }
    }
}
