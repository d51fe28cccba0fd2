//! The parts of a buffer that are mapped into host memory. `enqueue/mapping.rs` maps and unmaps.

use std::sync::Arc;

use zepi_loader::Address;

use crate::pool::memory::Block;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MapAccess {
    Read,
    ReadWrite,
    /// The old contents are not needed.
    Overwrite,
}

pub(crate) struct Mapping {
    pub address: Address,
    /// `None` when the map lies in the buffer's own host memory.
    pub block: Option<Arc<Block>>,
    pub offset: usize,
    pub size: usize,
    pub access: MapAccess,
}
