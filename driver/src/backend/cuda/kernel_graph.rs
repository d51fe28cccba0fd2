//! CUDA graphs in which each kernel follows the one before.

use std::ptr::from_ref;

use super::api::{Failed, Handle, cu, cu_get};
use super::gpu::Gpu;
use super::kernel_call::KernelCall;

pub struct KernelGraph {
    gpu: &'static Gpu,
    handle: Handle,
    /// Zero while the graph is empty.
    pub last_node: Handle,
}

impl KernelGraph {
    /// The GPU must be entered, here and in the other methods.
    pub fn new(gpu: &'static Gpu) -> Result<Self, Failed> {
        // SAFETY: the output is live.
        let handle = unsafe { cu_get!(cuGraphCreate(0)) }?;
        Ok(Self {
            gpu,
            handle,
            last_node: 0,
        })
    }

    /// # Safety
    /// The arguments are valid for the function. CUDA copies them.
    pub unsafe fn push(&mut self, call: &KernelCall) -> Result<(), Failed> {
        let (last, call) = (self.last_node, from_ref(call).cast());
        let count = usize::from(last != 0);
        // SAFETY: the graph and the output are live, and the caller vouches for the rest.
        self.last_node = unsafe { cu_get!(cuGraphAddKernelNode(self.handle, &last, count, call)) }?;
        Ok(())
    }

    pub fn instantiate(&self) -> Result<Executable, Failed> {
        // SAFETY: the graph and the output are live.
        let handle = unsafe { cu_get!(cuGraphInstantiateWithFlags(self.handle, 0)) }?;
        Ok(Executable {
            gpu: self.gpu,
            handle,
        })
    }
}

impl Drop for KernelGraph {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: it is not used again. After a fault, or at exit, this only fails.
        _ = unsafe { cu!(cuGraphDestroy(self.handle)) };
    }
}

/// It must be dropped before the modules of its kernels are unloaded.
pub struct Executable {
    gpu: &'static Gpu,
    pub handle: Handle,
}

impl Executable {
    /// # Safety
    /// The stream's GPU is entered, and the memory that the kernels use stays valid until they end.
    pub unsafe fn launch(&self, stream: Handle) -> Result<(), Failed> {
        // SAFETY: as the caller promises.
        unsafe { cu!(cuGraphLaunch(self.handle, stream)) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: it is not used again. After a fault, or at exit, this only fails.
        _ = unsafe { cu!(cuGraphExecDestroy(self.handle)) };
    }
}
