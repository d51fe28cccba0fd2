//! Launches that run one after another as a CUDA graph.

use std::ptr::from_ref;
use std::sync::Arc;

use super::api::{Handle, cu, cu_get};
use super::gpu::Gpu;
use super::launch::{for_each_call, kernel_of};
use crate::backend::interface::DeviceError;
use crate::backend::work::{Launch, Resource};

pub struct Graph {
    gpu: &'static Gpu,
    pub executable: Handle,
    pub prints: bool,
    _kernels: Vec<Resource>,
}

impl Graph {
    pub fn of(launches: &[&Arc<Launch>]) -> Result<Self, DeviceError> {
        let gpu = kernel_of(launches.first().ok_or("a graph has no launch")?).gpu();
        let _context = gpu.enter()?;
        // SAFETY: the outputs are live, and CUDA copies the arguments of each node.
        let executable = unsafe {
            let (graph, mut last) = (cu_get!(cuGraphCreate(0))?, 0);
            let added = launches.iter().try_for_each(|launch| {
                for_each_call(launch, |call| {
                    let (count, call) = (usize::from(last != 0), from_ref(call).cast());
                    last = cu_get!(cuGraphAddKernelNode(graph, &last, count, call))?;
                    Ok(())
                })
            });
            let executable =
                added.and_then(|()| Ok(cu_get!(cuGraphInstantiateWithFlags(graph, 0))?));
            _ = cu!(cuGraphDestroy(graph));
            executable?
        };
        Ok(Self {
            gpu,
            executable,
            prints: launches.iter().any(|it| kernel_of(it).prints),
            _kernels: launches.iter().map(|it| it.kernel.clone()).collect(),
        })
    }

    pub fn inside(resource: &Resource) -> &Self {
        resource.downcast_ref().expect("a process has one backend")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: it is not used again. After a fault, or at exit, this only fails.
        _ = unsafe { cu!(cuGraphExecDestroy(self.executable)) };
    }
}
