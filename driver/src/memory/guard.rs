//! Guarded allocation, under `ZEPI_CHECK`: finds overruns and uses after free.
//!
//! On the host, a block lies between two guard pages that fault, and ends as close to the rear
//! guard as its alignment allows. The rest of its pages is filled with a known byte, which is
//! checked when the block is freed. A freed block is kept in quarantine, where all of its pages
//! fault.
//!
//! A GPU's pages cannot be made to fault. There the guards are filled with that byte too, and so is
//! the start of a block in quarantine. That shows writes after the fact, and no reads.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

use super::region::Region;
use crate::backend::host::{self, PAGE};
use crate::backend::interface::{Allocation, Backend, Placement};
use crate::diagnostic::error::{Error, Result, violation};
use crate::diagnostic::history::REMEMBERED;
use crate::diagnostic::report::report;
use crate::driver;

/// Each live block takes up to three of the 65,530 mappings that Linux gives a process by default.
const MAX_GUARDED: usize = 16_384;
/// Blocks in quarantine keep their addresses, but no memory, up to this many bytes in all.
const MAX_KEPT_BYTES: usize = 256 << 30;
/// The same on a GPU, where they keep their memory.
const MAX_FILLED_BYTES: usize = 256 << 20;
/// How much of a quarantined GPU block, from its front guard on, is filled. Filling and checking
/// each take a copy.
const FILLED_PART: usize = 72 << 10;
const MIN_ALIGNMENT: usize = 64;
const FILLER: u8 = 0xA5;

#[derive(Clone, Copy)]
struct Guarded {
    request: Allocation,
    /// `None` until the driver has named the block.
    region: Option<Region>,
    is_freed: bool,
}

struct Blocks {
    /// By the start of their front guard.
    all: BTreeMap<usize, Guarded>,
    /// The starts of those that are freed, oldest first.
    freed: VecDeque<usize>,
    freed_bytes: usize,
}

static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks {
    all: BTreeMap::new(),
    freed: VecDeque::new(),
    freed_bytes: 0,
});

impl Blocks {
    fn around(&mut self, address: usize) -> Option<(usize, &mut Guarded)> {
        let (&start, block) = self.all.range_mut(..=address).next_back()?;
        (address - start < block.request.size).then_some((start, block))
    }

    fn bad_access(&mut self, address: usize) -> Option<BadAccess> {
        let block = self.around(address)?.1;
        let region = (block.region).filter(|it| block.is_freed || !it.contains(address))?;
        Some(BadAccess::new(region, block.is_freed, address))
    }

    /// Takes the oldest block out of quarantine and frees it. Returns an error if it was written
    /// meanwhile.
    fn release_oldest(&mut self, backend: &dyn Backend) -> Option<Error> {
        let start = self.freed.pop_front()?;
        let block = self.all.remove(&start)?;
        let (request, region) = (block.request, block.region);
        self.freed_bytes -= request.size;
        // SAFETY: only the host's pages are protected, and this is the allocation's one release.
        let changed = unsafe {
            let filled = Some(filled_part(start, request)).filter(|_| !driver::is_host());
            let changed = filled.and_then(|pages| first_change(backend, pages));
            backend.free(start, request);
            changed
        };
        Some(BadAccess::new(region?, true, changed?).error("was written"))
    }
}

/// The pages between the guards of an allocation at `start`.
fn inside(start: usize, request: Allocation) -> Range<usize> {
    start + request.alignment..start + request.size - PAGE
}

/// The part of an allocation at `start` that does not fault, so that filler has to show writes to
/// it.
fn watched(start: usize, request: Allocation) -> Range<usize> {
    match driver::is_host() {
        true => inside(start, request),
        false => start + request.alignment - PAGE..start + request.size,
    }
}

fn filled_part(start: usize, request: Allocation) -> Range<usize> {
    let guard = start + request.alignment - PAGE;
    guard..(start + request.size).min(guard + FILLED_PART)
}

/// # Safety
/// `bytes` are writable.
unsafe fn fill(backend: &dyn Backend, bytes: Range<usize>) {
    // SAFETY: as the caller promises. A device that refuses this refuses the reading too.
    _ = unsafe { backend.write(bytes.start, &vec![FILLER; bytes.len()]) };
}

/// The first address that no longer holds filler.
///
/// # Safety
/// `bytes` are readable.
unsafe fn first_change(backend: &dyn Backend, bytes: Range<usize>) -> Option<usize> {
    let mut copy = vec![0; bytes.len()];
    // SAFETY: as the caller promises.
    unsafe { backend.read(bytes.start, &mut copy) }.ok()?;
    Some(bytes.start + copy.iter().position(|byte| *byte != FILLER)?)
}

