//! Building code into modules for one device.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use zepi_handles::Ref;
use zepi_loader::sys::{ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE};
use zepi_loader::{Input, Module};

use super::binary;
use crate::{Context, Device, Error, Kind, Result};

/// A driver's binaries, one for each module.
pub(super) type NativeModules = Vec<Box<[u8]>>;

#[derive(Clone)]
pub(super) enum Code {
    Spirv(Arc<[u8]>),
    /// Never empty. The first is also tried on devices that have none of their own.
    Native(Arc<Vec<(Ref<Device>, NativeModules)>>),
}

/// One input of a build.
#[derive(Clone)]
pub(super) struct Unit {
    pub code: Code,
    pub flags: CString,
    pub constants: BTreeMap<u32, Box<[u8]>>,
}

impl Unit {
    pub fn check(&self) -> Result<()> {
        match &self.code {
            Code::Spirv(code) => zepi_spirv::parse(code)
                .and_then(|module| zepi_spirv::validate_structure(&module))
                .map_err(|problem| error!(BuildFailed, "the code is not valid SPIR-V: {problem}")),
            Code::Native(_) => Ok(()),
        }
    }

    fn is_spirv(&self) -> bool {
        matches!(self.code, Code::Spirv(_))
    }

    fn pieces(&self, device: &Ref<Device>) -> Vec<&[u8]> {
        match &self.code {
            Code::Spirv(code) => vec![code],
            Code::Native(all) => {
                let (_, modules) = all
                    .iter()
                    .find(|(other, _)| other == device)
                    .unwrap_or(&all[0]);
                modules.iter().map(Box::as_ref).collect()
            }
        }
    }
}

pub(super) fn join_flags(first: &CStr, second: &CStr) -> CString {
    CString::new(
        [first.to_bytes(), second.to_bytes()]
            .join(&b' ')
            .trim_ascii(),
    )
    .unwrap_or_default()
}

/// A program as one device runs it: one module, or several that are linked dynamically.
pub(crate) struct Executable {
    pub modules: Vec<Arc<Module>>,
    pub device: Ref<Device>,
}

impl Executable {
    pub(super) fn of_module(device: &Ref<Device>, module: Module) -> Self {
        Self {
            modules: vec![Arc::new(module)],
            device: device.clone(),
        }
    }

    /// Gives the log too, whatever the result.
    pub(super) fn build(
        context: &Context,
        device: &Ref<Device>,
        units: &[Unit],
    ) -> (Result<Self>, String) {
        let mut log = String::new();
        let modules = Self::build_modules(context, device, units, &mut log);
        (
            modules.map(|modules| Self {
                modules: modules.into_iter().map(Arc::new).collect(),
                device: device.clone(),
            }),
            log,
        )
    }

    fn build_modules(
        context: &Context,
        device: &Ref<Device>,
        units: &[Unit],
        log: &mut String,
    ) -> Result<Vec<Module>> {
        units.iter().try_for_each(Unit::check)?;
        let together = units.iter().all(Unit::is_spirv)
            && (units.len() == 1 || context.platform().features.static_link);
        let wide = if device.needs_64_bit_offsets_flag() {
            c"-ze-opt-greater-than-4GB-buffer-required"
        } else {
            c""
        };
        let added = join_flags(
            wide,
            if together {
                c""
            } else {
                c"-library-compilation"
            },
        );
        let flags: Vec<_> = units
            .iter()
            .map(|unit| join_flags(&unit.flags, &added))
            .collect();

        let mut build = |format, inputs: &[Input]| {
            let built = Module::build(&context.raw, device.raw, format, inputs);
            log.push_str(&built.log);
            built.result
        };
        let mut modules = Vec::new();
        let mut inputs = Vec::new();
        for (unit, flags) in units.iter().zip(&flags) {
            let format = if unit.is_spirv() {
                ZE_MODULE_FORMAT_IL_SPIRV
            } else {
                ZE_MODULE_FORMAT_NATIVE
            };
            for code in unit.pieces(device) {
                let input = Input {
                    code,
                    flags,
                    constants: &unit.constants,
                };
                if together {
                    inputs.push(input);
                } else {
                    modules.push(build(format, &[input])?);
                }
            }
        }
        if together {
            modules.push(build(ZE_MODULE_FORMAT_IL_SPIRV, &inputs)?);
        }

        // An unresolved import would otherwise show only when a kernel is made, and with no log.
        if modules.len() > 1 || modules[0].has_imports()? {
            let linked = Module::link(&mut modules);
            log.push_str(&linked.log);
            linked.result?;
        }
        Ok(modules)
    }

    /// The first module's answer that is not "no such name".
    ///
    /// Intel's driver says "unsupported" for an unknown global or function, if the module exports none.
    pub fn search<T>(
        &self,
        ask: impl Fn(&Arc<Module>) -> zepi_loader::Result<T>,
    ) -> Result<Option<T>> {
        for module in &self.modules {
            match ask(module).map_err(Error::from) {
                Err(error)
                    if matches!(
                        error.kind(),
                        Kind::InvalidValue | Kind::InvalidKernelName | Kind::Unsupported
                    ) => {}
                other => return other.map(Some),
            }
        }
        Ok(None)
    }

    pub(super) fn kernel_names(&self) -> Result<Vec<CString>> {
        let names = self.modules.iter().map(|module| module.kernel_names());
        Ok(names.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn binary(&self) -> Result<Vec<u8>> {
        let binaries = self.modules.iter().map(|module| module.binary());
        Ok(binary::pack(&binaries.collect::<Result<Vec<_>, _>>()?))
    }
}
