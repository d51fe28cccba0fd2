//! The bookkeeping of a context's memory: slabs from the driver, cut into blocks of one size each.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zepi_findings::Site;
use zepi_loader::{Allocation, AllocationInfo, Placement};

use super::account::{Account, AccountId};
use crate::Address;

/// The least size of a slab, and the alignment of all.
pub(super) const SLAB: usize = 64 << 10;

/// Blocks that can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub placement: Placement,
    pub size: usize,
    pub account: AccountId,
}

pub(super) struct Slab(pub Allocation);

impl Drop for Slab {
    fn drop(&mut self) {
        super::forget_addresses();
    }
}

/// Who, outside the plugin, has a block's address; with the size that they know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tenant {
    Nobody,
    Owner(usize),
    /// It is a buffer's memory, which the caller may not free.
    Viewer(usize),
}

pub(super) struct Entry {
    pub slab: Arc<Slab>,
    pub info: AllocationInfo,
    pub account: AccountId,
    /// Where its one block was allocated, if checking is on and that has not been reported.
    pub site: Option<Site>,
    /// `None` for an allocation that is one block and is not kept.
    class: Option<Class>,
    /// Turns an offset into a block's index. A slab with several has blocks of a power of two.
    shift: u32,
    tenants: Box<[Tenant]>,
    free: Vec<Address>,
    /// [`Slabs::returns`] when a block last came back.
    last_used: u64,
}

impl Entry {
    /// The start of the block that holds `address`, and its tenant.
    #[inline]
    pub fn block_at(&mut self, address: Address) -> (Address, &mut Tenant) {
        let index = (address.get() - self.info.base.get()) >> self.shift;
        (
            self.info.base.plus(index << self.shift),
            &mut self.tenants[index],
        )
    }

    pub fn owned_blocks(&self) -> impl Iterator<Item = usize> {
        self.tenants.iter().filter_map(|tenant| match tenant {
            Tenant::Owner(size) => Some(*size),
            _ => None,
        })
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.free.len() == self.tenants.len()
    }
}

/// Slabs that are to go back to the driver, once the lock is let go.
pub(super) type Evicted = Vec<Arc<Slab>>;

pub(super) struct Slabs {
    /// By base.
    entries: FxHashMap<usize, Entry>,
    /// The same bases with their sizes, for addresses that lie deep in a slab.
    ranges: BTreeMap<usize, usize>,
    /// The slabs that have a free block.
    open: FxHashMap<Class, Vec<usize>>,
    pub accounts: Vec<Account>,
    /// How many blocks have come back.
    returns: u64,
}

impl Default for Slabs {
    fn default() -> Self {
        Self {
            entries: FxHashMap::default(),
            ranges: BTreeMap::new(),
            open: FxHashMap::default(),
            accounts: vec![Account::default()],
            returns: 0,
        }
    }
}

impl Slabs {
    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.values_mut()
    }

    /// The slab that holds `address`, and its account.
    #[inline]
    pub fn at(&mut self, address: Address) -> Option<(&mut Entry, &mut Account)> {
        let mut base = address.get() & !(SLAB - 1);
        let near = self.entries.get(&base);
        if !near.is_some_and(|entry| super::contains(&entry.info, address)) {
            base = self.search(address)?;
        }
        let entry = self.entries.get_mut(&base)?;
        let account = &mut self.accounts[entry.account.0];
        Some((entry, account))
    }

    #[inline(never)]
    fn search(&self, address: Address) -> Option<usize> {
        let (base, size) = self.ranges.range(..=address.get()).next_back()?;
        (address.get() - base < *size).then_some(*base)
    }

    #[inline]
    pub fn take(&mut self, class: &Class) -> Option<(Address, &mut Entry, &mut Account)> {
        let open = self.open.get_mut(class)?;
        let entry = self.entries.get_mut(open.last()?)?;
        let account = &mut self.accounts[entry.account.0];
        if entry.is_idle() {
            account.idle -= entry.info.size;
        }
        let address = entry.free.pop()?;
        if entry.free.is_empty() {
            open.pop();
        }
        Some((address, entry, account))
    }

    /// Enters a slab whose first block is in use.
    pub fn insert(
        &mut self,
        allocation: Allocation,
        class: Option<Class>,
        account: AccountId,
    ) -> Arc<Slab> {
        let info = *allocation.info();
        let step = class.map_or(info.size, |class| class.size);
        let count = info.size / step;
        let mut free = Vec::with_capacity(count);
        free.extend((1..count).rev().map(|index| info.base.plus(index * step)));
        if let Some(class) = class.filter(|_| count > 1) {
            self.open.entry(class).or_default().push(info.base.get());
        }
        self.accounts[account.0].reserved.add(info.size);
        let slab = Arc::new(Slab(allocation));
        let entry = Entry {
            slab: slab.clone(),
            info,
            account,
            site: None,
            class,
            shift: step.next_power_of_two().trailing_zeros(),
            tenants: vec![Tenant::Nobody; count].into(),
            free,
            last_used: 0,
        };
        self.ranges.insert(info.base.get(), info.size);
        self.entries.insert(info.base.get(), entry);
        slab
    }

    /// Takes back a block of the slab at `base`.
    #[inline]
    pub fn put(&mut self, base: Address, address: Address) -> Evicted {
        let Some(entry) = self.entries.get_mut(&base.get()) else {
            return Evicted::new();
        };
        let Some(class) = &entry.class else {
            return self.remove(base.get()).into_iter().collect();
        };
        self.returns += 1;
        entry.last_used = self.returns;
        if entry.free.is_empty() {
            self.open.entry(*class).or_default().push(base.get());
        }
        entry.free.push(address);
        let (id, account) = (entry.account, &mut self.accounts[entry.account.0]);
        if entry.is_idle() {
            account.idle += entry.info.size;
        }
        match account.surplus_down_to() {
            Some(bytes) => self.evict(id, |account| account.idle > bytes),
            None => Evicted::new(),
        }
    }

    /// Takes out an account's idle slabs while it has `too_much`, those unused for longest first.
    #[inline(never)]
    pub fn evict(&mut self, id: AccountId, too_much: impl Fn(&Account) -> bool) -> Evicted {
        let idle =
            (self.entries.iter()).filter(|(_, entry)| entry.account == id && entry.is_idle());
        let mut idle: Vec<_> = idle.map(|(base, entry)| (entry.last_used, *base)).collect();
        idle.sort_unstable();
        let evict = |(_, base)| {
            let slab = too_much(&self.accounts[id.0]).then(|| self.remove(base))??;
            self.accounts[id.0].idle -= slab.0.info().size;
            Some(slab)
        };
        let evicted = idle.into_iter().map_while(evict).collect();
        self.open.retain(|_, bases| {
            bases.retain(|base| self.entries.contains_key(base));
            !bases.is_empty()
        });
        evicted
    }

    fn remove(&mut self, base: usize) -> Option<Arc<Slab>> {
        let entry = self.entries.remove(&base)?;
        self.ranges.remove(&base);
        self.accounts[entry.account.0].reserved.now -= entry.info.size;
        Some(entry.slab)
    }
}
