//! Modules: building, linking, and looking up kernels, globals and functions.

use std::collections::HashSet;
use std::ffi::CString;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;

use zepi_spirv::{Interface, Signature};

use super::binary::Binary;
use super::builder;
use crate::backend::interface::{BuildInput, Program};
use crate::diagnostic::error::{Error, Result, failure, require};
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Shared, table};
use crate::memory::region::Region;
use crate::memory::registry;
use crate::scheduler::lifetime;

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
    sources: Vec<Arc<BuildInput>>,
    /// The checksum of its SPIR-V.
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
    sources: Vec<Arc<BuildInput>>,
    /// The addresses of the program's globals are in use, so the program cannot be replaced.
    is_exposed: bool,
}

/// A dynamic link locks several modules, so only one runs at a time.
static LINKING: Mutex<()> = Mutex::new(());

fn exports(sources: &[Arc<BuildInput>], name: &str) -> bool {
    sources.iter().any(|it| it.interface.exports.contains(name))
}

/// The imports that none of the sources defines.
fn unresolved(sources: &[Arc<BuildInput>]) -> Vec<&str> {
    let imports = sources.iter().flat_map(|source| &source.interface.imports);
    let missing = imports.filter(|name| !exports(sources, name));
    missing.map(String::as_str).collect()
}

fn identity(device: &Device) -> String {
    format!("{:#x} {}", device.product_id(), device.properties.compiler)
}

impl Module {
    /// Sources with unresolved imports are not compiled until they are linked.
    pub fn build(
        context: Id,
        device: &'static Device,
        sources: Vec<Arc<BuildInput>>,
        compiled: Option<&[u8]>,
    ) -> Result<Id> {
        let is_native = compiled.is_some();
        let compiled = compiled.filter(|it| !it.is_empty());
        let build = || builder::build(device, &sources, compiled);
        let program = unresolved(&sources).is_empty().then(build).transpose();
        let program =
            program.map_err(|log| failure!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "{log}"))?;
        let mut seen = HashSet::new();
        let kernels = sources.iter().flat_map(|it| &it.interface.kernels);
        let unique = kernels.filter(|kernel| seen.insert(&kernel.name));
        let kernel_names = unique.flat_map(|it| CString::new(&*it.name)).collect();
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
        if let Some(interface) = driver::get()?.backend.ahead_of_time_interface(bytes) {
            let source = BuildInput {
                spirv: Vec::new(),
                interface,
                flags: String::new(),
                constants: Vec::new(),
            };
            let id = Self::build(context, device, vec![Arc::new(source)], Some(bytes))?;
            *MODULES.share(id.handle())?.binary.lock() = Some(bytes.into());
            return Ok(id);
        }
        let Binary { sources, compiled } = Binary::decode(bytes, &identity(device))?;
        Self::build(context, device, sources, Some(compiled))
    }

    /// Returns the same bytes each time, since the caller asks for the size first.
    pub fn native_binary(&self) -> Result<Arc<[u8]>> {
        let linkage = self.linkage.lock();
        let mut binary = self.binary.lock();
        if let Some(bytes) = &*binary {
            return Ok(bytes.clone());
        }
        // A program that a dynamic link built contains other modules' code too, and instrumented
        // code works only in this process.
        let is_own = linkage.sources.len() == self.sources.len() && !driver::is_sanitizing();
        let program = linkage.program.as_ref().filter(|_| is_own);
        let compiled = program.map(|it| it.binary()).unwrap_or_default();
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

    fn interfaces(&self) -> impl Iterator<Item = &Interface> {
        self.sources.iter().map(|source| &source.interface)
    }

    pub fn has_imports(&self) -> bool {
        !unresolved(&self.sources).is_empty()
    }

    /// Returns the program, and marks its addresses as in use.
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
        let mut kernels = self.interfaces().flat_map(|it| &it.kernels);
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
        if !self.interfaces().any(|it| it.functions.contains(name)) {
            return Err(unknown());
        }
        self.expose()?.function_address(name).ok_or_else(unknown)
    }

    fn has_writable_globals(&self) -> bool {
        self.interfaces()
            .flat_map(|it| &it.globals)
            .any(|global| global.is_writable)
    }
}

impl Shared<Module> {
    pub fn global(&self, name: &str) -> Result<Region> {
        let unknown = || {
            // Intel's driver cannot tell an unknown name from one that the compiler did not export.
            if driver::profile().is_some() && !self.is_native && !self.has_flag(EXPORT_GLOBALS) {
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
        let mut globals = self.interfaces().flat_map(|it| &it.globals);
        let global = globals
            .find(|global| global.names.iter().any(|it| it == name))
            .ok_or_else(unknown)?;
        let program = self.expose()?;
        let base = (global.names.iter()).find_map(|name| program.global_address(name));
        let region = Region {
            owner: self.id,
            base: base.ok_or_else(unknown)?,
            size: global.size,
            kind: ZE_MEMORY_TYPE_DEVICE,
            device: Some(self.device),
            context: self.context.handle(),
        };
        registry::add_other(region);
        Ok(region)
    }

    pub fn destroy(&self) -> Result {
        let kernels = self.kernels.lock();
        let (id, count) = (self.id, *kernels);
        require!(
            count == 0,
            LiveChildren,
            "{id} still has {count} live kernel(s)"
        );
        lifetime::destroy_boxed(&MODULES, id)?;
        registry::forget_others(id);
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
    let _guard = LINKING.lock();
    let mut seen = HashSet::new();
    let modules = Vec::from_iter(modules.iter().filter(|it| seen.insert(it.id.handle())));
    let mut linkages: Vec<_> = modules.iter().map(|module| module.linkage.lock()).collect();
    let mut members =
        Vec::from_iter((0..modules.len()).filter(|&it| linkages[it].program.is_none()));
    let Some(device) = members.first().map(|&first| modules[first].device) else {
        return Ok(());
    };

    let mut missing = Vec::new();
    let mut next = 0;
    while let Some(&member) = members.get(next) {
        next += 1;
        for name in unresolved(&linkages[member].sources) {
            let is_exporter = |it: &usize| exports(&modules[*it].sources, name);
            match (0..modules.len()).filter(is_exporter).collect::<Vec<_>>()[..] {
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

    let mut sources = Vec::<Arc<BuildInput>>::new();
    for &member in &members {
        let (module, linkage) = (modules[member], &linkages[member]);
        let (id, own) = (module.id, module.device);
        if own.root != device.root {
            return Err(link_failure(&format!(
                "{id} is for {own}, not for {device}"
            )));
        }
        if linkage.is_exposed && module.has_writable_globals() {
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
    let program = builder::build(device, &sources, None).map_err(|log| link_failure(&log))?;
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
