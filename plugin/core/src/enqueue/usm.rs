//! The USM operations that need a queue: filling with zeros, copying, and allocating and freeing in
//! a queue's order.

use zepi_handles::{ObjectId, Ref};
use zepi_loader::{Address, MemoryKind};

use crate::command::Command;
use crate::command::operand::Operand;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, report};
use crate::event::Event;
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;
use crate::usm::UsmOptions;
use crate::usm::user_pool::UsmPool;

fn zero_fill(address: Address, size: usize) -> Command<'static> {
    Command::linear_fill(Operand::Pointer(address), 0, size, &[0])
}

impl Context {
    #[inline(always)]
    pub fn allocate(
        this: &Ref<Self>,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
        options: UsmOptions,
    ) -> Result<Address> {
        let address = Self::allocate_uninitialised(this, kind, device, size, options, None)?;
        if options.pool.is_some_and(|pool| pool.options().zeroed) {
            let zeros = zero_fill(address, size);
            Queue::run_blocking(this, device.unwrap_or(&this.devices()[0]), &zeros)
                .inspect_err(|_| report(this.free(address)))?;
        }
        Ok(address)
    }

    /// Copies between any two pointers, outside of all queues, and waits for that.
    pub fn copy_now(this: &Ref<Self>, to: Address, from: Address, size: usize) -> Result<()> {
        let owner = |address| {
            Ok::<_, crate::error::Error>(
                this.locate(address)?
                    .and_then(|found| this.owner_of(&found)),
            )
        };
        let device = (owner(to)?.or(owner(from)?)).filter(|device| this.contains(device));
        let copy =
            Command::linear_copy((Operand::Pointer(to), 0), (Operand::Pointer(from), 0), size);
        Queue::run_blocking(this, device.unwrap_or(&this.devices()[0]), &copy)
    }
}

impl Queue {
    /// Names the queue if its later commands run after all its earlier ones, so that they can reuse
    /// freed device memory. The host could use other memory too early.
    fn reuses_freed(this: &Ref<Self>, kind: MemoryKind) -> Option<ObjectId> {
        (kind == MemoryKind::Device && !this.options().out_of_order).then(|| this.id())
    }

    /// Commands that follow this one can use the memory. With no pool, it comes from the device's
    /// current one.
    pub fn allocate(
        this: &Ref<Self>,
        kind: MemoryKind,
        pool: Option<Ref<UsmPool>>,
        size: usize,
        args: EnqueueArgs,
    ) -> Result<(Address, Option<Ref<Event>>)> {
        let (context, device) = (this.context(), this.device());
        let pool = pool.map_or_else(|| UsmPool::current_of(context, device), Ok)?;
        let options = UsmOptions {
            pool: Some(&pool),
            ..UsmOptions::default()
        };
        let owner = (kind != MemoryKind::Host).then_some(device);
        let queue = Self::reuses_freed(this, kind);
        let address = Context::allocate_uninitialised(context, kind, owner, size, options, queue)?;
        let command = match pool.options().zeroed {
            true => zero_fill(address, size),
            false => Command::Marker,
        };
        let event = Self::enqueue(this, &command, args);
        Ok((
            address,
            event.inspect_err(|_| report(context.free(address)))?,
        ))
    }

    /// Enqueues a marker and then frees, so the memory stays valid until the wait list has completed.
    pub fn free(
        this: &Ref<Self>,
        address: Address,
        args: EnqueueArgs,
    ) -> Result<Option<Ref<Event>>> {
        let context = this.context();
        let found = context.usm_info(address)?.filter(|it| it.base == address);
        // A free that will be refused submits nothing.
        let Some(found) = found else {
            return context.free(address).map(|()| None);
        };
        let event = Self::enqueue(this, &Command::Marker, args)?;
        context.free_in_order_of(Self::reuses_freed(this, found.kind), address)?;
        Ok(event)
    }
}
