//! Allocating and freeing in a queue's order.

use zepi_handles::Ref;

use crate::error::report;
use crate::usm::{UsmOptions, UsmPool};
use crate::{Address, Command, Context, EnqueueArgs, Event, MemoryKind, Queue, Result};

impl Queue {
    /// The memory is there at once. With no pool, it comes from the device's current one.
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
        let address = Context::allocate(context, kind, owner, size, options)?;
        let event = Self::enqueue(this, &Command::Marker, args);
        Ok((
            address,
            event.inspect_err(|_| report(context.free(address)))?,
        ))
    }

    /// The memory stays until the wait list is over, since by then that is submitted work.
    pub fn free(
        this: &Ref<Self>,
        address: Address,
        args: EnqueueArgs,
    ) -> Result<Option<Ref<Event>>> {
        let context = this.context();
        let known = context
            .usm_info(address)?
            .is_some_and(|found| found.base == address);
        // A free that will be refused submits nothing.
        let event = known
            .then(|| Self::enqueue(this, &Command::Marker, args))
            .transpose()?;
        context.free(address).map(|()| event.flatten())
    }
}
