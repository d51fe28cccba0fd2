//! Writes the results of queries. A short buffer is an error, and then nothing is written.

use std::ffi::{CString, c_void};

use zepi_core::{Error, Object, Ref, Result, ensure, error};

use crate::args::ThreeArgs;

/// Proof that a query has written its result. Only an [`InfoWriter`] creates this, so a query
/// cannot succeed without writing one.
pub struct Written(());

/// A query's output buffer with its size, and the output for the result's size. Either may be null.
pub struct InfoWriter {
    capacity: usize,
    buffer: *mut c_void,
    needed: *mut usize,
}

impl<F> ThreeArgs<F> for InfoWriter {
    type A = usize;
    type B = *mut c_void;
    type C = *mut usize;

    unsafe fn convert(capacity: usize, buffer: *mut c_void, needed: *mut usize) -> Result<Self> {
        Ok(Self {
            capacity,
            buffer,
            needed,
        })
    }
}

#[cold]
fn cannot_write(size: usize, capacity: Option<usize>) -> Error {
    match capacity {
        None => error!(NullPointer, "the query has nowhere to put its answer"),
        Some(capacity) => error!(
            InvalidSize,
            "the answer has {size} bytes, but the buffer only {capacity}"
        ),
    }
}

impl InfoWriter {
    /// Reports that the result has `size` bytes. Returns whether there is a buffer to fill.
    #[inline(always)]
    fn reserve(&self, size: usize) -> Result<bool> {
        let wanted = !self.buffer.is_null();
        // libsycl also queries the contents of an empty list, and passes the null data pointer of
        // an empty vector.
        if wanted && self.capacity < size || !wanted && self.needed.is_null() && size > 0 {
            return Err(cannot_write(size, wanted.then_some(self.capacity)));
        }
        if !self.needed.is_null() {
            // SAFETY: the caller of `convert` promised valid pointers.
            unsafe { self.needed.write(size) };
        }
        Ok(wanted)
    }

    #[inline(always)]
    pub fn put_all<T: Copy>(self, values: &[T]) -> Result<Written> {
        if self.reserve(size_of_val(values))? {
            // SAFETY: the caller of `convert` promised valid pointers, and the size is checked.
            // Bytes need no alignment.
            unsafe {
                self.buffer
                    .cast::<u8>()
                    .copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values))
            };
        }
        Ok(Written(()))
    }

    #[inline(always)]
    pub fn put<T: Copy>(self, value: T) -> Result<Written> {
        self.put_all(&[value])
    }

    pub fn put_text(self, text: impl AsRef<[u8]>) -> Result<Written> {
        self.put_all(&[text.as_ref(), &[0]].concat())
    }

    /// Writes the names as one string, with semicolons between them.
    pub fn put_names(self, names: &[CString]) -> Result<Written> {
        self.put_text(
            names
                .iter()
                .map(|name| name.to_bytes())
                .collect::<Vec<_>>()
                .join(&b';'),
        )
    }

    /// Writes null for `None`. No reference count changes.
    pub fn put_handle<'a, T: Object>(
        self,
        object: impl Into<Option<&'a Ref<T>>>,
    ) -> Result<Written> {
        self.put(object.into().map_or(0, Ref::handle))
    }

    pub fn put_handles<T: Object>(self, objects: &[Ref<T>]) -> Result<Written> {
        self.put_all(&objects.iter().map(Ref::handle).collect::<Vec<_>>())
    }

    /// Copies each blob to memory that the caller has allocated. The output buffer is an array with
    /// a pointer for each blob, or null to skip that blob.
    pub fn put_blobs(self, blobs: &[Vec<u8>]) -> Result<Written> {
        if self.reserve(blobs.len() * size_of::<usize>())? {
            for (index, blob) in blobs.iter().enumerate() {
                // SAFETY: the caller of `convert` promised valid pointers. The application has
                // queried the blobs' sizes, and allocated that much for each.
                unsafe {
                    let target = self.buffer.cast::<*mut u8>().add(index).read_unaligned();
                    if !target.is_null() {
                        target.copy_from_nonoverlapping(blob.as_ptr(), blob.len());
                    }
                }
            }
        }
        Ok(Written(()))
    }
}

/// An output array of handles with its length, and the output for the number of handles.
pub struct HandleArrayOut<H> {
    capacity: usize,
    array: *mut H,
    count: *mut u32,
}

impl<F, H> ThreeArgs<F> for HandleArrayOut<H> {
    type A = u32;
    type B = *mut H;
    type C = *mut u32;

    unsafe fn convert(capacity: u32, array: *mut H, count: *mut u32) -> Result<Self> {
        ensure!(
            !array.is_null() || !count.is_null(),
            InvalidValue,
            "the listing has nowhere to go"
        );
        ensure!(
            array.is_null() || capacity > 0,
            InvalidSize,
            "the array has no room"
        );
        Ok(Self {
            capacity: if array.is_null() {
                0
            } else {
                capacity as usize
            },
            array,
            count,
        })
    }
}

impl<Opaque> HandleArrayOut<*mut Opaque> {
    /// Writes as many handles as fit, and returns their objects.
    pub fn put<T: Object>(self, objects: &[Ref<T>]) -> &[Ref<T>] {
        let written = &objects[..objects.len().min(self.capacity)];
        // SAFETY: the caller of `convert` promised valid pointers, and the length is checked.
        unsafe {
            written
                .iter()
                .enumerate()
                .for_each(|(index, object)| self.array.add(index).write(object.handle() as _));
            if !self.count.is_null() {
                self.count.write(objects.len() as u32);
            }
        }
        written
    }
}
