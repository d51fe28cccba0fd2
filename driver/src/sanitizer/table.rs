//! The records of one launch, by address. Reads and writes have their own, which are allocated for
//! each page when the launch first needs them.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use parking_lot::Mutex;
use zepi_spirv::checks::{CHUNK_BITS, KNOWN_CHUNK_BITS, KnownChunks, NO_KNOWN_CHUNK, known_chunk};

use super::byte_set::ByteSet;
use super::record::Record;
use crate::backend::host::{ADDRESS_BITS, PAGE};
use crate::memory::contents::zeros;

pub const WORD: usize = 4;
pub const CHUNK: usize = 1 << CHUNK_BITS;
const PAGES_PER_LEAF: usize = 1 << 18;
const LEAVES: usize = (1 << ADDRESS_BITS) / PAGE / PAGES_PER_LEAF;

pub type Records = [AtomicU64; PAGE / WORD];
/// The records of a page's reads, and those of its writes.
type Entry = [AtomicPtr<Records>; 2];
type Leaf = [Entry; PAGES_PER_LEAF];

/// A table is kept for later launches, and never dropped.
#[repr(C)]
pub struct Table {
    /// It is first, so that kernels get the table's address as that of these.
    known_chunks: KnownChunks,
    /// The launch that is using the table.
    pub launch: AtomicPtr<()>,
    root: Box<[AtomicPtr<Leaf>; LEAVES]>,
    lists: Mutex<Lists>,
}

#[derive(Default)]
struct Lists {
    /// The address of each page that has records, and whether they are of writes.
    used: Vec<(usize, bool)>,
    /// All are zero.
    spare: Vec<Box<Records>>,
}

/// # Safety
/// Zeros are a valid `T`.
unsafe fn zeroed_array<T, const N: usize>() -> Box<[T; N]> {
    // SAFETY: as the caller promises.
    let array = unsafe { zeros(N) }.and_then(|it| it.try_into().ok());
    array.expect("memory for the sanitizer's records")
}

impl Table {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            known_chunks: [const { AtomicU64::new(NO_KNOWN_CHUNK) }; 1 << KNOWN_CHUNK_BITS],
            launch: AtomicPtr::default(),
            // SAFETY: zero is a null pointer.
            root: unsafe { zeroed_array() },
            lists: Mutex::default(),
        })
    }

    fn known_chunk(&self, address: usize) -> &AtomicU64 {
        &self.known_chunks[address / CHUNK % self.known_chunks.len()]
    }

    fn stop_skipping(&self, page: usize) {
        for chunk in (page..page + PAGE).step_by(CHUNK) {
            self.known_chunk(chunk).store(NO_KNOWN_CHUNK, Relaxed);
        }
    }

    /// Lets the kernel read a chunk with no check, if it has read all of it and written nothing in
    /// its page, and the chunk `is_initialized`. `offset` is what its reads have to add.
    pub fn try_to_skip(&self, chunk: usize, offset: usize, is_initialized: impl FnOnce() -> bool) {
        let is_read = |word| {
            self.get(word, false)
                .is_some_and(|it| Record(it.load(Relaxed)).all_bytes() == 0xF)
        };
        let is_unchanged = || self.get(chunk, true).is_none();
        if is_unchanged()
            && (chunk..chunk + CHUNK).step_by(WORD).rev().all(is_read)
            && is_initialized()
        {
            let _no_page_is_added = self.lists.lock();
            if is_unchanged() {
                self.known_chunk(chunk)
                    .store(known_chunk(chunk, offset), Relaxed);
            }
        }
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> Option<&Entry> {
        let leaf = self.root[address / PAGE / PAGES_PER_LEAF % LEAVES].load(Acquire);
        // SAFETY: a pointer in the root is null, or to a leaf that is never freed.
        Some(&unsafe { leaf.as_ref() }?[address / PAGE % PAGES_PER_LEAF])
    }

    /// The record of the word at `address`, if its page has any of that kind.
    #[inline(always)]
    pub fn get(&self, address: usize, is_write: bool) -> Option<&AtomicU64> {
        let records = self.entry(address)?[usize::from(is_write)].load(Acquire);
        // SAFETY: records stay in the table until `clear`, which borrows it exclusively.
        Some(&unsafe { records.as_ref() }?[address % PAGE / WORD])
    }

    #[inline(always)]
    pub fn get_or_add(&self, address: usize, is_write: bool) -> &AtomicU64 {
        loop {
            match self.get(address, is_write) {
                Some(record) => return record,
                None => self.add(address, is_write),
            }
        }
    }

    #[cold]
    fn add(&self, address: usize, is_write: bool) {
        let mut lists = self.lists.lock();
        let Some(entry) = self.entry(address) else {
            // SAFETY: zero is a null pointer.
            let leaf = Box::into_raw(unsafe { zeroed_array() });
            self.root[address / PAGE / PAGES_PER_LEAF % LEAVES].swap(leaf, AcqRel);
            return;
        };
        if entry[usize::from(is_write)].load(Acquire).is_null() {
            // SAFETY: zero is an integer.
            let records = lists
                .spare
                .pop()
                .unwrap_or_else(|| unsafe { zeroed_array() });
            entry[usize::from(is_write)].swap(Box::into_raw(records), AcqRel);
            self.stop_skipping(address / PAGE * PAGE);
            lists.used.push((address / PAGE * PAGE, is_write));
        }
    }

    /// Calls `visit` for each page's reads or writes, by address: with the first record of each
    /// instruction, and the bytes that it was the last to touch.
    pub fn for_each_use(&self, mut visit: impl FnMut(usize, bool, Record, ByteSet)) {
        let mut lists = self.lists.lock();
        lists.used.sort_unstable();
        for &(page, is_write) in &lists.used {
            let Some(entry) = self.entry(page) else {
                continue;
            };
            // SAFETY: the page has these records, and the launch has ended, so nothing writes them.
            let records: &[u64; PAGE / WORD] =
                unsafe { &*entry[usize::from(is_write)].load(Acquire).cast() };
            let first = Record(records[0]);
            let differences = records.iter().fold(0, |bits, it| bits | it ^ first.0);
            if differences & Record::USE == 0 && first.all_bytes() == 0xF {
                visit(page, is_write, first, ByteSet::ALL);
                continue;
            }
            let mut uses = Vec::<(Record, [u64; PAGE / 64])>::new();
            for (index, record) in records
                .iter()
                .map(|it| Record(*it))
                .enumerate()
                .filter(|it| it.1.0 != 0)
            {
                let is_same = |it: &(Record, _)| {
                    (it.0.site(), it.0.is_atomic()) == (record.site(), record.is_atomic())
                };
                let position = uses.iter().rposition(is_same).unwrap_or_else(|| {
                    uses.push((record, [0; PAGE / 64]));
                    uses.len() - 1
                });
                uses[position].1[index / 16] |=
                    u64::from(record.all_bytes()) << (index % 16 * WORD);
            }
            uses.into_iter()
                .for_each(|(record, bits)| visit(page, is_write, record, ByteSet::new(bits)));
        }
    }

    pub fn clear(&mut self) {
        let mut lists = self.lists.lock();
        for (page, is_write) in std::mem::take(&mut lists.used) {
            self.stop_skipping(page);
            let Some(entry) = self.entry(page) else {
                continue;
            };
            // SAFETY: `add` has made this pointer from a box, and no record is borrowed.
            let mut records =
                unsafe { Box::from_raw(entry[usize::from(is_write)].swap(null_mut(), Relaxed)) };
            records.iter_mut().for_each(|it| *it.get_mut() = 0);
            lists.spare.push(records);
        }
    }
}
