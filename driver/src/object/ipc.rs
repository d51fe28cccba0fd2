//! Device memory that is offered to other processes, and theirs that is opened here.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::context;
use super::driver::{self, Device};
use super::memory::{self, Region};
use super::virtual_memory::{self, PHYSICALS};
use crate::engine::{Resource, Ticket};
use crate::error::{Result, failure, misuse, require};
use crate::handle::{Id, Kind, Table};
use crate::schedule;

pub static HANDLES: Table<()> = Table::new(Kind::IpcHandle);

/// The handles that have not been put back, by the block or physical memory that they are for.
static OFFERS: Mutex<BTreeMap<u64, Offer>> = Mutex::new(BTreeMap::new());

/// What C knows as a `ze_ipc_mem_handle_t`.
pub type Bytes = [u8; 64];

/// The bytes before the checksum.
const BODY: usize = 60;
/// The checksum leaves out the file descriptor at the start, which an importer may replace.
const DESCRIPTOR: usize = 4;

struct Offer {
    id: Id,
    context: Id,
    bytes: Bytes,
    /// How many more times it was got than put back.
    count: usize,
    /// Keeps the ticket good and the memory alive, even after its block is freed.
    _resource: Resource,
}

/// What a handle says.
struct Contents {
    ticket: Ticket,
    part: Range<usize>,
    /// The number of the root device that has the memory.
    root: u32,
    /// Tells a handle from one that was made for the same memory before, and put back.
    offer: u64,
}

impl Contents {
    fn pack(&self) -> Bytes {
        let words = [self.part.start as u64, self.part.end as u64, self.offer];
        let words = words.map(u64::to_le_bytes);
        let body = [&self.ticket, words.as_flattened(), &self.root.to_le_bytes()].concat();
        let mut bytes = [0; _];
        bytes[..BODY].copy_from_slice(&body);
        bytes[BODY..].copy_from_slice(&crc32fast::hash(&body[DESCRIPTOR..]).to_le_bytes());
        bytes
    }

    fn unpack(bytes: &Bytes) -> Option<Self> {
        let (body, checksum) = bytes.split_at(BODY);
        let (ticket, rest) = body.split_first_chunk()?;
        let (&[start, end, offer], root) = rest.as_chunks::<8>() else {
            return None;
        };
        let contents = Self {
            ticket: *ticket,
            part: usize::from_le_bytes(start)..usize::from_le_bytes(end),
            root: u32::from_le_bytes(root.try_into().ok()?),
            offer: u64::from_le_bytes(offer),
        };
        let is_sound = checksum == crc32fast::hash(&body[DESCRIPTOR..]).to_le_bytes()
            && !contents.part.is_empty();
        is_sound.then_some(contents)
    }
}

/// Memory that can be offered.
enum Source {
    Block(Region),
    Physical(Id),
}

/// `pointer` is in a device block or a mapping, or is the handle of physical memory.
fn source_at(pointer: usize) -> Result<Source> {
    if Kind::PhysicalMemory.is_in(pointer as u64) {
        return Ok(Source::Physical(PHYSICALS.get(pointer as u64)?.id));
    }
    let source = match memory::near(pointer).filter(|region| region.contains(pointer)) {
        Some(region) if region.is_reservation() => {
            virtual_memory::mapping_at(pointer).map(|mapping| Source::Physical(mapping.physical))
        }
        region => region.filter(Region::is_device_block).map(Source::Block),
    };
    source.ok_or_else(|| {
        misuse!(
            Ipc,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{pointer:#x} is in no live device memory"
        )
    })
}

pub fn get(context: Id, pointer: usize) -> Result<Bytes> {
    let (paging, source) = (driver::get()?.paging()?, source_at(pointer)?);
    let (owner, its_context) = match source {
        Source::Block(region) => (region.owner, region.context),
        Source::Physical(id) => (id, PHYSICALS.share(id.handle())?.context.handle()),
    };
    context::check_same(context, owner, its_context)?;
    let mut offers = OFFERS.lock();
    if let Some(offer) = offers.get_mut(&owner.handle()) {
        offer.count += 1;
        return Ok(offer.bytes);
    }
    let refusal = |why: String| {
        failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "{owner} cannot be shared: {why}"
        )
    };
    let (resource, part, device) = match source {
        Source::Block(region @ Region { base, size, .. }) => {
            let (resource, offset) = memory::pinned(region, || {
                // SAFETY: the block is held, and only its context's work can reach it.
                let pin = || unsafe { paging.pin(base..base + size) };
                schedule::while_still(context, pin).map_err(refusal)
            })?;
            (resource, offset..offset + size, region.device)
        }
        Source::Physical(id) => {
            let physical = PHYSICALS.share(id.handle())?;
            (physical.resource.clone(), 0..physical.size, physical.device)
        }
    };
    let (_resource, ticket) = paging.offer(&resource).map_err(refusal)?;
    let id = HANDLES.insert(|()| {})?.id;
    let contents = Contents {
        ticket,
        part,
        root: device.map_or(u32::MAX, |device| device.root as u32),
        offer: id.handle(),
    };
    let bytes = contents.pack();
    let offer = Offer {
        id,
        context,
        bytes,
        count: 1,
        _resource,
    };
    offers.insert(owner.handle(), offer);
    Ok(bytes)
}

pub fn put(context: Id, bytes: &Bytes) -> Result {
    let mut offers = OFFERS.lock();
    let found = offers.iter_mut().find(|(_, offer)| offer.bytes == *bytes);
    let (&owner, offer) = found.ok_or_else(|| {
        misuse!(
            Ipc,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the IPC handle was not made by this process, or is already put back"
        )
    })?;
    let id = offer.id;
    context::check_same(context, id, offer.context.handle())?;
    offer.count -= 1;
    if offer.count == 0 {
        offers.remove(&owner);
        HANDLES.remove(id, &id, |()| {})?;
    }
    Ok(())
}

pub fn open(context: Id, device: &Device, bytes: &Bytes) -> Result<usize> {
    let driver = driver::get()?;
    let contents = Contents::unpack(bytes).ok_or_else(|| {
        misuse!(
            Ipc,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the bytes are no IPC handle of this driver"
        )
    })?;
    if let Some(owner) = driver.roots().get(contents.root as usize) {
        require!(
            driver.reaches(device, owner),
            Device,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the memory is on {owner}, to which {device} has no peer access"
        );
    }
    let size = contents.part.len();
    let opened = (driver.paging()?).open(device.root, &contents.ticket, contents.part);
    // The other process may have died, which is no fault of this one.
    let (view, base) = opened.map_err(|why| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the IPC handle cannot be opened: {why}"
        )
    })?;
    memory::adopt(context, device, base..base + size, view)?;
    Ok(base)
}
