//! What a command keeps alive until the device has completed it.
//!
//! The caller may release a kernel, a buffer or an event as soon as it has enqueued a command that
//! uses it. Level Zero does not keep them alive, so the command's [`CommandData`] does. The queue
//! owns that until the driver shows the command to be complete, whether or not the command has an
//! event, and then drops it outside any lock.
//!
//! Dropping it may release the last reference to the kernel. That destroys the Level Zero kernels,
//! and then releases the program, which destroys the module. The module's build log was destroyed
//! when the build returned. So the order is always: build log, kernels, module.

use std::sync::Arc;

use zepi_handles::Ref;

use crate::event::Event;
use crate::kernel::Kernel;
use crate::memory::{Access, Memory};
use crate::pending_work::{Retained, Users};
use crate::program::Program;
use crate::reused_vec::ReusedVec;
use crate::sampler::Sampler;

#[derive(Default, Clone)]
pub(crate) struct CommandData {
    /// The kernel of a launch.
    pub kernel: Option<Ref<Kernel>>,
    pub resources: ReusedVec<Resource>,
}

reused_vec_item!(Resource);

#[derive(Clone)]
pub(crate) enum Resource {
    Memory(Ref<Memory>, Access),
    Sampler(Ref<Sampler>),
    /// The program whose device global the command reads or writes.
    Program(Ref<Program>),
    /// An event that the command waits for on the device.
    Event(Ref<Event>),
    /// Staging memory, a command buffer's list, or a `CommandRange`, for which freed memory waits.
    Shared(Arc<dyn Retained>),
}

impl CommandData {
    /// Whether the command is one of `users`: it retains the object with the given handle, or, for
    /// `OfReleasedMemory`, memory that only commands keep alive.
    pub fn is_among(&self, users: Users) -> bool {
        let mut resources = self.resources.iter();
        let Users::Of(handle) = users else {
            return resources.any(|resource| match resource {
                Resource::Memory(memory, _) => memory.external_count() == 0,
                Resource::Shared(shared) => shared.is_memory(),
                _ => false,
            });
        };
        let kernel = self.kernel.as_ref();
        kernel.is_some_and(|it| it.handle() == handle || it.program().handle() == handle)
            || resources.any(|resource| match resource {
                Resource::Memory(memory, _) => {
                    memory.handle() == handle || Memory::root_buffer(memory).0.handle() == handle
                }
                Resource::Sampler(sampler) => sampler.handle() == handle,
                Resource::Program(program) => program.handle() == handle,
                Resource::Event(event) => event.handle() == handle,
                Resource::Shared(it) => Arc::as_ptr(it).addr() == handle || it.retains(handle),
            })
    }

    /// The memory objects that the command uses.
    pub fn memory_objects(&self) -> impl Iterator<Item = (&Ref<Memory>, Access)> {
        self.resources.iter().filter_map(|resource| match resource {
            Resource::Memory(memory, access) => Some((memory, *access)),
            _ => None,
        })
    }
}
