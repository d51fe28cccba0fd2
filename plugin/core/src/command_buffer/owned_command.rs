//! A copy of a `Command` that owns its kernel, buffers and pattern, so that an updatable command
//! buffer can record it again.

use zepi_handles::Ref;
use zepi_loader::Address;
use zepi_loader::sys::ze_memory_advice_t;

use crate::command::Command;
use crate::command::launch::KernelLaunch;
use crate::command::operand::{Operand, Region};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::nd_range::NdRange;
use crate::memory::Memory;

#[derive(Clone)]
pub(super) enum OwnedCommand {
    Marker,
    /// The kernel is a private copy, so later changes to the caller's kernel do not affect it.
    Launch(Ref<Kernel>, NdRange),
    Copy {
        to: OwnedRegion,
        from: OwnedRegion,
        extent: [usize; 3],
    },
    Fill {
        to: OwnedRegion,
        pattern: Vec<u8>,
        extent: [usize; 3],
    },
    Prefetch {
        start: Address,
        size: usize,
    },
    Advise {
        start: Address,
        size: usize,
        advice: Vec<ze_memory_advice_t>,
    },
}

#[derive(Clone)]
pub(super) struct OwnedRegion {
    operand: OwnedOperand,
    offset: usize,
    pitch: [usize; 2],
}

#[derive(Clone)]
enum OwnedOperand {
    Pointer(Address),
    Buffer(Ref<Memory>),
}

fn unsupported() -> crate::error::Error {
    error!(
        Unsupported,
        "an updatable command buffer takes launches, and commands on buffers and USM"
    )
}

impl OwnedRegion {
    fn new(
        Region {
            operand,
            offset,
            pitch,
        }: Region,
    ) -> Result<Self> {
        let operand = match operand {
            Operand::Pointer(address) => OwnedOperand::Pointer(address),
            Operand::Buffer(buffer) => OwnedOperand::Buffer(buffer.clone()),
            Operand::Global(..) | Operand::Staging(_) => return Err(unsupported()),
        };
        Ok(Self {
            operand,
            offset,
            pitch,
        })
    }

    fn region(&self) -> Region<'_> {
        let operand = match &self.operand {
            OwnedOperand::Pointer(address) => Operand::Pointer(*address),
            OwnedOperand::Buffer(buffer) => Operand::Buffer(buffer),
        };
        Region {
            operand,
            offset: self.offset,
            pitch: self.pitch,
        }
    }
}

impl OwnedCommand {
    pub fn new(command: &Command) -> Result<Self> {
        Ok(match *command {
            Command::Marker => Self::Marker,
            Command::Launch(launch) => {
                Self::Launch(launch.kernel.duplicate(launch.arguments)?, *launch.range)
            }
            Command::Copy { to, from, extent } => Self::Copy {
                to: OwnedRegion::new(to)?,
                from: OwnedRegion::new(from)?,
                extent,
            },
            Command::Fill {
                to,
                pattern,
                extent,
            } => {
                crate::limits::VALUE_BYTES.check(pattern.len())?;
                Self::Fill {
                    to: OwnedRegion::new(to)?,
                    pattern: pattern.into(),
                    extent,
                }
            }
            Command::Prefetch { start, size } => Self::Prefetch { start, size },
            Command::Advise {
                start,
                size,
                advice,
            } => Self::Advise {
                start,
                size,
                advice: advice.into(),
            },
            _ => return Err(unsupported()),
        })
    }

    pub fn command(&self) -> Command<'_> {
        match *self {
            Self::Marker => Command::Marker,
            Self::Launch(ref kernel, ref range) => {
                Command::Launch(KernelLaunch::new(kernel, range))
            }
            Self::Copy {
                ref to,
                ref from,
                extent,
            } => Command::Copy {
                to: to.region(),
                from: from.region(),
                extent,
            },
            Self::Fill {
                ref to,
                ref pattern,
                extent,
            } => Command::Fill {
                to: to.region(),
                pattern,
                extent,
            },
            Self::Prefetch { start, size } => Command::Prefetch { start, size },
            Self::Advise {
                start,
                size,
                ref advice,
            } => Command::Advise {
                start,
                size,
                advice,
            },
        }
    }
}
