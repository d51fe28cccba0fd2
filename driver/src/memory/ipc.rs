//! IPC memory handles: exports device memory to other processes, and opens theirs.

use std::collections::BTreeMap;
use std::ops::Range;

use level_zero_sys::ZE_MEMORY_TYPE_DEVICE;
use parking_lot::Mutex;

use super::region::Region;
use super::registry::{self, Backing};
use super::virtual_memory::{self, PHYSICALS};
use crate::backend::virtual_memory::IpcHandle;
use crate::backend::work::Resource;
use crate::diagnostic::error::{Error, Result, failure, violation};
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::Table;
use crate::scheduler;
use crate::scheduler::lifetime;

pub static HANDLES: Table<()> = Table::new(ObjectKind::IpcHandle);

/// The handles that have not been put back, by the block or physical memory that they are for.
static EXPORTS: Mutex<BTreeMap<u64, Export>> = Mutex::new(BTreeMap::new());

/// What C knows as a `ze_ipc_mem_handle_t`.
pub type Bytes = [u8; 64];

/// The bytes before the checksum.
const BODY: usize = 60;
/// The checksum leaves out the file descriptor at the start, which an importer may replace.
const DESCRIPTOR: usize = 4;

struct Export {
    id: Id,
    context: Id,
    bytes: Bytes,
    /// How many times it was returned by `zeMemGetIpcHandle` and not yet put back.
    count: usize,
    /// Keeps the handle valid and the memory alive, even after its block is freed.
    _resource: Resource,
}

/// The fields of a `ze_ipc_mem_handle_t`.
struct Payload {
    handle: IpcHandle,
    part: Range<usize>,
    /// The number of the root device that has the memory.
    root: u32,
    /// Distinguishes this export from an earlier one of the same memory, which was put back.
    export: u64,
}

impl Payload {
    fn pack(&self) -> Bytes {
        let words = [self.part.start as u64, self.part.end as u64, self.export];
        let words = words.map(u64::to_le_bytes);
        let body = [&self.handle, words.as_flattened(), &self.root.to_le_bytes()].concat();
        let mut bytes = [0; _];
        bytes[..BODY].copy_from_slice(&body);
        bytes[BODY..].copy_from_slice(&crc32fast::hash(&body[DESCRIPTOR..]).to_le_bytes());
        bytes
    }

    fn unpack(bytes: &Bytes) -> Option<Self> {
        let (body, checksum) = bytes.split_at(BODY);
        let (handle, rest) = body.split_first_chunk()?;
        let (&[start, end, export], root) = rest.as_chunks::<8>() else {
            return None;
        };
        let payload = Self {
            handle: *handle,
            part: usize::from_le_bytes(start)..usize::from_le_bytes(end),
            root: u32::from_le_bytes(root.try_into().ok()?),
            export: u64::from_le_bytes(export),
        };
        let is_sound = checksum == crc32fast::hash(&body[DESCRIPTOR..]).to_le_bytes()
            && !payload.part.is_empty();
        is_sound.then_some(payload)
    }
}

/// Memory that can be exported.
enum Exportable {
    Block(Region),
    Physical(Id),
}

/// `pointer` is in a device block or a mapping, or is the handle of physical memory.
fn exportable_at(pointer: usize) -> Result<Exportable> {
    if ObjectKind::PhysicalMemory.is_in(pointer as u64) {
        return Ok(Exportable::Physical(PHYSICALS.get(pointer as u64)?.id));
    }
    let source = match registry::near(pointer).filter(|region| region.contains(pointer)) {
        Some(region) if region.is_reservation() => virtual_memory::mapping_at(pointer)
            .map(|mapping| Exportable::Physical(mapping.physical)),
        region => region
            .filter(Region::is_device_block)
            .map(Exportable::Block),
    };
    source.ok_or_else(|| violation!(Ipc, "{pointer:#x} is in no live device memory"))
}

fn refusal(owner: Id, why: String) -> Error {
    failure!(
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        "{owner} cannot be shared: {why}"
    )
}

/// Returns the physical memory of a device block, and the block's offset in it.
pub fn pin(context: Id, block: Region) -> Result<(Resource, usize)> {
    let virtual_memory = driver::get()?.virtual_memory()?;
    registry::pinned(block, || {
        let pin = || {
            super::shadow::of(&block).inspect(|it| it.use_first_mapping());
            // SAFETY: the block is retained, and only its context's work can reach it.
            unsafe { virtual_memory.pin(block.bytes()) }
        };
        scheduler::quiesce(context, pin).map_err(|why| refusal(block.owner, why))
    })
}

pub fn get(context: Id, pointer: usize) -> Result<Bytes> {
    let (virtual_memory, source) = (driver::get()?.virtual_memory()?, exportable_at(pointer)?);
    let (owner, its_context) = match source {
        Exportable::Block(region) => (region.owner, region.context),
        Exportable::Physical(id) => (id, PHYSICALS.share(id.handle())?.context.handle()),
    };
    owner.check_context(its_context, context)?;
    let mut exports = EXPORTS.lock();
    if let Some(export) = exports.get_mut(&owner.handle()) {
        export.count += 1;
        return Ok(export.bytes);
    }
    let (resource, part, device) = match source {
        Exportable::Block(region) => {
            let (resource, offset) = pin(context, region)?;
            (resource, offset..offset + region.size, region.device)
        }
        Exportable::Physical(id) => {
            let physical = PHYSICALS.share(id.handle())?;
            (physical.resource.clone(), 0..physical.size, physical.device)
        }
    };
    let (_resource, handle) = virtual_memory
        .export(&resource)
        .map_err(|why| refusal(owner, why))?;
    let id = HANDLES.insert(|()| {})?.id;
    let payload = Payload {
        handle,
        part,
        root: device.map_or(u32::MAX, |device| device.root as u32),
        export: id.handle(),
    };
    let bytes = payload.pack();
    let export = Export {
        id,
        context,
        bytes,
        count: 1,
        _resource,
    };
    exports.insert(owner.handle(), export);
    Ok(bytes)
}

pub fn put(context: Id, bytes: &Bytes) -> Result {
    let mut exports = EXPORTS.lock();
    let found = exports
        .iter_mut()
        .find(|(_, export)| export.bytes == *bytes);
    let (&owner, export) = found.ok_or_else(|| {
        violation!(
            Ipc,
            "the IPC handle was not made by this process, or is already put back"
        )
    })?;
    let id = export.id;
    id.check_context(export.context.handle(), context)?;
    export.count -= 1;
    if export.count == 0 {
        exports.remove(&owner);
        lifetime::destroy(&HANDLES, id, &id, |()| {})?;
    }
    Ok(())
}

pub fn open(context: Id, device: &Device, bytes: &Bytes) -> Result<usize> {
    let driver = driver::get()?;
    let payload = Payload::unpack(bytes)
        .ok_or_else(|| violation!(Ipc, "the bytes are no IPC handle of this driver"))?;
    if let Some(owner) = driver.roots().get(payload.root as usize) {
        device.check_peer_access(&"the memory", owner)?;
    }
    let size = payload.part.len();
    let opened = (driver.virtual_memory()?).open(device.root, &payload.handle, payload.part);
    // The other process may have exited, so this is not a finding.
    let (view, base) = opened.map_err(|why| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the IPC handle cannot be opened: {why}"
        )
    })?;
    let (kind, backing) = (ZE_MEMORY_TYPE_DEVICE, Backing::Opened(view));
    registry::register(context, kind, Some(device), base..base + size, 0, backing)?;
    Ok(base)
}
