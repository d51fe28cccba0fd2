//! The interface between commands, and the queues and command buffers that submit or record them.

use zepi_handles::Ref;
use zepi_loader::Op;

use super::data::{CommandData, Resource};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::event::Event;
use crate::kernel::launch::LockedKernel;
use crate::kernel::nd_range::NdRange;
use crate::memory::{Access, Memory};

pub(crate) type Ops = smallvec::SmallVec<[Op; 1]>;

/// Pass a copy to a function that is not inlined. The compiler then still knows which operation a
/// launch has, and leaves out the code for all others.
#[inline(always)]
pub(crate) fn copy_of(ops: &[Op]) -> Ops {
    match *ops {
        [op] => Ops::from_buf([op]),
        _ => ops.into(),
    }
}

/// A command that can be turned into Level Zero operations.
pub(crate) trait Encode {
    /// Checks the command, retains all that it uses in `encoder`, and passes its operations to
    /// `submit`. A launch keeps its kernel locked until `submit` returns.
    fn encode<T>(
        &self,
        encoder: &mut Encoder,
        submit: impl FnOnce(&mut Encoder, Operations) -> Result<T>,
    ) -> Result<T>;
}

/// The Level Zero operations of one command.
///
/// Invariant: the [`Encoder::data`] that comes with them retains every object and allocation that
/// they use, except for the caller's own memory. The caller keeps that valid, or frees it through
/// zepi.
pub(crate) struct Operations<'a> {
    /// The operations, which run one after another. There is at least one.
    pub ops: &'a [Op],
    /// The kernel and ND-range, if the command is a launch. They are captured if the launch has to
    /// be deferred.
    pub launch: Option<(LockedKernel<'a>, &'a NdRange)>,
    /// The event of a command that must have completed before these operations are appended.
    pub append_after: Option<&'a Ref<Event>>,
}

impl<'a> Operations<'a> {
    #[inline(always)]
    pub fn new(ops: &'a [Op]) -> Self {
        Self {
            ops,
            launch: None,
            append_after: None,
        }
    }
}

/// Collects the objects that a command retains, while it is encoded for `device` in `context`.
pub(crate) struct Encoder<'a> {
    pub context: &'a Ref<Context>,
    pub device: &'a Ref<Device>,
    pub data: CommandData,
    /// Whether the contents of a memory object in `data` may still have to be copied to the device.
    pub needs_migration: bool,
    /// Whether the command has all the storage that it needs. From then on, an enqueue that runs
    /// out of memory is not retried.
    pub is_complete: bool,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(context: &'a Ref<Context>, device: &'a Ref<Device>) -> Self {
        Self {
            context,
            device,
            data: CommandData::default(),
            needs_migration: false,
            is_complete: false,
        }
    }

    #[inline(always)]
    pub fn retain(&mut self, resource: Resource) {
        if let Resource::Memory(memory, _) = &resource {
            self.needs_migration |= !memory.needs_no_migration();
        }
        self.data.resources.push(resource);
    }

    pub fn use_memory(&mut self, memory: Ref<Memory>, access: Access) -> Result<()> {
        Context::check_same(self.context, memory.context(), "memory object")?;
        self.retain(Resource::Memory(memory, access));
        Ok(())
    }
}
