//! Builds, links and queries Level Zero modules.
//!
//! Invariant: a build log is copied and destroyed before the build or link returns. The exception
//! is a failed build while the loader wraps handles; see `wrapping.rs`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;

use level_zero_sys::*;

use crate::api::text;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, optional};
use crate::memory::Address;
use crate::owned::{Native, Owned};
use crate::wrapping;

/// One piece of code to build.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub code: &'a [u8],
    pub flags: &'a CStr,
    /// Specialisation constants by id. A value that is too short is padded with zeros.
    pub constants: &'a BTreeMap<u32, Box<[u8]>>,
}

/// The outcome of a build or link. The log's handle is already destroyed.
pub struct Build<T> {
    pub result: Result<T>,
    pub log: String,
}

pub struct Module {
    pub(crate) raw: Owned<_ze_module_handle_t>,
    _context: Context,
}

/// Copies a log's text and destroys its handle.
fn take_log(handle: ze_module_build_log_handle_t) -> String {
    let read = |log: Owned<_ze_module_build_log_handle_t>| -> Result<String> {
        // SAFETY: the array is as long as the size says.
        Ok(text(&unsafe {
            enumerate!(zeModuleBuildLogGetString(log.get()), 0)
        }))
    };
    Owned::left_by_call(handle)
        .map_or(Ok(String::new()), read)
        .unwrap_or_else(|error| format!("no log: {error}"))
}

impl Module {
    /// Builds `inputs` into one module. More than one needs the module-program extension.
    ///
    /// # Panics
    /// If there are no inputs.
    pub fn build(
        context: &Context,
        device: Device,
        format: ze_module_format_t,
        inputs: &[Input],
    ) -> Build<Self> {
        let ids: Vec<Vec<u32>> = inputs
            .iter()
            .map(|input| input.constants.keys().copied().collect())
            .collect();
        // The driver reads as many bytes as the SPIR-V declares for a constant, which is at most
        // eight.
        let pad = |input: &Input| {
            Vec::from_iter(
                input
                    .constants
                    .values()
                    .map(|it| [it, &[0; 8][..]].concat()),
            )
        };
        let padded = Vec::from_iter(inputs.iter().map(pad));
        let pointers = |values: &Vec<Vec<u8>>| values.iter().map(|it| it.as_ptr().cast()).collect();
        let mut values: Vec<Vec<*const c_void>> = padded.iter().map(pointers).collect();
        let constants: Vec<_> = (ids.iter().zip(&mut values))
            .map(|(ids, values)| ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: ids.as_ptr(),
                pConstantValues: values.as_mut_ptr(),
            })
            .collect();
        // The validation layer reads the first id even when the count is zero.
        let or_null = |set: &ze_module_constants_t| {
            if set.numConstants == 0 {
                ptr::null()
            } else {
                ptr::from_ref(set)
            }
        };
        let mut constants: Vec<_> = constants.iter().map(or_null).collect();
        let sizes: Vec<_> = inputs.iter().map(|input| input.code.len()).collect();
        let mut codes: Vec<_> = inputs.iter().map(|input| input.code.as_ptr()).collect();
        let mut flags: Vec<_> = inputs.iter().map(|input| input.flags.as_ptr()).collect();

        let mut desc = tagged!(
            ze_module_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: format,
            inputSize: sizes[0],
            pInputModule: codes[0],
            pBuildFlags: flags[0],
            pConstants: constants[0],
        );
        let several = tagged!(
            ze_module_program_exp_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
            count: inputs.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: codes.as_mut_ptr(),
            pBuildFlags: flags.as_mut_ptr(),
            pConstants: constants.as_mut_ptr(),
        );
        if inputs.len() > 1 {
            desc.pNext = (&raw const several).cast();
        }

        let (mut module, mut log) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the descriptor, all that it points to, and the outputs are live.
        let created = unsafe {
            call!(zeModuleCreate(
                context.raw(),
                device.raw(),
                &raw const desc,
                &raw mut module,
                &raw mut log
            ))
        };
        let log = match &created {
            // Any call on this log would crash the loader (see `wrapping.rs`), so it is leaked.
            Err(error) if wrapping::is_on() && !log.is_null() => format!(
                "{error}. With several drivers, the Level Zero loader cannot pass on the log of a \
                 failed build; to see it, name the GPU's driver alone in ZE_ENABLE_ALT_DRIVERS"
            ),
            _ => take_log(log),
        };
        // Even a failed build may return a module, which must be destroyed.
        let module = Owned::left_by_call(module);
        let result = created.and_then(|()| {
            let raw = module.ok_or_else(|| {
                crate::error::Error::of_call("zeModuleCreate", ZE_RESULT_ERROR_UNKNOWN)
            })?;
            Ok(Self {
                raw,
                _context: context.clone(),
            })
        });
        Build { result, log }
    }

    /// Resolves the modules' imports against each other's exports. A module then needs those whose
    /// exports it uses. Two links at a time must have no module in common.
    pub fn link<'a>(modules: impl IntoIterator<Item = &'a Self>) -> Build<()> {
        let mut handles = Vec::from_iter(modules.into_iter().map(|module| module.raw.get()));
        let (count, first) = (handles.len() as u32, handles.as_mut_ptr());
        let mut log = ptr::null_mut();
        // SAFETY: the modules and the output are live.
        let result = unsafe { call!(zeModuleDynamicLink(count, first, &raw mut log)) };
        Build {
            result,
            log: take_log(log),
        }
    }

    pub fn adopt(context: &Context, native: Native<Self>) -> Self {
        Self {
            raw: Owned::adopt(native),
            _context: context.clone(),
        }
    }

    pub fn native(&self) -> usize {
        self.raw.get() as usize
    }

    pub fn has_imports(&self) -> Result<bool> {
        let mut properties = tagged!(ze_module_properties_t, ZE_STRUCTURE_TYPE_MODULE_PROPERTIES);
        // SAFETY: the output is live and tagged.
        optional(unsafe { call!(zeModuleGetProperties(self.raw.get(), &raw mut properties)) })?;
        Ok(properties.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS.0 != 0)
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the array is as long as the size says.
        Ok(unsafe { enumerate!(zeModuleGetNativeBinary(self.raw.get()), 0) })
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        // SAFETY: the array is as long as the count says, and the names live as long as the module.
        unsafe {
            let names = enumerate!(zeModuleGetKernelNames(self.raw.get()), ptr::null());
            Ok(names
                .into_iter()
                .map(|name| CStr::from_ptr(name).to_owned())
                .collect())
        }
    }

    /// The address and size of a global variable.
    pub fn global(&self, name: &CStr) -> Result<(Address, usize)> {
        let (mut size, mut pointer) = (0, ptr::null_mut());
        // SAFETY: the name is a C string, and the outputs are live.
        unsafe {
            call!(zeModuleGetGlobalPointer(
                self.raw.get(),
                name.as_ptr(),
                &raw mut size,
                &raw mut pointer
            ))?;
            Ok((Address::new(pointer), size))
        }
    }

    /// Returns the address of a function on the device.
    pub fn function(&self, name: &CStr) -> Result<u64> {
        let mut pointer = ptr::null_mut();
        // SAFETY: the name is a C string and the output is live.
        unsafe {
            call!(zeModuleGetFunctionPointer(
                self.raw.get(),
                name.as_ptr(),
                &raw mut pointer
            ))
        }?;
        Ok(pointer as u64)
    }
}
