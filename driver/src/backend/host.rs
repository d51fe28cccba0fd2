//! The host's memory and clock, and the system calls behind them.

use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{io, mem, ptr};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use rustix::time::{ClockId, clock_gettime};

use super::properties::MemoryProperties;
use super::virtual_memory::Access;
use super::work::Pitched;

pub const PAGE: usize = 4096;
/// User addresses have no more bits than this.
pub const ADDRESS_BITS: u32 = 47;

/// The one clock behind every timestamp, in nanoseconds.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn memory() -> MemoryProperties {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    MemoryProperties {
        name: "host memory",
        size: pages.max(1) as u64 * PAGE as u64,
        // The host's memory is not described anywhere, so these are nominal.
        clock_mhz: 1000,
        bus_width: 64,
        has_host_atomics: true,
    }
}

pub fn protection(access: Access) -> ProtFlags {
    match access {
        Access::None => ProtFlags::empty(),
        Access::Read => ProtFlags::READ,
        Access::Write => ProtFlags::READ | ProtFlags::WRITE,
    }
}

/// # Safety
/// With [`MapFlags::FIXED`], the caller owns the pages at `address` and gives up their contents.
unsafe fn map(address: usize, size: usize, access: Access, flags: MapFlags) -> Option<usize> {
    let flags = flags | MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: without that flag the address is only a hint, and the new mapping overlaps nothing.
    let start = unsafe { mm::mmap_anonymous(address as _, size, protection(access), flags) };
    Some(start.ok()? as usize)
}

/// Gives an allocation a mapping of its own, so that a use after free is likely to fault.
pub fn allocate(size: usize, alignment: usize) -> Option<usize> {
    map_aligned(size, alignment, Access::Write)
}

/// Maps pages that any access faults on.
pub fn reserve(size: usize, alignment: usize) -> Option<usize> {
    map_aligned(size, alignment, Access::None)
}

/// Like [`reserve`], but at `address` or not at all.
pub fn reserve_at(address: usize, size: usize) -> Option<usize> {
    if address == 0 || address.checked_add(size)? > 1 << ADDRESS_BITS {
        return None;
    }
    // SAFETY: the mapping is not fixed.
    let start = unsafe { map(address, size, Access::None, MapFlags::empty()) }?;
    if start != address {
        // SAFETY: the mapping is new, and its address has not been returned.
        unsafe { unmap(start, size) };
    }
    (start == address).then_some(address)
}

fn map_aligned(size: usize, alignment: usize, access: Access) -> Option<usize> {
    let padded = size.checked_add(alignment - PAGE)?;
    // SAFETY: the mapping is not fixed.
    let start = unsafe { map(0, padded, access, MapFlags::empty()) }?;
    let address = start.next_multiple_of(alignment);
    // SAFETY: both ends belong to the new mapping, and their address has not been returned.
    unsafe {
        unmap(start, address - start);
        unmap(address + size, start + padded - address - size);
    }
    Some(address)
}

/// # Safety
/// The pages came from [`allocate`] or [`reserve`], and are not used again.
pub unsafe fn unmap(address: usize, size: usize) {
    if size != 0 {
        // SAFETY: the caller gives the pages up.
        _ = unsafe { mm::munmap(address as _, size) };
    }
}

/// Replaces pages with ones that fault on any access. This releases the memory or file behind them.
///
/// # Safety
/// The pages came from [`allocate`] or [`reserve`], and their contents are not used again.
pub unsafe fn protect_none(pages: Range<usize>) {
    // SAFETY: the caller gives the contents up. If the call fails, the pages only stay readable.
    unsafe { map(pages.start, pages.len(), Access::None, MapFlags::FIXED) };
}

/// # Safety
/// `extent` of `from` is readable, and of `to` writable.
pub unsafe fn copy(to: Pitched, from: Pitched, [width, rows, slices]: [usize; 3]) {
    for slice in 0..slices {
        for row in 0..rows {
            let start = |side: Pitched| side.address + side.offset_of([0, row, slice]);
            // SAFETY: the row lies inside both regions.
            unsafe { ptr::copy(start(from) as *const u8, start(to) as *mut u8, width) };
        }
    }
}

/// # Safety
/// `size` bytes at `to` are writable.
pub unsafe fn fill(to: usize, size: usize, pattern: &[u8]) {
    /// The filled part doubles up to here, and is then repeated from the cache.
    const STRIDE: usize = 16 << 10;
    let to = to as *mut u8;
    let mut filled = pattern.len().min(size);
    // SAFETY: every write ends at or before `size`, and every read is of bytes already filled.
    // A pattern's length is a power of two up to the stride, so repetitions stay in step.
    unsafe {
        ptr::copy_nonoverlapping(pattern.as_ptr(), to, filled);
        while filled < size {
            let step = filled.min(STRIDE.max(pattern.len())).min(size - filled);
            ptr::copy_nonoverlapping(to, to.add(filled), step);
            filled += step;
        }
    }
}

/// # Safety
/// No Rust reference points into the pages.
pub unsafe fn protect(pages: Range<usize>, access: Access) -> io::Result<()> {
    let flags = MprotectFlags::from_bits_retain(protection(access).bits());
    // SAFETY: as the caller promises.
    Ok(unsafe { mm::mprotect(pages.start as _, pages.len(), flags) }?)
}

/// Another mapping of some pages, which stays writable whatever happens to the first.
pub struct SecondMapping {
    pub address: usize,
    size: usize,
}

impl SecondMapping {
    /// Replaces the pages with shared ones. Only the first and the last keep their contents.
    ///
    /// # Safety
    /// The pages came from [`allocate`], and nothing else uses them meanwhile.
    pub unsafe fn new(pages: Range<usize>) -> Option<Self> {
        let (size, flags) = (pages.len(), MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the new mapping overlaps nothing, and the caller gives up the old pages. With an
        // old size of zero, `mremap` leaves its source mapped.
        unsafe {
            let start =
                mm::mmap_anonymous(ptr::null_mut(), size, protection(Access::Write), flags).ok()?;
            let this = Self {
                address: start as usize,
                size,
            };
            for offset in [0, size - PAGE] {
                start
                    .byte_add(offset)
                    .copy_from((pages.start + offset) as _, PAGE);
            }
            mm::mremap_fixed(start, 0, size, mm::MremapFlags::MAYMOVE, pages.start as _).ok()?;
            Some(this)
        }
    }
}

impl Drop for SecondMapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this object's.
        unsafe { unmap(self.address, self.size) };
    }
}

pub fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gettid() }
}

/// The start and end of the calling thread's stack.
pub fn stack() -> (usize, usize) {
    // SAFETY: the first call initialises the attributes, and the last releases them.
    unsafe {
        let (mut attributes, mut start, mut size) = (mem::zeroed(), ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
        (start as usize, start as usize + size)
    }
}

pub fn pages_around(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE)
}

/// What the process does on SIGSEGV now.
pub fn segv_action() -> libc::sigaction {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        action
    }
}

/// The address of the driver's SIGSEGV handler.
pub static FAULT_HANDLER: OnceLock<usize> = OnceLock::new();

/// False if the program has installed a handler over the driver's, which would take the fault on a
/// protected page for a crash.
pub fn is_fault_handled() -> bool {
    FAULT_HANDLER.get() == Some(&segv_action().sa_sigaction)
}

/// The path of the shared library that contains `function`.
pub fn library_of(function: *const ()) -> Option<PathBuf> {
    // SAFETY: a zeroed `Dl_info` is valid, and `dladdr` leaves a C string in it when it succeeds.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(function.cast(), &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(path.to_bytes()).into())
}
