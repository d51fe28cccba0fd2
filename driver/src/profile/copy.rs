//! Copies that Intel's driver completes inside `zeCommandListAppendMemoryCopy` on an immediate
//! list, so that the append waits for whatever the copy has to follow.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::{Profile, cache, event, wait};
use crate::check;
use crate::engine::Work;
use crate::error::misuse;
use crate::handle::Ref;
use crate::object::driver::{self, Device};
use crate::object::event::Event;
use crate::object::list::{Call, List, Order, Setup};
use crate::object::memory;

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

/// The pageable addresses that were staged since the host last waited. A second copy with one of
/// them is not staged (`StagingBufferManager::registerHostPtr`).
static STAGED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub fn forget_staged() {
    STAGED.lock().clear();
}

fn memory_type(address: usize, device: &Device) -> MemoryType {
    let Some(region) = memory::near(address) else {
        return MemoryType::Pageable;
    };
    let is_one_tile = |it| driver::get().is_ok_and(|driver| driver.parts_of(it).count() < 2);
    let is_mappable = |owner: &'static Device| owner.root == device.root && is_one_tile(owner);
    match region.kind {
        ZE_MEMORY_TYPE_UNKNOWN => MemoryType::Imported,
        ZE_MEMORY_TYPE_HOST => MemoryType::Host,
        _ if region.is_device_block()
            && !region.is_opened()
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
    list: Ref<List>,
    setup: &Setup,
    order: &Order,
    work: Option<&Work>,
) -> Transfer {
    use MemoryType::{Device, Host, Imported, Pageable};
    let (Call::Copy, Some(Work::Copy { to, from, extent }), Some(runner)) =
        (order.call, work, setup.runner)
    else {
        return Transfer::Asynchronous;
    };
    let Some(ring) = runner.ring else {
        return Transfer::Asynchronous;
    };
    let (size, stream) = (extent[0], runner.route.stream);
    let [source, target] = [from, to].map(|it| memory_type(it.address, setup.target.device));
    let is_known_complete = |event: Ref<Event>| event.profile.lock().is_known_complete;
    let has_dependencies = list.profile.has_dependencies.load(SeqCst);
    let is_independent = !has_dependencies && order.events().flatten().all(is_known_complete);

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
            && order.waits.is_empty()
            && size < if is_huge_page { 64 << 20 } else { 512 << 20 }
            && STAGED.lock().insert(address)
    };
    let (transfer, waits_for_list, ring_end) = match (source, target) {
        _ if is_on_host => {
            list.profile.has_dependencies.store(false, SeqCst);
            let waits = setup.is_in_order || has_dependencies;
            let update = waits
                .then(|| ring.update_for(stream, setup.is_in_order, profile.host_needs_flush))
                .flatten();
            update.inspect(|it| cache::flush(ring, it.serial));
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

    let is_pending = |event| !is_known_complete(event) && !wait::is_reached(|| event.point());
    let cause = if order.events().flatten().any(is_pending) {
        Some("its wait events are signalled")
    } else if waits_for_list && !wait::is_reached(|| ring.end_of(stream)) {
        Some("the list's unfinished work is complete")
    } else if ring_end.is_some_and(|end| !wait::is_reached(|| end)) {
        Some("the unfinished work of the other lists on its engine is complete")
    } else {
        None
    };
    if let Some(cause) = cause {
        let (name, list) = (profile.name, list.id);
        let memory = match [source, target].contains(&Pageable) {
            true => "pageable",
            false => "host",
        };
        let error = misuse!(
            BlockingCopy,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "on {name} appending this copy of {size} bytes of {memory} memory to {list} blocks \
             until {cause}"
        );
        check::warn(FUNCTION, error);
    }
    // The host waits for the copy's events itself (`synchronizeEventList`).
    for event in order.events().flatten() {
        event::note_host_access(profile, FUNCTION, event, true);
        wait::flush_for(profile, event);
    }
    transfer
}
