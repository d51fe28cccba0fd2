//! Commands, and their lowering to device operations. Queues and command buffers share this.

mod image;
mod place;
mod plan;
mod transfer;

use zepi_handles::Ref;
use zepi_loader::Op;
use zepi_loader::sys::ze_memory_advice_t;

pub use self::image::ImageRegion;
pub use self::place::{Place, Region};
pub(crate) use self::place::{Side, Staging, resolve_pitch, span, volume};
pub(crate) use self::plan::Plan;
use crate::queue::Work;
use crate::{
    Address, CommandBuffer, Event, Kernel, Launch, MemoryKind, Order, Result, SetArguments,
};

/// What an event says that its command was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandKind {
    User,
    Marker,
    Barrier,
    Launch,
    BufferRead,
    BufferWrite,
    BufferCopy,
    BufferReadRect,
    BufferWriteRect,
    BufferCopyRect,
    BufferFill,
    Map,
    Unmap,
    ImageRead,
    ImageWrite,
    ImageCopy,
    ImageFill,
    UsmCopy,
    UsmFill,
    UsmCopy2d,
    UsmFill2d,
    Allocate(MemoryKind),
    Free,
    /// A marker whose event has times, on any queue.
    Timestamp,
    Prefetch,
    Advise,
    GlobalRead,
    GlobalWrite,
    Replay,
}

/// An `extent` of memory is in bytes, rows and slices; one of an image is in pixels.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    /// Does nothing but wait and be waited for.
    Marker(Order),
    /// With the arguments that the kernel has, after those that are given here are set.
    Launch(&'a Ref<Kernel>, &'a Launch, Option<SetArguments<'a>>),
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
    /// A `pitch` is the bytes between rows and between slices; zero means tightly packed.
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
    /// The colour is four floats or integers, as the image's format has it.
    FillImage {
        to: ImageRegion<'a>,
        colour: [u32; 4],
        extent: [usize; 3],
    },
    Replay(&'a Ref<CommandBuffer>),
}

pub type Corner<'a> = (Place<'a>, [usize; 3], [usize; 2]);
pub(crate) type Ops<'a> = smallvec::SmallVec<[Op<'a>; 1]>;
pub(crate) type Emitted = Result<Option<Ref<Event>>>;

impl<'a> Command<'a> {
    /// Waits for its wait list alone.
    pub const NOTHING: Command<'static> = Command::Marker(Order {
        after_earlier: false,
        before_later: false,
    });

    /// A copy of `size` consecutive bytes, each side at an offset in its place.
    pub fn linear_copy(to: (Place<'a>, usize), from: (Place<'a>, usize), size: usize) -> Self {
        Self::Copy {
            to: Region::linear(to.0, to.1),
            from: Region::linear(from.0, from.1),
            extent: [size, 1, 1],
        }
    }

    /// A fill of `size` consecutive bytes.
    pub fn linear_fill(place: Place<'a>, offset: usize, size: usize, pattern: &'a [u8]) -> Self {
        Self::Fill {
            to: Region::linear(place, offset),
            pattern,
            extent: [size, 1, 1],
        }
    }

    /// Each side is a place, an origin, and the row and slice pitches.
    pub fn rectangle_copy(to: Corner<'a>, from: Corner<'a>, extent: [usize; 3]) -> Result<Self> {
        let region = |(place, origin, pitch)| Region::rectangle(place, origin, pitch, extent);
        Ok(Self::Copy {
            to: region(to)?,
            from: region(from)?,
            extent,
        })
    }

    /// A copy of rows. Each side is a first byte and a pitch.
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

    /// Checks the command, enters what it needs in `plan`, and hands its work to `emit`.
    #[inline(always)]
    pub(crate) fn lower(
        &self,
        plan: &mut Plan<'a>,
        emit: impl FnOnce(&mut Plan, Work) -> Emitted,
    ) -> Emitted {
        let ops = match *self {
            Self::Launch(kernel, launch, set) => {
                return Kernel::launch(kernel, launch, set, plan, emit);
            }
            Self::Replay(buffer) => return CommandBuffer::replay(buffer, plan, emit),
            _ => self.operations(plan)?,
        };
        emit(
            plan,
            if ops.is_empty() {
                Work::MARKER
            } else {
                Work::Ops(&ops)
            },
        )
    }

    fn operations(&self, plan: &mut Plan) -> Result<Ops<'a>> {
        // Hints mean something for shared memory only, and a driver may refuse them elsewhere.
        let is_shared = |plan: &Plan, start, size| -> Result<bool> {
            Ok(size > 0
                && plan
                    .context
                    .locate(start)?
                    .is_some_and(|found| found.kind == MemoryKind::Shared))
        };
        match *self {
            Self::Copy { to, from, extent } => transfer::copy(plan, to, from, extent),
            Self::Fill {
                to,
                pattern,
                extent,
            } => transfer::fill(plan, to, pattern, extent),
            Self::ReadImage {
                to,
                pitch,
                from,
                extent,
            } => image::read(plan, to, pitch, from, extent),
            Self::WriteImage {
                to,
                from,
                pitch,
                extent,
            } => image::write(plan, to, from, pitch, extent),
            Self::CopyImage { to, from, extent } => image::copy(plan, to, from, extent),
            Self::FillImage { to, colour, extent } => image::fill(plan, to, colour, extent),
            Self::Prefetch { start, size } if is_shared(plan, start, size)? => {
                Ok([Op::Prefetch { start, size }].into())
            }
            Self::Advise {
                start,
                size,
                advice,
            } if is_shared(plan, start, size)? => Ok(advice
                .iter()
                .map(|&advice| Op::Advise {
                    device: plan.device.raw,
                    start,
                    size,
                    advice,
                })
                .collect()),
            Self::Marker(order) => {
                plan.request.order = order;
                Ok(Ops::new())
            }
            _ => Ok(Ops::new()),
        }
    }
}
