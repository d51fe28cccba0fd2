//! A command that owns all that it names, so that it can be recorded again.

use zepi_handles::Ref;
use zepi_loader::sys::ze_memory_advice_t;

use crate::{Address, Command, Kernel, KernelLaunch, Launch, Memory, Place, Region, Result};

#[derive(Clone)]
pub(super) enum Kept {
    Marker,
    /// The kernel is a private copy, so its arguments stay as they are.
    Launch(Ref<Kernel>, Launch),
    Copy {
        to: KeptRegion,
        from: KeptRegion,
        extent: [usize; 3],
    },
    Fill {
        to: KeptRegion,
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
pub(super) struct KeptRegion {
    place: KeptPlace,
    offset: usize,
    pitch: [usize; 2],
}

#[derive(Clone)]
enum KeptPlace {
    Pointer(Address),
    Buffer(Ref<Memory>),
}

fn unsupported() -> crate::Error {
    error!(
        Unsupported,
        "an updatable command buffer takes launches, and commands on buffers and USM"
    )
}

impl KeptRegion {
    fn new(
        Region {
            place,
            offset,
            pitch,
        }: Region,
    ) -> Result<Self> {
        let place = match place {
            Place::Pointer(address) => KeptPlace::Pointer(address),
            Place::Buffer(buffer) => KeptPlace::Buffer(buffer.clone()),
            Place::Global(..) | Place::Staging(_) => return Err(unsupported()),
        };
        Ok(Self {
            place,
            offset,
            pitch,
        })
    }

    fn region(&self) -> Region<'_> {
        let place = match &self.place {
            KeptPlace::Pointer(address) => Place::Pointer(*address),
            KeptPlace::Buffer(buffer) => Place::Buffer(buffer),
        };
        Region {
            place,
            offset: self.offset,
            pitch: self.pitch,
        }
    }
}

impl Kept {
    pub fn new(command: &Command) -> Result<Self> {
        Ok(match *command {
            Command::Marker => Self::Marker,
            Command::Launch(launch) => {
                Self::Launch(launch.kernel.duplicate(launch.arguments)?, launch.range)
            }
            Command::Copy { to, from, extent } => Self::Copy {
                to: KeptRegion::new(to)?,
                from: KeptRegion::new(from)?,
                extent,
            },
            Command::Fill {
                to,
                pattern,
                extent,
            } => {
                crate::limits::VALUE_BYTES.check(pattern.len())?;
                Self::Fill {
                    to: KeptRegion::new(to)?,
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
            Self::Launch(ref kernel, range) => Command::Launch(KernelLaunch::new(kernel, range)),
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
