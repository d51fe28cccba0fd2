//! Translates SPIR-V, compiles it, and loads the result.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use cudarc::driver::sys::CUfunction_attribute::{self, *};
use zepi_spirv::Signature;
use zepi_translator::nvrtc::Compiler;
use zepi_translator::{
    DEFAULT_SUB_GROUP_SIZE, Input, Kernel, LOCAL_ALIGNMENT, MAX_GROUP_SIZE, Translation, translate,
    translate_for_any_range,
};

use super::api::{Failed, Handle, cu, cu_get};
use super::gpu::{DeferredFree, Gpu, LOCAL_RESERVE};
use super::memory;
use super::relaunch::Relauncher;
use crate::backend::flags::{common_name, words};
use crate::backend::interface::{BuildInput, Program};
use crate::backend::properties::KernelAttributes;
use crate::backend::work::{Launch, Resource};
use crate::diagnostic::error::{Result, failure};

/// The most threads along a block's third axis.
const MAX_BLOCK_DEPTH: u32 = 64;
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

    /// Like [`Loaded::function`], for one that may use all shared memory. CUDA's default is 48 KiB.
    fn kernel(&self, symbol: &str) -> Result<Handle, Failed> {
        let (_context, function) = (self.gpu.enter()?, self.function(symbol)?);
        let declared = self.attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let spare = (self.gpu.properties.local_memory_size + LOCAL_RESERVE)
            .saturating_sub(declared.next_multiple_of(LOCAL_ALIGNMENT));
        let key = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        unsafe { cu!(cuFuncSetAttribute(function, key, spare)) }.map(|()| function)
    }

    fn attribute(&self, function: Handle, key: CUfunction_attribute) -> Result<u32, Failed> {
        let _context = self.gpu.enter()?;
        // SAFETY: the output is live, and the function's module is loaded.
        unsafe { cu_get!(cuFuncGetAttribute(key, function)) }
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
    code: Arc<Code>,
    kernels: HashMap<String, Kernel>,
    globals: HashMap<String, String>,
}

/// A kernel with its own code, or a build log.
type Compiled = Result<(Loaded, Handle), String>;

struct Code {
    loaded: Loaded,
    sources: Vec<Arc<BuildInput>>,
    /// By the kernel's name, the code and function from `translate_for_any_range`.
    for_any_range: HashMap<String, OnceLock<Compiled>>,
}

/// Its alignment keeps it off the cache line of its `Arc`'s count, which every launch changes.
pub struct CudaKernel {
    /// It is dropped before `code`. The issuer's thread writes it, so it has its own cache line.
    pub relauncher: CachePadded<Relauncher>,
    code: Arc<Code>,
    name: String,
    function: Handle,
    /// The most work-items in a group for which the function's registers suffice.
    max_group_size: u32,
    /// The dynamic shared memory that precedes the local arguments.
    pub dynamic_local_size: u32,
    pub prints: bool,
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

fn inputs_of(sources: &[Arc<BuildInput>]) -> Vec<Input<'_>> {
    let inputs = sources.iter().map(|source| Input {
        spirv: &source.spirv,
        constants: &source.constants,
    });
    inputs.collect()
}

/// # Safety
/// `to` is the address of eight bytes of a global.
unsafe fn store_pointer(to: usize, value: u64) -> Result<(), String> {
    // SAFETY: as the caller promises.
    unsafe { memory::copy_now(to, (&raw const value).addr(), size_of_val(&value), to) }
        .map_err(|error| error.text)
}

