//! Copies that Intel's driver completes inside `zeCommandListAppendMemoryCopy` on an immediate
//! list, so that the append waits for whatever the copy has to follow.

use level_zero_sys::*;

use super::cache;
use super::event::{self, is_known_complete};
use super::list::list_model;
use super::ring::Ring;
use super::wait::{self, STAGED};
use crate::backend::work::Work;
use crate::diagnostic::report::warning;
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::Ref;
use crate::memory::registry;
use crate::object::event::Event;
use crate::object::list::{Call, EventArgs, ListDesc};
use crate::product::Profile;

pub const FUNCTION: &str = "zeCommandListAppendMemoryCopy";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// Not a copy, or one that the append does not wait for.
    Asynchronous,
    /// The host copies, through a mapping of the device's memory (`performCpuMemcpy`).
    OnHost,
    /// The device copies to a staging buffer, and the host from there (`appendStagingMemoryCopy`).
    StagedRead,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MemoryType {
    Pageable,
    Imported,
    Host,
    /// Device memory that the host can map: on the list's card, in one tile, and not from IPC.
    Device,
    Other,
}

fn memory_type(address: usize, device: &Device) -> MemoryType {
    let Some(region) = registry::near(address) else {
        return MemoryType::Pageable;
    };
    let is_one_tile = |it| driver::get().is_ok_and(|driver| driver.subdevices_of(it).count() < 2);
    let is_mappable = |owner: &'static Device| owner.root == device.root && is_one_tile(owner);
    match region.kind {
        ZE_MEMORY_TYPE_UNKNOWN => MemoryType::Imported,
        ZE_MEMORY_TYPE_HOST => MemoryType::Host,
        _ if region.is_device_block()
            && !registry::is_opened(&region)
            && region.device.is_some_and(is_mappable) =>
        {
            MemoryType::Device
        }
        _ => MemoryType::Other,
    }
}

/// Says how a command is carried out, and reports a copy whose append would block.
pub fn classify(
    profile: &Profile,
    list: Id,
    desc: &ListDesc,
    events: &EventArgs,
    work: Option<&Work>,
) -> Transfer {
    use MemoryType::{Device, Host, Imported, Pageable};
    let (
        Call::Copy,
        Some(Work::Copy {
            to, from, extent, ..
        }),
        Some(submitter),
    ) = (events.call, work, desc.submitter)
    else {
        return Transfer::Asynchronous;
    };
    let Some(ring) = Ring::of(&desc.target, &submitter) else {
        return Transfer::Asynchronous;
    };
    let (size, stream) = (extent[0], submitter.info.stream);
    let [source, target] = [from, to].map(|it| memory_type(it.address, desc.target.device));

    let has_dependencies = list_model(list).has_dependencies;
    let is_independent = !has_dependencies && events.waits.iter().all(is_known_complete);

    // `preferCopyThroughLockedPtr` and `getTransferThreshold`.
    let is_on_host = profile.copies_on_host
        && match (source, target) {
            (Pageable, Device) => size <= 4 << 20,
            (Device, Pageable) => size <= 1 << 10,
            (Host | Imported, Device) => is_independent && size <= 50 << 10,
            (Device, Host | Imported) => is_independent && size <= 128,
            _ => false,
        };
    // `StagingBufferManager::isValidForCopy`. A staged write returns without waiting.
    let is_staged = |address: usize| {
        let is_huge_page = address.is_multiple_of(2 << 20);
        profile.stages_copies
            && events.waits.is_empty()
            && size < if is_huge_page { 64 << 20 } else { 512 << 20 }
            && STAGED.lock().insert(address)
    };
    let (transfer, waits_for_list, ring_end) = match (source, target) {
        _ if is_on_host => {
            list_model(list).has_dependencies = false;
            let waits = desc.is_in_order || has_dependencies;
            let update = waits
                .then(|| ring.update_for(stream, desc.is_in_order, profile.host_needs_flush))
                .flatten();
            update.inspect(|it| cache::flush(ring.engine, it.serial));
            (Transfer::OnHost, waits, update.map(|it| it.point))
        }
        (Pageable | Imported, Pageable | Imported) => return Transfer::Asynchronous,
        (_, Pageable) if is_staged(to.address) => (Transfer::StagedRead, true, Some(ring.end())),
        (Pageable, _) => {
            is_staged(from.address);
            return Transfer::Asynchronous;
        }
        _ => return Transfer::Asynchronous,
    };

    let is_pending =
        |event: &Ref<Event>| !is_known_complete(event) && !wait::is_reached(|| event.point());
    let cause = if events.waits.iter().any(is_pending) {
        Some("its wait events are signalled")
    } else if waits_for_list && !wait::is_reached(|| ring.end_of(stream)) {
        Some("the list's unfinished work is complete")
    } else if ring_end.is_some_and(|end| !wait::is_reached(|| end)) {
        Some("the unfinished work of the other lists on its engine is complete")
    } else {
        None
    };
    if let Some(cause) = cause {
        let name = profile.name;
        let memory = match [source, target].contains(&Pageable) {
            true => "pageable",
            false => "host",
        };
        warning!(
            FUNCTION,
            BlockingCopy,
            "on {name} appending this copy of {size} bytes of {memory} memory to {list} blocks \
             until {cause}"
        );
    }
    // The host waits for the copy's events itself (`synchronizeEventList`).
    for event in events.waits.iter().copied() {
        event::note_host_access(profile, FUNCTION, event, true);
        wait::flush_for(profile, event);
    }
    transfer
}
