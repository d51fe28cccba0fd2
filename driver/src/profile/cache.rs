//! Finds reads of data that the compute engine wrote, and that no flush has brought out of the
//! device's cache.
//!
//! A block may contain many allocations of a pool, so a write is recorded only where it is certain:
//! the destination of a copy or fill and, for a kernel, the bytes that changed in the cache line at
//! each pointer that it was given. A read by a copy engine is compared with the records when it
//! runs.
//!
//! Accesses by the host are caught by protecting the pages, from the time that the host has seen
//! the writer complete until a flush. Commands run in this process too, so no page is protected
//! while one runs.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::backend::host;
use crate::backend::virtual_memory::Access;
use crate::backend::work::{Argument, Launch, Work};
use crate::diagnostic::error::{Error, violation};
use crate::diagnostic::history::Appended;
use crate::diagnostic::report::report;
use crate::driver::{self, Device};
use crate::memory::region::Region;
use crate::memory::registry;
use crate::product::{Dispatch, Encoding};
use crate::scheduler::command::Observer;

/// Older writes are forgotten, as a cache would have evicted them.
const MAX_WRITES: usize = 256;
/// No pool puts two allocations in one aligned run of so many bytes.
const LINE: usize = 64;

/// The compute or copy engine of a device.
#[derive(Clone, Copy)]
pub struct HardwareEngine {
    pub device: &'static Device,
    pub is_compute: bool,
}

/// One submission of a command to an engine.
#[derive(Clone, Copy)]
pub struct Submission {
    pub engine: HardwareEngine,
    pub encoding: Encoding,
    /// Orders the commands and flushes of all engines by when they were submitted.
    pub serial: u64,
}

impl Submission {
    pub fn new(engine: HardwareEngine, encoding: Encoding) -> Self {
        Self {
            engine,
            encoding,
            serial: next_serial(),
        }
    }
}

fn next_serial() -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    SERIAL.fetch_add(1, Relaxed)
}

struct Write {
    block: Region,
    bytes: Range<usize>,
    device: &'static Device,
    serial: u64,
    origin: Option<Arc<Appended>>,
    /// The serial number of the flush that covered it. The record stays, because a copy that was
    /// submitted before that flush may have run after it only by luck.
    flush: Option<u64>,
    /// The host has seen the writer complete.
    is_seen: bool,
}

struct Cache {
    /// Oldest first.
    writes: VecDeque<Write>,
    running_commands: usize,
    /// Pages of live blocks. [`forget`] takes a block's out before it is freed.
    protected: Vec<Range<usize>>,
}

static CACHE: Mutex<Cache> = Mutex::new(Cache {
    writes: VecDeque::new(),
    running_commands: 0,
    protected: Vec::new(),
});

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

fn is_modelled() -> bool {
    driver::profile().is_some_and(|profile| profile.host_needs_flush)
}

/// # Safety
/// The pages belong to a live block, which is otherwise readable and writable.
unsafe fn set_protection(pages: &Range<usize>, access: Access) {
    // SAFETY: as the caller promises. A failure only means that an access goes unnoticed.
    _ = unsafe { host::protect(pages.clone(), access) };
}

impl Write {
    fn is_stale_for_host(&self) -> bool {
        self.is_seen && self.flush.is_none() && self.block.kind != ZE_MEMORY_TYPE_DEVICE
    }

    fn error(&self, user: &str, address: usize) -> Error {
        let name = driver::profile().map_or("", |profile| profile.name);
        let (block, device) = (self.block, self.device);
        let offset = address - block.base;
        let error = violation!(
            StaleData,
            "on {name} {user} may miss what the compute engine of {device} wrote at offset \
             {offset} of {block}, since no cache flush lies between them"
        );
        error.with(|it| it.writer = self.origin.clone())
    }
}

impl Cache {
    /// Makes the protection of pages match the records.
    fn update_protection(&mut self) {
        let stale = self.writes.iter().filter(|it| it.is_stale_for_host());
        let mut needed: Vec<_> = stale.map(|it| host::pages_around(&it.bytes)).collect();
        if !needed.is_empty() && (self.running_commands > 0 || !host::is_fault_handled()) {
            needed.clear();
        }
        if needed != self.protected {
            // SAFETY: a block's records and protection end before it is freed.
            unsafe {
                for pages in &self.protected {
                    set_protection(pages, Access::Write);
                }
                (needed.iter()).for_each(|pages| set_protection(pages, Access::None));
            }
            self.protected = needed;
        }
    }

