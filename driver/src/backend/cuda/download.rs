//! Small copies from a GPU to pageable memory.
//!
//! CUDA would block their caller until all earlier work of the stream has completed. So the GPU
//! copies to a pinned buffer and sets a flag there, and a host thread copies the bytes on.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::api::{Failed, Handle, cu};
use super::{copy, memory};
use crate::backend::host::{self, PAGE};
use crate::backend::interface::{Allocation, DeviceError, Placement};
use crate::backend::work::Pitched;

/// The size of a pinned buffer. Its flag follows it.
pub const LARGEST: usize = 64 << 10;

/// Buffers are never freed. There are as many as have ever been in use at once.
static SPARE_BUFFERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// The GPU's part of a download.
#[derive(Clone, Copy)]
pub struct ToBuffer {
    buffer: Pitched,
    from: Pitched,
    extent: [usize; 3],
}

impl ToBuffer {
    fn flag(&self) -> &AtomicU32 {
        // SAFETY: the buffer's allocation includes the flag, and is never freed.
        unsafe { AtomicU32::from_ptr((self.buffer.address + LARGEST) as _) }
    }

    /// # Safety
    /// The stream's GPU is entered. The source and the [`Download`] last until it has arrived.
    pub unsafe fn start(&self, stream: Handle) -> Result<(), Failed> {
        // SAFETY: as the caller promises.
        unsafe {
            copy::start(stream, &self.buffer, &self.from, self.extent)?;
            cu!(cuStreamWriteValue32_v2(stream, self.flag().as_ptr(), 1, 0))
        }
    }
}

pub struct Download {
    to: Pitched,
    pub to_buffer: ToBuffer,
}

impl Download {
    /// `extent` has one slice, of at most [`LARGEST`] bytes.
    pub fn new(to: Pitched, from: Pitched, extent: [usize; 3]) -> Result<Self, DeviceError> {
        let spare = SPARE_BUFFERS.lock().pop();
        let request = Allocation {
            placement: Placement::Host,
            size: LARGEST + PAGE,
            alignment: PAGE,
        };
        let address = (spare.or_else(|| memory::allocate(request)))
            .ok_or("there is no pinned memory for a copy to pageable memory")?;
        let buffer = Pitched {
            row_pitch: extent[0],
            ..Pitched::flat(address)
        };
        let to_buffer = ToBuffer {
            buffer,
            from,
            extent,
        };
        to_buffer.flag().store(0, Release);
        Ok(Self { to, to_buffer })
    }

    /// Whether the GPU has done its part, and all that precedes it in its stream.
    pub fn has_arrived(&self) -> bool {
        self.to_buffer.flag().load(Acquire) != 0
    }

    /// # Safety
    /// It has arrived, and its target is still writable.
    pub unsafe fn finish(self) {
        let ToBuffer { buffer, extent, .. } = self.to_buffer;
        // SAFETY: the buffer holds `extent`, and the caller vouches for the target.
        unsafe { host::copy(self.to, buffer, extent) };
        SPARE_BUFFERS.lock().push(buffer.address);
    }
}
