//! A context's memory: taking blocks, handing them to callers, and taking them back.

use std::sync::Arc;

use parking_lot::Mutex;
use zepi_findings::Site;
use zepi_handles::{Ref, Weak};
use zepi_loader::{Allocation, AllocationInfo, Placement};

use super::account::{Account, AccountId, UsmPool};
use super::slabs::{Class, SLAB, Slab, Slabs, Tenant};
use crate::timeline::count_own_bytes;
use crate::{Address, Device, MemoryKind, Result, misuse};

/// The least size and alignment of a block: that of SYCL's widest vector.
const SMALLEST: usize = 128;
const LARGEST: usize = 64 << 20;

/// The size of block that serves a request, unless that is not pooled.
#[inline]
fn block_size(size: usize, alignment: usize) -> Option<usize> {
    if size > LARGEST || alignment > SLAB {
        return None;
    }
    let power = size.max(alignment).max(SMALLEST).next_power_of_two();
    // Large blocks come in four sizes to a doubling, so that under a quarter is wasted.
    Some(if power <= SLAB {
        power
    } else {
        size.next_multiple_of(power / 8)
    })
}

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub placement: Placement,
    pub size: usize,
    pub alignment: usize,
    pub pool: Option<&'a UsmPool>,
}

impl Wanted<'_> {
    #[inline]
    fn account(&self) -> AccountId {
        self.pool.map(|pool| pool.account).unwrap_or_default()
    }

    #[inline(always)]
    fn class(&self) -> Option<Class> {
        let largest = self.pool.and_then(|pool| pool.options().largest_pooled);
        // A checking driver can guard only the blocks that it sees.
        let pooled = !zepi_findings::enabled() && largest.is_none_or(|most| self.size <= most);
        Some(Class {
            placement: self.placement,
            size: block_size(self.size, self.alignment).filter(|_| pooled)?,
            account: self.account(),
        })
    }
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<Slabs>);

/// Memory in use by the plugin. Dropping it makes it available at once, so commands must hold it.
pub(crate) struct Block {
    address: Address,
    size: usize,
    slab: Arc<Slab>,
    /// `None` once a caller has it.
    pool: Option<Arc<Pool>>,
}

impl Pool {
    fn block(self: &Arc<Self>, address: Address, size: usize, slab: Arc<Slab>) -> Block {
        count_own_bytes(size as isize);
        Block {
            address,
            size,
            slab,
            pool: Some(self.clone()),
        }
    }

    /// `make` allocates a slab, by size and alignment; it is made resident on the `guests`.
    pub(super) fn take(
        self: &Arc<Self>,
        wanted: Wanted,
        make: impl FnOnce(usize, usize) -> Result<Allocation>,
        guests: impl FnOnce() -> Vec<Ref<Device>>,
    ) -> Result<Block> {
        let class = wanted.class();
        if let Some(class) = &class
            && let Some((address, entry, _)) = self.0.lock().take(class)
        {
            return Ok(self.block(address, wanted.size, entry.slab.clone()));
        }
        let allocation = match class {
            Some(class) => make(class.size.max(SLAB), SLAB)?,
            None => make(wanted.size, wanted.alignment.max(SMALLEST))?,
        };
        let slab = self.0.lock().insert(allocation, class, wanted.account());
        let block = self.block(slab.0.info().base, wanted.size, slab);
        // Asked only now, so that a guest added meanwhile is seen by one side or the other.
        let resident =
            (guests().iter()).try_for_each(|guest| block.slab.0.set_resident(guest.raw, true));
        if let Err(error) = resident {
            // A later allocation must not get this slab, which a peer cannot reach.
            drop(block);
            self.trim_account(wanted.account(), 0);
            return Err(error.into());
        }
        Ok(block)
    }

    /// Hands a caller a block that is at hand, if there is one.
    #[inline(always)]
    pub(super) fn hand_over_idle(&self, wanted: Wanted) -> Option<Address> {
        let class = wanted.class()?;
        let mut slabs = self.0.lock();
        let (address, entry, account) = slabs.take(&class)?;
        *entry.block_at(address).1 = Tenant::Owner(wanted.size);
        account.used.add(wanted.size);
        Some(address)
    }

