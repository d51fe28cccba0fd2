//! One CUDA launch.

use super::api::{Failed, Handle, cu};

/// Its layout is that of `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelCall {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_size: u32,
    /// A pointer to the value of each of the function's parameters.
    pub arguments: *const *const u8,
    pub extra: usize,
}

impl KernelCall {
    /// # Safety
    /// The stream's GPU is entered, and the arguments are valid for the function.
    pub unsafe fn enqueue(&self, stream: Handle) -> Result<(), Failed> {
        let ([x, y, z], [width, height, depth]) = (self.grid, self.block);
        let (function, shared, arguments) =
            (self.function, self.dynamic_shared_size, self.arguments);
        // SAFETY: as the caller promises.
        unsafe {
            cu!(cuLaunchKernel(
                function, x, y, z, width, height, depth, shared, stream, arguments, 0
            ))
        }
    }
}