    fn flush(&mut self, device: &Device, up_to: u64, serial: u64) {
        let contains = |it: &&mut Write| it.serial <= up_to && it.device.root == device.root;
        for write in self.writes.iter_mut().filter(contains) {
            write.flush.get_or_insert(serial);
        }
        self.update_protection();
    }

    /// Takes the record of a write that the copy with this serial number would miss.
    fn take_stale(&mut self, bytes: &Range<usize>, serial: u64) -> Option<Write> {
        let index = self.writes.iter().position(|write| {
            overlap(&write.bytes, bytes) && write.flush.is_none_or(|flush| flush > serial)
        })?;
        self.writes.remove(index)
    }
}

/// Some bytes at a kernel's pointer, and what they held before it ran.
struct Sample {
    block: Region,
    address: usize,
    contents: Vec<u8>,
}

impl Sample {
    /// Borrows the cache because its lock keeps a block from being unmapped.
    fn take(_: &Cache, address: usize) -> Option<Self> {
        let block = registry::block_at(address).filter(|it| it.contains(address))?;
        let end = (address + 1).next_multiple_of(LINE);
        let start = crate::memory::shadow::translate(address);
        let contents = (start..start + end.min(block.base + block.size) - address)
            // SAFETY: the byte is in a live block, and no page is protected while a command runs.
            .map(|byte| unsafe { (byte as *const u8).read_volatile() })
            .collect();
        Some(Self {
            block,
            address,
            contents,
        })
    }

    /// From the first byte that has changed to the last. Where kernels do not run, all of them.
    fn changed(&self, cache: &Cache) -> Option<Range<usize>> {
        let now =
            Self::take(cache, self.address).filter(|it| it.block.owner == self.block.owner)?;
        let differs =
            |&index: &usize| driver::runs_nothing() || self.contents[index] != now.contents[index];
        let mut changes = (0..self.contents.len()).filter(differs);
        let first = changes.next()?;
        Some(self.address + first..self.address + changes.next_back().unwrap_or(first) + 1)
    }
}

/// The pointer arguments of a launch, and every word of its other arguments, which may be one too.
fn pointers(launch: &Launch) -> Vec<usize> {
    let of_argument = |argument: &Argument| match argument {
        Argument::Pointer(address) => vec![*address],
        Argument::Value(range) => {
            let words = launch.values[range.clone()].as_chunks().0;
            words.iter().copied().map(usize::from_ne_bytes).collect()
        }
        _ => Vec::new(),
    };
    launch.arguments.iter().flat_map(of_argument).collect()
}

/// The bytes that a copy or fill reads, and those that it writes. Of a region, the first row.
fn accesses(work: &Work) -> [Option<Range<usize>>; 2] {
    let bytes = |start: usize, size: usize| (size != 0).then(|| start..start + size);
    match work {
        Work::Copy {
            to, from, extent, ..
        } if !extent.contains(&0) => [from, to].map(|side| bytes(side.address, extent[0])),
        Work::Fill { to, size, .. } => [None, bytes(*to, *size)],
        Work::WriteImage { from, .. } => [bytes(from.address, 1), None],
        Work::ReadImage { to, .. } => [None, bytes(to.address, 1)],
        _ => [None, None],
    }
}

