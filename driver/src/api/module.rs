//! Modules and build logs.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use level_zero_sys::*;

use zepi_spirv as spirv;

use super::argument::{Array, check_count, check_enum, slice_at, text_at};
use super::chain::{Desc, Properties};
use super::output::{Capacity, OptionalOut, Out, OutArray, flag_if, write_optional};
use crate::backend::interface::BuildInput;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, failure, require};
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::{Ref, Shared};
use crate::object::context::Context;
use crate::object::module::{self, BuildLog, LOGS, MODULES, Module};
use crate::scheduler::lifetime;

const MAX_MODULE_SIZE: usize = 1 << 30;

/// One input of `zeModuleCreate`, as the caller's descriptor gives it.
struct Input<'a> {
    code: &'a [u8],
    flags: Option<&'a CStr>,
    /// Each constant's id, and where its value is. Only the SPIR-V says how long that is.
    constants: Vec<(u32, *const c_void)>,
}

impl Input<'_> {
    /// # Safety
    /// The pointers are null, or as `ze_module_desc_t` describes them.
    unsafe fn new(
        code: *const u8,
        size: usize,
        flags: *const c_char,
        constants: *const ze_module_constants_t,
    ) -> Result<Self> {
        require!(
            size != 0,
            Value,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "the module is empty"
        );
        if size > MAX_MODULE_SIZE {
            fail!(
                ZE_RESULT_ERROR_INVALID_SIZE,
                "a module of {size} bytes is over the limit of {MAX_MODULE_SIZE}"
            );
        }
        // SAFETY: as the caller promises.
        unsafe {
            let constants = constants.as_ref().copied().unwrap_or_default();
            let count = constants.numConstants as usize;
            check_count(count)?;
            let ids = slice_at(constants.pConstantIds, count)?.iter().copied();
            let values = slice_at(constants.pConstantValues, count)?.iter().copied();
            Ok(Self {
                code: slice_at(code, size)?,
                flags: text_at(flags),
                constants: ids.zip(values).collect(),
            })
        }
    }

    /// Constants that the module does not have are ignored.
    fn into_source(self) -> Result<Arc<BuildInput>> {
        let interface = spirv::read(self.code).map_err(|problem| {
            failure!(
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                "the input is not valid SPIR-V: {problem}"
            )
        })?;
        let mut constants = Vec::new();
        for (id, value) in self.constants {
            if let Some(&size) = interface.constant_sizes.get(&id) {
                // SAFETY: the caller's value has the type of the constant that it is for.
                constants.push((id, unsafe { slice_at(value.cast::<u8>(), size) }?.to_vec()));
            }
        }
        let flags = self.flags.unwrap_or_default().to_string_lossy().into();
        Ok(Arc::new(BuildInput {
            spirv: self.code.to_vec(),
            interface,
            flags,
            constants,
        }))
    }
}

fn inputs<'a>(desc: &'a Desc<ze_module_desc_t>) -> Result<Vec<Input<'a>>> {
    let Some(program) = desc.extension::<ze_module_program_exp_desc_t>() else {
        let (code, size) = (desc.pInputModule, desc.inputSize);
        // SAFETY: the pointers are the caller's.
        let input = unsafe { Input::new(code, size, desc.pBuildFlags, desc.pConstants) };
        return Ok(vec![input?]);
    };
    driver::need(Features::MODULE_PROGRAM)?;
    let count = program.count as usize;
    require!(
        count != 0,
        Value,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "there is no module to link"
    );
    check_count(count)?;
    // SAFETY: the pointers are the caller's, and each array is null or has `count` entries.
    unsafe {
        let codes = slice_at(program.pInputModules, count)?;
        let sizes = slice_at(program.inputSizes, count)?;
        let flags = slice_at(program.pBuildFlags, count).unwrap_or_default();
        let constants = slice_at(program.pConstants, count).unwrap_or_default();
        let input = |it: usize| {
            let flags = flags.get(it).copied().unwrap_or(desc.pBuildFlags);
            let constants = constants.get(it).copied().unwrap_or_default();
            Input::new(codes[it], sizes[it], flags, constants)
        };
        (0..count).map(input).collect()
    }
}

