//! Modules: building, linking and symbols.

use std::collections::HashSet;
use std::ffi::CString;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::binary::Binary;
use super::driver::{self, Device};
use super::memory::{self, Region};
use crate::engine::{Program, Source};
use crate::error::{Error, Result, failure, require};
use crate::handle::{Boxed, Id, Shared, table};
use crate::profile;
use zepi_spirv::Signature;

table!(MODULES: Boxed<Module>, Module, _ze_module_handle_t);
table!(LOGS: Boxed<BuildLog>, BuildLog, _ze_module_build_log_handle_t);

pub struct BuildLog(pub String);

const EXPORT_GLOBALS: &str = "-ze-take-global-address";

pub struct Module {
    /// It was loaded from a native binary.
    is_native: bool,
    pub context: Id,
    pub device: &'static Device,
    /// Its own inputs, without what a dynamic link adds.
    sources: Vec<Arc<Source>>,
    /// Of its SPIR-V.
    pub checksum: u32,
    pub kernel_names: Vec<CString>,
    /// The number of live kernels. Locked while one is created, or the module destroyed.
    pub kernels: Mutex<usize>,
    linkage: Mutex<Linkage>,
    binary: Mutex<Option<Arc<[u8]>>>,
}

struct Linkage {
    /// `None` while imports are unresolved.
    program: Option<Arc<dyn Program>>,
    /// All that `program` was built from.
    sources: Vec<Arc<Source>>,
    /// Something relies on where the program's globals are, so it cannot be replaced.
    is_exposed: bool,
}

/// Dynamic links lock several modules at once, so they take turns.
static LINKING: Mutex<()> = Mutex::new(());

/// The imports that none of the sources defines.
fn unresolved(sources: &[Arc<Source>]) -> Vec<&str> {
    let imports = sources.iter().flat_map(|source| &source.interface.imports);
    let missing = imports.filter(|name| {
        !sources
            .iter()
            .any(|it| it.interface.exports.contains(*name))
    });
    missing.map(String::as_str).collect()
}

fn identity(device: &Device) -> String {
    format!("{:#x} {}", device.product_id(), device.traits.compiler)
}

impl Module {
    /// Sources with unresolved imports are not compiled until they are linked.
    pub fn build(
        context: Id,
        device: &'static Device,
        sources: Vec<Arc<Source>>,
        compiled: Option<&[u8]>,
    ) -> Result<Id> {
        let (driver, is_native) = (driver::get()?, compiled.is_some());
        let compiled = compiled.filter(|it| !it.is_empty());
        let program = unresolved(&sources)
            .is_empty()
            .then(|| driver.build(device, &sources, compiled));
        let program = program
            .transpose()
            .map_err(|log| failure!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "{log}"))?;
        let mut seen = HashSet::new();
        let names = sources
            .iter()
            .flat_map(|source| &source.interface.kernels)
            .map(|it| it.name.as_str());
        let kernel_names = names
            .filter(|name| seen.insert(*name))
            .flat_map(CString::new)
            .collect();
        let linkage = Mutex::new(Linkage {
            program,
            sources: sources.clone(),
            is_exposed: false,
        });
        let checksum = sources
            .iter()
            .fold(0, |sum, source| sum ^ crc32fast::hash(&source.spirv));
        MODULES.add(Self {
            context,
            device,
            sources,
            checksum,
            is_native,
            kernel_names,
            kernels: Mutex::new(0),
            linkage,
            binary: Mutex::new(None),
        })
    }

    pub fn load(context: Id, device: &'static Device, bytes: &[u8]) -> Result<Id> {
        let Binary { sources, compiled } = Binary::decode(bytes, &identity(device))?;
        Self::build(context, device, sources, Some(compiled))
    }

    /// The same bytes each time, since the caller asks for the size first.
    pub fn native_binary(&self) -> Result<Arc<[u8]>> {
        let linkage = self.linkage.lock();
        let mut binary = self.binary.lock();
        if let Some(bytes) = &*binary {
            return Ok(bytes.clone());
        }
        let own_program = linkage
            .program
            .as_ref()
            .filter(|_| linkage.sources.len() == self.sources.len());
        let compiled = own_program
            .map(|program| program.binary())
            .unwrap_or_default();
        let bytes = Binary {
            sources: self.sources.clone(),
            compiled: &compiled,
        }
        .encode(&identity(self.device));
        Ok(binary.insert(bytes.into()).clone())
    }

    /// Whether the build flags of every source have `text` in them.
    pub fn has_flag(&self, text: &str) -> bool {
        self.sources.iter().all(|it| it.flags.contains(text))
    }

    pub fn has_imports(&self) -> bool {
        !unresolved(&self.sources).is_empty()
    }

    /// The program, for a caller that will rely on its addresses.
    pub fn expose(&self) -> Result<Arc<dyn Program>> {
        let mut linkage = self.linkage.lock();
        linkage.is_exposed = linkage.program.is_some();
        linkage.program.clone().ok_or_else(|| {
            let names = unresolved(&self.sources).join(", ");
            failure!(
                ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
                "the module has unresolved imports: {names}"
            )
        })
    }

    pub fn signature(&self, name: &str) -> Result<Arc<Signature>> {
        let mut kernels = self
            .sources
            .iter()
            .flat_map(|source| &source.interface.kernels);
        let found = kernels.find(|kernel| kernel.name == name).cloned();
        found.ok_or_else(|| {
            failure!(
                ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
                "the module has no kernel {name}"
            )
        })
    }

    pub fn function_address(&self, name: &str) -> Result<usize> {
        let unknown = || {
            failure!(
                ZE_RESULT_ERROR_INVALID_FUNCTION_NAME,
                "the module has no function {name} with an address"
            )
        };
        if !self
            .sources
            .iter()
            .any(|source| source.interface.functions.contains(name))
        {
            return Err(unknown());
        }
        self.expose()?.function_address(name).ok_or_else(unknown)
    }

    fn has_writable_globals(&self) -> bool {
        self.sources
            .iter()
            .flat_map(|source| &source.interface.globals)
            .any(|global| global.is_writable)
    }
}

