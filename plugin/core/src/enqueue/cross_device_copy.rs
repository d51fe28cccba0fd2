//! Copies and fills of memory that the queue's own device cannot access.
//!
//! They run on the devices that own the memory, through internal queues. A copy goes through host
//! memory. The caller's queue gets a marker before them, and another that waits for them.

use std::sync::Arc;

use zepi_handles::Ref;

use crate::command::Command;
use crate::command::operand::{MemoryType, Operand, Region, Staging};
use crate::device::Device;
use crate::error::Result;
use crate::event::Waits;
use crate::event::kind::CommandKind;
use crate::memory::pitch::volume;
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;

/// Runs `command` on other devices if that is needed, and returns whether it was. If so, `waits`
/// then has the event of its end.
#[cold]
pub(super) fn reroute(queue: &Ref<Queue>, command: &Command, waits: &mut Waits) -> Result<bool> {
    let mut run = |steps: &[(Option<&Ref<Device>>, Command)]| {
        Queue::refuse_in_capture(
            queue,
            waits,
            "access to the memory of a device that is no peer",
        )?;
        let mut enqueue = |queue: &Ref<Queue>, command: &Command| -> Result<()> {
            let args = EnqueueArgs::after(waits, CommandKind::Marker);
            let event = Queue::enqueue(queue, command, args)?;
            waits.extend(event);
            Ok(())
        };
        enqueue(queue, &Command::Marker)?;
        for (owner, command) in steps {
            let device = owner.unwrap_or(queue.device());
            enqueue(&Queue::internal(queue.context(), device)?, command)?;
        }
        Ok(true)
    };
    match *command {
        Command::Fill { to, .. } => match inaccessible_owner(queue, &to)? {
            Some(owner) => run(&[(Some(owner), *command)]),
            None => Ok(false),
        },
        Command::Copy { to, from, extent } if !extent.contains(&0) => {
            let target = inaccessible_owner(queue, &to)?;
            let source = inaccessible_owner(queue, &from)?;
            if target.is_none() && source.is_none() {
                return Ok(false);
            }
            let block = Arc::new(queue.context().host_block(volume(extent)?)?);
            let staging = Operand::Staging(Staging(&block));
            let staging = Region::rectangle(staging, [0; 3], [0; 2], extent)?;
            let copy = |to, from| Command::Copy { to, from, extent };
            run(&[(source, copy(staging, from)), (target, copy(to, staging))])
        }
        _ => Ok(false),
    }
}

/// Returns the device that owns `region`, if the queue's device has no peer access to it.
fn inaccessible_owner<'q>(queue: &'q Queue, region: &Region) -> Result<Option<&'q Ref<Device>>> {
    let MemoryType::Device(Some(owner)) = region.operand.memory_type(queue.context())? else {
        return Ok(None);
    };
    Ok(
        (queue.context().contains(owner) && !queue.device().can_access_peer(owner)?)
            .then_some(owner),
    )
}
