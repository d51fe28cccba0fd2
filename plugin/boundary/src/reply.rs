//! Answers to queries. A short buffer is an error, and then nothing is written.

use std::ffi::{CString, c_void};

use zepi_core::{Object, Ref, Result, ensure};

use crate::Triple;

/// Proof that a query was answered.
pub struct Answered(());

/// A buffer with its size, and where to say how much is needed. Either may be absent.
pub struct Reply {
    capacity: usize,
    buffer: *mut c_void,
    needed: *mut usize,
}

impl<F> Triple<F> for Reply {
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

impl Reply {
    /// Checks the room for `size` bytes, and says whether there is a buffer to fill.
    #[inline(always)]
    fn reserve(&self, size: usize) -> Result<bool> {
        let wanted = !self.buffer.is_null();
        // libsycl asks for an empty list a second time, with the null data of an empty vector.
        ensure!(
            wanted || !self.needed.is_null() || size == 0,
            NullPointer,
            "the query has nowhere to put its answer"
        );
        ensure!(
            !wanted || self.capacity >= size,
            InvalidSize,
            "the answer has {size} bytes, but the buffer only {}",
            self.capacity
        );
        if !self.needed.is_null() {
            // SAFETY: promised at conversion.
            unsafe { self.needed.write(size) };
        }
        Ok(wanted)
    }

    #[inline(always)]
    pub fn put_all<T: Copy>(self, values: &[T]) -> Result<Answered> {
        if self.reserve(size_of_val(values))? {
            // SAFETY: promised at conversion, and the size is checked. Bytes need no alignment.
            unsafe {
                self.buffer
                    .cast::<u8>()
                    .copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values))
            };
        }
        Ok(Answered(()))
    }

    #[inline(always)]
    pub fn put<T: Copy>(self, value: T) -> Result<Answered> {
        self.put_all(&[value])
    }

    pub fn put_text(self, text: impl AsRef<[u8]>) -> Result<Answered> {
        self.put_all(&[text.as_ref(), &[0]].concat())
    }

    /// With semicolons between them.
    pub fn put_names(self, names: &[CString]) -> Result<Answered> {
        self.put_text(
            names
                .iter()
                .map(|name| name.to_bytes())
                .collect::<Vec<_>>()
                .join(&b';'),
        )
    }

    /// Null for `None`. No count changes.
    pub fn put_handle<'a, T: Object>(
        self,
        object: impl Into<Option<&'a Ref<T>>>,
    ) -> Result<Answered> {
        self.put(object.into().map_or(0, Ref::handle))
    }

    pub fn put_handles<T: Object>(self, objects: &[Ref<T>]) -> Result<Answered> {
        self.put_all(&objects.iter().map(Ref::handle).collect::<Vec<_>>())
    }

    /// The buffer holds one pointer for each blob, to room that the caller made; or null to skip it.
    pub fn put_blobs(self, blobs: &[Vec<u8>]) -> Result<Answered> {
        if self.reserve(blobs.len() * size_of::<usize>())? {
            for (index, blob) in blobs.iter().enumerate() {
                // SAFETY: promised at conversion: the caller asked for the sizes and made that room.
                unsafe {
                    let room = self.buffer.cast::<*mut u8>().add(index).read_unaligned();
                    if !room.is_null() {
                        room.copy_from_nonoverlapping(blob.as_ptr(), blob.len());
                    }
                }
            }
        }
        Ok(Answered(()))
    }
}

/// An array of handles with its length, and where to say how many there are.
pub struct Listing<H> {
    capacity: usize,
    array: *mut H,
    count: *mut u32,
}

impl<F, H> Triple<F> for Listing<H> {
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

impl<Opaque> Listing<*mut Opaque> {
    /// Writes as many as fit, and gives those.
    pub fn put<T: Object>(self, objects: &[Ref<T>]) -> &[Ref<T>] {
        let written = &objects[..objects.len().min(self.capacity)];
        // SAFETY: promised at conversion, and the length is checked.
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
