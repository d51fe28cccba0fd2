//! The backend that runs SPIR-V on an OpenCL CPU runtime. Every device is the same CPU.

mod ahead_of_time;
mod extensions;
mod image;
mod opencl_c;
mod program;
mod run;
mod runtime;

use std::ffi::CStr;
use std::sync::Arc;

use level_zero_sys::*;
use opencl_sys::*;
use zepi_spirv::Interface;
use zepi_spirv::checks::CheckFunctions;
use zepi_spirv::passes::CPU_REVISION;

use self::runtime::{MAX_GROUP_SIZE, Runtime, as_number, as_text};
use crate::backend::host;
use crate::backend::interface::{Backend, BuildInput, DeviceError, Program};
use crate::backend::properties::{DeviceProperties, ImageLimits};
use crate::backend::source_lines::CheckedKernel;
use crate::backend::work::{ImageLayout, Resource, Work};
use crate::diagnostic::error::Result;

pub struct Cpu {
    properties: DeviceProperties,
    /// The sub-group size for kernels that do not require one. `None` leaves it to the runtime.
    sub_group_size: Option<u32>,
}

impl Cpu {
    pub fn start(sub_group_size: Option<u32>) -> Result<Self, String> {
        let properties = read_properties(Runtime::load()?);
        Ok(Self {
            sub_group_size: sub_group_size.filter(|it| properties.sub_group_sizes.contains(it)),
            properties,
        })
    }
}

fn read_properties(runtime: &Runtime) -> DeviceProperties {
    let text = |key| as_text(&runtime.device_info(key));
    let number = |key| as_number(&runtime.device_info(key));
    let limit = |key| number(key).clamp(1, u32::MAX.into()) as u32;
    let sub_group_sizes = runtime.device_info(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    let mut sub_group_sizes =
        Vec::from_iter(sub_group_sizes.chunks(8).map(|it| as_number(it) as u32));
    if sub_group_sizes.is_empty() {
        sub_group_sizes.push(1);
    }
    let (name, version) = (text(CL_DEVICE_NAME), text(CL_DRIVER_VERSION));
    DeviceProperties {
        name: format!("zepi cpu engine (OpenCL on {name})"),
        compiler: format!(
            "{name} {version} {CPU_REVISION} {}",
            text(CL_DEVICE_EXTENSIONS)
        ),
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
    let present = pairs.iter().filter(|(bit, _)| config & bit != 0);
    present.map(|(_, flag)| flag.0).sum()
}

impl Backend for Cpu {
    fn properties(&self, _: usize) -> &DeviceProperties {
        &self.properties
    }

    fn build(
        &self,
        _: usize,
        sources: &[Arc<BuildInput>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        let program = program::build(self.sub_group_size, None, sources, compiled)?;
        Ok(Arc::new(program))
    }

    fn build_checked(
        &self,
        functions: &CheckFunctions,
        sources: &[Arc<BuildInput>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        let program = program::build(self.sub_group_size, Some(functions), sources, compiled)?;
        Ok(Arc::new(program))
    }

    fn ahead_of_time_interface(&self, binary: &[u8]) -> Option<Interface> {
        ahead_of_time::interface(binary)
    }

    fn compile_opencl_c(&self, source: &CStr, options: &str) -> Result<Vec<u8>, String> {
        opencl_c::compile(source, options)
    }

    fn checked_kernel(&self, kernel: &Resource) -> Option<Arc<CheckedKernel>> {
        kernel.downcast_ref::<program::CpuKernel>()?.checked.clone()
    }

    fn create_image(&self, _: usize, layout: &ImageLayout) -> Result<Resource> {
        Ok(Arc::new(image::create_image(layout)?))
    }

    fn create_sampler(&self, _: usize, desc: &ze_sampler_desc_t) -> Result<Resource> {
        Ok(Arc::new(image::create_sampler(desc)?))
    }

    unsafe fn run(&self, _: usize, work: &Work) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { run::run(work) }.map_err(|failed| String::from(failed).into())
    }

    fn close(&self) {
        runtime::get().close();
    }
}
