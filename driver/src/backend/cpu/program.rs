//! Builds OpenCL programs from SPIR-V, and creates their kernels.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;
use zepi_spirv::checks::CheckFunctions;
use zepi_spirv::{Module, Signature};

use super::extensions;
use super::runtime::{self, Failed, MAX_GROUP_SIZE, Owned, Runtime, as_number, as_text, check, cl};
use crate::backend::flags::{common_name, words};
use crate::backend::interface::{BuildInput, Program};
use crate::backend::properties::KernelAttributes;
use crate::backend::source_lines::{CheckedKernel, SourceLines};
use crate::backend::work::Resource;
use crate::diagnostic::error::{Result, failure};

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
fn translate(flags: &str, needs_optimizer: bool) -> CString {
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
    let options = options.filter(|it| !needs_optimizer || it != "-cl-opt-disable");
    CString::new(options.collect::<Vec<_>>().join(" ")).unwrap_or_default()
}

pub struct CpuProgram {
    program: Arc<Owned>,
    flat_kernels: HashSet<String>,
    /// `None` unless it is instrumented.
    lines: Option<Arc<SourceLines>>,
    sub_group_size: Option<u32>,
}

/// The error is the build log.
pub fn build(
    sub_group_size: Option<u32>,
    checks: Option<&CheckFunctions>,
    sources: &[Arc<BuildInput>],
    compiled: Option<&[u8]>,
) -> Result<CpuProgram, String> {
    let (mut flat_kernels, mut needs_optimizer) = (HashSet::new(), false);
    for source in sources.iter().filter(|it| !it.spirv.is_empty()) {
        let module = zepi_spirv::parse(&source.spirv)?;
        flat_kernels.extend(zepi_spirv::passes::flat_kernels(&module));
        needs_optimizer |= zepi_spirv::passes::needs_optimizer(&module);
    }
    let options = |source: &BuildInput| translate(&source.flags, needs_optimizer);
    let load = |number: usize| {
        let mut module = prepare(&sources[number], sub_group_size, checks.is_some())?;
        if let Some(functions) = checks {
            zepi_spirv::passes::instrument(&mut module, number)?;
            zepi_spirv::passes::disable_vectorizer(&mut module);
            zepi_spirv::passes::bind_checks(&mut module, functions);
        }
        load(&sources[number], &module)
    };
    let program = match (compiled.and_then(|binary| reload(binary).ok()), sources) {
        (Some(program), _) => program,
        (None, [source]) => build_one(load(0)?, &options(source))?,
        (None, _) => {
            let objects = (sources.iter().enumerate())
                .map(|(number, it)| compile(load(number)?, &options(it)));
            link(&objects.collect::<Result<Vec<_>, _>>()?)?
        }
    };
    let lines = checks.map(|_| {
        let sources = sources.to_vec();
        SourceLines::new(move || {
            sources
                .iter()
                .flat_map(|it| prepare(it, sub_group_size, true))
                .collect()
        })
    });
    Ok(CpuProgram {
        program: Arc::new(program),
        flat_kernels,
        lines: lines.map(Arc::new),
        sub_group_size,
    })
}

fn prepare(
    source: &BuildInput,
    sub_group_size: Option<u32>,
    is_checked: bool,
) -> Result<Module, String> {
    let mut module = zepi_spirv::parse(&source.spirv)?;
    zepi_spirv::passes::prepare_for_cpu(&mut module, sub_group_size)?;
    if is_checked {
        zepi_spirv::passes::split_block_accesses(&mut module);
    }
    Ok(module)
}

fn load(source: &BuildInput, module: &Module) -> Result<Owned, String> {
    (source.interface.extensions.iter()).try_for_each(|it| extensions::check(it))?;
    let (context, spirv) = (runtime::get().context, module.assemble());
    let (code, size) = (spirv.as_ptr().cast(), size_of_val(&spirv[..]));
    // SAFETY: each pointer and size are of one slice.
    unsafe {
        let program = cl!(create clCreateProgramWithIL(context, code, size), clReleaseProgram)?;
        for (id, value) in &source.constants {
            let (size, value) = (value.len(), value.as_ptr().cast());
            cl!(check clSetProgramSpecializationConstant(program.raw, *id, size, value))?;
        }
        Ok(program)
    }
}

