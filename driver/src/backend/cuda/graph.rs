//! Launches that run one after another as a CUDA graph.

use std::sync::Arc;

use super::kernel_graph::{Executable, KernelGraph};
use super::launch::{for_each_call, kernel_of};
use crate::backend::interface::DeviceError;
use crate::backend::work::{Launch, Resource};

pub struct Graph {
    /// It is dropped before the kernels.
    pub executable: Executable,
    pub prints: bool,
    _kernels: Vec<Resource>,
}

impl Graph {
    pub fn of(launches: &[&Arc<Launch>]) -> Result<Self, DeviceError> {
        let gpu = kernel_of(launches.first().ok_or("a graph has no launch")?).gpu();
        let _context = gpu.enter()?;
        let mut graph = KernelGraph::new(gpu)?;
        for launch in launches {
            // SAFETY: `for_each_call` gives valid arguments.
            for_each_call(launch, |call| unsafe { graph.push(call) })?;
        }
        Ok(Self {
            executable: graph.instantiate()?,
            prints: launches.iter().any(|it| kernel_of(it).prints),
            _kernels: launches.iter().map(|it| it.kernel.clone()).collect(),
        })
    }

    pub fn inside(resource: &Resource) -> &Self {
        resource.downcast_ref().expect("a process has one backend")
    }
}
