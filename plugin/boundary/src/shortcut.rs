//! The usual outcomes of the calls around each launch, reached without a stack frame.
//!
//! Each takes an entry point's C arguments, and says whether it has done the whole call. If not, it
//! has changed nothing, and the entry point's body runs. None can fail or panic.

use std::ffi::c_void;

use zepi_core::*;

#[inline(always)]
pub fn retain<T: Object>(handle: *mut impl Sized) -> bool {
    Ref::<T>::try_retain(handle as usize)
}

#[inline(always)]
pub fn release<T: Object>(handle: *mut impl Sized) -> bool {
    Ref::<T>::try_release(handle as usize)
}

/// # Safety
/// The caller keeps its count of the kernel through the call.
#[inline(always)]
unsafe fn set(kernel: *mut impl Sized, index: u32, value: Argument) -> bool {
    // SAFETY: the caller's promise.
    unsafe { Ref::<Kernel>::peek(kernel as usize) }
        .is_some_and(|kernel| kernel.try_set_argument(index, value))
}

/// # Safety
/// As for `set`; and `value` is null or has `size` bytes.
#[inline(always)]
pub unsafe fn set_bytes(
    kernel: *mut impl Sized,
    index: u32,
    size: usize,
    value: *const c_void,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = |size| Argument::Bytes(std::slice::from_raw_parts(value.cast(), size));
        match size {
            _ if value.is_null() => false,
            4 => set(kernel, index, bytes(4)),
            8 => set(kernel, index, bytes(8)),
            _ => false,
        }
    }
}

/// # Safety
/// As for `set`; and the caller keeps what `pointer` points to for the commands that get it.
#[inline(always)]
pub unsafe fn set_pointer(kernel: *mut impl Sized, index: u32, pointer: *const c_void) -> bool {
    // SAFETY: the caller's promise.
    !pointer.is_null()
        && unsafe {
            set(
                kernel,
                index,
                Argument::Pointer(Some(Address::new(pointer))),
            )
        }
}

/// A query's capacity, buffer, and place for the size.
type Room = (usize, *mut c_void, *mut usize);

/// # Safety
/// `room` is a query's.
#[inline(always)]
unsafe fn answer(sizes: Option<[usize; 3]>, (capacity, buffer, needed): Room) -> bool {
    let usual = capacity >= size_of::<[usize; 3]>() && !buffer.is_null() && needed.is_null();
    match sizes {
        // SAFETY: the caller's promise, and the size is checked.
        Some(sizes) if usual => unsafe { buffer.cast::<[usize; 3]>().write_unaligned(sizes) },
        _ => return false,
    }
    true
}

/// libsycl asks this before each launch that names no group size.
///
/// # Safety
/// As for `set` and `answer`.
#[inline(always)]
pub unsafe fn required_group_size(
    kernel: *mut impl Sized,
    device: *mut impl Sized,
    room: Room,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let kernel = Ref::<Kernel>::peek(kernel as usize);
        let properties = kernel.and_then(|kernel| kernel.properties_at_hand(device as usize));
        let sizes = properties.map(|properties| properties.required_group_size);
        answer(sizes.map(|[x, y, z]| [x as _, y as _, z as _]), room)
    }
}

/// And this before each launch over a range.
///
/// # Safety
/// As for `answer`. A device is never destroyed.
#[inline(always)]
pub unsafe fn max_group_counts(device: *mut impl Sized, room: Room) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        answer(
            Ref::peek(device as usize).map(Device::max_group_counts),
            room,
        )
    }
}