pub fn reload(binary: &[u8]) -> Result<Owned, String> {
    let Runtime {
        context, device, ..
    } = runtime::get();
    let (size, mut code) = (binary.len(), binary.as_ptr());
    // SAFETY: each array has one entry, and the binary's pointer and size are of one slice.
    let program = unsafe {
        cl!(create clCreateProgramWithBinary(*context, 1, device, &size, &mut code, null_mut()),
            clReleaseProgram)
    };
    build_one(program?, c"")
}

fn build_one(program: Owned, options: &CStr) -> Result<Owned, String> {
    let raw = program.raw;
    // SAFETY: the program is live and the options are a C string.
    let outcome =
        unsafe { cl!(check clBuildProgram(raw, 0, null(), options.as_ptr(), None, null_mut())) };
    with_log(program, outcome)
}

fn compile(program: Owned, options: &CStr) -> Result<Owned, String> {
    let raw = program.raw;
    // SAFETY: the program is live and the options are a C string.
    let outcome = unsafe {
        cl!(check clCompileProgram(
            raw, 0, null(), options.as_ptr(), 0, null(), null_mut(), None, null_mut()
        ))
    };
    with_log(program, outcome)
}

fn link(objects: &[Owned]) -> Result<Owned, String> {
    let inputs = Vec::from_iter(objects.iter().map(|object| object.raw));
    let (runtime, count, inputs) = (runtime::get(), inputs.len() as u32, inputs.as_ptr());
    // A failed link still returns a program, for its log, so the status is checked separately.
    let mut status = CL_SUCCESS;
    // SAFETY: the pointer and count are of one slice of live programs.
    let program = runtime.own("clLinkProgram", runtime.table.clReleaseProgram, |_| unsafe {
cl!(raw clLinkProgram(
            runtime.context, 0, null(), c"".as_ptr(), count, inputs, None, null_mut(), &mut status
        ))
});
    with_log(program?, check(status, "clLinkProgram"))
}

/// Returns the program, or adds its build log to the error.
pub fn with_log(program: Owned, outcome: Result<(), Failed>) -> Result<Owned, String> {
    let Err(problem) = outcome.map_err(String::from) else {
        return Ok(program);
    };
    let device = runtime::get().device;
    // SAFETY: the program is live, or null, which OpenCL refuses.
    let log =
        unsafe { cl!(query clGetProgramBuildInfo(program.raw, device, CL_PROGRAM_BUILD_LOG)) };
    Err(format!("{problem}\n{}", as_text(&log)))
}

/// Calls `get` with the device and the name as a C string, unless the runtime has been torn down.
fn address_of(
    name: &str,
    get: impl FnOnce(cl_device_id, *const c_char, &mut usize) -> cl_int,
) -> Option<usize> {
    let (runtime, name, mut address) = (runtime::get(), CString::new(name).ok()?, 0);
    runtime.check_open().ok()?;
    (get(runtime.device, name.as_ptr(), &mut address) == CL_SUCCESS && address != 0)
        .then_some(address)
}

