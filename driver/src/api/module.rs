//! Modules and build logs.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use level_zero_sys::*;

use super::argument::{
    Array, Capacity, Count, Desc, Properties, check_count, check_enum, slice_at, text_at,
};
use crate::config::Feature;
use crate::engine::Source;
use crate::error::{Result, failure, require};
use crate::handle::{Id, Ref, Shared};
use crate::object::context::{self, Context};
use crate::object::driver::{self, Device};
use crate::object::module::{self, BuildLog, LOGS, MODULES, Module};
use zepi_spirv as spirv;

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
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_SIZE,
                "a module of {size} bytes is over the limit of {MAX_MODULE_SIZE}"
            ));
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
    fn into_source(self) -> Result<Arc<Source>> {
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
        let flags = self
            .flags
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Arc::new(Source {
            spirv: self.code.to_vec(),
            interface,
            flags,
            constants,
        }))
    }
}

fn inputs<'a>(desc: &'a Desc<ze_module_desc_t>) -> Result<Vec<Input<'a>>> {
    let Some(program) = desc.extension::<ze_module_program_exp_desc_t>() else {
        // SAFETY: the pointers are the caller's.
        return Ok(vec![unsafe {
            Input::new(
                desc.pInputModule,
                desc.inputSize,
                desc.pBuildFlags,
                desc.pConstants,
            )
        }?]);
    };
    driver::need(Feature::ModuleProgram)?;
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
        let (codes, sizes) = (
            slice_at(program.pInputModules, count)?,
            slice_at(program.inputSizes, count)?,
        );
        let flags = slice_at(program.pBuildFlags, count).unwrap_or_default();
        let constants = slice_at(program.pConstants, count).unwrap_or_default();
        let input = |it: usize| {
            let flags = flags.get(it).copied().unwrap_or(desc.pBuildFlags);
            Input::new(
                codes[it],
                sizes[it],
                flags,
                constants.get(it).copied().unwrap_or_default(),
            )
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
        _ => Module::build(
            context,
            device,
            inputs
                .into_iter()
                .map(Input::into_source)
                .collect::<Result<_>>()?,
            None,
        ),
    }
}

/// Gives the caller a log, if it wants one, of a build or link that was tried.
fn write_log<T>(outcome: &Result<T>, out: Option<&mut ze_module_build_log_handle_t>) -> Result {
    let text = match outcome.as_ref().map_err(|error| error.detail.as_deref()) {
        Ok(_) => "",
        Err(Some(detail)) if detail.rule.is_none() => &detail.text,
        Err(_) => return Ok(()),
    };
    if let Some(out) = out {
        *out = LOGS.add(BuildLog(text.to_owned()))?.raw();
    }
    Ok(())
}

pub fn create(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_module_desc_t>,
    out: &mut ze_module_handle_t,
    log: Option<&mut ze_module_build_log_handle_t>,
) -> Result {
    let built = build(context.id, device, &desc);
    write_log(&built, log).inspect_err(|_| built.iter().for_each(|id| _ = MODULES.delete(*id)))?;
    *out = built?.raw();
    Ok(())
}

pub fn destroy(module: Shared<Module>) -> Result {
    module.destroy()
}

pub fn link(
    count: Count,
    modules: Array<ze_module_handle_t>,
    log: Option<&mut ze_module_build_log_handle_t>,
) -> Result {
    let modules = modules
        .objects::<Shared<Module>>(count)?
        .collect::<Result<Vec<_>>>()?;
    for module in &modules {
        context::check_same(modules[0].context, module.id, module.context.handle())?;
    }
    let linked = module::link(&modules);
    write_log(&linked, log)?;
    linked
}

pub fn native_binary(module: Shared<Module>, size: Capacity<usize>, out: Array<u8>) -> Result {
    let binary = module.native_binary()?;
    size.or_assume(binary.len()).reply(out, &binary)
}

pub fn global_pointer(
    module: Shared<Module>,
    name: &CStr,
    size: Option<&mut usize>,
    address: Option<&mut *mut c_void>,
) -> Result {
    let region = module.global(&name.to_string_lossy())?;
    if let Some(size) = size {
        *size = region.size;
    }
    if let Some(address) = address {
        *address = region.base as _;
    }
    Ok(())
}

pub fn function_pointer(module: Shared<Module>, name: &CStr, out: &mut *mut c_void) -> Result {
    *out = module.function_address(&name.to_string_lossy())? as _;
    Ok(())
}

pub fn kernel_names(
    module: Shared<Module>,
    count: Capacity<u32>,
    out: Array<*const c_char>,
) -> Result {
    count.reply(
        out,
        &module
            .kernel_names
            .iter()
            .map(|name| name.as_ptr())
            .collect::<Vec<_>>(),
    )
}

pub fn properties(module: Shared<Module>, mut out: Properties<ze_module_properties_t>) -> Result {
    out.flags = if module.has_imports() {
        ZE_MODULE_PROPERTY_FLAG_IMPORTS.0
    } else {
        0
    };
    Ok(())
}

pub fn destroy_log(log: Shared<BuildLog>) -> Result {
    LOGS.delete(log.id)
}

pub fn log_text(log: Shared<BuildLog>, size: Capacity<usize>, out: Array<c_char>) -> Result {
    size.reply_text(out, &log.0)
}
