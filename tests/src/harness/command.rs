//! What a queue or a command buffer can be asked to do, as plain data.

use std::ffi::CStr;

use super::{Abi, Constant, Graph, Kernel, Mem, Pool, Program, Ptr, current_abi};

/// Destinations come before sources, and sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    Launch(Kernel, NdRange),
    LaunchCooperative(Kernel, NdRange),
    /// Completes after its wait list, or after all earlier work if that is empty.
    Marker,
    /// A marker that later work also waits for.
    Barrier,
    /// UR only.
    BarrierWithProperties,
    /// UR only: a marker that has times, also on a queue without profiling.
    Timestamp,

    Read(Ptr, BufferOffset, usize),
    Write(BufferOffset, Ptr, usize),
    CopyBuffer(BufferOffset, BufferOffset, usize),
    Fill(BufferOffset, &'a [u8], usize),
    ReadRect(Ptr, Mem, Rect),
    WriteRect(Mem, Ptr, Rect),
    CopyRect(Mem, Mem, Rect),
    Unmap(Mem, Ptr),

    Memcpy(Ptr, Ptr, usize),
    Memset(Ptr, u8, usize),
    /// In PI, for command buffers only.
    FillUsm(Ptr, &'a [u8], usize),
    Prefetch(Ptr, usize),
    /// On a queue it takes no wait list.
    Advise(Ptr, usize, Constant),
    /// The last field is width and height.
    Memcpy2d(Pitched, Pitched, [usize; 2]),
    Memset2d(Pitched, u8, [usize; 2]),
    Fill2d(Pitched, &'a [u8], [usize; 2]),

    /// UR only: frees a block in the order of the queue. The pool may be null.
    Free(Pool, Ptr),

    ReadImage(Pitched, Mem, Texels),
    WriteImage(Mem, Texels, Pitched),
    /// The array is the origin in the destination.
    CopyImage(Mem, [usize; 3], Mem, Texels),
    /// PI only.
    FillImage(Mem, Texels, [u32; 4]),

    ReadGlobal(Ptr, Global<'a>, usize),
    WriteGlobal(Global<'a>, Ptr, usize),
    EnqueueCommandBuffer(Graph),
}

impl Command<'_> {
    /// Whether a queue of this process's front end has an entry point for it.
    pub fn is_supported(&self) -> bool {
        match self {
            Self::FillImage(..) => current_abi() == Abi::Pi,
            Self::BarrierWithProperties | Self::Timestamp | Self::FillUsm(..) | Self::Free(..) => {
                current_abi() != Abi::Pi
            }
            _ => true,
        }
    }
}

/// The work-items of a launch.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    pub offset: Option<[usize; 3]>,
}

impl NdRange {
    pub fn new(global: &[usize]) -> Self {
        Self {
            dimensions: global.len() as u32,
            global: padded(global, 1),
            local: None,
            offset: None,
        }
    }

    pub fn groups_of(mut self, local: &[usize]) -> Self {
        self.local = Some(padded(local, 1));
        self
    }

    pub fn from(mut self, offset: &[usize]) -> Self {
        self.offset = Some(padded(offset, 0));
        self
    }
}

fn padded(sizes: &[usize], rest: usize) -> [usize; 3] {
    std::array::from_fn(|i| sizes.get(i).copied().unwrap_or(rest))
}

impl Kernel {
    /// A launch of `count` work-items in one dimension.
    pub fn over(self, count: usize) -> Command<'static> {
        Command::Launch(self, NdRange::new(&[count]))
    }
}

/// A byte offset in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferOffset(pub Mem, pub usize);

impl Mem {
    pub fn at(self, offset: usize) -> BufferOffset {
        BufferOffset(self, offset)
    }
}

/// Rows that start this many bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct Pitched(pub Ptr, pub usize);

/// A byte offset in a program's device global.
#[derive(Clone, Copy, Debug)]
pub struct Global<'a>(pub Program, pub &'a CStr, pub usize);

/// A box of texels.
#[derive(Clone, Copy, Debug)]
pub struct Texels {
    pub origin: [usize; 3],
    pub size: [usize; 3],
}

/// One end of a rectangular copy. A pitch of 0 means that the box is packed.
#[derive(Clone, Copy, Debug, Default)]
pub struct RectOperand {
    pub origin: [usize; 3],
    pub row: usize,
    pub slice: usize,
}

/// A rectangular copy; the first coordinate counts bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub to: RectOperand,
    pub from: RectOperand,
    pub size: [usize; 3],
}

impl Rect {
    /// Does the copy on the host, to give the result that a device must match.
    pub fn apply(&self, to: &mut [u8], from: &[u8]) {
        let [width, height, depth] = self.size;
        let start = |side: &RectOperand, y: usize, z: usize| {
            let row = if side.row == 0 { width } else { side.row };
            let slice = if side.slice == 0 {
                row * height
            } else {
                side.slice
            };
            side.origin[0] + (side.origin[1] + y) * row + (side.origin[2] + z) * slice
        };
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let line = &from[start(&self.from, y, z)..][..width];
            to[start(&self.to, y, z)..][..width].copy_from_slice(line);
        }
    }
}