    /// Makes `block` a caller's, unless its account would then use more than `capacity`.
    pub(super) fn hand_over(&self, mut block: Block, capacity: Option<usize>) -> Result<Address> {
        let site = zepi_findings::enabled().then(Site::here);
        if let Some((entry, account)) = self.0.lock().at(block.address) {
            let (used, most) = (account.used.now, capacity.unwrap_or(usize::MAX));
            ensure!(
                used + block.size <= most,
                OutOfDeviceMemory,
                "the pool has {used} of its {most} bytes in use, and no room for {}",
                block.size
            );
            *entry.block_at(block.address).1 = Tenant::Owner(block.size);
            entry.site = site;
            account.used.add(block.size);
        }
        block.pool = None;
        count_own_bytes(-(block.size as isize));
        Ok(block.address)
    }

    /// Ends a caller's ownership of the block at `address`. Gives its slab's index, and its size.
    #[inline(always)]
    fn disown(slabs: &mut Slabs, address: Address) -> Option<(usize, usize)> {
        let index = slabs.index_at(address.get())?;
        let (entry, account) = slabs.get(index)?;
        let (start, tenant) = entry.block_at(address);
        let (Tenant::Owner(size), true) = (*tenant, start == address) else {
            return None;
        };
        *tenant = Tenant::Nobody;
        account.used.now -= size;
        Some((index, size))
    }

    /// Takes a caller's block back, if there is one at `address`.
    pub(super) fn take_back(self: &Arc<Self>, address: Address) -> Option<Block> {
        let mut slabs = self.0.lock();
        let (_, size) = Self::disown(&mut slabs, address)?;
        Some(self.block(address, size, slabs.at(address)?.0.slab.clone()))
    }

    /// Like dropping what [`Self::take_back`] gives. Says whether there was such a block.
    #[inline(always)]
    pub(super) fn free_now(&self, address: Address) -> bool {
        let mut slabs = self.0.lock();
        let evicted = Self::disown(&mut slabs, address).map(|(index, _)| slabs.put(index, address));
        drop(slabs);
        evicted.is_some()
    }

    /// Makes a block of someone else's allocation at `base`, unless another thread just did.
    pub(super) fn adopt(
        self: &Arc<Self>,
        base: Address,
        adopt: impl FnOnce() -> Allocation,
    ) -> Option<Block> {
        let mut slabs = self.0.lock();
        let slab = (slabs.at(base).is_none())
            .then(|| slabs.insert(adopt(), None, AccountId::default()))?;
        Some(self.block(base, slab.0.info().size, slab))
    }

    /// Makes a buffer's memory known to queries while a caller has its address.
    pub fn set_viewed(&self, block: &Block, viewed: bool) {
        if let Some((entry, _)) = self.0.lock().at(block.address) {
            *entry.block_at(block.address).1 = match viewed {
                true => Tenant::Viewer(block.size),
                false => Tenant::Nobody,
            };
        }
    }

    /// The block that holds `address`, as a caller knows it, and its pool.
    pub(super) fn known_at(
        &self,
        address: Address,
    ) -> Option<(AllocationInfo, Option<Weak<UsmPool>>)> {
        let mut slabs = self.0.lock();
        let (entry, account) = slabs.at(address)?;
        let (base, &mut (Tenant::Owner(size) | Tenant::Viewer(size))) = entry.block_at(address)
        else {
            return None;
        };
        let info = AllocationInfo {
            base,
            size,
            ..entry.info
        };
        super::contains(&info, address).then_some((info, account.pool))
    }

    pub fn slab_at(&self, address: Address) -> Option<AllocationInfo> {
        self.0.lock().at(address).map(|(entry, _)| entry.info)
    }

    /// The addresses of the slab that holds `address`.
    pub fn slab_range(&self, address: usize) -> Option<std::ops::Range<usize>> {
        let info = self.0.lock().at_number(address)?.0.info;
        Some(info.base.get()..info.base.plus(info.size).get())
    }

