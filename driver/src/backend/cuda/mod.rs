//! The backend that runs SPIR-V on NVIDIA GPUs, through the translator, NVRTC and the CUDA driver
//! API.

mod api;
mod copy;
mod download;
mod fill;
mod gpu;
mod graph;
mod issuer;
mod kernel_call;
mod kernel_graph;
mod launch;
mod memory;
mod program;
mod queue;
mod relaunch;
mod stream;
mod virtual_memory;
mod work;

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;
use level_zero_sys::*;
use zepi_translator::nvrtc::{Cache, Compiler, NO_GPU, NO_NVRTC, Nvrtc};

use self::gpu::Gpu;
use self::graph::Graph;
use self::program::COMPILER;
use self::queue::Queue;
use self::virtual_memory::CudaVirtualMemory;
use crate::backend::interface::{
    Allocation, Backend, BuildInput, DeviceError, DeviceQueue, Program, Submission,
};
use crate::backend::properties::DeviceProperties;
use crate::backend::virtual_memory::VirtualMemory;
use crate::backend::work::{ImageLayout, Launch, Resource, Work};
use crate::config::Features;
use crate::diagnostic::error::{Error, Result, failure};

pub struct Cuda {
    /// For each GPU, whether it can access each GPU's memory.
    peers: Vec<Vec<bool>>,
    virtual_memory: Option<CudaVirtualMemory>,
}

impl Cuda {
    pub fn start() -> Result<Self, String> {
        let version = gpu::find_all().map_err(|why| format!("{NO_GPU}: {why}"))?;
        let gpus = gpu::all();
        let check = |nvrtc: Nvrtc| {
            gpus.iter()
                .try_for_each(|it| nvrtc.check(it.architecture))?;
            Ok(nvrtc)
        };
        let nvrtc = Nvrtc::find(version).and_then(check);
        let nvrtc = nvrtc.map_err(|why| format!("{NO_NVRTC}: {why}"))?;
        COMPILER.get_or_init(|| Compiler::new(nvrtc, Cache::of_user()));
        let peers_of = |gpu: &Gpu| gpus.iter().map(|owner| gpu.can_access(owner)).collect();
        Ok(Self {
            peers: gpus.iter().map(peers_of).collect(),
            virtual_memory: CudaVirtualMemory::of(gpus),
        })
    }
}

fn no_images() -> Error {
    failure!(
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "the cuda driver has no images"
    )
}

impl Backend for Cuda {
    fn device_count(&self) -> Option<usize> {
        Some(gpu::all().len())
    }

    fn properties(&self, device: usize) -> &DeviceProperties {
        &gpu::all()[device].properties
    }

    fn unsupported(&self) -> Features {
        let is_concurrent = |it: &Gpu| it.has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
        let mut features = Features::IMAGES
            | Features::HOST_IMPORT
            | Features::IPC_MEMORY
            | Features::EXTERNAL_MEMORY
            | Features::REGISTERED_MEMORY;
        features.set(Features::VIRTUAL_MEMORY, self.virtual_memory.is_none());
        features.set(
            Features::CONCURRENT_SHARED,
            !gpu::all().iter().all(is_concurrent),
        );
        features
    }

    fn can_access(&self, device: usize, owner: usize) -> bool {
        self.peers[device][owner]
    }

    fn allocate(&self, request: Allocation) -> Option<usize> {
        memory::allocate(request)
    }

    unsafe fn free(&self, address: usize, request: Allocation) {
        // SAFETY: as the caller promises.
        unsafe { memory::free(address, request.placement) }
    }

    fn free_memory(&self, device: usize) -> Option<u64> {
        memory::available(&gpu::all()[device]).map(|bytes| bytes as u64)
    }

    unsafe fn read(&self, from: usize, bytes: &mut [u8]) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { memory::copy_now(bytes.as_mut_ptr() as usize, from, bytes.len(), from) }
    }

    unsafe fn write(&self, to: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { memory::copy_now(to, bytes.as_ptr() as usize, bytes.len(), to) }
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(self.virtual_memory.as_ref()?)
    }

    fn build(
        &self,
        device: usize,
        sources: &[Arc<BuildInput>],
        _: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        Ok(Arc::new(program::build(&gpu::all()[device], sources)?))
    }

    fn create_image(&self, _: usize, _: &ImageLayout) -> Result<Resource> {
        Err(no_images())
    }

    fn create_sampler(&self, _: usize, _: &ze_sampler_desc_t) -> Result<Resource> {
        Err(no_images())
    }

    unsafe fn run(&self, device: usize, work: &Work) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { queue::run(&gpu::all()[device], work) }
    }

    fn join_launches(&self, launches: &[&Arc<Launch>]) -> Option<Resource> {
        Some(Arc::new(Graph::of(launches).ok()?))
    }

    fn submission_of(&self, device: usize, work: &Work) -> Option<Submission> {
        let gpu = &gpu::all()[device];
        gpu.is_open().then(|| work::submission_of(gpu, work))?
    }

    fn open_queue(&self, device: usize) -> Result<Box<dyn DeviceQueue>, DeviceError> {
        Ok(Box::new(Queue::open(&gpu::all()[device])?))
    }
}
