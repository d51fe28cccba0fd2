//! Puts a fill on a stream.

use std::ptr::from_ref;
use std::sync::{LazyLock, OnceLock};

use super::api::{Handle, cu};
use super::gpu::{self, Gpu};
use super::kernel_call::KernelCall;
use super::program::Loaded;
use crate::backend::interface::DeviceError;

/// The kernel in `fill.cu` takes this many bytes of a pattern, and writes 16 at a time.
const FILL_PATTERN: usize = 128;
const FILL_GROUP: usize = 256;
const FILL_GROUPS_PER_UNIT: usize = 16;

/// For each GPU, the module and kernel of `fill.cu`, once a fill has needed them.
static FILL_KERNELS: LazyLock<Vec<OnceLock<(Loaded, Handle)>>> =
    LazyLock::new(|| gpu::all().iter().map(|_| OnceLock::new()).collect());

fn fill_kernel(gpu: &'static Gpu) -> Result<Handle, String> {
    let cell = &FILL_KERNELS[gpu.index];
    if let Some((_, function)) = cell.get() {
        return Ok(*function);
    }
    let code = Loaded::compile(gpu, include_str!("fill.cu"), &[])?;
    let function = code.function("fill")?;
    Ok(cell.get_or_init(|| (code, function)).1)
}

fn is_uniform(pattern: &[u8]) -> bool {
    pattern.iter().all(|byte| *byte == pattern[0])
}

/// Whether [`start`] would first have to compile its kernel.
pub fn needs_compiler(gpu: &Gpu, pattern: &[u8]) -> bool {
    !is_uniform(pattern) && FILL_KERNELS[gpu.index].get().is_none()
}

/// # Safety
/// The GPU is entered, and `size` bytes at `to` stay writable until the fill completes.
pub unsafe fn start(
    gpu: &'static Gpu,
    stream: Handle,
    to: usize,
    size: usize,
    pattern: &[u8],
) -> Result<(), DeviceError> {
    if size == 0 {
        return Ok(());
    }
    if is_uniform(pattern) {
        // SAFETY: the caller vouches for the memory.
        return Ok(unsafe { cu!(cuMemsetD8Async(to, pattern[0], size, stream)) }?);
    }
    let function = fill_kernel(gpu)?;
    let rotated: [u8; FILL_PATTERN] =
        std::array::from_fn(|at| pattern[at.wrapping_sub(to) % pattern.len()]);
    let pointers = [
        from_ref(&to).cast(),
        from_ref(&size).cast(),
        rotated.as_ptr(),
    ];
    let most = gpu.properties.compute_units as usize * FILL_GROUPS_PER_UNIT;
    let groups = size.div_ceil(16 * FILL_GROUP).min(most) as u32;
    let call = KernelCall {
        function,
        grid: [groups, 1, 1],
        block: [FILL_GROUP as u32, 1, 1],
        dynamic_shared_size: 0,
        arguments: pointers.as_ptr(),
        extra: 0,
    };
    // SAFETY: these are the kernel's three arguments, and the caller vouches for the memory.
    Ok(unsafe { call.enqueue(stream) }?)
}
