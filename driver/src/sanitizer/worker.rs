//! Checks the accesses that one thread makes for one launch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zepi_spirv::checks::{Flags, Operation, Site};

use super::areas::{Area, Areas};
use super::launch_state::LaunchState;
use super::party::{Party, Sites};
use super::problem::{Kind, Problem, Problems, Target};
use super::record::Record;
use super::table::{CHUNK, WORD};
use super::work_group::{Relation, WorkGroup};
use crate::driver;
use crate::memory::contents::Contents;

const CACHED_SITES: usize = 256;
/// One read in so many asks whether further reads of its chunk need a check. It is a prime, so that
/// each instruction of a loop gets its turn.
const READS_PER_TRY: u32 = 61;
/// A work-item that has used so many results of atomic operations may be waiting for something.
const POLLS: u32 = 2000;

/// The runtime may keep more private memory than this for a work-group outside the stack.
const LARGE_PRIVATE_MEMORY: usize = 1 << 20;

/// After so many, a thread reports its problems at once, since the kernel may never end.
const MANY_BAD_ACCESSES: u64 = 100_000;

/// The memory that an instruction has used last, and is likely to use next.
#[derive(Clone)]
struct Cached {
    sites: Sites,
    /// A pointer outside the area, from which addresses inside it are computed.
    base: usize,
    record: Record,
    area: Area,
}

const NOTHING_CACHED: Cached = Cached {
    sites: [Site(0); 2],
    base: 0,
    record: Record(0),
    area: Area {
        bytes: 0..0,
        offset: 0,
        contents: None,
        target: Target::Unknown,
    },
};

pub struct Worker {
    cache: [Cached; CACHED_SITES],
    site_numbers: HashMap<Sites, u32>,
    reads: u32,
    bad_accesses: u64,
    pub group: WorkGroup,
    pub areas: Areas,
    pub problems: Problems,
    /// The thread's stack, where private memory is.
    pub stack: Range<usize>,
    /// A bad access goes here, so that the kernel can go on.
    scratch: Vec<u8>,
}

// SAFETY: its pointers are into what its own `Areas` keep.
unsafe impl Send for Worker {}

/// One access by a work-item.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub operation: Operation,
    pub item: usize,
    pub base: usize,
    pub value: u64,
}

impl Access {
    #[inline(always)]
    fn bytes(&self) -> Range<usize> {
        self.address..self.address.saturating_add(self.size)
    }

    #[inline(always)]
    fn has(&self, any_of: Flags) -> bool {
        self.operation.has(any_of)
    }
}

