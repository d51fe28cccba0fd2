//! What the sanitizer keeps for each block.
//!
//! Kernels run in the program's process, yet the host must fault where they may not. So a block's
//! pages are mapped a second time. Kernels and copies use that mapping, and the program's own can be
//! protected. Device memory always is.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use level_zero_sys::*;
use parking_lot::{Mutex, RwLock};

use super::contents::Contents;
use super::region::Region;
use super::registry;
use crate::backend::host::{self, SecondMapping};
use crate::backend::virtual_memory::Access;
use crate::driver::{self, Device};

/// A larger block that the host can write counts as written, since its pattern would take memory.
const LARGEST_WITH_PATTERN: usize = 64 << 20;

/// By the blocks' handles.
static SHADOWS: RwLock<BTreeMap<u64, Arc<Shadow>>> = RwLock::new(BTreeMap::new());

pub struct Shadow {
    pub region: Region,
    pub contents: Contents,
    _mapping: Option<SecondMapping>,
    /// What a command adds to the program's addresses.
    offset: AtomicUsize,
    /// Whether the program's mapping may be protected. Its lock is held for each change of that.
    is_watched: Mutex<bool>,
    /// It is device memory, and the host has not been given access.
    is_closed: AtomicBool,
    /// The root devices on which it was made resident.
    residents: Mutex<BTreeSet<usize>>,
}

/// Gives a new block its shadow.
///
/// # Safety
/// If it `has_own_pages`, then they are private and anonymous, and nothing has their address yet.
pub unsafe fn add(region: Region, has_own_pages: bool) {
    let (bytes, pages) = (region.bytes(), host::pages_around(&region.bytes()));
    // SAFETY: as the caller promises.
    let mapping = has_own_pages
        .then(|| unsafe { SecondMapping::new(pages.clone()) })
        .flatten();
    let offset = mapping
        .as_ref()
        .map_or(0, |it| it.address.wrapping_sub(pages.start));
    // Libraries run host code on the memory of a device that says it is the CPU.
    let is_closed =
        mapping.is_some() && region.kind == ZE_MEMORY_TYPE_DEVICE && !driver::acts_as_cpu();
    let has_pattern = !is_closed && region.size <= LARGEST_WITH_PATTERN;
    let contents = match is_closed || has_pattern {
        true => Contents::unwritten(bytes, has_pattern),
        false => Contents::written(bytes),
    };
    if has_pattern {
        // SAFETY: the block is new.
        unsafe { contents.reset(0) };
    }
    // A profile's model of the cache protects the same pages.
    let is_free = driver::profile().is_none_or(|it| !it.host_needs_flush);
    let shadow = Shadow {
        region,
        contents,
        is_watched: Mutex::new(is_closed || mapping.is_some() && is_free),
        _mapping: mapping,
        offset: AtomicUsize::new(offset),
        is_closed: AtomicBool::new(is_closed),
        residents: Mutex::default(),
    };
    if is_closed {
        shadow.protect(pages, Access::None);
    }
    SHADOWS
        .write()
        .insert(region.owner.handle(), Arc::new(shadow));
}

/// Call this before the block's pages are given back.
pub fn remove(block: &Region) {
    let removed = SHADOWS.write().remove(&block.owner.handle());
    removed.inspect(|it| it.open());
}

pub fn of(block: &Region) -> Option<Arc<Shadow>> {
    SHADOWS.read().get(&block.owner.handle()).cloned()
}

/// The shadow of the block in whose pages the address lies.
pub fn at(address: usize) -> Option<Arc<Shadow>> {
    of(&registry::block_at(address)?)
}

/// The address at which the driver can use the memory that the program has at `address`.
pub fn translate(address: usize) -> usize {
    address.wrapping_add(at(address).map_or(0, |it| it.offset()))
}

/// Call this before code runs that is not instrumented, and so may use any block.
pub fn open_all() {
    SHADOWS.read().values().for_each(|it| it.open());
}

/// For a forked child, whose locks may be taken. Returns whether the address is now accessible.
pub fn open_after_fork(address: usize) -> bool {
    let pages = registry::block_at(address).map(|it| host::pages_around(&it.bytes()));
    let pages = pages.filter(|it| it.contains(&address) && driver::is_sanitizing());
    // SAFETY: the pages are a live block's.
    pages.is_some_and(|it| unsafe { host::protect(it, Access::Write) }.is_ok())
}

impl Shadow {
    /// Whether the address lies in the block's pages, and not in a guard.
    pub fn covers(&self, address: usize) -> bool {
        host::pages_around(&self.region.bytes()).contains(&address)
    }

    pub fn offset(&self) -> usize {
        self.offset.load(Relaxed)
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Changes the host's access to some of the block's pages. Returns false if that has failed.
    pub fn protect(&self, pages: Range<usize>, access: Access) -> bool {
        let is_watched = self.is_watched.lock();
        // SAFETY: the block is live while it is watched, and the driver uses the other mapping.
        !*is_watched || unsafe { host::protect(pages, access) }.is_ok()
    }

    /// Gives up the checks of the host's accesses, and of unwritten memory.
    pub fn open(&self) {
        let mut is_watched = self.is_watched.lock();
        self.contents.mark_all_written();
        self.is_closed.store(false, Relaxed);
        if std::mem::take(&mut *is_watched) {
            // SAFETY: as in `protect`.
            _ = unsafe { host::protect(host::pages_around(&self.region.bytes()), Access::Write) };
        }
    }

    /// Call this while no command runs, before the program's mapping is replaced.
    pub fn use_first_mapping(&self) {
        self.open();
        self.offset.store(0, Relaxed);
    }

    pub fn set_resident(&self, device: &Device, is_resident: bool) {
        match is_resident {
            true => self.residents.lock().insert(device.root),
            false => self.residents.lock().remove(&device.root),
        };
    }

    /// Whether a kernel of the root device may use the block. SYCL's peer access makes it resident.
    pub fn is_for(&self, root: usize) -> bool {
        self.region.kind != ZE_MEMORY_TYPE_DEVICE
            || self.region.device.is_none_or(|it| it.root == root)
            || self.residents.lock().contains(&root)
    }
}
