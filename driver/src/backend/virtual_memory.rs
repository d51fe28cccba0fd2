//! The trait for virtual memory and for memory that processes share. The rest of the driver never
//! reads or writes that memory itself.

use std::ops::Range;
use std::os::fd::RawFd;

use super::work::Resource;
use crate::diagnostic::error::Result;

/// What may be done with mapped pages. Each variant includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

/// Lets another process with the same backend find some physical memory. It starts with a file
/// descriptor.
pub type IpcHandle = [u8; 32];

const NO_FILES: &str = "the backend's memory has no file descriptors";

/// Physical memory is a [`Resource`], which lives while it is referenced, mapped or exported.
pub trait VirtualMemory: Send + Sync {
    /// A power of two, of which all addresses, sizes and offsets of virtual memory are multiples.
    fn page_size(&self) -> usize;

    /// Reserves addresses that fault on access, starting at `hint` if that is free and not zero.
    fn reserve(&self, hint: usize, size: usize) -> Option<usize>;

    /// # Safety
    /// `pages` are a whole reservation with nothing mapped, and are not used again.
    unsafe fn unreserve(&self, pages: Range<usize>);

    /// Makes physical memory on a root device, or on the host.
    fn create(&self, device: Option<usize>, size: usize) -> Result<Resource, String>;

    /// # Safety
    /// `pages` are reserved and not mapped, and `memory` has as many from `offset` on.
    unsafe fn map(
        &self,
        pages: Range<usize>,
        memory: &Resource,
        offset: usize,
        access: Access,
    ) -> Result<(), String>;

    /// # Safety
    /// `pages` are reserved, and no work uses them.
    unsafe fn unmap(&self, pages: Range<usize>);

    /// # Safety
    /// `pages` are mapped, and no work needs more than `access`.
    unsafe fn protect(&self, pages: Range<usize>, access: Access) -> Result<(), String>;

    /// Returns the physical memory behind part of an allocation, and the part's offset in it. The
    /// addresses and their contents stay as they are.
    ///
    /// # Safety
    /// `block` is all that is used of a live device allocation, and no work runs on it meanwhile.
    unsafe fn pin(&self, block: Range<usize>) -> Result<(Resource, usize), String>;

    /// The handle is valid until the returned resource is dropped.
    fn export(&self, memory: &Resource) -> Result<(Resource, IpcHandle), String>;

    /// Maps `part` of the memory that `handle` names, until the returned resource is dropped, and
    /// returns its address. The byte just past it belongs to no other allocation. The handle may be
    /// stale.
    fn open(
        &self,
        device: usize,
        handle: &IpcHandle,
        part: Range<usize>,
    ) -> Result<(Resource, usize), String>;

    /// The file descriptor of physical memory, which is open while that lives.
    fn descriptor(&self, _memory: &Resource) -> Result<RawFd, String> {
        Err(NO_FILES.into())
    }

    /// The physical memory behind a file descriptor, which must have at least `size` bytes.
    fn import(&self, _descriptor: RawFd, _size: usize) -> Result<Resource, String> {
        Err(NO_FILES.into())
    }

    /// Like [`VirtualMemory::open`], for memory from [`VirtualMemory::import`].
    fn view(&self, _memory: &Resource, _part: Range<usize>) -> Result<(Resource, usize), String> {
        Err(NO_FILES.into())
    }
}
