//! Small copies from a GPU to pageable memory.
//!
//! CUDA would block their caller until all earlier work of the stream has completed. So the GPU
//! copies to a pinned buffer, and the thread that sees it finish copies the bytes on from there.

use parking_lot::Mutex;

use super::memory;
use crate::backend::host;
use crate::backend::interface::{Allocation, DeviceError, Placement};
use crate::backend::work::{Pitched, Work};

/// The size of a pinned buffer.
pub const LARGEST: usize = 64 << 10;

/// Buffers are never freed. There are as many as have ever been in use at once.
static SPARE_BUFFERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Drop it only when the GPU has finished its part, or has faulted.
pub struct Download {
    to: Pitched,
    buffer: Pitched,
    extent: [usize; 3],
}

impl Download {
    /// Also returns the GPU's part. `extent` has one slice, of at most [`LARGEST`] bytes.
    pub fn new(
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
    ) -> Result<(Self, Work), DeviceError> {
        let spare = SPARE_BUFFERS.lock().pop();
        let request = Allocation {
            placement: Placement::Host,
            size: LARGEST,
            alignment: host::PAGE,
        };
        let address = (spare.or_else(|| memory::allocate(request)))
            .ok_or("there is no pinned memory for a copy to pageable memory")?;
        let buffer = Pitched {
            row_pitch: extent[0],
            ..Pitched::flat(address)
        };
        let work = Work::Copy {
            to: buffer,
            from,
            extent,
        };
        Ok((Self { to, buffer, extent }, work))
    }

    /// # Safety
    /// The GPU has finished its part, and the target is still writable.
    pub unsafe fn finish(self) {
        // SAFETY: the buffer holds `extent`, and the caller vouches for the target.
        unsafe { host::copy(self.to, self.buffer, self.extent) }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        SPARE_BUFFERS.lock().push(self.buffer.address);
    }
}