impl Worker {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            cache: [NOTHING_CACHED; CACHED_SITES],
            site_numbers: HashMap::new(),
            reads: 0,
            bad_accesses: 0,
            group: WorkGroup::default(),
            areas: Areas::default(),
            problems: Problems::default(),
            stack: 0..0,
            scratch: Vec::new(),
        })
    }

    /// Makes it ready for another launch.
    pub fn clear(&mut self) {
        for (sites, _) in self.site_numbers.drain() {
            self.cache[sites[0].0 as usize % CACHED_SITES] = NOTHING_CACHED;
        }
        self.areas.clear();
        self.bad_accesses = 0;
    }

    #[inline(always)]
    pub fn sites(&self, operation: Operation, item: usize) -> Sites {
        match operation.has(Flags::IN_HEADER) {
            true => [operation.site(), self.group.items[item].caller],
            false => [operation.site(), Site(0)],
        }
    }

    /// Returns the address to use, with [`Flags::UNWRITTEN`] if a load only copies such bytes.
    #[inline(always)]
    pub fn check(&mut self, launch: &LaunchState, access: Access) -> usize {
        if access.has(Flags::GENERIC)
            && self.stack.contains(&access.address)
            && self.stack.contains(&access.base)
        {
            return access.address;
        }
        let (sites, bytes) = (self.sites(access.operation, access.item), access.bytes());
        let slot = sites[0].0 as usize % CACHED_SITES;
        let cached = &self.cache[slot];
        let is_cached = (cached.sites[0], cached.sites[1]) == (sites[0], sites[1])
            && cached.area.bytes.start <= bytes.start
            && bytes.end <= cached.area.bytes.end
            && (cached.area.bytes.contains(&access.base) || access.base == cached.base);
        if !is_cached && let Err(address) = self.look_up(launch, access, slot) {
            return address;
        }
        let Cached { record, area, .. } = &self.cache[slot];
        let (offset, is_local) = (area.offset, matches!(area.target, Target::Local(_)));
        let record = Record(record.0 | self.group.record(access.item).0);
        let mut address = access.address.wrapping_add(offset);
        // SAFETY: `self.areas` keeps the contents, and the bytes lie in their area.
        if let Some(contents) = area.contents.map(|it| unsafe { &*it }) {
            // SAFETY: as above.
            if access.has(Flags::READS) && unsafe { contents.is_unwritten(bytes.clone(), offset) } {
                match access.has(Flags::NEEDS_VALUE) {
                    true => self.note(Kind::Uninitialized, access, slot),
                    false => address |= Flags::UNWRITTEN.bits() as usize,
                }
            }
            if access.has(Flags::WRITES) {
                contents.set_written(bytes.clone(), !access.has(Flags::UNWRITTEN));
            }
        }
        if access.has(Flags::OBSERVES) {
            self.observe(launch, access);
        }
        if !access.has(Flags::WRITES) && !is_local {
            self.reads = self.reads.wrapping_add(1);
            if self.reads.is_multiple_of(READS_PER_TRY) {
                self.try_to_skip(launch, bytes.start / CHUNK * CHUNK, slot);
            }
        }
        let (first, length) = (bytes.start / WORD * WORD, bytes.start % WORD + access.size);
        for index in 0..length.div_ceil(WORD) {
            let (word, spare) = (
                first + index * WORD,
                (index * WORD + WORD).saturating_sub(length),
            );
            let skipped = if index == 0 { bytes.start % WORD } else { 0 };
            let record = record.with_bytes(0xF << skipped & 0xF >> spare);
            // A scalar is compared with earlier accesses by its first word alone.
            let is_compared = index == 0 || access.size > 8;
            let race = match access.has(Flags::WRITES) {
                true => self.write(
                    launch,
                    access,
                    word,
                    record,
                    (is_local, is_compared),
                    offset,
                ),
                false => self.read(launch, access.item, word, record, (is_local, is_compared)),
            };
            if let Some((old, was_write)) = race {
                self.note_race(launch, access, slot, old, was_write);
            }
        }
        address
    }

    /// A block's last chunk is left out, so that a read which crosses into the next stays mapped.
    #[cold]
    fn try_to_skip(&self, launch: &LaunchState, chunk: usize, slot: usize) {
        let Area {
            bytes,
            offset,
            contents,
            ..
        } = &self.cache[slot].area;
        // SAFETY: `self.areas` keeps the contents, and the chunk lies in their area.
        let gaps = |it: *const Contents| unsafe { (*it).gaps(chunk..chunk + CHUNK, *offset) };
        let is_initialized = || contents.is_none_or(|it| gaps(it).is_empty());
        if bytes.start <= chunk && chunk + 2 * CHUNK <= bytes.end {
            launch.table.try_to_skip(chunk, *offset, is_initialized);
        }
    }

    /// A record of local memory may be left from the thread's previous work-group.
    #[inline(always)]
    fn load(&self, cell: &AtomicU64, item: usize, is_local: bool) -> Record {
        let record = Record(cell.load(Acquire));
        match is_local && self.group.relation(record, item) == Relation::OtherGroup {
            true => Record(0),
            false => record,
        }
    }

    #[inline(always)]
    fn races(&self, old: Record, new: Record, item: usize) -> bool {
        old.own_bytes() & new.own_bytes() != 0
            && !(old.is_atomic() && new.is_atomic())
            && self.group.races_with(old, item)
    }

    /// Records a read of one word. Returns the write that it races with.
    #[inline(always)]
    fn read(
        &self,
        launch: &LaunchState,
        item: usize,
        word: usize,
        new: Record,
        (is_local, is_compared): (bool, bool),
    ) -> Option<(Record, bool)> {
        let cell = launch.table.get_or_add(word, false);
        let old = self.load(cell, item, is_local);
        let is_alike = (old.own_bytes(), old.is_atomic()) == (new.own_bytes(), new.is_atomic());
        if !(is_alike && old.is_shared_by_groups()) {
            let next = match is_alike.then(|| self.group.relation(old, item)) {
                None | Some(Relation::Ordered) => new.after(old),
                Some(Relation::Own) => old,
                Some(relation) => old.shared(relation == Relation::OtherGroup),
            };
            replace(cell, old, next, is_local);
        }
        let written = self.load(
            launch.table.get(word, true).filter(|_| is_compared)?,
            item,
            is_local,
        );
        self.races(written, new, item).then_some((written, true))
    }

    /// Records a write of one word. Returns the access that it races with, and whether that writes.
    #[inline(always)]
    fn write(
        &self,
        launch: &LaunchState,
        access: Access,
        word: usize,
        new: Record,
        (is_local, is_compared): (bool, bool),
        offset: usize,
    ) -> Option<(Record, bool)> {
        let (item, cell) = (access.item, launch.table.get_or_add(word, true));
        let old = self.load(cell, item, is_local);
        // Work-items that all store the same value are harmless, and common.
        // SAFETY: the bytes lie in their area, and the kernel is about to write the same.
        let is_compared = is_compared
            && !(access.has(Flags::HAS_VALUE) && unsafe { store_early(access, offset) });
        // An atomic write must not hide an earlier one with which others can still race.
        let is_kept = new.is_atomic()
            && old.own_bytes() == new.own_bytes()
            && match self.group.relation(old, item) {
                Relation::Own => true,
                Relation::Ordered => false,
                _ => old.is_atomic(),
            };
        if !is_kept {
            replace(cell, old, new.after(old), is_local);
        }
        if is_compared && self.races(old, new, item) {
            return Some((old, true));
        }
        let read = self.load(
            launch.table.get(word, false).filter(|_| is_compared)?,
            item,
            is_local,
        );
        self.races(read, new, item).then_some((read, false))
    }

    /// Fills the cache's slot, or else returns the address to use.
    #[inline(never)]
    fn look_up(&mut self, launch: &LaunchState, access: Access, slot: usize) -> Result<(), usize> {
        let sites = self.sites(access.operation, access.item);
        let has_private_heap = (launch.run.kernel.as_ref())
            .is_some_and(|it| it.private_memory_size * launch.group_size() > LARGE_PRIVATE_MEMORY);
        let (kind, target) = match self.areas.find(&access.bytes(), access.base, launch.device) {
            Ok(area) => {
                let number = *self
                    .site_numbers
                    .entry(sites)
                    .or_insert_with(|| launch.number_of(sites));
                let record = Record::of_site(number, access.has(Flags::ATOMIC));
                self.cache[slot] = Cached {
                    sites,
                    base: access.base,
                    record,
                    area,
                };
                return Ok(());
            }
            Err((Kind::NotUsm, _))
                if driver::acts_as_cpu() || access.has(Flags::GENERIC) && has_private_heap =>
            {
                return Err(access.address);
            }
            Err((Kind::NotUsm | Kind::Null, _))
                if access.has(Flags::GENERIC) && self.stack.contains(&access.address) =>
            {
                return Err(access.address);
            }
            Err(problem) => problem,
        };
        self.problems.add(1, self.problem(kind, access, target));
        self.bad_accesses += 1;
        if self.bad_accesses == MANY_BAD_ACCESSES {
            std::mem::take(&mut self.problems).report(launch.run);
        }
        self.scratch.clear();
        self.scratch.resize(access.operation.size() + 256, 0);
        Err(self
            .scratch
            .as_mut_ptr()
            .expose_provenance()
            .next_multiple_of(128))
    }

    fn problem(&self, kind: Kind, access: Access, target: Target) -> Problem {
        let sites = self.sites(access.operation, access.item);
        let is_write = access.has(Flags::WRITES) && kind != Kind::Uninitialized;
        Problem {
            kind,
            party: self.group.party(access.item, sites, is_write),
            other: None,
            bytes: access.bytes(),
            target,
        }
    }

    #[cold]
    fn note(&mut self, kind: Kind, access: Access, slot: usize) {
        let problem = self.problem(kind, access, self.cache[slot].area.target.clone());
        self.problems.add(1, problem);
    }

    #[cold]
    fn note_race(
        &mut self,
        launch: &LaunchState,
        access: Access,
        slot: usize,
        old: Record,
        was_write: bool,
    ) {
        let mut problem = self.problem(Kind::Race, access, self.cache[slot].area.target.clone());
        let mut other = launch.party(old, was_write);
        // Of a word that several have read, the record names only one.
        if matches!(
            self.group.relation(old, access.item),
            Relation::Own | Relation::Ordered
        ) {
            other.work_item = None;
        }
        // The finding's place must not depend on which of the two came first.
        let rank = |party: &Party, is_atomic: bool| (!party.is_write, is_atomic, party.sites);
        if rank(&other, old.is_atomic()) < rank(&problem.party, access.has(Flags::ATOMIC)) {
            std::mem::swap(&mut problem.party, &mut other);
        }
        problem.other = Some(other);
        self.problems.add(1, problem);
    }

    #[inline(never)]
    fn observe(&mut self, launch: &LaunchState, access: Access) {
        match self.group.observe(access.item, access.value as u32) {
            1 if !launch.has_observed.load(Relaxed) => launch.has_observed.store(true, Relaxed),
            POLLS => launch.note_waiting(),
            _ => {}
        }
    }

    /// Checks and carries out a copy. `Flags::WRITES` and `READS` say which sides may be shared memory.
    ///
    /// # Safety
    /// A side that is private or constant memory has that many bytes.
    pub unsafe fn copy(&mut self, launch: &LaunchState, to: Access, from: usize) {
        let flags = Flags::from_bits_truncate(to.operation.0) - Flags::READS - Flags::WRITES;
        let slot = to.operation.site().0 as usize % CACHED_SITES;
        let mut side = |address: usize, flag: Flags| {
            let operation = Operation::new(to.operation.site(), 0, flags | flag);
            let access = Access {
                address,
                base: address,
                operation,
                ..to
            };
            if !to.has(flag) || self.stack.contains(&address) {
                return Some((address, None));
            }
            if let Err(other) = self.look_up(launch, access, slot) {
                return (other == address).then_some((address, None));
            }
            let Area {
                contents, offset, ..
            } = self.cache[slot].area;
            self.check(launch, access);
            // SAFETY: `self.areas` keeps the contents.
            Some((
                address.wrapping_add(offset),
                contents.map(|it| (unsafe { &*it }, offset)),
            ))
        };
        let Some((source, source_contents)) = side(from, Flags::READS) else {
            side(to.address, Flags::WRITES);
            return;
        };
        // SAFETY: the bytes lie in their area.
        let gaps =
            source_contents.map(|(it, offset)| unsafe { it.gaps(from..from + to.size, offset) });
        let Some((target, contents)) = side(to.address, Flags::WRITES) else {
            return;
        };
        for gap in gaps.into_iter().flatten() {
            let start = gap.start - from + to.address;
            contents.inspect(|it| it.0.set_written(start..start + gap.len(), false));
        }
        // SAFETY: each side is in an area, or else the caller vouches for it.
        unsafe { std::ptr::copy(source as *const u8, target as *mut u8, to.size) };
    }
}

/// Two threads may be recording different bytes of a word, and neither's must be lost.
#[inline(always)]
fn replace(cell: &AtomicU64, old: Record, new: Record, is_local: bool) {
    if new == old {
    } else if is_local || new.all_bytes() == 0xF {
        cell.store(new.0, Release);
    } else {
        _ = cell.fetch_update(Release, Relaxed, |now| Some(new.after(Record(now)).0));
    }
}

/// Does a store before the kernel does, so that the next work-item sees it even if the two run in
/// one vector. Returns whether the memory had that value already.
///
/// # Safety
/// The bytes are writable at `offset` from their address.
#[inline(always)]
unsafe fn store_early(access: Access, offset: usize) -> bool {
    let address = access.address.wrapping_add(offset);
    macro_rules! swap {
        ($type:ty) => {{
            let (place, value) = (address as *mut $type, access.value as $type);
            // SAFETY: as the caller promises.
            unsafe {
                let is_same = place.read_unaligned() == value;
                place.write_unaligned(value);
                is_same
            }
        }};
    }
    match access.size {
        1 => swap!(u8),
        2 => swap!(u16),
        4 => swap!(u32),
        8 => swap!(u64),
        _ => false,
    }
}
