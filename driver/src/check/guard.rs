//! Blocks between pages that fault, and that fault as a whole once they are freed.
//!
//! A block ends as close to its rear guard as its alignment allows. The rest of its pages holds a
//! known byte, which is looked at when the block is freed.
//!
//! A GPU's pages cannot be made to fault. There the guards hold that byte too, and so does the start
//! of a freed block for as long as it is kept. That shows writes, after the fact, and no reads.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use parking_lot::Mutex;

use super::origin::REMEMBERED;
use crate::engine::{Allocation, Engine, PAGE, Placement};
use crate::error::{Error, Result, misuse};
use crate::object::memory::{self, Region};

/// Each live block takes two of the 65,530 mappings that Linux gives a process by default.
const MOST_GUARDED: usize = 16_384;
/// Freed blocks keep their addresses, but no memory, up to this many bytes in all.
const MOST_KEPT_BYTES: usize = 256 << 30;
/// The same on a GPU, where they keep their memory.
const MOST_FILLED_BYTES: usize = 256 << 20;
/// So much of such a block, with its front guard, is filled. It takes a copy to fill or examine.
const FILLED_PART: usize = 72 << 10;
const LEAST_ALIGNMENT: usize = 64;
const FILLER: u8 = 0xA5;
/// How often the fault handler tries the lock, which its own thread might hold.
const LOCK_TRIES: usize = 100_000;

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

    /// Gives the oldest freed block back. The error tells of a write to it since it was freed.
    fn release_oldest(&mut self, engine: &dyn Engine) -> Option<Error> {
        let start = self.freed.pop_front()?;
        let Guarded {
            request, region, ..
        } = self.all.remove(&start)?;
        self.freed_bytes -= request.size;
        // SAFETY: only the host's pages are sealed, and this is the allocation's one release.
        let changed = unsafe {
            let filled = Some(filled_part(start, request)).filter(|_| !engine.is_host());
            let changed = filled.and_then(|pages| first_change(engine, pages));
            engine.free(start, request);
            changed
        };
        let hit = Hit {
            region: region?,
            is_freed: true,
            address: changed?,
        };
        Some(hit.error("was written"))
    }
}

/// The pages between the guards of an allocation at `start`.
fn inside(start: usize, request: Allocation) -> Range<usize> {
    start + request.alignment..start + request.size - PAGE
}