impl Program for CpuProgram {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelAttributes)> {
        let mut kernel = CpuKernel {
            checked: None,
            idle: Mutex::default(),
            program: self.program.clone(),
            is_flat: self.flat_kernels.contains(&signature.name),
            name: CString::new(signature.name.as_str()).unwrap_or_default(),
        };
        let instance = kernel.take().map_err(String::from);
        let instance =
            instance.map_err(|why| failure!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "{why}"))?;
        let attributes = read_properties(&instance, signature, self.sub_group_size);
        kernel.put_back(instance);
        kernel.checked = self.lines.clone().map(|lines| {
            Arc::new(CheckedKernel {
                mangled_name: signature.name.clone(),
                lines,
                private_memory_size: attributes.private_memory_size as usize,
            })
        });
        Ok((Arc::new(kernel), attributes))
    }

    fn global_address(&self, name: &str) -> Option<usize> {
        let get = runtime::get().get_global?;
        // SAFETY: the program is live, the name is a C string and the outputs are live.
        address_of(name, |device, name, out| unsafe {
            get(device, self.program.raw, name, &mut 0, out)
        })
    }

    fn function_address(&self, name: &str) -> Option<usize> {
        let get = runtime::get().get_function?;
        // SAFETY: the program is live, the name is a C string and the output is live.
        address_of(name, |device, name, out| unsafe {
            get(device, self.program.raw, name, out)
        })
    }

    fn binary(&self) -> Vec<u8> {
        binary_of(&self.program)
    }
}

pub fn binary_of(program: &Owned) -> Vec<u8> {
    if runtime::get().check_open().is_err() {
        return Vec::new();
    }
    // SAFETY: the program has one device, whose buffer gets the size that was just reported.
    unsafe {
        let size = cl!(query clGetProgramInfo(program.raw, CL_PROGRAM_BINARY_SIZES));
        let mut binary = vec![0_u8; as_number(&size) as usize];
        let mut buffers = [binary.as_mut_ptr()];
        let (key, size, out) = (
            CL_PROGRAM_BINARIES,
            size_of_val(&buffers),
            buffers.as_mut_ptr(),
        );
        let outcome = cl!(check clGetProgramInfo(program.raw, key, size, out.cast(), null_mut()));
        outcome.map_or(Vec::new(), |()| binary)
    }
}

fn read_properties(
    kernel: &Owned,
    signature: &Signature,
    usual_size: Option<u32>,
) -> KernelAttributes {
    let (kernel, device) = (kernel.raw, runtime::get().device);
    // SAFETY: the kernel is live.
    let info = |key| unsafe { cl!(query clGetKernelWorkGroupInfo(kernel, device, key)) };
    let number = |key| as_number(&info(key)) as u32;
    let max_group_size = number(CL_KERNEL_WORK_GROUP_SIZE).clamp(1, MAX_GROUP_SIZE);
    let group = (signature.required_group_size).unwrap_or([max_group_size, 1, 1]);
    let group = group.map(|it| it as usize);
    let (key, size) = (
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
        size_of_val(&group),
    );
    // SAFETY: the kernel is live, and the input's pointer and size are of one array.
    let answer = unsafe {
        cl!(query clGetKernelSubGroupInfo(kernel, device, key, size, group.as_ptr().cast()))
    };
    let sub_group_size = usual_size.unwrap_or(as_number(&answer) as u32).max(1);
    KernelAttributes {
        local_memory_size: number(CL_KERNEL_LOCAL_MEM_SIZE),
        private_memory_size: number(CL_KERNEL_PRIVATE_MEM_SIZE),
        max_group_size,
        usual_group_size: u32::MAX,
        sub_group_size: signature.required_sub_group_size.unwrap_or(sub_group_size),
    }
}

/// Arguments are stored on an OpenCL kernel, so each thread that launches this one at the same time
/// needs an instance of its own.
pub struct CpuKernel {
    idle: Mutex<Vec<Owned>>,
    program: Arc<Owned>,
    name: CString,
    /// It is launched with each work-group as a single row.
    pub is_flat: bool,
    pub checked: Option<Arc<CheckedKernel>>,
}

impl CpuKernel {
    pub fn take(&self) -> Result<Owned, Failed> {
        if let Some(instance) = self.idle.lock().pop() {
            return Ok(instance);
        }
        // SAFETY: the program is live and the name is a C string.
        unsafe { cl!(create clCreateKernel(self.program.raw, self.name.as_ptr()), clReleaseKernel) }
    }

    pub fn put_back(&self, instance: Owned) {
        self.idle.lock().push(instance);
    }
}