/// Returns the block's address, or `None` if it can have no guards.
pub fn allocate(
    backend: &dyn Backend,
    placement: Placement,
    size: usize,
    alignment: usize,
) -> Option<usize> {
    let mut blocks = BLOCKS.lock();
    if blocks.all.len() - blocks.freed.len() >= MAX_GUARDED {
        return None;
    }
    let padded = size.checked_next_multiple_of(alignment.clamp(MIN_ALIGNMENT, PAGE))?;
    let alignment = alignment.max(PAGE);
    let request = Allocation {
        placement,
        size: (padded.checked_next_multiple_of(PAGE)?).checked_add(alignment + PAGE)?,
        alignment,
    };
    let start = backend.allocate(request)?;
    let pages = inside(start, request);
    let base = pages.end - padded;
    let watched = watched(start, request);
    // SAFETY: all of these lie in the new allocation, whose address has not been returned.
    unsafe {
        if driver::is_host() {
            host::protect_none(start..pages.start);
            host::protect_none(pages.end..start + request.size);
        }
        fill(backend, watched.start..base);
        fill(backend, base + size..watched.end);
    }
    let block = Guarded {
        request,
        region: None,
        is_freed: false,
    };
    blocks.all.insert(start, block);
    Some(base)
}

/// Records the region of a new block, which findings name.
pub fn name(region: Region) {
    if let Some((_, block)) = BLOCKS.lock().around(region.base) {
        block.region = Some(region);
    }
}

/// If the block at `base` has guards, frees it and returns true.
///
/// # Safety
/// The block is live, and is not used again.
pub unsafe fn free(backend: &dyn Backend, base: usize) -> bool {
    let mut blocks = BLOCKS.lock();
    let Some((start, block)) = blocks.around(base) else {
        return false;
    };
    let (request, pages) = (block.request, watched(start, block.request));
    // SAFETY: the pages are not protected yet.
    let damage =
        (block.region).and_then(|region| unsafe { damage(backend, region, pages.clone()) });
    let mut errors = Vec::from_iter(damage);
    block.is_freed = true;
    let most_bytes = match driver::is_host() {
        true => MAX_KEPT_BYTES,
        false => MAX_FILLED_BYTES,
    };
    // SAFETY: the caller gives the pages up.
    unsafe {
        if driver::is_host() {
            host::protect_none(pages);
        } else if request.size <= most_bytes {
            fill(backend, filled_part(start, request));
        } else {
            blocks.all.remove(&start);
            backend.free(start, request);
        }
    }
    if blocks.all.contains_key(&start) {
        blocks.freed.push_back(start);
        blocks.freed_bytes += request.size;
    }
    while blocks.freed.len() > REMEMBERED || blocks.freed_bytes > most_bytes {
        errors.extend(blocks.release_oldest(backend));
    }
    drop(blocks);
    errors.iter().for_each(|error| report("on freeing", error));
    true
}

/// Reports writes to the GPU blocks that are still in quarantine.
pub fn check_quarantine(backend: &dyn Backend) {
    while !driver::is_host() && !BLOCKS.lock().freed.is_empty() {
        let error = BLOCKS.lock().release_oldest(backend);
        error.inspect(|error| report("at exit", error));
    }
}

/// # Safety
/// `pages` are readable, and contain the region.
unsafe fn damage(backend: &dyn Backend, region: Region, pages: Range<usize>) -> Option<Error> {
    let slack = [
        region.base + region.size..pages.end,
        pages.start..region.base,
    ];
    // SAFETY: as the caller promises.
    let changed = (slack.into_iter()).find_map(|slack| unsafe { first_change(backend, slack) });
    Some(BadAccess::new(region, false, changed?).error("was written"))
}

/// An access to a guard, to a freed block, or to a reservation where nothing allows it.
#[derive(Clone, Copy)]
pub struct BadAccess {
    pub region: Region,
    pub is_freed: bool,
    address: usize,
}

impl BadAccess {
    pub fn new(region: Region, is_freed: bool, address: usize) -> Self {
        Self {
            region,
            is_freed,
            address,
        }
    }

    /// `happened` says what was done with the address, such as "was read".
    pub fn error(self, happened: &str) -> Error {
        let (region, address) = (self.region, self.address);
        let offset = address.wrapping_sub(region.base) as isize;
        if region.is_reservation() {
            violation!(
                Mapping,
                "offset {offset} of {region} {happened}, and no mapping there allows that"
            )
        } else if self.is_freed {
            violation!(
                UseAfterFree,
                "offset {offset} of {region} {happened} after the block was freed"
            )
        } else {
            violation!(Overrun, "offset {offset}, outside {region}, {happened}")
        }
    }
}

/// Fails if `address`, which is in no live block, lies in a guard or in a freed block.
pub fn check_stray(address: usize) -> Result {
    let bad = BLOCKS.lock().bad_access(address);
    bad.map_or(Ok(()), |bad| Err(bad.error("is passed")))
}

/// Explains a fault at `address`. It gives up on the lock, which the faulting thread may hold.
pub fn find_fault(address: usize) -> Option<BadAccess> {
    (BLOCKS.try_lock_for(Duration::from_secs(1))?).bad_access(address)
}
