//! The interface between commands and whatever submits or records them.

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

/// What one command asks of the device.
///
/// Invariant: the [`Encoder::data`] that comes with it retains all that the operations name, except
/// for the caller's own memory. The caller keeps that valid, or frees it through us.
pub(crate) struct Operations<'a, 'k> {
    /// There is at least one. They run one after another.
    pub ops: &'a [Op],
    /// For a launch, so that it can be captured if it has to be deferred.
    pub launch: Option<(&'a mut LockedKernel<'k>, &'a NdRange)>,
    /// A command that must have completed before the driver is given these operations.
    pub append_after: Option<&'a Ref<Event>>,
}

impl<'a> Operations<'a, '_> {
    #[inline(always)]
    pub fn new(ops: &'a [Op]) -> Self {
        Self {
            ops,
            launch: None,
            append_after: None,
        }
    }
}

/// Collects what a command retains, for a device of a context.
pub(crate) struct Encoder<'a> {
    pub context: &'a Ref<Context>,
    pub device: &'a Ref<Device>,
    pub data: CommandData,
    /// The contents of a memory object in `data` may not be on the device yet.
    pub needs_migration: bool,
    /// The command has all the storage that it needs.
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

    #[inline]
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