fn build(context: Id, device: &'static Device, desc: &Desc<ze_module_desc_t>) -> Result<Id> {
    check_enum("module format", desc.format.0, ZE_MODULE_FORMAT_NATIVE.0)?;
    let inputs = inputs(desc)?;
    match (desc.format, &inputs[..]) {
        (ZE_MODULE_FORMAT_NATIVE, [input]) => Module::load(context, device, input.code),
        (ZE_MODULE_FORMAT_NATIVE, _) => Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "native binaries cannot be linked statically"
        )),
        _ => {
            let sources = inputs.into_iter().map(Input::into_source);
            Module::build(context, device, sources.collect::<Result<_>>()?, None)
        }
    }
}

/// Creates a build log, if the caller asked for one and the build or link was attempted.
fn write_log<T>(outcome: &Result<T>, out: OptionalOut<ze_module_build_log_handle_t>) -> Result {
    let text = match outcome
        .as_ref()
        .map_err(|error| error.diagnostic.as_deref())
    {
        Ok(_) => "",
        Err(Some(detail)) if detail.rule.is_none() => &detail.text,
        Err(_) => return Ok(()),
    };
    out.map_or(Ok(()), |out| {
        out.write(LOGS.add(BuildLog(text.to_owned()))?.raw())
    })
}

pub fn create(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_module_desc_t>,
    out: Out<ze_module_handle_t>,
    log: OptionalOut<ze_module_build_log_handle_t>,
) -> Result {
    let built = build(context.id, device, &desc);
    let undo = |id: &Id| _ = lifetime::destroy_boxed(&MODULES, *id);
    write_log(&built, log).inspect_err(|_| built.iter().for_each(undo))?;
    out.write(built?.raw())
}

pub fn destroy(module: Shared<Module>) -> Result {
    module.destroy()
}

pub fn link(
    count: u32,
    modules: Array<ze_module_handle_t>,
    log: OptionalOut<ze_module_build_log_handle_t>,
) -> Result {
    // SAFETY: `count` is the array's length.
    let modules = unsafe { modules.objects::<Shared<Module>>(count) }?;
    for module in &modules {
        module
            .id
            .check_context(module.context.handle(), modules[0].context)?;
    }
    let linked = module::link(&modules);
    write_log(&linked, log)?;
    linked
}

pub fn native_binary(module: Shared<Module>, size: Capacity<usize>, out: OutArray<u8>) -> Result {
    let binary = module.native_binary()?;
    // SAFETY: by the specification, a buffer with a size of zero is large enough for the binary.
    unsafe { size.or_assume(&out, binary.len()) }.reply(out, binary.iter().copied())
}

pub fn global_pointer(
    module: Shared<Module>,
    name: &CStr,
    size: OptionalOut<usize>,
    address: OptionalOut<*mut c_void>,
) -> Result {
    let region = module.global(&name.to_string_lossy())?;
    write_optional(size, region.size)?;
    write_optional(address, region.base as _)
}

pub fn function_pointer(module: Shared<Module>, name: &CStr, out: Out<*mut c_void>) -> Result {
    out.write(module.function_address(&name.to_string_lossy())? as _)
}

pub fn kernel_names(
    module: Shared<Module>,
    count: Capacity<u32>,
    out: OutArray<*const c_char>,
) -> Result {
    count.reply(out, module.kernel_names.iter().map(|name| name.as_ptr()))
}

pub fn properties(module: Shared<Module>, mut out: Properties<ze_module_properties_t>) -> Result {
    out.flags = flag_if(module.has_imports(), ZE_MODULE_PROPERTY_FLAG_IMPORTS.0);
    Ok(())
}

pub fn destroy_log(log: Shared<BuildLog>) -> Result {
    lifetime::destroy_boxed(&LOGS, log.id)
}

pub fn log_text(log: Shared<BuildLog>, size: Capacity<usize>, out: OutArray<c_char>) -> Result {
    size.reply_text(out, &log.0)
}
