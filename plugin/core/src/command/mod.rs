//! Commands, and their encoding as Level Zero operations. Queues and command buffers share this.

pub(crate) mod data;
pub(crate) mod encoder;
pub(crate) mod image;
pub(crate) mod launch;
pub(crate) mod operand;
mod transfer;

use zepi_handles::Ref;
use zepi_loader::sys::ze_memory_advice_t;
use zepi_loader::{Address, HostFunction, MemoryKind, Op};

use self::data::Resource;
use self::encoder::{Encode, Encoder, Operations, Ops};
use self::image::ImageRegion;
use self::launch::KernelLaunch;
use self::operand::{Operand, Region};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::memory::{Access, Memory};
use crate::semaphore::ExternalSemaphore;

/// A command for a queue or a command buffer. An `extent` is in bytes, rows and slices for linear
/// memory, and in pixels for an image.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    /// Does no work. It only waits for events, and signals its own.
    Marker,
    /// A marker that counts as a write of these memory objects.
    UseMemory(&'a [Ref<Memory>]),
    HostTask(HostFunction),
    /// Signals the Level Zero event of an IPC event.
    SignalEvent(&'a Ref<Event>),
    /// The number is the value of a timeline semaphore.
    SignalSemaphore(&'a ExternalSemaphore, u64),
    WaitForSemaphore(&'a ExternalSemaphore, u64),
    Launch(KernelLaunch<'a>),
    Copy {
        to: Region<'a>,
        from: Region<'a>,
        extent: [usize; 3],
    },
    Fill {
        to: Region<'a>,
        pattern: &'a [u8],
        extent: [usize; 3],
    },
    Prefetch {
        start: Address,
        size: usize,
    },
    Advise {
        start: Address,
        size: usize,
        advice: &'a [ze_memory_advice_t],
    },
    /// A `pitch` is the row pitch and the slice pitch in bytes. Zero means tightly packed.
    ReadImage {
        to: Address,
        pitch: [usize; 2],
        from: ImageRegion<'a>,
        extent: [usize; 3],
    },
    WriteImage {
        to: ImageRegion<'a>,
        from: Address,
        pitch: [usize; 2],
        extent: [usize; 3],
    },
    CopyImage {
        to: ImageRegion<'a>,
        from: ImageRegion<'a>,
        extent: [usize; 3],
    },
    /// `colour` is the bits of four floats or integers, depending on the image's channel type.
    FillImage {
        to: ImageRegion<'a>,
        colour: [u32; 4],
        extent: [usize; 3],
    },
}

pub type RectOperand<'a> = (Operand<'a>, [usize; 3], [usize; 2]);

impl<'a> Command<'a> {
    /// Creates a copy of `size` consecutive bytes. `to` and `from` are each an operand and a byte
    /// offset into it.
    pub fn linear_copy(to: (Operand<'a>, usize), from: (Operand<'a>, usize), size: usize) -> Self {
        Self::Copy {
            to: Region::linear(to.0, to.1),
            from: Region::linear(from.0, from.1),
            extent: [size, 1, 1],
        }
    }

    /// A fill of `size` consecutive bytes.
    pub fn linear_fill(
        operand: Operand<'a>,
        offset: usize,
        size: usize,
        pattern: &'a [u8],
    ) -> Self {
        Self::Fill {
            to: Region::linear(operand, offset),
            pattern,
            extent: [size, 1, 1],
        }
    }

    /// Creates a rectangular copy. `to` and `from` are each an operand, an origin, and the row and
    /// slice pitches.
    pub fn rectangle_copy(
        to: RectOperand<'a>,
        from: RectOperand<'a>,
        extent: [usize; 3],
    ) -> Result<Self> {
        let region = |(operand, origin, pitch)| Region::rectangle(operand, origin, pitch, extent);
        Ok(Self::Copy {
            to: region(to)?,
            from: region(from)?,
            extent,
        })
    }

    /// Creates a copy of `height` rows of `width` bytes. `to` and `from` are each a start address
    /// and a row pitch.
    pub fn copy_2d(
        to: (Address, usize),
        from: (Address, usize),
        width: usize,
        height: usize,
    ) -> Result<Self> {
        let extent = [width, height, 1];
        Ok(Self::Copy {
            to: Region::rows(to, extent)?,
            from: Region::rows(from, extent)?,
            extent,
        })
    }

    pub fn fill_2d(
        to: (Address, usize),
        pattern: &'a [u8],
        width: usize,
        height: usize,
    ) -> Result<Self> {
        let extent = [width, height, 1];
        Ok(Self::Fill {
            to: Region::rows(to, extent)?,
            pattern,
            extent,
        })
    }

    fn operations(&self, encoder: &mut Encoder) -> Result<Ops> {
        // Prefetch and advice apply only to shared USM, and a driver may refuse them for other
        // memory.
        let is_shared = |encoder: &Encoder, start, size| -> Result<bool> {
            Ok(size > 0
                && encoder
                    .context
                    .locate(start)?
                    .is_some_and(|found| found.kind == MemoryKind::Shared))
        };
        let retain_semaphore = |encoder: &mut Encoder, semaphore: &ExternalSemaphore| {
            Context::check_same(encoder.context, &semaphore.context, "semaphore")?;
            encoder.retain(Resource::Shared(semaphore.raw.clone()));
            Ok::<_, Error>(semaphore.raw.handle())
        };
        match *self {
            Self::UseMemory(objects) => {
                (objects.iter())
                    .try_for_each(|it| encoder.use_memory(it.clone(), Access::Write))?;
                Ok(Ops::new())
            }
            Self::HostTask(function) => match encoder.context.platform().append_host_function {
                Some(append) => Ok([Op::CallHost(append, function)].into()),
                None => Err(error!(Unsupported, "the driver cannot call host functions")),
            },
            // The barrier's event shows when the signal is no longer in use.
            Self::SignalEvent(event) => {
                encoder.retain(Resource::Event(event.clone()));
                Ok(Ops::from_slice(&[
                    Op::Signal(event.raw_handle()),
                    Op::Barrier,
                ]))
            }
            Self::SignalSemaphore(semaphore, value) => Ok([Op::SignalSemaphore(
                retain_semaphore(encoder, semaphore)?,
                value,
            )]
            .into()),
            Self::WaitForSemaphore(semaphore, value) => Ok([Op::WaitForSemaphore(
                retain_semaphore(encoder, semaphore)?,
                value,
            )]
            .into()),
            Self::Copy { to, from, extent } => transfer::copy(encoder, to, from, extent),
            Self::Fill {
                to,
                pattern,
                extent,
            } => transfer::fill(encoder, to, pattern, extent),
            Self::ReadImage {
                to,
                pitch,
                from,
                extent,
            } => image::read(encoder, to, pitch, from, extent),
            Self::WriteImage {
                to,
                from,
                pitch,
                extent,
            } => image::write(encoder, to, from, pitch, extent),
            Self::CopyImage { to, from, extent } => image::copy(encoder, to, from, extent),
            Self::FillImage { to, colour, extent } => image::fill(encoder, to, colour, extent),
            Self::Prefetch { start, size } if is_shared(encoder, start, size)? => {
                Ok([Op::Prefetch { start, size }].into())
            }
            Self::Advise {
                start,
                size,
                advice,
            } if is_shared(encoder, start, size)? => Ok(advice
                .iter()
                .map(|&advice| Op::Advise {
                    device: encoder.device.raw,
                    start,
                    size,
                    advice,
                })
                .collect()),
            _ => Ok(Ops::new()),
        }
    }
}

impl Encode for Command<'_> {
    fn encode<T>(
        &self,
        encoder: &mut Encoder,
        submit: impl FnOnce(&mut Encoder, Operations) -> Result<T>,
    ) -> Result<T> {
        if let Self::Launch(launch) = self {
            return launch.encode(encoder, submit);
        }
        let mut ops = self.operations(encoder)?;
        if ops.is_empty() {
            ops.push(Op::Barrier);
        }
        submit(encoder, Operations::new(&ops))
    }
}
