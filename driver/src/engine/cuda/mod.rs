//! The engine that runs SPIR-V on NVIDIA's GPUs, through the translator, NVRTC and CUDA's driver.

mod api;
mod gpu;
mod memory;
mod paging;
mod program;
mod stream;
mod work;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use level_zero_sys::*;
use zepi_translator::nvrtc::{Cache, Compiler, NO_GPU, NO_NVRTC, Nvrtc};

use super::{
    Allocation, Engine, ImageShape, Lane, Mishap, Paging, Pipe, Program, Resource, Source, Traits,
    Work,
};
use crate::config::Feature;
use crate::error::{Error, Result, failure};
use api::{Handle, cu, cu_get};
use gpu::Gpu;
use paging::CudaPaging;
use program::Loaded;
use stream::{CudaLane, Lent};

/// The oldest GPUs whose threads are scheduled one by one, which the translator's output needs.
const OLDEST_GPU: u32 = 70;

/// It is never dropped, since CUDA may be gone before the last destructor has run.
static CUDA: OnceLock<Cuda> = OnceLock::new();

pub struct Cuda {
    gpus: Vec<Gpu>,
    /// For each GPU, whether it reaches each other.
    peers: Vec<Vec<bool>>,
    compiler: Compiler,
    paging: Option<CudaPaging>,
    /// For each GPU, the kernel of `fill.cu`.
    fillers: Vec<OnceLock<(Loaded, Handle)>>,
}

#[inline]
fn get() -> &'static Cuda {
    CUDA.get().expect("the engine has started")
}

/// Gives the GPUs, and the major version of CUDA that their driver is for.
fn find_gpus() -> Result<(Vec<Gpu>, u32), String> {
    api::load()?;
    // SAFETY: the outputs are live.
    let (version, count) = unsafe {
        cu!(cuInit(0))?;
        (cu_get!(cuDriverGetVersion())?, cu_get!(cuDeviceGetCount())?)
    };
    let gpus = (0..count).map(Gpu::find).collect::<Result<Vec<_>, _>>()?;
    match gpus.iter().find(|gpu| gpu.architecture < OLDEST_GPU) {
        _ if version < 12_000 => Err(format!(
            "NVIDIA's driver is for CUDA {}, and 12 is the oldest that serves",
            version / 1000
        )),
        Some(old) => Err(format!(
            "GPU {} has a compute capability below 7.0; CUDA_VISIBLE_DEVICES can hide it",
            old.index
        )),
        None if gpus.is_empty() => Err("NVIDIA's driver shows none".into()),
        None => Ok((gpus, version / 1000)),
    }
}

impl Cuda {
    pub fn start() -> Result<&'static Self, String> {
        let (gpus, version) = find_gpus().map_err(|why| format!("{NO_GPU}: {why}"))?;
        let nvrtc = Nvrtc::find(version)
            .and_then(|nvrtc| {
                (gpus
                    .iter()
                    .try_for_each(|gpu| nvrtc.check(gpu.architecture)))
                .map(|()| nvrtc)
            })
            .map_err(|why| format!("{NO_NVRTC}: {why}"))?;
        let reached_by = |gpu: &Gpu| gpus.iter().map(|owner| gpu.reaches(owner)).collect();
        let cuda = Self {
            peers: gpus.iter().map(reached_by).collect(),
            compiler: Compiler::new(nvrtc, Cache::of_user()),
            paging: CudaPaging::of(&gpus),
            fillers: gpus.iter().map(|_| OnceLock::new()).collect(),
            gpus,
        };
        Ok(CUDA.get_or_init(|| cuda))
    }

    /// For what belongs to no GPU: one whose context is there already, if there is one.
    fn any_gpu(&self) -> &Gpu {
        (self.gpus.iter().find(|it| it.is_open())).unwrap_or(&self.gpus[0])
    }

    fn has_filler(&self, gpu: &Gpu) -> bool {
        self.fillers[gpu.index].get().is_some()
    }

    fn filler(&self, gpu: &'static Gpu) -> Result<Handle, String> {
        let filler = &self.fillers[gpu.index];
        if let Some((_, function)) = filler.get() {
            return Ok(*function);
        }
        let code = Loaded::compile(gpu, include_str!("fill.cu"), &[])?;
        let function = code.function("fill")?;
        Ok(filler.get_or_init(|| (code, function)).1)
    }
}

fn no_images() -> Error {
    failure!(
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "the cuda engine has no images"
    )
}

impl Engine for &'static Cuda {
    fn device_count(&self) -> Option<usize> {
        Some(self.gpus.len())
    }

    fn traits(&self, device: usize) -> &Traits {
        &self.gpus[device].traits
    }

    fn lacks(&self) -> Vec<Feature> {
        let is_concurrent =
            (self.gpus.iter()).all(|it| it.has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
        [Feature::Images, Feature::HostImport, Feature::IpcMemory]
            .into_iter()
            .chain(self.paging.is_none().then_some(Feature::VirtualMemory))
            .chain((!is_concurrent).then_some(Feature::ConcurrentShared))
            .collect()
    }

    fn reaches(&self, device: usize, owner: usize) -> bool {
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
        memory::room_on(&self.gpus[device]).map(|bytes| bytes as u64)
    }

    fn is_host(&self) -> bool {
        false
    }

    unsafe fn seal(&self, _: Range<usize>) {}

    unsafe fn read(&self, from: usize, bytes: &mut [u8]) -> Result<(), Mishap> {
        // SAFETY: as the caller promises.
        unsafe { memory::copy_now(bytes.as_mut_ptr() as usize, from, bytes.len(), from) }
    }

    unsafe fn write(&self, to: usize, bytes: &[u8]) -> Result<(), Mishap> {
        // SAFETY: as the caller promises.
        unsafe { memory::copy_now(to, bytes.as_ptr() as usize, bytes.len(), to) }
    }

    fn paging(&self) -> Option<&dyn Paging> {
        Some(self.paging.as_ref()?)
    }

    fn build(
        &self,
        device: usize,
        sources: &[Arc<Source>],
        _: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        Ok(Arc::new(program::build(&self.gpus[device], sources)?))
    }

    fn create_image(&self, _: usize, _: &ImageShape) -> Result<Resource> {
        Err(no_images())
    }

    fn create_sampler(&self, _: usize, _: &ze_sampler_desc_t) -> Result<Resource> {
        Err(no_images())
    }

    fn open_lane(&self) -> Result<Box<dyn Lane>, String> {
        Ok(Box::new(CudaLane::default()))
    }

    fn can_pipe(&self, device: usize, work: &Work) -> bool {
        let gpu = &self.gpus[device];
        gpu.is_open() && work::is_quick(gpu, work)
    }

    fn open_pipe(&self, device: usize) -> Result<Box<dyn Pipe>, Mishap> {
        Ok(Box::new(Lent::by(&self.gpus[device])?))
    }
}
