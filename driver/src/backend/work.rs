//! The work that a backend is given. It owns all that it needs, except the memory that it names.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use smallvec::SmallVec;

/// A backend's kernel, image, sampler or physical memory, which only that backend can use.
pub type Resource = Arc<dyn Any + Send + Sync>;

/// Every command is moved several times, so the large and rare parts are boxed.
#[derive(Clone)]
pub enum Work {
    Launch(Arc<Launch>),
    /// Launches that the backend has joined. They run in order.
    Launches(Resource),
    /// `extent` is in bytes, rows and slices.
    Copy {
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
        /// Of the target and the source. Pageable memory has the unknown type.
        memory_types: [ze_memory_type_t; 2],
    },
    /// The last repetition of `pattern` may be cut short.
    Fill {
        to: usize,
        size: usize,
        pattern: SmallVec<[u8; 16]>,
    },
    /// Moves shared memory to the device. Only for a backend that is not the host.
    Prefetch {
        address: usize,
        size: usize,
    },
    /// A worker calls it, and no backend gets it.
    HostFunction {
        function: unsafe extern "C" fn(*mut std::ffi::c_void),
        data: usize,
    },
    ReadImage {
        to: Pitched,
        from: Box<ImageBox>,
    },
    WriteImage {
        to: Box<ImageBox>,
        from: Pitched,
    },
    CopyImage {
        to: Box<ImageBox>,
        from: Box<ImageBox>,
    },
}

/// A kernel, with its state as it was when the launch was appended.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Resource,
    pub arguments: SmallVec<[Argument; 6]>,
    /// The bytes of every [`Argument::Value`].
    pub values: SmallVec<[u8; 96]>,
    pub group_count: [u32; 3],
    pub group_size: [u32; 3],
    pub offset: [u32; 3],
}

#[derive(Clone)]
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
#[derive(Clone)]
pub struct ImageBox {
    pub image: Resource,
    pub origin: [usize; 3],
    pub extent: [usize; 3],
    pub pixel_size: usize,
}

impl ImageBox {
    pub fn extent_in_bytes(&self) -> [usize; 3] {
        [
            self.extent[0] * self.pixel_size,
            self.extent[1],
            self.extent[2],
        ]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channels {
    R,
    A,
    /// One value, read in all four channels.
    Intensity,
    /// One value, read in all but alpha.
    Luminance,
    Rg,
    Ra,
    Rgba,
    Bgra,
    Argb,
    Abgr,
}

#[derive(Clone, Copy)]
pub struct ImageLayout {
    pub kind: ze_image_type_t,
    pub channels: Channels,
    pub channel_type: ze_image_format_type_t,
    pub channel_bytes: usize,
    /// In pixels. An array's layers are its last dimension, and unused dimensions are 1.
    pub extent: [usize; 3],
}

impl ImageLayout {
    pub fn pixel_size(&self) -> usize {
        self.channel_bytes
            * match self.channels {
                Channels::R | Channels::A | Channels::Intensity | Channels::Luminance => 1,
                Channels::Rg | Channels::Ra => 2,
                Channels::Rgba | Channels::Bgra | Channels::Argb | Channels::Abgr => 4,
            }
    }
}
