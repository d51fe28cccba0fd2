//! Mapping part of a buffer into host memory: a copy out, and on unmapping a copy back.

use std::sync::Arc;

use zepi_handles::Ref;
use zepi_loader::Address;

use crate::command::Command;
use crate::command::operand::{Operand, Staging};
use crate::context::Context;
use crate::error::Result;
use crate::event::Event;
use crate::memory::Memory;
use crate::memory::mapping::{MapAccess, Mapping};
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;

impl Mapping {
    fn on_host(&self) -> (Operand<'_>, usize) {
        (
            self.block
                .as_ref()
                .map_or(Operand::Pointer(self.address), |block| {
                    Operand::Staging(Staging(block))
                }),
            0,
        )
    }
}

impl Memory {
    pub fn map(
        this: &Ref<Self>,
        queue: &Ref<Queue>,
        (offset, size): (usize, usize),
        access: MapAccess,
        args: EnqueueArgs,
    ) -> Result<(Address, Option<Ref<Event>>)> {
        let buffer_size = this.buffer_size()?;
        ensure!(
            size > 0 && offset <= buffer_size && size <= buffer_size - offset,
            InvalidSize,
            "{size} bytes at {offset} are no part of a buffer of {buffer_size}"
        );
        let (address, block) = match this.host_pointer() {
            Some(host) => (host.plus(Self::root_buffer(this).1 + offset), None),
            None => {
                let block = Context::retry_on_oom(|| this.context().host_block(size))?;
                (block.address(), Some(Arc::new(block)))
            }
        };
        let mapping = Mapping {
            address,
            block,
            offset,
            size,
            access,
        };
        // Even an empty copy waits for the buffer's first upload, which may read this host memory.
        let needed = if access == MapAccess::Overwrite {
            0
        } else {
            size
        };
        let copy = Command::linear_copy(mapping.on_host(), (Operand::Buffer(this), offset), needed);
        let event = Queue::enqueue(queue, &copy, args)?;
        this.mappings.lock().push(mapping);
        Ok((address, event))
    }

    pub fn unmap(
        this: &Ref<Self>,
        queue: &Ref<Queue>,
        address: Address,
        args: EnqueueArgs,
    ) -> Result<Option<Ref<Event>>> {
        let mut mappings = this.mappings.lock();
        let index = mappings
            .iter()
            .rposition(|mapping| mapping.address == address);
        let mapping = mappings.remove(index.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} is no map of this buffer",
                address.get()
            )
        })?);
        drop(mappings);
        let in_buffer = (Operand::Buffer(this), mapping.offset);
        // The empty copy holds the block for commands that the caller ordered before this one.
        let copy = match mapping.access {
            MapAccess::Read => Command::linear_copy(mapping.on_host(), in_buffer, 0),
            _ => Command::linear_copy(in_buffer, mapping.on_host(), mapping.size),
        };
        let result = Queue::enqueue(queue, &copy, args);
        if result.is_err() {
            this.mappings.lock().push(mapping);
        }
        result
    }
}
