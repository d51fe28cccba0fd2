//! Device memory that is shared with other processes.
//!
//! A handle is the loader crate's for a whole slab, then the block's offset and size in it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_loader::{AllocationInfo, IpcExport, IpcHandle, IpcImport};

use crate::usm::Freed;
use crate::{Address, Context, Device, MemoryKind, Result};

/// Sets our handles apart from those of other backends and of later forms.
const MARK: &[u8] = b"ZEPIIPC2";
pub const IPC_HANDLE_SIZE: usize = MARK.len() + size_of::<IpcHandle>() + 2 * size_of::<u64>();

const MOST_SPENT: usize = 4096;

#[derive(Default)]
pub(super) struct Shares {
    offers: Vec<Offer>,
    /// Handles whose memory was freed, which may yet be put back. Oldest first.
    spent: VecDeque<Box<[u8]>>,
    opened: Vec<(AllocationInfo, IpcImport)>,
}

struct Offer {
    handle: Box<[u8]>,
    block: Address,
    _raw: IpcExport,
}

fn parse(handle: &[u8]) -> Option<(&IpcHandle, usize, usize)> {
    let (raw, numbers) = handle.strip_prefix(MARK)?.split_first_chunk()?;
    let ([offset, size], []) = numbers.as_chunks() else {
        return None;
    };
    Some((
        raw,
        usize::from_le_bytes(*offset),
        usize::from_le_bytes(*size),
    ))
}

impl Context {
    /// Gives where the handle's bytes lie, until it is withdrawn. Freeing the memory ends the offer too.
    pub fn offer_memory(&self, address: Address) -> Result<*const u8> {
        let found = (self.usm_info(address)?).filter(|found| found.kind == MemoryKind::Device);
        let (found, slab) = found.zip(self.locate(address)?).ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} is in no device allocation of the context",
                address.get()
            )
        })?;
        let raw = IpcExport::new(&self.raw, slab.base)?;
        let offset = address.get() - slab.base.get();
        let size = found.size - (address.get() - found.base.get());
        let handle: Box<[u8]> = [
            MARK,
            raw.handle(),
            &offset.to_le_bytes(),
            &size.to_le_bytes(),
        ]
        .concat()
        .into();
        let bytes = handle.as_ptr();
        self.usm.has_shares.store(true, Relaxed);
        self.usm.shares.lock().offers.push(Offer {
            handle,
            block: found.base,
            _raw: raw,
        });
        Ok(bytes)
    }

    /// `handle` is as [`Self::offer_memory`] gave it.
    pub fn withdraw_offer(&self, handle: *const u8) -> Result<()> {
        let Shares { offers, spent, .. } = &mut *self.usm.shares.lock();
        if let Some(index) = spent.iter().position(|other| other.as_ptr() == handle) {
            spent.remove(index);
            return Ok(());
        }
        let index = offers
            .iter()
            .position(|offer| offer.handle.as_ptr() == handle);
        offers.swap_remove(
            index.ok_or_else(|| {
                error!(InvalidValue, "{handle:?} is no IPC handle of this context")
            })?,
        );
        Ok(())
    }

    pub(super) fn withdraw_offers_of(&self, block: Address) {
        let Shares { offers, spent, .. } = &mut *self.usm.shares.lock();
        spent.extend(
            (offers.extract_if(.., |offer| offer.block == block)).map(|offer| offer.handle),
        );
        spent.drain(..spent.len().saturating_sub(MOST_SPENT));
    }

    pub fn open_offer(&self, device: &Ref<Device>, handle: &[u8]) -> Result<Address> {
        self.home_of(device)?;
        let damaged = || error!(InvalidValue, "the IPC handle is damaged, or not of zepi");
        let (raw, offset, size) = parse(handle).ok_or_else(damaged)?;
        let import = IpcImport::open(&self.raw, device.raw, raw)?;
        let slab = self.raw.allocation_at(import.base())?;
        let base = import.base().plus(offset);
        let slab = slab.filter(|slab| {
            let room = slab.size - (import.base().get() - slab.base.get());
            size > 0 && offset < room && size <= room - offset
        });
        let info = AllocationInfo {
            base,
            size,
            ..slab.ok_or_else(damaged)?
        };
        self.usm.has_shares.store(true, Relaxed);
        self.usm.shares.lock().opened.push((info, import));
        Ok(base)
    }

    /// Returns at once, like a free.
    pub fn close_offer(&self, address: Address) -> Result<()> {
        let mut shares = self.usm.shares.lock();
        let index = shares
            .opened
            .iter()
            .position(|(info, _)| info.base == address);
        let index = index.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} was not opened from an IPC handle",
                address.get()
            )
        })?;
        let (_, import) = shares.opened.swap_remove(index);
        drop(shares);
        self.keep_for_work(Freed::Import(import));
        Ok(())
    }

    /// The opened memory that holds `address`.
    pub(super) fn opened_at(&self, address: Address) -> Option<AllocationInfo> {
        let shares = self
            .usm
            .has_shares
            .load(Relaxed)
            .then(|| self.usm.shares.lock())?;
        (shares.opened.iter().map(|(info, _)| *info)).find(|info| super::contains(info, address))
    }
}
