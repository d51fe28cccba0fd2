//! Builds a program's code into Level Zero modules for one device.
//!
//! A module's build log is copied and destroyed as soon as the build or link returns, by the loader
//! crate. Each Level Zero kernel retains its module, so the module is destroyed after its kernels.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::sys::{ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE};
use zepi_loader::{Input, Module};

use super::binary::{self, NativeModules};
use crate::context::Context;
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) enum Code {
    Spirv(Arc<[u8]>),
    /// The native binaries of each device. The list is never empty, and its first entry is also
    /// tried on devices that have no entry.
    Native(Arc<Vec<(Ref<Device>, NativeModules)>>),
}

/// One input of a build.
#[derive(Clone)]
pub(super) struct BuildInput {
    pub code: Code,
    pub flags: CString,
    pub constants: BTreeMap<u32, Box<[u8]>>,
}

impl BuildInput {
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

/// What a build does with the symbols that its code imports.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Imports {
    #[default]
    Resolve,
    /// They stay unresolved until [`super::Program::link_dynamically`].
    Leave,
}

/// A program as one device runs it: one module, or several that are linked dynamically.
pub(crate) struct DeviceProgram {
    pub modules: Vec<Arc<Module>>,
    /// The modules of other programs that a dynamic link has let these call, directly or not.
    linked: Mutex<Vec<Arc<Module>>>,
    pub device: Ref<Device>,
}

impl DeviceProgram {
    pub(super) fn of_module(device: &Ref<Device>, module: &Arc<Module>) -> Self {
        Self {
            modules: vec![module.clone()],
            linked: Mutex::default(),
            device: device.clone(),
        }
    }

    /// Builds `inputs` for `device`. Also returns the build log, whether or not the build succeeds.
    pub(super) fn build(
        context: &Context,
        device: &Ref<Device>,
        inputs: &[BuildInput],
        imports: Imports,
    ) -> (Result<Self>, String) {
        let mut log = String::new();
        let modules = Self::build_modules(context, device, inputs, imports, &mut log);
        (
            modules.map(|modules| Self {
                modules: modules.into_iter().map(Arc::new).collect(),
                linked: Mutex::default(),
                device: device.clone(),
            }),
            log,
        )
    }

    fn build_modules(
        context: &Context,
        device: &Ref<Device>,
        inputs: &[BuildInput],
        imports: Imports,
        log: &mut String,
    ) -> Result<Vec<Module>> {
        inputs.iter().try_for_each(BuildInput::check)?;
        let together = inputs.iter().all(BuildInput::is_spirv)
            && (inputs.len() == 1 || context.platform().has(Features::STATIC_LINK));
        let wide = if device.needs_64_bit_offsets_flag() {
            c"-ze-opt-greater-than-4GB-buffer-required"
        } else {
            c""
        };
        let added = join_flags(
            wide,
            if together && imports == Imports::Resolve {
                c""
            } else {
                c"-library-compilation"
            },
        );
        let flags: Vec<_> = inputs
            .iter()
            .map(|input| join_flags(&input.flags, &added))
            .collect();

        let mut build = |format, inputs: &[Input]| {
            let built = Module::build(&context.raw, device.raw, format, inputs);
            log.push_str(&built.log);
            built.result
        };
        let mut modules = Vec::new();
        let mut linked = Vec::new();
        for (input, flags) in inputs.iter().zip(&flags) {
            let format = if input.is_spirv() {
                ZE_MODULE_FORMAT_IL_SPIRV
            } else {
                ZE_MODULE_FORMAT_NATIVE
            };
            for code in input.pieces(device) {
                let input = Input {
                    code,
                    flags,
                    constants: &input.constants,
                };
                if together {
                    linked.push(input);
                } else {
                    modules.push(build(format, &[input])?);
                }
            }
        }
        if together {
            modules.push(build(ZE_MODULE_FORMAT_IL_SPIRV, &linked)?);
        }

        // Without the link, an unresolved import would fail only when a kernel is created, and with
        // no log.
        if imports == Imports::Resolve && (modules.len() > 1 || modules[0].has_imports()?) {
            let linked = Module::link(&modules);
            log.push_str(&linked.log);
            linked.result?;
        }
        Ok(modules)
    }

    /// Resolves the imports of each of `programs` with the exports of all.
    pub(super) fn link(programs: &[Arc<Self>]) -> (Result<()>, String) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _exclusive = ONE_AT_A_TIME.lock();
        let own = || programs.iter().flat_map(|it| &it.modules);
        let outcome = Module::link(own().map(Arc::as_ref));
        let earlier = programs.iter().flat_map(|it| it.linked.lock().clone());
        let mut all = Vec::from_iter(own().cloned().chain(earlier));
        all.sort_by_key(|module| module.native());
        all.dedup_by_key(|module| module.native());
        // Also a link that fails may have resolved some imports.
        (programs.iter()).for_each(|it| it.linked.lock().clone_from(&all));
        (outcome.result.map_err(Error::from), outcome.log)
    }

    /// Calls `ask` for each module until one has the name that it looks up, and returns that
    /// result.
    ///
    /// Intel's driver returns "unsupported" for an unknown global or function if the module exports
    /// none, so that error also means "not found".
    pub fn search<T>(
        &self,
        ask: impl Fn(&Arc<Module>) -> zepi_loader::Result<T>,
    ) -> Result<Option<T>> {
        for module in &self.modules {
            match ask(module).map_err(Error::from) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::InvalidValue
                            | ErrorKind::InvalidKernelName
                            | ErrorKind::Unsupported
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