/// The part of an allocation at `start` that does not fault, and where filler must serve.
fn watched(engine: &dyn Engine, start: usize, request: Allocation) -> Range<usize> {
    match engine.is_host() {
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
unsafe fn fill(engine: &dyn Engine, bytes: Range<usize>) {
    // SAFETY: as the caller promises. A device that refuses this refuses the reading too.
    _ = unsafe { engine.write(bytes.start, &vec![FILLER; bytes.len()]) };
}

/// The first address that no longer holds filler.
///
/// # Safety
/// `bytes` are readable.
unsafe fn first_change(engine: &dyn Engine, bytes: Range<usize>) -> Option<usize> {
    let mut copy = vec![0; bytes.len()];
    // SAFETY: as the caller promises.
    unsafe { engine.read(bytes.start, &mut copy) }.ok()?;
    Some(bytes.start + copy.iter().position(|byte| *byte != FILLER)?)
}

/// Returns the block's address, or `None` if it can have no guards.
pub fn allocate(
    engine: &dyn Engine,
    placement: Placement,
    size: usize,
    alignment: usize,
) -> Option<usize> {
    let mut blocks = BLOCKS.lock();
    if blocks.all.len() - blocks.freed.len() >= MOST_GUARDED {
        return None;
    }
    let padded = size.checked_next_multiple_of(alignment.clamp(LEAST_ALIGNMENT, PAGE))?;
    let alignment = alignment.max(PAGE);
    let request = Allocation {
        placement,
        size: (padded.checked_next_multiple_of(PAGE)?).checked_add(alignment + PAGE)?,
        alignment,
    };
    let start = engine.allocate(request)?;
    let pages = inside(start, request);
    let base = pages.end - padded;
    let watched = watched(engine, start, request);
    // SAFETY: all of these lie in the new allocation, which nobody knows of.
    unsafe {
        engine.seal(start..pages.start);
        engine.seal(pages.end..start + request.size);
        fill(engine, watched.start..base);
        fill(engine, base + size..watched.end);
    }
    blocks.all.insert(
        start,
        Guarded {
            request,
            region: None,
            is_freed: false,
        },
    );
    Some(base)
}

/// Gives a new block the name that findings will call it by.
pub fn name(region: Region) {
    if let Some((_, block)) = BLOCKS.lock().around(region.base) {
        block.region = Some(region);
    }
}

/// Frees the block at `base`, and returns true, if it has guards.
///
/// # Safety
/// The block is live, and is not used again.
pub unsafe fn free(engine: &dyn Engine, base: usize) -> bool {
    let mut blocks = BLOCKS.lock();
    let Some((start, block)) = blocks.around(base) else {
        return false;
    };
    let (request, pages) = (block.request, watched(engine, start, block.request));
    // SAFETY: the pages are not sealed yet.
    let damage = (block.region).and_then(|region| unsafe { damage(engine, region, pages.clone()) });
    let mut errors = Vec::from_iter(damage);
    block.is_freed = true;
    let most_bytes = if engine.is_host() {
        MOST_KEPT_BYTES
    } else {
        MOST_FILLED_BYTES
    };
    // SAFETY: the caller gives the pages up.
    unsafe {
        if engine.is_host() {
            engine.seal(pages);
        } else if request.size <= most_bytes {
            fill(engine, filled_part(start, request));
        } else {
            blocks.all.remove(&start);
            engine.free(start, request);
        }
    }
    if blocks.all.contains_key(&start) {
        blocks.freed.push_back(start);
        blocks.freed_bytes += request.size;
    }
    while blocks.freed.len() > REMEMBERED || blocks.freed_bytes > most_bytes {
        errors.extend(blocks.release_oldest(engine));
    }
    drop(blocks);
    for error in errors {
        super::warn("on freeing", error);
    }
    true
}

/// Reports writes to the freed blocks that a GPU still keeps.
pub fn examine_freed(engine: &dyn Engine) {
    while !engine.is_host() && !BLOCKS.lock().freed.is_empty() {
        let error = BLOCKS.lock().release_oldest(engine);
        error.into_iter().for_each(|it| super::warn("at exit", it));
    }
}

/// # Safety
/// `pages` are readable, and contain the region.
unsafe fn damage(engine: &dyn Engine, region: Region, pages: Range<usize>) -> Option<Error> {
    let slack = [
        region.base + region.size..pages.end,
        pages.start..region.base,
    ];
    // SAFETY: as the caller promises.
    let changed = (slack.into_iter()).find_map(|slack| unsafe { first_change(engine, slack) });
    Some(
        Hit {
            region,
            is_freed: false,
            address: changed?,
        }
        .error("was written"),
    )
}

/// An address in the pages of a guarded block, but in no live memory; or one in a reservation.
#[derive(Clone, Copy)]
pub struct Hit {
    region: Region,
    is_freed: bool,
    address: usize,
}

impl Hit {
    /// Allocates nothing and never sleeps, for the fault handler.
    pub fn of_fault(address: usize) -> Option<Self> {
        let mut blocks = (0..LOCK_TRIES).find_map(|_| {
            let blocks = BLOCKS.try_lock();
            if blocks.is_none() {
                std::thread::yield_now();
            }
            blocks
        })?;
        Self::among(&mut blocks, address).or_else(|| {
            Some(Self {
                region: memory::reservation_of_fault(address)?,
                is_freed: false,
                address,
            })
        })
    }

    fn among(blocks: &mut Blocks, address: usize) -> Option<Self> {
        let Guarded {
            region, is_freed, ..
        } = *blocks.around(address)?.1;
        let region = region.filter(|region| is_freed || !region.contains(address))?;
        Some(Self {
            region,
            is_freed,
            address,
        })
    }

    /// `happened` says what became of the address.
    pub fn error(self, happened: &str) -> Error {
        let Self {
            region,
            is_freed,
            address,
        } = self;
        let offset = address.wrapping_sub(region.base) as isize;
        if region.is_reservation() {
            misuse!(
                Mapping,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "offset {offset} of {region} {happened}, and no mapping there allows that"
            )
        } else if is_freed {
            misuse!(
                UseAfterFree,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "offset {offset} of {region} {happened} after the block was freed"
            )
        } else {
            misuse!(
                Overrun,
                ZE_RESULT_ERROR_INVALID_SIZE,
                "offset {offset}, outside {region}, {happened}"
            )
        }
    }
}

/// Refuses an address, of no live block, that lies in a guard or in a freed block.
pub fn check_stray(address: usize) -> Result {
    let hit = Hit::among(&mut BLOCKS.lock(), address);
    hit.map_or(Ok(()), |hit| Err(hit.error("is passed")))
}
