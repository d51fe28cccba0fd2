//! The IPC handles that a context has given out or opened. `usm/ipc.rs` has the operations.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;

use zepi_loader::{Address, AllocationInfo, IpcExport, IpcImport};

#[derive(Default)]
pub(crate) struct IpcHandles {
    /// By the start of the caller's allocation, and the address of the handle's bytes.
    pub exports: BTreeMap<(Address, usize), Export>,
    /// The start of the caller's allocation, by the address of the handle's bytes.
    pub exported_blocks: BTreeMap<usize, Address>,
    /// Handles whose memory was freed, and which the caller may still put back. Oldest first.
    pub expired: VecDeque<Box<[u8]>>,
    /// By address and serial number, since a driver may map a handle to the same address twice.
    pub opened: BTreeMap<(Address, u64), (AllocationInfo, IpcImport)>,
    /// The handles of events and physical memory, by the address of their bytes. A file that one
    /// names stays open with it.
    pub others: BTreeMap<usize, (Box<[u8]>, Option<File>)>,
}

impl IpcHandles {
    pub fn keep(&mut self, handle: Box<[u8]>, file: Option<File>) -> *const [u8] {
        let bytes = &raw const *handle;
        self.others.insert(bytes.addr(), (handle, file));
        bytes
    }
}

pub(crate) struct Export {
    pub handle: Box<[u8]>,
    pub _raw: IpcExport,
}