impl Observer for Submission {
    /// Checks the command's reads before it runs, and records its writes afterwards.
    fn around(&self, work: Option<&Work>, origin: Option<&Arc<Appended>>, run: &mut dyn FnMut()) {
        let Some(profile) = driver::profile().filter(|it| it.host_needs_flush) else {
            return run();
        };
        let (engine, serial) = (self.engine, self.serial);
        let is_on_device = self.encoding.dispatch != Dispatch::Host;
        let [read, written] = work.map(accesses).unwrap_or_default();

        let mut cache = CACHE.lock();
        cache.running_commands += 1;
        cache.update_protection();
        let bypasses_cache = is_on_device && !engine.is_compute && profile.copy_engine_needs_flush;
        let stale = (read.filter(|_| bypasses_cache))
            .and_then(|bytes| Some((cache.take_stale(&bytes, serial)?, bytes.start)));
        let samples: Vec<_> = match work {
            Some(Work::Launch(launch)) => (pointers(launch).into_iter())
                .filter_map(|address| Sample::take(&cache, address))
                .collect(),
            _ => Vec::new(),
        };
        drop(cache);
        if let Some((write, start)) = stale {
            let error = write.error("this copy", start.max(write.bytes.start));
            let error =
                error.with(|it| (it.stack, it.commands) = (None, Vec::from_iter(origin.cloned())));
            report("copy engine", &error);
        }

        run();

        let mut cache = CACHE.lock();
        let changed = samples.iter().filter_map(|it| it.changed(&cache));
        for bytes in changed.chain(written).collect::<Vec<_>>() {
            cache.writes.retain(|older| !overlap(&older.bytes, &bytes));
            let block =
                registry::block_at(bytes.start).filter(|_| is_on_device && engine.is_compute);
            let Some(block) = block else { continue };
            if cache.writes.len() == MAX_WRITES {
                cache.writes.pop_front();
            }
            cache.writes.push_back(Write {
                block,
                bytes,
                device: engine.device,
                serial,
                origin: origin.cloned(),
                flush: None,
                is_seen: false,
            });
        }
        cache.running_commands -= 1;
        cache.update_protection();
    }

    fn complete(&self, signals_ordinary_event: bool) {
        if self.encoding.flushes && self.engine.is_compute && is_modelled() {
            (CACHE.lock()).flush(self.engine.device, u64::MAX, self.serial);
        }
        if signals_ordinary_event {
            note_ordinary_signal();
        }
    }
}

/// A copy may wait for an ordinary event before that is signalled, and so can rightly depend on a
/// flush that was submitted after it.
pub fn note_ordinary_signal() {
    if is_modelled() {
        CACHE.lock().writes.retain(|write| write.flush.is_none());
    }
}

/// The host has waited for a flush in `engine`, which covers the commands up to a serial number.
pub(super) fn flush(engine: HardwareEngine, up_to: u64) {
    if engine.is_compute && is_modelled() {
        CACHE.lock().flush(engine.device, up_to, next_serial());
    }
}

/// The host has waited for all the work of a device.
pub fn flush_device(device: &Device) {
    if is_modelled() {
        CACHE.lock().flush(device, u64::MAX, next_serial());
    }
}

/// The host has seen the command with this serial number complete.
pub(super) fn note_host_saw(serial: u64) {
    if is_modelled() {
        let mut cache = CACHE.lock();
        (cache.writes.iter_mut()).for_each(|write| write.is_seen |= write.serial <= serial);
        cache.update_protection();
    }
}

/// Call when no address finds the block any more, and before its pages are given back.
pub fn forget(block: &Region) {
    if is_modelled() {
        let mut cache = CACHE.lock();
        cache.writes.retain(|it| it.block.owner != block.owner);
        cache.update_protection();
    }
}

fn page_of(address: usize) -> Range<usize> {
    host::pages_around(&(address..address + 1))
}

/// Whether the page at `address` is one that this model protects at times. It takes no lock.
pub fn may_protect(address: usize) -> bool {
    registry::block_at(address).is_some_and(|block| {
        let bytes = block.base..block.base + block.size;
        is_modelled() && block.kind != ZE_MEMORY_TYPE_DEVICE && overlap(&page_of(address), &bytes)
    })
}

/// Makes the page at `address` accessible if it is one that [`may_protect`]. Returns whether it is.
pub fn unprotect(address: usize) -> bool {
    // SAFETY: the page belongs to a live block.
    let unprotect = || unsafe { set_protection(&page_of(address), Access::Write) };
    may_protect(address).then(unprotect).is_some()
}

/// Handles the host's fault in a protected page, and leaves the page accessible. Returns the error
/// for a stale read, or `None` if the access was to other data in the page.
pub fn take_stale_access(address: usize) -> Option<Error> {
    let (page, mut cache) = (page_of(address), CACHE.lock());
    let is_hit = |it: &Write| it.is_stale_for_host() && it.bytes.contains(&address);
    let index = cache.writes.iter().position(is_hit);
    let write = index.and_then(|index| cache.writes.remove(index));
    let in_page = cache.writes.iter_mut();
    (in_page.filter(|it| overlap(&it.bytes, &page))).for_each(|it| it.is_seen = false);
    cache.update_protection();
    unprotect(address);
    Some(write?.error("the host", address))
}