impl Shared<Module> {
    pub fn global(&self, name: &str) -> Result<Region> {
        let unknown = || {
            // Intel's driver cannot tell an unknown name from one that the compiler did not export.
            if profile::active().is_some() && !self.is_native && !self.has_flag(EXPORT_GLOBALS) {
                return failure!(
                    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                    "the module has no global {name}, and was built without {EXPORT_GLOBALS}"
                );
            }
            failure!(
                ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
                "the module has no global {name}"
            )
        };
        let mut globals = self
            .sources
            .iter()
            .flat_map(|source| &source.interface.globals);
        let global = globals
            .find(|global| global.names.iter().any(|it| it == name))
            .ok_or_else(unknown)?;
        let program = self.expose()?;
        let region = Region {
            owner: self.id,
            base: global
                .names
                .iter()
                .find_map(|name| program.global_address(name))
                .ok_or_else(unknown)?,
            size: global.size,
            kind: ZE_MEMORY_TYPE_DEVICE,
            device: Some(self.device),
            context: self.context.handle(),
        };
        memory::add_other(region);
        Ok(region)
    }

    pub fn destroy(&self) -> Result {
        let kernels = self.kernels.lock();
        let (id, count) = (self.id, *kernels);
        require!(
            count == 0,
            LiveChildren,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} still has {count} live kernel(s)"
        );
        MODULES.delete(id)?;
        memory::forget_others(id);
        Ok(())
    }
}

fn link_failure(log: &str) -> Error {
    failure!(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, "{log}")
}

/// Resolves the modules' imports from each other's exports.
///
/// The unlinked modules, and those that they draw on, are built again as one program. A linked
/// module with writable globals then moves to that program, so that there is one copy of each.
pub fn link(modules: &[Shared<Module>]) -> Result {
    let _turn = LINKING.lock();
    let mut seen = HashSet::new();
    let modules: Vec<_> = modules
        .iter()
        .filter(|module| seen.insert(module.id.handle()))
        .collect();
    let mut linkages: Vec<_> = modules.iter().map(|module| module.linkage.lock()).collect();
    let mut members: Vec<_> = (0..modules.len())
        .filter(|&it| linkages[it].program.is_none())
        .collect();
    let Some(device) = members.first().map(|&first| modules[first].device) else {
        return Ok(());
    };

    let mut missing = Vec::new();
    let mut next = 0;
    while let Some(&member) = members.get(next) {
        next += 1;
        for name in unresolved(&linkages[member].sources) {
            let exports = |it: &usize| {
                modules[*it]
                    .sources
                    .iter()
                    .any(|source| source.interface.exports.contains(name))
            };
            match (0..modules.len()).filter(exports).collect::<Vec<_>>()[..] {
                [] => missing.push(format!("unresolved import: {name}")),
                [exporter] if members.contains(&exporter) => {}
                [exporter] => members.push(exporter),
                _ => missing.push(format!("more than one module exports {name}")),
            }
        }
    }
    if !missing.is_empty() {
        return Err(link_failure(&missing.join("\n")));
    }

    let mut sources = Vec::<Arc<Source>>::new();
    for &member in &members {
        let (module, linkage) = (modules[member], &linkages[member]);
        if module.device.root != device.root {
            return Err(link_failure(&format!(
                "{} is for {}, not for {device}",
                module.id, module.device
            )));
        }
        if linkage.is_exposed && module.has_writable_globals() {
            let id = module.id;
            return Err(link_failure(&format!(
                "{id} has writable globals that are already in use, which cannot be shared"
            )));
        }
        for source in &linkage.sources {
            if !sources.iter().any(|it| Arc::ptr_eq(it, source)) {
                sources.push(source.clone());
            }
        }
    }
    let program = driver::get()?
        .build(device, &sources, None)
        .map_err(|log| link_failure(&log))?;
    for member in members {
        if linkages[member].program.is_none() || modules[member].has_writable_globals() {
            *linkages[member] = Linkage {
                program: Some(program.clone()),
                sources: sources.clone(),
                is_exposed: true,
            };
        }
    }
    Ok(())
}
