//! Translates SPIR-V, compiles it, and loads the result.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUfunction_attribute::*;
use zepi_spirv::{Parameter, Signature};
use zepi_translator::nvrtc::Compiler;
use zepi_translator::{DEFAULT_SUB_GROUP_SIZE, Input, Translation, translate};

use super::api::{Failed, Handle, cu, cu_get};
use super::gpu::{DeferredFree, Gpu, LOCAL_PADDING};
use super::memory;
use crate::backend::flags::{common_name, words};
use crate::backend::interface::{BuildInput, Program};
use crate::backend::properties::KernelAttributes;
use crate::backend::work::Resource;
use crate::diagnostic::error::{Result, failure};

/// The alignment of the local memory that a launch adds to a kernel's own.
pub const LOCAL_ALIGNMENT: u32 = 128;
/// Larger groups leave too few groups on a multiprocessor to hide latency well.
const USUAL_GROUP_SIZE: u32 = 256;

pub static COMPILER: OnceLock<Compiler> = OnceLock::new();

/// Compiled code on a GPU.
pub struct Loaded {
    gpu: &'static Gpu,
    module: Handle,
    size: usize,
}

impl Loaded {
    /// The error is a build log.
    pub fn compile(gpu: &'static Gpu, source: &str, options: &[&str]) -> Result<Self, String> {
        let compiler = COMPILER.get().expect("the backend has started");
        let code = compiler.compile(source, gpu.architecture, options)?;
        let _context = gpu.enter()?;
        gpu.free_deferred_if_idle();
        // SAFETY: the output is live, and the code is NVRTC's, whole.
        let module = unsafe { cu_get!(cuModuleLoadData(code.as_ptr())) }?;
        let size = code.len();
        Ok(Self { gpu, module, size })
    }

    pub fn function(&self, symbol: &str) -> Result<Handle, Failed> {
        let (_context, symbol) = (self.gpu.enter()?, CString::new(symbol).unwrap_or_default());
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { cu_get!(cuModuleGetFunction(self.module, symbol.as_ptr())) }
    }

    fn global(&self, symbol: &str) -> Result<usize, Failed> {
        let (_context, symbol) = (self.gpu.enter()?, CString::new(symbol).unwrap_or_default());
        // SAFETY: as above.
        unsafe { cu_get!(cuModuleGetGlobal_v2(&mut 0, self.module, symbol.as_ptr())) }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.gpu
            .discard(DeferredFree::Module(self.module), self.size);
    }
}

pub struct CudaProgram {
    code: Arc<Loaded>,
    kernels: HashMap<String, String>,
    globals: HashMap<String, String>,
    prints: bool,
}

pub struct CudaKernel {
    pub function: Handle,
    pub prints: bool,
    _code: Arc<Loaded>,
}

/// NVRTC's options for the build flags that all the sources have. Others mean nothing here.
fn options_for(sources: &[Arc<BuildInput>]) -> Vec<&'static str> {
    let has = |source: &BuildInput, name: &str| {
        words(&source.flags).any(|it| common_name(it) == Some(name))
    };
    let known = [
        ("fast-relaxed-math", "--use_fast_math"),
        ("denorms-are-zero", "--ftz=true"),
    ];
    (known.into_iter())
        .filter(|(name, _)| sources.iter().all(|source| has(source, name)))
        .map(|(_, option)| option)
        .collect()
}

/// The error is a build log.
pub fn build(gpu: &'static Gpu, sources: &[Arc<BuildInput>]) -> Result<CudaProgram, String> {
    let inputs = sources.iter().map(|source| Input {
        spirv: &source.spirv,
        constants: &source.constants,
    });
    let Translation {
        source,
        kernels,
        globals,
        relocations,
        prints,
    } = translate(&Vec::from_iter(inputs))?;
    let code = Loaded::compile(gpu, &source, &options_for(sources))?;
    for relocation in relocations {
        let ((holder, at), (target, offset)) = (relocation.location, relocation.target);
        let value = (code.global(&target)? as u64).wrapping_add(offset);
        let to = code.global(&holder)? + at;
        // SAFETY: the translator places a whole pointer inside its global.
        unsafe { memory::copy_now(to, (&raw const value).addr(), size_of_val(&value), to) }
            .map_err(|error| error.text)?;
    }
    let code = Arc::new(code);
    Ok(CudaProgram {
        code,
        kernels,
        globals,
        prints,
    })
}

impl CudaProgram {
    fn find_kernel(&self, signature: &Signature) -> Result<(CudaKernel, KernelAttributes), String> {
        let symbol = (self.kernels.get(&signature.name)).ok_or("it was not translated")?;
        let (gpu, function) = (self.code.gpu, self.code.function(symbol)?);
        let _context = gpu.enter()?;
        // SAFETY: the output is live, and the function's module is loaded.
        let attribute = |key| unsafe { cu_get!(cuFuncGetAttribute(key, function)) };
        let local_memory_size =
            attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.next_multiple_of(LOCAL_ALIGNMENT);
        if signature.parameters.contains(&Parameter::Local) {
            // CUDA limits dynamic shared memory to 48 KiB unless this attribute is raised.
            let spare = (gpu.properties.local_memory_size + LOCAL_PADDING)
                .saturating_sub(local_memory_size);
            let key = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function's module is loaded.
            unsafe { cu!(cuFuncSetAttribute(function, key, spare)) }?;
        }
        let attributes = KernelAttributes {
            local_memory_size,
            private_memory_size: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            max_group_size: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            usual_group_size: USUAL_GROUP_SIZE,
            sub_group_size: signature
                .required_sub_group_size
                .unwrap_or(DEFAULT_SUB_GROUP_SIZE),
        };
        let kernel = CudaKernel {
            function,
            prints: self.prints,
            _code: self.code.clone(),
        };
        Ok((kernel, attributes))
    }
}

impl Program for CudaProgram {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelAttributes)> {
        let name = &signature.name;
        let (kernel, attributes) = self.find_kernel(signature).map_err(|why| {
            failure!(
                ZE_RESULT_ERROR_UNKNOWN,
                "kernel {name} cannot be loaded: {why}"
            )
        })?;
        Ok((Arc::new(kernel), attributes))
    }

    fn global_address(&self, name: &str) -> Option<usize> {
        self.code.global(self.globals.get(name)?).ok()
    }

    fn function_address(&self, _: &str) -> Option<usize> {
        None
    }

    /// It is empty, since the compiler has a cache of its own.
    fn binary(&self) -> Vec<u8> {
        Vec::new()
    }
}
