//! The IPC handles that a context has given out or opened. `usm/ipc.rs` has the operations.

use std::collections::VecDeque;

use zepi_loader::{Address, AllocationInfo, IpcExport, IpcImport};

#[derive(Default)]
pub(crate) struct IpcHandles {
    pub exports: Vec<Export>,
    /// Handles whose memory was freed, and which the caller may still put back. Oldest first.
    pub expired: VecDeque<Box<[u8]>>,
    pub opened: Vec<(AllocationInfo, IpcImport)>,
}

pub(crate) struct Export {
    pub handle: Box<[u8]>,
    /// The start of the caller's allocation.
    pub block: Address,
    pub _raw: IpcExport,
}
