//! The parts of a buffer that are mapped into host memory. `enqueue/mapping.rs` maps and unmaps.

use std::sync::Arc;

use zepi_loader::Address;

use crate::pool::memory::Block;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MapAccess {
    Read,
    ReadWrite,
    /// The caller writes the whole range, so the old contents need not be copied to the host.
    Overwrite,
}

pub(crate) struct Mapping {
    pub address: Address,
    /// The host memory that was allocated for the mapping. It is `None` if the mapping uses the
    /// host pointer that the buffer was created with.
    pub block: Option<Arc<Block>>,
    pub offset: usize,
    pub size: usize,
    pub access: MapAccess,
}
