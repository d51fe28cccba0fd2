//! Programs: their code, and the modules that were built from it for each device.
//!
//! A program retains its context, and each of its kernels retains the program.

mod binary;
pub(crate) mod device_program;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::{Address, Module, Native};

use self::device_program::{BuildInput, Code, DeviceProgram, Imports};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuildStatus {
    Created,
    Compiled,
    Built,
    Failed,
}

pub struct Program {
    state: Mutex<State>,
    borrowed: bool,
    context: Ref<Context>,
}

object!(Program, "program");

struct State {
    /// This is empty for an imported module.
    inputs: Vec<BuildInput>,
    device_programs: Vec<Arc<DeviceProgram>>,
    status: BuildStatus,
    options: CString,
    imports: Imports,
    log: String,
}

impl State {
    /// Builds the program for each of `devices` for which it is not built yet. If one build fails,
    /// the other builds of this call are discarded too.
    fn build(&mut self, context: &Context, devices: &[Ref<Device>]) -> Result<()> {
        let before = self.device_programs.len();
        for device in devices {
            if self
                .device_programs
                .iter()
                .any(|built| built.device == *device)
            {
                continue;
            }
            let built = DeviceProgram::build(context, device, &self.inputs, self.imports);
            self.log = built.1;
            match built.0 {
                Ok(device_program) => self.device_programs.push(Arc::new(device_program)),
                Err(error) => {
                    self.device_programs.truncate(before);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Sets the build status. An error that the program's code caused, or whose cause is unknown,
    /// gets the kind `failure`, for which the SYCL runtime shows the build log.
    fn finish_build(
        &mut self,
        result: Result<()>,
        success: BuildStatus,
        failure: ErrorKind,
    ) -> Result<()> {
        if self.status != BuildStatus::Built {
            self.status = if result.is_ok() {
                success
            } else {
                BuildStatus::Failed
            };
        }
        result.map_err(|error| {
            if self.log.is_empty() {
                self.log = error.to_string();
            }
            match error.kind() {
                ErrorKind::BuildFailed
                | ErrorKind::LinkFailed
                | ErrorKind::InvalidValue
                | ErrorKind::Unknown => error.with_kind(failure),
                _ => error,
            }
        })
    }

    fn set_options(&mut self, options: &CStr) {
        self.options = options.to_owned();
        self.inputs
            .iter_mut()
            .for_each(|input| input.flags = options.to_owned());
    }

    fn built(&self) -> Result<&[Arc<DeviceProgram>]> {
        ensure!(
            self.status == BuildStatus::Built,
            NotBuilt,
            "the program is not built"
        );
        Ok(&self.device_programs)
    }
}

impl Program {
    fn new(context: Ref<Context>, inputs: Vec<BuildInput>, borrowed: bool) -> Ref<Self> {
        let state = State {
            inputs,
            device_programs: Vec::new(),
            status: BuildStatus::Created,
            options: CString::default(),
            imports: Imports::default(),
            log: String::new(),
        };
        Ref::new(Self {
            state: Mutex::new(state),
            borrowed,
            context,
        })
    }

    fn of_code(context: Ref<Context>, code: Code) -> Ref<Self> {
        Self::new(
            context,
            vec![BuildInput {
                code,
                flags: CString::default(),
                constants: BTreeMap::new(),
            }],
            false,
        )
    }

    /// The code is copied, and checked when it is compiled or built.
    pub fn from_spirv(context: Ref<Context>, code: &[u8]) -> Result<Ref<Self>> {
        ensure!(!code.is_empty(), InvalidValue, "the program is empty");
        limits::PROGRAM_BYTES.check(code.len())?;
        Ok(Self::of_code(context, Code::Spirv(code.into())))
    }

    /// Creates a program from binaries. Each comes from [`Self::binaries`], or is a driver's native
    /// binary. They are loaded now, so that a bad one fails this call.
    pub fn from_binaries(
        context: Ref<Context>,
        binaries: &[(Ref<Device>, &[u8])],
    ) -> Result<Ref<Self>> {
        let devices: Vec<_> = binaries.iter().map(|(device, _)| device.clone()).collect();
        ensure!(!devices.is_empty(), InvalidValue, "no binary is given");
        check_devices(&context, &devices)?;
        let unpacked = binaries
            .iter()
            .map(|(device, bytes)| Ok((device.clone(), binary::unpack(bytes)?)))
            .collect::<Result<_>>()?;
        let this = Self::of_code(context, Code::Native(Arc::new(unpacked)));
        match this.state.lock().build(&this.context, &devices) {
            // The binary may be an object with imports, which a later link will resolve.
            Err(error) if error.kind() == ErrorKind::LinkFailed => {}
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::BuildFailed | ErrorKind::InvalidValue
                ) =>
            {
                return Err(error.with_kind(ErrorKind::InvalidBinary));
            }
            other => other?,
        }
        Ok(this)
    }

    /// Level Zero does not say which device a module is for, so an imported one is used on all
    /// devices of the context.
    pub fn import(context: Ref<Context>, native: Native<Module>) -> Ref<Self> {
        let borrowed = native.is_borrowed();
        let module = Arc::new(Module::adopt(&context.raw, native));
        let this = Self::new(context, Vec::new(), borrowed);
        let mut state = this.state.lock();
        let on_device = |device| Arc::new(DeviceProgram::of_module(device, &module));
        state.device_programs = this.context.devices().iter().map(on_device).collect();
        state.status = BuildStatus::Built;
        drop(state);
        this
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// If the module is borrowed, this waits for the commands that use it, since its owner may
    /// destroy it next.
    pub fn on_last_release(this: &Ref<Self>) {
        (this.context).on_last_release_of(this, this.borrowed);
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(
            state.status != BuildStatus::Built,
            InvalidOperation,
            "the program is already built"
        );
        ensure!(
            !value.is_empty(),
            InvalidValue,
            "specialisation constant {id} is given no bytes"
        );
        limits::VALUE_BYTES.check(value.len())?;
        state
            .inputs
            .iter_mut()
            .for_each(|input| _ = input.constants.insert(id, value.into()));
        Ok(())
    }

    /// Returns the program's SPIR-V. It is empty for a program that comes from a binary, from a
    /// link of several programs or from an imported module.
    pub fn spirv(&self) -> Arc<[u8]> {
        match self.state.lock().inputs.as_slice() {
            [
                BuildInput {
                    code: Code::Spirv(code),
                    ..
                },
            ] => code.clone(),
            _ => Arc::default(),
        }
    }

    /// Returns the size of each specialisation constant that the program's SPIR-V declares, by its
    /// id.
    pub fn constants(&self) -> BTreeMap<u32, usize> {
        let module = zepi_spirv::parse(&self.spirv());
        module.map_or_else(
            |_| BTreeMap::new(),
            |it| zepi_spirv::spec_constant_sizes(&it),
        )
    }

    /// Level Zero compiles only as it links, so this checks the code and keeps the options.
    pub fn compile(&self, devices: &[Ref<Device>], options: &CStr) -> Result<()> {
        check_devices(&self.context, devices)?;
        let mut state = self.state.lock();
        ensure!(
            state.status != BuildStatus::Built,
            InvalidOperation,
            "the program is already built"
        );
        state.set_options(options);
        state.log.clear();
        let checked = state.inputs.iter().try_for_each(BuildInput::check);
        state.finish_build(checked, BuildStatus::Compiled, ErrorKind::CompileFailed)
    }

    /// Builds the program for `devices`, or for all devices of the context if the list is empty. A
    /// program that is already built is only built for new devices.
    pub fn build(&self, devices: &[Ref<Device>], options: &CStr, imports: Imports) -> Result<()> {
        let devices = check_devices(&self.context, devices)?;
        let mut state = self.state.lock();
        if state.status != BuildStatus::Built {
            state.set_options(options);
            state.imports = imports;
        } else if state.inputs.is_empty() {
            return Ok(());
        }
        let built = state.build(&self.context, devices);
        state.finish_build(built, BuildStatus::Built, ErrorKind::BuildFailed)
    }

    /// If the code does not link, this still returns a program, which has the build log.
    pub fn link(
        context: Ref<Context>,
        devices: &[Ref<Device>],
        options: &CStr,
        imports: Imports,
        programs: &[Ref<Self>],
    ) -> Result<(Ref<Self>, Result<()>)> {
        ensure!(
            !programs.is_empty(),
            InvalidValue,
            "there is nothing to link"
        );
        let mut inputs = Vec::new();
        for program in programs {
            ensure!(
                program.context == context,
                InvalidContext,
                "a program belongs to another context"
            );
            let state = program.state.lock();
            let native = state
                .inputs
                .iter()
                .any(|input| matches!(input.code, Code::Native(_)));
            ensure!(
                state.status == BuildStatus::Compiled || native,
                InvalidOperation,
                "only compiled programs can be linked"
            );
            inputs.extend(state.inputs.iter().cloned());
        }
        inputs[0].flags = device_program::join_flags(&inputs[0].flags, options);
        let this = Self::new(context, inputs, false);
        let devices = check_devices(&this.context, devices)?;
        let mut state = this.state.lock();
        (state.options, state.imports) = (options.to_owned(), imports);
        let linked = state.build(&this.context, devices);
        let linked = state.finish_build(linked, BuildStatus::Built, ErrorKind::LinkFailed);
        drop(state);
        match linked {
            Err(error) if error.kind() != ErrorKind::LinkFailed => Err(error),
            linked => Ok((this, linked)),
        }
    }

    /// Resolves the imports that the builds of `programs` have left, on each device that one of them
    /// is built for. A program then keeps the modules of the others alive.
    pub fn link_dynamically(context: &Ref<Context>, programs: &[Ref<Self>]) -> Result<()> {
        let mut by_device = BTreeMap::<_, Vec<Arc<DeviceProgram>>>::new();
        for program in programs {
            Context::check_same(context, &program.context, "program")?;
            for built in program.state.lock().built()? {
                let on_device = by_device.entry(built.device.handle()).or_default();
                if !on_device.iter().any(|it| Arc::ptr_eq(it, built)) {
                    on_device.push(built.clone());
                }
            }
        }
        by_device.values().try_for_each(|programs| {
            let (linked, log) = DeviceProgram::link(programs);
            linked.map_err(|error| Error::new(error.kind(), format_args!("{error}: {log}")))
        })
    }

    /// Returns the program's modules for `device`, and builds them if they are missing. The SYCL
    /// runtime builds for one device, and may then launch on any other.
    pub(crate) fn for_device(&self, device: &Ref<Device>) -> Result<Arc<DeviceProgram>> {
        self.context.root_index(device)?;
        let mut state = self.state.lock();
        let built = state.built()?;
        let exact = built.iter().find(|built| built.device == *device);
        let found = exact.or_else(|| {
            built
                .iter()
                .find(|built| state.inputs.is_empty() || built.device.contains(device))
        });
        if let Some(found) = found {
            return Ok(found.clone());
        }
        state.build(&self.context, std::slice::from_ref(device))?;
        Ok(state.device_programs[state.device_programs.len() - 1].clone())
    }

    pub(crate) fn for_first_device(&self) -> Result<Arc<DeviceProgram>> {
        Ok(self.state.lock().built()?[0].clone())
    }

    pub fn native(&self) -> Result<usize> {
        Ok(self.for_first_device()?.modules[0].native())
    }

    pub fn status(&self) -> BuildStatus {
        self.state.lock().status
    }

    pub fn options(&self) -> CString {
        self.state.lock().options.clone()
    }

    pub fn log(&self) -> String {
        self.state.lock().log.clone()
    }

    /// Returns the devices that the program is built for. Before a build, returns all devices of
    /// the context.
    pub fn devices(&self) -> Vec<Ref<Device>> {
        match self.state.lock().device_programs.as_slice() {
            [] => self.context.devices().to_vec(),
            built => built.iter().map(|built| built.device.clone()).collect(),
        }
    }

    /// Returns a binary for each of [`Self::devices`]. Each is empty before a build.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        match self.state.lock().device_programs.as_slice() {
            [] => Ok(vec![Vec::new(); self.context.devices().len()]),
            built => built.iter().map(|built| built.binary()).collect(),
        }
    }

    /// Returns the binary for `device`. It is empty if the program is not built for that device.
    pub fn binary(&self, device: &Ref<Device>) -> Result<Vec<u8>> {
        let state = self.state.lock();
        let built = state
            .device_programs
            .iter()
            .find(|built| built.device == *device);
        built.map_or(Ok(Vec::new()), |built| built.binary())
    }

    /// Returns the devices of the binaries that the program was created from, or else all devices
    /// of the context.
    pub fn possible_devices(&self) -> Vec<Ref<Device>> {
        match self.state.lock().inputs.as_slice() {
            [
                BuildInput {
                    code: Code::Native(all),
                    ..
                },
            ] => all.iter().map(|(device, _)| device.clone()).collect(),
            _ => self.context.devices().to_vec(),
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        self.for_first_device()?.kernel_names()
    }

    /// The address and size of a device global.
    pub fn global(&self, device: &Ref<Device>, name: &CStr) -> Result<(Address, usize)> {
        let found = self
            .for_device(device)?
            .search(|module| module.global(name))?;
        found.ok_or_else(|| error!(InvalidValue, "the program has no global {name:?}"))
    }

    pub fn function(&self, device: &Ref<Device>, name: &CStr) -> Result<u64> {
        let device_program = self.for_device(device)?;
        if let Some(address @ 1..) = device_program.search(|module| module.function(name))? {
            return Ok(address);
        }
        ensure!(
            device_program
                .kernel_names()?
                .iter()
                .any(|known| **known == *name),
            InvalidKernelName,
            "the program has no function {name:?}"
        );
        Err(error!(
            NoFunctionAddress,
            "{name:?} is a kernel, whose address the driver does not give"
        ))
    }
}

/// Checks that `devices` belong to the context and returns them. For an empty list, returns all
/// devices of the context.
fn check_devices<'a>(
    context: &'a Context,
    devices: &'a [Ref<Device>],
) -> Result<&'a [Ref<Device>]> {
    devices
        .iter()
        .try_for_each(|device| context.root_index(device).map(drop))?;
    Ok(if devices.is_empty() {
        context.devices()
    } else {
        devices
    })
}