/// The error is a build log.
pub fn build(gpu: &'static Gpu, sources: &[Arc<BuildInput>]) -> Result<CudaProgram, String> {
    let Translation {
        source,
        kernels,
        globals,
        relocations,
        ..
    } = translate(&inputs_of(sources))?;
    let most = gpu.properties.local_memory_size;
    if let Some((name, kernel)) = kernels.iter().find(|it| it.1.local_sizes.total > most) {
        let size = kernel.local_sizes.total;
        return Err(format!(
            "kernel {name} declares {size} bytes of local memory, and the device has {most}"
        ));
    }
    let loaded = Loaded::compile(gpu, &source, &options_for(sources))?;
    for relocation in relocations {
        let ((holder, at), (target, offset)) = (relocation.location, relocation.target);
        let value = (loaded.global(&target)? as u64).wrapping_add(offset);
        // SAFETY: the translator places a whole pointer inside its global.
        unsafe { store_pointer(loaded.global(&holder)? + at, value) }?;
    }
    let code = Arc::new(Code {
        loaded,
        sources: sources.into(),
        for_any_range: kernels
            .keys()
            .map(|name| (name.clone(), OnceLock::new()))
            .collect(),
    });
    Ok(CudaProgram {
        code,
        kernels,
        globals,
    })
}

impl CudaKernel {
    pub fn gpu(&self) -> &'static Gpu {
        self.code.loaded.gpu
    }

    fn fits(&self, launch: &Launch) -> bool {
        let [x, y, z] = launch.group_size;
        z <= MAX_BLOCK_DEPTH
            && x * y * z <= self.max_group_size
            && launch.offset == [0; 3]
            && launch.group_count[0] <= i32::MAX as u32
    }

    pub fn is_compiled_for(&self, launch: &Launch) -> bool {
        self.fits(launch) || self.code.for_any_range[&self.name].get().is_some()
    }

    /// Returns the function and the block for a launch. This may compile the kernel again.
    pub fn function_for(&self, launch: &Launch) -> Result<(Handle, [u32; 3]), String> {
        if self.fits(launch) {
            return Ok((self.function, launch.group_size));
        }
        let compiled =
            self.code.for_any_range[&self.name].get_or_init(|| self.compile_for_any_range());
        let (_, function) = compiled.as_ref()?;
        Ok((*function, [launch.group_size.iter().product(), 1, 1]))
    }

    fn compile_for_any_range(&self) -> Compiled {
        let Code {
            loaded: first,
            sources,
            ..
        } = &*self.code;
        let translation = translate_for_any_range(&inputs_of(sources), &self.name)?;
        let loaded = Loaded::compile(first.gpu, &translation.source, &options_for(sources))?;
        for symbol in &translation.variables {
            // SAFETY: the translator has declared it as a pointer.
            unsafe { store_pointer(loaded.global(symbol)?, first.global(symbol)? as u64) }?;
        }
        let function = loaded.kernel(&translation.kernels[&self.name].symbol)?;
        Ok((loaded, function))
    }
}

impl CudaProgram {
    fn find_kernel(&self, signature: &Signature) -> Result<(CudaKernel, KernelAttributes), String> {
        let kernel = (self.kernels.get(&signature.name)).ok_or("it was not translated")?;
        let function = self.code.loaded.kernel(&kernel.symbol)?;
        let attribute = |key| self.code.loaded.attribute(function, key);
        let required = signature
            .required_group_size
            .map(|it| it.into_iter().fold(1, u32::saturating_mul));
        let attributes = KernelAttributes {
            local_memory_size: kernel.local_sizes.total,
            private_memory_size: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            max_group_size: MAX_GROUP_SIZE.min(required.unwrap_or(u32::MAX)),
            usual_group_size: USUAL_GROUP_SIZE,
            sub_group_size: signature
                .required_sub_group_size
                .unwrap_or(DEFAULT_SUB_GROUP_SIZE),
        };
        let kernel = CudaKernel {
            relauncher: CachePadded::default(),
            code: self.code.clone(),
            name: signature.name.clone(),
            function,
            max_group_size: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            dynamic_local_size: kernel.local_sizes.dynamic,
            prints: kernel.calls_printf,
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
        self.code.loaded.global(self.globals.get(name)?).ok()
    }

    fn function_address(&self, _: &str) -> Option<usize> {
        None
    }

    /// It is empty, since the compiler has a cache of its own.
    fn binary(&self) -> Vec<u8> {
        Vec::new()
    }
}
