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
    /// In [`Slabs::open`].
    listed: bool,
    /// [`Slabs::returns`] when a block last came back.
    last_used: u64,
}

impl Entry {
    /// The start of the block that holds `address`, and its tenant.
    #[inline(always)]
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
    entries: slab::Slab<Entry>,
    /// Indices into `entries`.
    by_base: FxHashMap<usize, usize>,
    /// The same, for addresses that lie deep in a slab.
    in_order: BTreeMap<usize, usize>,
    /// The slabs that have a free block.
    open: FxHashMap<Class, Vec<usize>>,
    /// The slab that last gave a block. It may be gone, or be another by now.
    latest: usize,
    pub accounts: Vec<Account>,
    /// How many blocks have come back.
    returns: u64,
}

impl Default for Slabs {
    fn default() -> Self {
        Self {
            entries: slab::Slab::new(),
            by_base: FxHashMap::default(),
            in_order: BTreeMap::new(),
            latest: 0,
            open: FxHashMap::default(),
            accounts: vec![Account::default()],
            returns: 0,
        }
    }
}

impl Slabs {
    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().map(|(_, entry)| entry)
    }

    /// The slab that holds `address`, and its account.
    #[inline(always)]
    pub fn at(&mut self, address: Address) -> Option<(&mut Entry, &mut Account)> {
        self.at_number(address.get())
    }

    #[inline(always)]
    pub fn at_number(&mut self, address: usize) -> Option<(&mut Entry, &mut Account)> {
        self.get(self.index_at(address)?)
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> Option<(&mut Entry, &mut Account)> {
        let entry = self.entries.get_mut(index)?;
        let account = &mut self.accounts[entry.account.0];
        Some((entry, account))
    }

    #[inline(always)]
    pub fn index_at(&self, address: usize) -> Option<usize> {
        let holds = |index: &usize| {
            (self.entries.get(*index))
                .is_some_and(|entry| address.wrapping_sub(entry.info.base.get()) < entry.info.size)
        };
        // What is freed or copied is often what was last allocated.
        if holds(&self.latest) {
            return Some(self.latest);
        }
        let near = self.by_base.get(&(address & !(SLAB - 1))).copied();
        near.filter(holds)
            .or_else(|| self.search(address).filter(holds))
    }

    #[inline(never)]
    fn search(&self, address: usize) -> Option<usize> {
        Some(*self.in_order.range(..=address).next_back()?.1)
    }

    #[inline(always)]
    pub fn take(&mut self, class: &Class) -> Option<(Address, &mut Entry, &mut Account)> {
        let serves = |entry: &Entry| entry.class.as_ref() == Some(class) && !entry.free.is_empty();
        if !self.entries.get(self.latest).is_some_and(serves) {
            self.latest = self.find_open(class)?;
        }
        let entry = self.entries.get_mut(self.latest)?;
        let account = &mut self.accounts[entry.account.0];
        if entry.is_idle() {
            account.idle -= entry.info.size;
        }
        Some((entry.free.pop()?, entry, account))
    }

    /// A slab that has filled up is struck off the list only here.
    #[inline(never)]
    fn find_open(&mut self, class: &Class) -> Option<usize> {
        let open = self.open.get_mut(class)?;
        loop {
            let entry = &mut self.entries[*open.last()?];
            if !entry.free.is_empty() {
                return open.last().copied();
            }
            entry.listed = false;
            open.pop();
        }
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
            self.open
                .entry(class)
                .or_default()
                .push(self.entries.vacant_key());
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
            listed: count > 1,
            last_used: 0,
        };
        let index = self.entries.insert(entry);
        self.in_order.insert(info.base.get(), index);
        self.by_base.insert(info.base.get(), index);
        slab
    }

    /// Takes back a block of the slab with that index. Gives `None` if no slab is to go.
    #[inline(always)]
    pub fn put(&mut self, index: usize, address: Address) -> Option<Evicted> {
        let entry = self.entries.get_mut(index)?;
        self.returns += 1;
        entry.last_used = self.returns;
        entry.free.push(address);
        let account = &mut self.accounts[entry.account.0];
        if entry.is_idle() {
            account.idle += entry.info.size;
        }
        (!entry.listed || account.surplus_down_to().is_some()).then(|| self.tidy(index))
    }

    #[inline(never)]
    fn tidy(&mut self, index: usize) -> Evicted {
        let entry = &mut self.entries[index];
        let Some(class) = entry.class else {
            return vec![self.remove(index)];
        };
        if !std::mem::replace(&mut entry.listed, true) {
            self.open.entry(class).or_default().push(index);
        }
        match self.accounts[class.account.0].surplus_down_to() {
            Some(bytes) => self.evict(class.account, |account| account.idle > bytes),
            None => Evicted::new(),
        }
    }

    /// Takes out an account's idle slabs while it has `too_much`, those unused for longest first.
    #[inline(never)]
    pub fn evict(&mut self, id: AccountId, too_much: impl Fn(&Account) -> bool) -> Evicted {
        let idle =
            (self.entries.iter()).filter(|(_, entry)| entry.account == id && entry.is_idle());
        let mut idle: Vec<_> = idle
            .map(|(index, entry)| (entry.last_used, index))
            .collect();
        idle.sort_unstable();
        let evict = |(_, index)| too_much(&self.accounts[id.0]).then(|| self.remove(index));
        let evicted = idle.into_iter().map_while(evict).collect();
        self.open.retain(|_, indices| {
            indices.retain(|index| self.entries.contains(*index));
            !indices.is_empty()
        });
        evicted
    }

    /// Of a slab that is idle.
    fn remove(&mut self, index: usize) -> Arc<Slab> {
        let Entry {
            slab,
            info,
            account,
            ..
        } = self.entries.remove(index);
        self.by_base.remove(&info.base.get());
        self.in_order.remove(&info.base.get());
        let account = &mut self.accounts[account.0];
        account.reserved.now -= info.size;
        account.idle -= info.size;
        slab
    }
}
