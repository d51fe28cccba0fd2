//! A range of addresses that the driver knows, and the object that owns it.

use std::fmt;

use level_zero_sys::*;

use crate::diagnostic::error::{Error, Result, failure, note_named, require};
use crate::diagnostic::kind::ObjectKind;
use crate::driver::Device;
use crate::handle::id::Id;

#[derive(Clone, Copy)]
pub struct Region {
    /// What a command that uses the region retains: a block, module, import, reservation or
    /// mapping.
    pub owner: Id,
    pub base: usize,
    pub size: usize,
    /// `ZE_MEMORY_TYPE_UNKNOWN` for imported memory.
    pub kind: ze_memory_type_t,
    pub device: Option<&'static Device>,
    /// The handle of its context, or zero for imported memory.
    pub context: u64,
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            _ if self.is_reservation() => "reserved",
            _ if self.owner.is(ObjectKind::Mapping) => "mapped",
            ZE_MEMORY_TYPE_HOST => "host",
            ZE_MEMORY_TYPE_DEVICE => "device",
            ZE_MEMORY_TYPE_SHARED => "shared",
            _ => "imported",
        };
        note_named(self.owner.handle());
        write!(out, "{kind} memory {:#x} ({} bytes)", self.base, self.size)
    }
}

impl Region {
    pub fn bytes(&self) -> std::ops::Range<usize> {
        self.base..self.base + self.size
    }

    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base) < self.size
    }

    pub fn is_reservation(&self) -> bool {
        self.owner.is(ObjectKind::Reservation)
    }

    pub fn is_device_block(&self) -> bool {
        self.owner.is(ObjectKind::Memory) && self.kind == ZE_MEMORY_TYPE_DEVICE
    }

    /// The flag that a kernel needs to use the region through a pointer that is not one of its
    /// arguments.
    pub fn indirect_access_flag(&self) -> ze_kernel_indirect_access_flags_t {
        match self.kind {
            _ if !self.owner.is(ObjectKind::Memory) => 0,
            ZE_MEMORY_TYPE_HOST => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0,
            ZE_MEMORY_TYPE_DEVICE => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0,
            _ => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0,
        }
    }

    /// Refuses device memory that `device`, in `context`, cannot use.
    pub fn check_reachable(&self, context: Id, device: &Device) -> Result {
        if self.kind != ZE_MEMORY_TYPE_DEVICE {
            return Ok(());
        }
        let its_context = self.context;
        require!(
            its_context == context.handle(),
            Context,
            "{self} belongs to context {its_context:#x}, not to {context}"
        );
        (self.device).map_or(Ok(()), |owner| device.check_peer_access(self, owner))
    }
}

/// `why` is empty, or continues the sentence.
pub fn out_of_memory(device: Option<&Device>, size: usize, why: &str) -> Error {
    match device {
        Some(device) => failure!(
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{device} has no room for {size} bytes{why}"
        ),
        None => failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "the host has no room for {size} bytes{why}"
        ),
    }
}
