//! OpenCL programs and kernels.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;

use super::runtime::{Owned, Runtime, as_number, as_text, check, cl, query};
use super::{MAX_GROUP_SIZE, extensions};
use crate::engine::flags::{common_name, words};
use crate::engine::{KernelTraits, Program, Resource, Source};
use crate::error::{Result, failure};
use zepi_spirv::Signature;

/// Options that both OpenCL, after `-cl-`, and Level Zero, after `-ze-`, know.
const COMMON_OPTIONS: [&str; 7] = [
    "opt-disable",
    "denorms-are-zero",
    "fast-relaxed-math",
    "finite-math-only",
    "mad-enable",
    "no-signed-zeros",
    "unsafe-math-optimizations",
];

/// Level Zero's build flags in OpenCL's spelling. Those with no meaning on a CPU are dropped.
fn translate(flags: &str) -> CString {
    let options = words(flags).filter_map(|flag| match flag {
        "-g" => Some(flag.to_owned()),
        "-ze-opt-level=0" | "-ze-opt-level=O0" => Some("-cl-opt-disable".to_owned()),
        _ => {
            let name = common_name(flag)?;
            COMMON_OPTIONS
                .contains(&name)
                .then(|| format!("-cl-{name}"))
        }
    });
    CString::new(options.collect::<Vec<_>>().join(" ")).unwrap_or_default()
}

#[derive(Clone)]
pub struct CpuProgram {
    runtime: &'static Runtime,
    program: Arc<Owned>,
}

pub fn build(
    runtime: &'static Runtime,
    sub_group_size: Option<u32>,
    sources: &[Arc<Source>],
    compiled: Option<&[u8]>,
) -> Result<CpuProgram, String> {
    if let Some(program) = compiled.and_then(|binary| CpuProgram::reload(runtime, binary).ok()) {
        return Ok(program);
    }
    if let [source] = sources {
        return CpuProgram::load(runtime, source, sub_group_size)?.build(&source.flags);
    }
    let objects = sources
        .iter()
        .map(|source| CpuProgram::load(runtime, source, sub_group_size)?.compile(&source.flags));
    CpuProgram::link(runtime, &objects.collect::<Result<Vec<_>, _>>()?)
}

impl CpuProgram {
    fn create(
        runtime: &'static Runtime,
        function: &str,
        create: impl FnOnce(*mut cl_int) -> cl_program,
    ) -> Result<Self, String> {
        let program = Arc::new(runtime.own(function, runtime.table.clReleaseProgram, create)?);
        Ok(Self { runtime, program })
    }

    fn load(
        runtime: &'static Runtime,
        source: &Source,
        sub_group_size: Option<u32>,
    ) -> Result<Self, String> {
        for extension in &source.interface.extensions {
            extensions::check(runtime, extension)?;
        }
        let mut module = zepi_spirv::parse(&source.spirv)?;
        zepi_spirv::passes::prepare_for_cpu(&mut module, sub_group_size)?;
        let spirv = module.assemble();
        let size = size_of_val(&spirv[..]);
        // SAFETY: the pointer and length are of one slice.
        let loaded = Self::create(runtime, "clCreateProgramWithIL", |status| unsafe {
            cl!(
                runtime,
                clCreateProgramWithIL(runtime.context, spirv.as_ptr().cast(), size, status)
            )
        })?;
        for (id, value) in &source.constants {
            // SAFETY: the pointer and length are of one slice.
            let status = unsafe {
                cl!(
                    runtime,
                    clSetProgramSpecializationConstant(
                        loaded.program.raw,
                        *id,
                        value.len(),
                        value.as_ptr().cast()
                    )
                )
            };
            check(status, "clSetProgramSpecializationConstant")?;
        }
        Ok(loaded)
    }

