//! Copies and fills of memory that the queue's own device cannot reach.

use std::sync::Arc;

use zepi_handles::Ref;

use super::{Queue, Submission};
use crate::command::{Side, Staging, volume};
use crate::{Command, CommandKind, Device, Place, Region, Result, Waits};

impl Queue {
    /// Runs `command` on the devices that own its memory, if that is needed, and says if it was.
    ///
    /// Then `waits` becomes the event of its end.
    pub(super) fn detour(this: &Ref<Self>, command: &Command, waits: &mut Waits) -> Result<bool> {
        let mut run = |steps: &[(Option<&Ref<Device>>, Command)]| {
            let step = |queue: &Ref<Self>, command: &Command, waits: &mut Waits| -> Result<()> {
                let event = Self::enqueue(
                    queue,
                    command,
                    Submission::after(waits, CommandKind::Marker),
                )?;
                waits.extend(event);
                Ok(())
            };
            step(this, &Command::NOTHING, waits)?;
            for (owner, command) in steps {
                step(
                    &Self::helper(&this.context, owner.unwrap_or(&this.device))?,
                    command,
                    waits,
                )?;
            }
            Ok(true)
        };
        match *command {
            Command::Fill { to, .. } => match this.distant_owner(&to)? {
                Some(owner) => run(&[(Some(owner), *command)]),
                None => Ok(false),
            },
            Command::Copy { to, from, extent } if !extent.contains(&0) => {
                let (target, source) = (this.distant_owner(&to)?, this.distant_owner(&from)?);
                if target.is_none() && source.is_none() {
                    return Ok(false);
                }
                let block = Arc::new(this.context.host_block(volume(extent)?)?);
                let stage =
                    Region::rectangle(Place::Staging(Staging(&block)), [0; 3], [0; 2], extent)?;
                run(&[
                    (
                        source,
                        Command::Copy {
                            to: stage,
                            from,
                            extent,
                        },
                    ),
                    (
                        target,
                        Command::Copy {
                            to,
                            from: stage,
                            extent,
                        },
                    ),
                ])
            }
            _ => Ok(false),
        }
    }

    fn distant_owner(&self, region: &Region) -> Result<Option<&Ref<Device>>> {
        let Side::Device(Some(owner)) = region.place.side(&self.context)? else {
            return Ok(None);
        };
        Ok((self.context.covers(owner) && !self.device.can_reach(owner)?).then_some(owner))
    }
}
