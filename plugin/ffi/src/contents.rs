//! Converts the pointers to the data with which a caller creates a buffer, image or program.

use std::ffi::c_void;

use zepi_core::*;

use crate::args::{Array, Bytes};

/// # Safety
/// `host` points to `size` bytes. If `uses` is true, they stay valid for the buffer's life.
pub unsafe fn host_data<'a, F>(
    host: *const c_void,
    size: usize,
    uses: bool,
) -> Result<HostData<'a>> {
    if uses {
        return Ok(HostData::Use(Address::new(host)));
    }
    // SAFETY: the caller's promise.
    let Bytes(bytes) = unsafe { Array::<F>::convert(host, size, "host") }?;
    Ok(HostData::Copy(bytes))
}

/// # Safety
/// `host` points to the pixels of the whole image, with those pitches.
pub unsafe fn pixels<'a, F>(
    host: *const c_void,
    layout: &ImageLayout,
    pitch: [usize; 2],
) -> Result<(&'a [u8], [usize; 2])> {
    // SAFETY: the caller's promise.
    let Bytes(bytes) = unsafe { Array::<F>::convert(host, layout.host_span(pitch)?, "host") }?;
    Ok((bytes, pitch))
}

/// # Safety
/// Each list is null or has an item for each device, and each binary is as long as its length says.
pub unsafe fn device_binaries<'a, F>(
    devices: Vec<Ref<Device>>,
    lengths: *const usize,
    starts: *const *const u8,
) -> Result<Vec<(Ref<Device>, &'a [u8])>> {
    // SAFETY: the caller's promise.
    unsafe {
        let lengths: &[usize] = Array::<F>::convert(lengths, devices.len(), "lengths")?;
        let starts: &[*const u8] = Array::<F>::convert(starts, devices.len(), "binaries")?;
        let binary = |(device, (start, length)): (_, (&*const u8, &usize))| {
            let bytes = <Bytes as Array<F>>::convert(start.cast(), *length, "a binary");
            Ok((
                device,
                bytes
                    .map_err(|error| error.with_kind(ErrorKind::InvalidValue))?
                    .0,
            ))
        };
        devices
            .into_iter()
            .zip(starts.iter().zip(lengths))
            .map(binary)
            .collect()
    }
}