    fn reload(runtime: &'static Runtime, binary: &[u8]) -> Result<Self, String> {
        let (context, device) = (runtime.context, &runtime.device);
        // SAFETY: each array has one entry, and the binary's pointer and length are of one slice.
        let loaded = Self::create(runtime, "clCreateProgramWithBinary", |status| unsafe {
            cl!(
                runtime,
                clCreateProgramWithBinary(
                    context,
                    1,
                    device,
                    &binary.len(),
                    &mut binary.as_ptr(),
                    null_mut(),
                    status
                )
            )
        })?;
        loaded.build("")
    }

    fn build(self, flags: &str) -> Result<Self, String> {
        let (program, options) = (self.program.raw, translate(flags));
        // SAFETY: the program is live and the options are a C string.
        let status = unsafe {
            cl!(
                self.runtime,
                clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut())
            )
        };
        self.or_log(status, "clBuildProgram")
    }

    fn compile(self, flags: &str) -> Result<Self, String> {
        let (program, options) = (self.program.raw, translate(flags));
        // SAFETY: the program is live and the options are a C string.
        let status = unsafe {
            cl!(
                self.runtime,
                clCompileProgram(
                    program,
                    0,
                    null(),
                    options.as_ptr(),
                    0,
                    null(),
                    null_mut(),
                    None,
                    null_mut()
                )
            )
        };
        self.or_log(status, "clCompileProgram")
    }

    fn link(runtime: &'static Runtime, objects: &[Self]) -> Result<Self, String> {
        let inputs: Vec<_> = objects.iter().map(|object| object.program.raw).collect();
        let (context, count, options) = (runtime.context, inputs.len() as u32, c"".as_ptr());
        // A failed link still returns a program, for its log, so the status is looked at later.
        let mut status = CL_SUCCESS;
        // SAFETY: the pointer and count are of one slice of live programs.
        let linked = Self::create(runtime, "clLinkProgram", |_| unsafe {
            cl!(
                runtime,
                clLinkProgram(
                    context,
                    0,
                    null(),
                    options,
                    count,
                    inputs.as_ptr(),
                    None,
                    null_mut(),
                    &mut status
                )
            )
        })?;
        linked.or_log(status, "clLinkProgram")
    }

    fn or_log(self, status: cl_int, function: &str) -> Result<Self, String> {
        let (runtime, program) = (self.runtime, self.program.raw);
        check(status, function).map_err(|problem| {
            // SAFETY: `query` passes a buffer of the size that it states, and OpenCL refuses a
            // null program.
            let log = query(|size, out, needed| unsafe {
                cl!(
                    runtime,
                    clGetProgramBuildInfo(
                        program,
                        runtime.device,
                        CL_PROGRAM_BUILD_LOG,
                        size,
                        out,
                        needed
                    )
                )
            });
            format!("{problem}\n{}", as_text(&log))
        })?;
        Ok(self)
    }

    /// A name as C takes it, unless the runtime can no longer be asked.
    fn symbol(&self, name: &str) -> Option<CString> {
        self.runtime.check_open().ok()?;
        CString::new(name).ok()
    }
}