    /// How many blocks callers have yet to free.
    pub fn allocations(&self) -> usize {
        let mut slabs = self.0.lock();
        slabs
            .entries()
            .map(|entry| entry.owned_blocks().count())
            .sum()
    }

    /// Reports each of those once, if checking is on.
    pub fn report_never_freed(&self) {
        let mut leaks = Vec::new();
        for entry in self.0.lock().entries() {
            let size = entry.owned_blocks().next();
            leaks.extend(
                size.zip(entry.site.take())
                    .map(|leak| (entry.info.base, leak)),
            );
        }
        leaks.sort_by_key(|(address, _)| *address);
        for (address, (size, site)) in leaks {
            misuse::never_freed(address, size, &site);
        }
    }

    /// The bytes that callers have, and those that the driver has given, over all accounts.
    pub fn totals(&self) -> (usize, usize) {
        (self.0.lock().accounts.iter()).fold((0, 0), |(used, reserved), account| {
            (used + account.used.now, reserved + account.reserved.now)
        })
    }

    /// Gives the idle slabs back to the driver, and counts them.
    pub fn trim(&self) -> usize {
        let accounts = self.0.lock().accounts.len();
        (0..accounts)
            .map(|id| self.trim_account(AccountId(id), 0))
            .sum()
    }

    pub(super) fn trim_account(&self, id: AccountId, keep: usize) -> usize {
        let evicted = self
            .0
            .lock()
            .evict(id, |account| account.reserved.now > keep);
        evicted.len()
    }

    pub(super) fn open_account(
        &self,
        make: impl FnOnce(AccountId) -> Ref<UsmPool>,
    ) -> Ref<UsmPool> {
        let accounts = &mut self.0.lock().accounts;
        let spent =
            (accounts.iter()).position(|account| account.closed && account.reserved.now == 0);
        let index = spent.unwrap_or_else(|| {
            accounts.push(Account::default());
            accounts.len() - 1
        });
        let pool = make(AccountId(index));
        accounts[index] = Account {
            pool: Some(pool.downgrade()),
            ..Account::default()
        };
        pool
    }

    pub(super) fn with_account<T>(
        &self,
        id: AccountId,
        action: impl FnOnce(&mut Account) -> T,
    ) -> T {
        action(&mut self.0.lock().accounts[id.0])
    }

    /// Makes `owner`'s device memory resident on `guest`, or evicts it.
    pub fn set_resident(&self, owner: &Device, guest: &Device, resident: bool) -> Result<()> {
        let slabs: Vec<_> = (self.0.lock().entries())
            .filter(|entry| {
                (entry.info.kind, entry.info.device) == (MemoryKind::Device, Some(owner.raw))
            })
            .map(|entry| entry.slab.clone())
            .collect();
        Ok(slabs
            .iter()
            .try_for_each(|slab| slab.0.set_resident(guest.raw, resident))?)
    }
}

impl Block {
    pub fn address(&self) -> Address {
        self.address
    }

    /// For a host block that no command uses yet.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.size);
        self.slab.0.write(self.address.plus(offset), bytes);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            count_own_bytes(-(self.size as isize));
            let mut slabs = pool.0.lock();
            let evicted = (slabs.index_at(self.address.get()))
                .and_then(|index| slabs.put(index, self.address));
            drop(slabs);
            drop(evicted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LARGEST, SLAB, block_size};

    #[test]
    fn a_block_fits_its_request_and_wastes_little() {
        assert_eq!(block_size(1, 0), Some(128));
        assert_eq!(block_size(100, 4096), Some(4096));
        assert_eq!(block_size(SLAB + 1, 0), Some(SLAB + SLAB / 4));
        assert_eq!(block_size(LARGEST, 0), Some(LARGEST));
        assert_eq!(block_size(LARGEST + 1, 0), None);
        assert_eq!(block_size(1, 2 * SLAB), None);
    }
}
