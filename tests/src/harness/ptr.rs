//! Raw addresses of memory that commands read and write. Rust never holds a reference to that
//! memory.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;

/// An address in host, shared or device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Ptr(pub(super) usize);

impl Ptr {
    pub const NULL: Self = Self(0);

    /// A copy of `values` in ordinary host memory. It is never freed, so it outlives any command.
    pub fn to<T: Pod>(values: &[T]) -> Self {
        let block = Self::zeroed(size_of_val(values));
        block.write(values);
        block
    }

    /// Ordinary host memory, zeroed and aligned to a page. It is never freed.
    pub fn zeroed(bytes: usize) -> Self {
        let block = vec![0u8; bytes + 4096].leak();
        Self(
            block
                .as_mut_ptr()
                .expose_provenance()
                .next_multiple_of(4096),
        )
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// Copies out of memory that the host can reach.
    pub fn read<T: Pod>(self, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        // SAFETY: a test reads only memory that it allocated; any bytes are a `T`.
        unsafe { ptr::copy(self.raw().cast(), bytes.as_mut_ptr(), bytes.len()) };
        values
    }

    /// Copies into memory that the host can reach.
    pub fn write<T: Pod>(self, values: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        // SAFETY: a test writes only memory that it allocated, to which Rust holds no reference.
        unsafe { ptr::copy(bytes.as_ptr(), self.raw().cast(), bytes.len()) };
    }

    pub(super) fn raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }

    pub(super) fn from_raw(raw: *mut c_void) -> Self {
        Self(raw.expose_provenance())
    }
}