impl Program for CpuProgram {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelTraits)> {
        let name = CString::new(signature.name.as_str()).unwrap_or_default();
        let kernel = CpuKernel {
            program: self.clone(),
            name,
            idle: Mutex::default(),
        };
        let instance = kernel
            .take()
            .map_err(|problem| failure!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "{problem}"))?;
        let traits = read_traits(self.runtime, &instance, signature);
        kernel.put_back(instance);
        Ok((Arc::new(kernel), traits))
    }

    fn global_address(&self, name: &str) -> Option<usize> {
        let (name, get) = (self.symbol(name)?, self.runtime.get_global?);
        let (mut size, mut address) = (0, 0);
        // SAFETY: the program is live, the name is a C string and the outputs are live locals.
        let status = unsafe {
            get(
                self.runtime.device,
                self.program.raw,
                name.as_ptr(),
                &mut size,
                &mut address,
            )
        };
        (status == CL_SUCCESS && address != 0).then_some(address)
    }

    fn function_address(&self, name: &str) -> Option<usize> {
        let (name, get) = (self.symbol(name)?, self.runtime.get_function?);
        let mut address = 0;
        // SAFETY: the program is live, the name is a C string and the output is a live local.
        let status = unsafe {
            get(
                self.runtime.device,
                self.program.raw,
                name.as_ptr(),
                &mut address,
            )
        };
        (status == CL_SUCCESS && address != 0).then_some(address)
    }

    fn binary(&self) -> Vec<u8> {
        let (runtime, program) = (self.runtime, self.program.raw);
        if runtime.check_open().is_err() {
            return Vec::new();
        }
        // SAFETY: `query` passes a buffer of the size that it states.
        let size = query(|size, out, needed| unsafe {
            cl!(
                runtime,
                clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, size, out, needed)
            )
        });
        let mut binary = vec![0_u8; as_number(&size) as usize];
        let mut buffers = [binary.as_mut_ptr()];
        // SAFETY: the program has one device, whose buffer has the size that was just reported.
        let status = unsafe {
            cl!(
                runtime,
                clGetProgramInfo(
                    program,
                    CL_PROGRAM_BINARIES,
                    size_of_val(&buffers),
                    buffers.as_mut_ptr().cast(),
                    null_mut()
                )
            )
        };
        if status == CL_SUCCESS {
            binary
        } else {
            Vec::new()
        }
    }
}

fn read_traits(runtime: &Runtime, kernel: &Owned, signature: &Signature) -> KernelTraits {
    let (kernel, device) = (kernel.raw, runtime.device);
    let number = |key| {
        // SAFETY: `query` passes a buffer of the size that it states.
        as_number(&query(|size, out, needed| unsafe {
            cl!(
                runtime,
                clGetKernelWorkGroupInfo(kernel, device, key, size, out, needed)
            )
        })) as u32
    };
    let max_group_size = number(CL_KERNEL_WORK_GROUP_SIZE).clamp(1, MAX_GROUP_SIZE);
    let group = signature
        .required_group_size
        .unwrap_or([max_group_size, 1, 1])
        .map(|it| it as usize);
    let (key, input) = (
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
        group.as_ptr().cast(),
    );
    // SAFETY: as above, and the input's pointer and size are of one array.
    let sub_group_size = as_number(&query(|size, out, needed| unsafe {
        cl!(
            runtime,
            clGetKernelSubGroupInfo(
                kernel,
                device,
                key,
                size_of_val(&group),
                input,
                size,
                out,
                needed
            )
        )
    }));
    KernelTraits {
        local_memory_size: number(CL_KERNEL_LOCAL_MEM_SIZE),
        private_memory_size: number(CL_KERNEL_PRIVATE_MEM_SIZE),
        max_group_size,
        usual_group_size: u32::MAX,
        sub_group_size: signature
            .required_sub_group_size
            .unwrap_or((sub_group_size as u32).max(1)),
    }
}

/// Arguments live on an OpenCL kernel, so each lane that launches this one needs its own instance.
pub struct CpuKernel {
    idle: Mutex<Vec<Owned>>,
    program: CpuProgram,
    name: CString,
}

impl CpuKernel {
    pub fn take(&self) -> Result<Owned, String> {
        if let Some(instance) = self.idle.lock().pop() {
            return Ok(instance);
        }
        let CpuProgram { runtime, program } = &self.program;
        // SAFETY: the program is live and the name is a C string.
        runtime.own(
            "clCreateKernel",
            runtime.table.clReleaseKernel,
            |status| unsafe {
                cl!(
                    runtime,
                    clCreateKernel(program.raw, self.name.as_ptr(), status)
                )
            },
        )
    }

    pub fn put_back(&self, instance: Owned) {
        self.idle.lock().push(instance);
    }
}
