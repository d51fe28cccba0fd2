//! The work that an engine is given. It owns all that it needs but the memory it names.

use std::ops::Range;

use super::Resource;

pub enum Work {
    Launch(Launch),
    /// `extent` is in bytes, rows and slices.
    Copy {
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
    },
    /// The last repetition of `pattern` may be cut short.
    Fill {
        to: usize,
        size: usize,
        pattern: Box<[u8]>,
    },
    /// Moves shared memory to the device. Only for an engine that is not the host.
    Prefetch {
        address: usize,
        size: usize,
    },
    ReadImage {
        to: Pitched,
        from: ImageBox,
    },
    WriteImage {
        to: ImageBox,
        from: Pitched,
    },
    CopyImage {
        to: ImageBox,
        from: ImageBox,
    },
}

/// A kernel, with its state as it was when the launch was appended.
pub struct Launch<K = Resource, A = Vec<Argument>, V = Box<[u8]>> {
    pub kernel: K,
    pub arguments: A,
    /// The bytes of every [`Argument::Value`].
    pub values: V,
    pub group_count: [u32; 3],
    pub group_size: [u32; 3],
    pub offset: [u32; 3],
}

/// A launch that is handed over before its kernel can change, and so copies nothing.
pub type Borrowed<'a> = Launch<&'a Resource, &'a [Argument], &'a [u8]>;

impl Launch {
    pub fn borrowed(&self) -> Borrowed<'_> {
        Launch {
            kernel: &self.kernel,
            arguments: &self.arguments,
            values: &self.values,
            group_count: self.group_count,
            group_size: self.group_size,
            offset: self.offset,
        }
    }
}

pub enum Argument {
    Value(Range<usize>),
    Pointer(usize),
    /// Local memory of this size.
    Local(usize),
    /// An image or a sampler; `None` is a null one.
    Object(Option<Resource>),
}

/// Memory seen as rows and slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Pitched {
    /// A single row.
    pub fn flat(address: usize) -> Self {
        Self {
            address,
            row_pitch: 0,
            slice_pitch: 0,
        }
    }

    /// The distance from the first byte to the one at `[byte, row, slice]`.
    pub fn offset_of(&self, [byte, row, slice]: [usize; 3]) -> usize {
        let rows = row.saturating_mul(self.row_pitch);
        byte.saturating_add(rows)
            .saturating_add(slice.saturating_mul(self.slice_pitch))
    }

    /// The number of bytes from the first to the last that `extent` touches.
    pub fn span(&self, extent: [usize; 3]) -> usize {
        if extent.contains(&0) {
            0
        } else {
            self.offset_of([extent[0], extent[1] - 1, extent[2] - 1])
        }
    }
}

/// Part of an image, in pixels.
pub struct ImageBox {
    pub image: Resource,
    pub origin: [usize; 3],
    pub extent: [usize; 3],
}
