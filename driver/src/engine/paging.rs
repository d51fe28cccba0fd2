//! Virtual memory, and memory that processes share. Nothing above an engine reads either.

use std::ops::Range;

use super::Resource;

/// What may be done with mapped pages. Each allows all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

/// Lets another process with the same engine find some physical memory. It starts with a file descriptor.
pub type Ticket = [u8; 32];

/// Physical memory is a [`Resource`], which lasts while it is held, mapped or offered.
pub trait Paging: Send + Sync {
    /// A power of two, of which all addresses, sizes and offsets of virtual memory are multiples.
    fn page_size(&self) -> usize;

    /// Takes addresses that no access can reach: from `wish` on, if that is free and not zero.
    fn reserve(&self, wish: usize, size: usize) -> Option<usize>;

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

    /// Gives the physical memory behind part of an allocation, and the part's offset in it. The
    /// addresses and their contents stay as they are.
    ///
    /// # Safety
    /// `block` is all that is used of a live device allocation, and no work runs on it meanwhile.
    unsafe fn pin(&self, block: Range<usize>) -> Result<(Resource, usize), String>;

    /// The ticket is good until the first value is dropped.
    fn offer(&self, memory: &Resource) -> Result<(Resource, Ticket), String>;

    /// Gives an address, until the first value is dropped, to `part` of the memory that a ticket
    /// names. The address just past it is no other allocation's. The ticket may be stale.
    fn open(
        &self,
        device: usize,
        ticket: &Ticket,
        part: Range<usize>,
    ) -> Result<(Resource, usize), String>;
}
