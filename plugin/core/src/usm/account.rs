//! Pools that callers make. Each is an account of its own in the context's memory.

use zepi_handles::{Ref, Weak, object};

use crate::{Context, Device, Result};

/// Bytes in wholly idle slabs that an account keeps, unless it is told to keep more.
const IDLE_LIMIT: usize = 256 << 20;

/// The default is the context's own account.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) struct AccountId(pub usize);

/// A number of bytes, and the most that it has been.
#[derive(Debug, Clone, Copy, Default)]
pub struct Gauge {
    pub now: usize,
    pub peak: usize,
}

impl Gauge {
    #[inline]
    pub(super) fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.peak = self.peak.max(self.now);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Account {
    /// What callers have allocated and not freed.
    pub used: Gauge,
    /// What it has from the driver.
    pub reserved: Gauge,
    /// It keeps at least this much idle memory.
    pub threshold: usize,
    pub(super) idle: usize,
    pub(super) pool: Option<Weak<UsmPool>>,
    /// Its pool is gone, so it keeps nothing.
    pub(super) closed: bool,
}

impl Account {
    /// If it has too much idle memory, how much to keep: well under the limit, so this is rare.
    #[inline]
    pub(super) fn surplus_down_to(&self) -> Option<usize> {
        match self.closed {
            true => (self.idle > 0).then_some(0),
            false => (self.idle > IDLE_LIMIT.max(self.threshold))
                .then(|| self.threshold.max(IDLE_LIMIT / 4 * 3)),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct PoolOptions {
    /// Every allocation starts as zeros.
    pub zeroed: bool,
    /// Larger allocations go back to the driver when they are freed.
    pub largest_pooled: Option<usize>,
    /// The most that callers may have allocated at a time.
    pub capacity: Option<usize>,
}

/// Its allocations stay good after it is gone.
pub struct UsmPool {
    pub(super) account: AccountId,
    options: PoolOptions,
    context: Weak<Context>,
    /// `None` for a device's default pool, which its context holds.
    _parent: Option<Ref<Context>>,
}

object!(UsmPool, "USM pool");

/// The pools of one device.
pub(super) struct DevicePools {
    device: Ref<Device>,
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
        context.usm.pool.open_account(|account| {
            Ref::new(Self {
                account,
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
        context.home_of(device)?;
        let mut all = context.usm.device_pools.lock();
        let index = all.iter().position(|pools| pools.device == *device);
        let index = index.unwrap_or_else(|| {
            all.push(DevicePools {
                device: device.clone(),
                default: Self::open(context, PoolOptions::default(), None),
                chosen: None,
            });
            all.len() - 1
        });
        Ok(action(&mut all[index]))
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

    /// Reads or changes the figures.
    pub fn account<T>(&self, action: impl FnOnce(&mut Account) -> T) -> Result<T> {
        Ok(self.context()?.usm.pool.with_account(self.account, action))
    }

    /// Gives idle memory back to the driver, until the pool has no more than `bytes` in all.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        self.context()?.usm.pool.trim_account(self.account, bytes);
        Ok(())
    }
}

impl Drop for UsmPool {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade() {
            let pool = &context.usm.pool;
            pool.with_account(self.account, |account| account.closed = true);
            pool.trim_account(self.account, 0);
        }
    }
}
