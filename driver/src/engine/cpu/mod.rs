//! The engine that runs SPIR-V on an OpenCL CPU runtime. Every device is the same CPU.

mod extensions;
mod image;
mod lane;
mod program;
mod runtime;

use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use opencl_sys::*;

use super::host_paging::HostPaging;
use super::{
    Allocation, Engine, ImageLimits, ImageShape, Lane, Paging, Program, Resource, Source, Traits,
    host,
};
use crate::error::Result;
use runtime::{Runtime, as_number, as_text};

/// The runtime allows more, but code written for GPUs sizes its local memory by this.
const MAX_GROUP_SIZE: u32 = 1024;

pub struct Cpu {
    runtime: &'static Runtime,
    traits: Traits,
    /// For the kernels that require none. `None` leaves it to the runtime.
    sub_group_size: Option<u32>,
}

impl Cpu {
    pub fn start(sub_group_size: Option<u32>) -> Result<Self, String> {
        let runtime = Runtime::find()?;
        let traits = read_traits(runtime);
        Ok(Self {
            runtime,
            sub_group_size: sub_group_size.filter(|it| traits.sub_group_sizes.contains(it)),
            traits,
        })
    }
}

fn read_traits(runtime: &Runtime) -> Traits {
    let text = |key| as_text(&runtime.device_info(key));
    let number = |key| as_number(&runtime.device_info(key));
    let limit = |key| number(key).clamp(1, u32::MAX.into()) as u32;
    let sub_group_sizes = runtime.device_info(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    let mut sub_group_sizes: Vec<_> = sub_group_sizes
        .chunks(8)
        .map(|it| as_number(it) as u32)
        .collect();
    if sub_group_sizes.is_empty() {
        sub_group_sizes.push(1);
    }
    let (name, version) = (text(CL_DEVICE_NAME), text(CL_DRIVER_VERSION));
    Traits {
        name: format!("zepi cpu engine (OpenCL on {name})"),
        compiler: format!("{name} {version} {}", text(CL_DEVICE_EXTENSIONS)),
        compute_units: limit(CL_DEVICE_MAX_COMPUTE_UNITS),
        // The runtime reports zero for processors that it does not know.
        clock_mhz: limit(CL_DEVICE_MAX_CLOCK_FREQUENCY).max(1000),
        memory: host::memory(),
        pci_address: None,
        cache_size: limit(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) as usize,
        local_memory_size: limit(CL_DEVICE_LOCAL_MEM_SIZE),
        max_group_size: limit(CL_DEVICE_MAX_WORK_GROUP_SIZE).min(MAX_GROUP_SIZE),
        // The runtime may run all of a launch's groups on one thread, one after another.
        concurrent_groups: 1,
        sub_group_sizes,
        max_group_depth: MAX_GROUP_SIZE,
        max_arguments_size: limit(CL_DEVICE_MAX_PARAMETER_SIZE),
        printf_buffer_size: limit(CL_DEVICE_PRINTF_BUFFER_SIZE),
        float_flags: [
            CL_DEVICE_HALF_FP_CONFIG,
            CL_DEVICE_SINGLE_FP_CONFIG,
            CL_DEVICE_DOUBLE_FP_CONFIG,
        ]
        .map(|key| float_flags(number(key))),
        image_limits: ImageLimits {
            sides: [
                CL_DEVICE_IMAGE2D_MAX_WIDTH,
                CL_DEVICE_IMAGE2D_MAX_HEIGHT,
                CL_DEVICE_IMAGE3D_MAX_DEPTH,
            ]
            .map(limit),
            buffer_pixels: limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE).into(),
            layers: limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE),
            samplers: limit(CL_DEVICE_MAX_SAMPLERS),
            read_arguments: limit(CL_DEVICE_MAX_READ_IMAGE_ARGS),
            write_arguments: limit(CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
        },
    }
}

fn float_flags(config: cl_device_fp_config) -> ze_device_fp_flags_t {
    let pairs = [
        (CL_FP_DENORM, ZE_DEVICE_FP_FLAG_DENORM),
        (CL_FP_INF_NAN, ZE_DEVICE_FP_FLAG_INF_NAN),
        (CL_FP_ROUND_TO_NEAREST, ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST),
        (CL_FP_ROUND_TO_ZERO, ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO),
        (CL_FP_ROUND_TO_INF, ZE_DEVICE_FP_FLAG_ROUND_TO_INF),
        (CL_FP_FMA, ZE_DEVICE_FP_FLAG_FMA),
        (CL_FP_SOFT_FLOAT, ZE_DEVICE_FP_FLAG_SOFT_FLOAT),
        (
            CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
            ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
        ),
    ];
    pairs
        .iter()
        .filter(|(bit, _)| config & bit != 0)
        .map(|(_, flag)| flag.0)
        .sum()
}

impl Engine for Cpu {
    fn traits(&self, _: usize) -> &Traits {
        &self.traits
    }

    fn allocate(&self, request: Allocation) -> Option<usize> {
        host::allocate(request)
    }

    unsafe fn free(&self, address: usize, request: Allocation) {
        // SAFETY: the caller gives up what `allocate` mapped.
        unsafe { host::unmap(address, request.size) }
    }

    unsafe fn seal(&self, pages: Range<usize>) {
        // SAFETY: the caller gives up part of what `allocate` mapped.
        unsafe { host::seal(pages) }
    }

    fn paging(&self) -> Option<&dyn Paging> {
        Some(&HostPaging)
    }

    fn build(
        &self,
        _: usize,
        sources: &[Arc<Source>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        Ok(Arc::new(program::build(
            self.runtime,
            self.sub_group_size,
            sources,
            compiled,
        )?))
    }

    fn create_image(&self, _: usize, shape: &ImageShape) -> Result<Resource> {
        Ok(Arc::new(image::create_image(self.runtime, shape)?))
    }

    fn create_sampler(&self, _: usize, desc: &ze_sampler_desc_t) -> Result<Resource> {
        Ok(Arc::new(image::create_sampler(self.runtime, desc)?))
    }

    fn open_lane(&self) -> Result<Box<dyn Lane>, String> {
        Ok(Box::new(lane::CpuLane::new(self.runtime)))
    }

    fn close(&self) {
        self.runtime.close();
    }
}
