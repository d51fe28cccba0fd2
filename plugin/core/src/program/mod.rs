//! Programs: code, and the modules built from it for each device.

mod binary;
mod executable;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::{Module, Native};

pub(crate) use self::executable::Executable;
use self::executable::{Code, Unit};
use crate::{Address, Context, Device, Kind, Result, limits};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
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

object!(Program, "program", |this: &Ref<Program>| this
    .context
    .on_last_release_of(this, this.borrowed));

struct State {
    /// What to build from; nothing for an imported module.
    units: Vec<Unit>,
    executables: Vec<Arc<Executable>>,
    stage: Stage,
    options: CString,
    log: String,
}

impl State {
    /// Builds for each of `devices` that has no executable yet. A failure keeps none of them.
    fn build(&mut self, context: &Context, devices: &[Ref<Device>]) -> Result<()> {
        let before = self.executables.len();
        for device in devices {
            if self.executables.iter().any(|built| built.device == *device) {
                continue;
            }
            let built = Executable::build(context, device, &self.units);
            self.log = built.1;
            match built.0 {
                Ok(executable) => self.executables.push(Arc::new(executable)),
                Err(error) => {
                    self.executables.truncate(before);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// A failure that is about the code, or that has no code of its own, becomes `failure`. The
    /// SYCL runtime then shows the log.
    fn conclude(&mut self, result: Result<()>, success: Stage, failure: Kind) -> Result<()> {
        if self.stage != Stage::Built {
            self.stage = if result.is_ok() {
                success
            } else {
                Stage::Failed
            };
        }
        result.map_err(|error| {
            if self.log.is_empty() {
                self.log = error.to_string();
            }
            match error.kind() {
                Kind::BuildFailed | Kind::LinkFailed | Kind::InvalidValue | Kind::Unknown => {
                    error.with_kind(failure)
                }
                _ => error,
            }
        })
    }

    fn set_options(&mut self, options: &CStr) {
        self.options = options.to_owned();
        self.units
            .iter_mut()
            .for_each(|unit| unit.flags = options.to_owned());
    }

    fn built(&self) -> Result<&[Arc<Executable>]> {
        ensure!(
            self.stage == Stage::Built,
            NotBuilt,
            "the program is not built"
        );
        Ok(&self.executables)
    }
}

impl Program {
    fn new(context: Ref<Context>, units: Vec<Unit>, borrowed: bool) -> Ref<Self> {
        let state = State {
            units,
            executables: Vec::new(),
            stage: Stage::Created,
            options: CString::default(),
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
            vec![Unit {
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

    /// Each binary is one of [`Self::binaries`], or a driver's own. It is loaded now, to be judged.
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
            // It may be an object with imports, which a link will resolve.
            Err(error) if error.kind() == Kind::LinkFailed => {}
            Err(error) if matches!(error.kind(), Kind::BuildFailed | Kind::InvalidValue) => {
                return Err(error.with_kind(Kind::InvalidBinary));
            }
            other => other?,
        }
        Ok(this)
    }

    /// Level Zero does not say which device has a module, so it serves all.
    pub fn import(context: Ref<Context>, native: Native) -> Ref<Self> {
        let executable =
            Executable::of_module(&context.devices()[0], Module::adopt(&context.raw, native));
        let this = Self::new(context, Vec::new(), native.is_borrowed());
        let mut state = this.state.lock();
        state.executables.push(Arc::new(executable));
        state.stage = Stage::Built;
        drop(state);
        this
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(
            state.stage != Stage::Built,
            InvalidOperation,
            "the program is already built"
        );
        ensure!(
            !value.is_empty(),
            InvalidValue,
            "specialisation constant {id} is given no bytes"
        );
        limits::VALUE_BYTES.check(value.len())?;
        // The driver reads as many bytes as the code declares, which is at most eight.
        let mut padded = value.to_vec();
        padded.resize(value.len().max(8), 0);
        state
            .units
            .iter_mut()
            .for_each(|unit| _ = unit.constants.insert(id, padded.clone().into()));
        Ok(())
    }

    /// The SPIR-V that it was made from; empty for a binary, a link or an imported module.
    pub fn spirv(&self) -> Arc<[u8]> {
        match self.state.lock().units.as_slice() {
            [
                Unit {
                    code: Code::Spirv(code),
                    ..
                },
            ] => code.clone(),
            _ => Arc::default(),
        }
    }

    /// The ids of the specialisation constants that its SPIR-V declares, with their sizes.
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
            state.stage != Stage::Built,
            InvalidOperation,
            "the program is already built"
        );
        state.set_options(options);
        state.log.clear();
        let checked = state.units.iter().try_for_each(Unit::check);
        state.conclude(checked, Stage::Compiled, Kind::CompileFailed)
    }

    /// No devices means all of the context's. A built program can only gain devices.
    pub fn build(&self, devices: &[Ref<Device>], options: &CStr) -> Result<()> {
        let devices = check_devices(&self.context, devices)?;
        let mut state = self.state.lock();
        if state.stage != Stage::Built {
            state.set_options(options);
        } else if state.units.is_empty() {
            return Ok(());
        }
        let built = state.build(&self.context, devices);
        state.conclude(built, Stage::Built, Kind::BuildFailed)
    }

    /// Code that does not link gives a program too, which has the log.
    pub fn link(
        context: Ref<Context>,
        devices: &[Ref<Device>],
        options: &CStr,
        inputs: &[Ref<Self>],
    ) -> Result<(Ref<Self>, Result<()>)> {
        ensure!(!inputs.is_empty(), InvalidValue, "there is nothing to link");
        let mut units = Vec::new();
        for input in inputs {
            ensure!(
                input.context == context,
                InvalidContext,
                "a program belongs to another context"
            );
            let state = input.state.lock();
            let native = state
                .units
                .iter()
                .any(|unit| matches!(unit.code, Code::Native(_)));
            ensure!(
                state.stage == Stage::Compiled || native,
                InvalidOperation,
                "only compiled programs can be linked"
            );
            units.extend(state.units.iter().cloned());
        }
        units[0].flags = executable::join_flags(&units[0].flags, options);
        let this = Self::new(context, units, false);
        let devices = check_devices(&this.context, devices)?;
        let mut state = this.state.lock();
        state.options = options.to_owned();
        let linked = state.build(&this.context, devices);
        let linked = state.conclude(linked, Stage::Built, Kind::LinkFailed);
        drop(state);
        match linked {
            Err(error) if error.kind() != Kind::LinkFailed => Err(error),
            linked => Ok((this, linked)),
        }
    }

    /// The runtime builds for one device and then launches on any, so a missing one is built now.
    pub(crate) fn executable_for(&self, device: &Ref<Device>) -> Result<Arc<Executable>> {
        self.context.home_of(device)?;
        let mut state = self.state.lock();
        let built = state.built()?;
        let exact = built.iter().find(|built| built.device == *device);
        let found = exact.or_else(|| {
            built
                .iter()
                .find(|built| state.units.is_empty() || built.device.covers(device))
        });
        if let Some(found) = found {
            return Ok(found.clone());
        }
        state.build(&self.context, std::slice::from_ref(device))?;
        Ok(state.executables[state.executables.len() - 1].clone())
    }

    pub(crate) fn first_executable(&self) -> Result<Arc<Executable>> {
        Ok(self.state.lock().built()?[0].clone())
    }

    pub fn native(&self) -> Result<usize> {
        Ok(self.first_executable()?.modules[0].native())
    }

    pub fn stage(&self) -> Stage {
        self.state.lock().stage
    }

    pub fn options(&self) -> CString {
        self.state.lock().options.clone()
    }

    pub fn log(&self) -> String {
        self.state.lock().log.clone()
    }

    /// The devices that it is built for; before that, all of the context's.
    pub fn devices(&self) -> Vec<Ref<Device>> {
        match self.state.lock().executables.as_slice() {
            [] => self.context.devices().to_vec(),
            built => built.iter().map(|built| built.device.clone()).collect(),
        }
    }

    /// One for each of [`Self::devices`]; empty before a build.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        match self.state.lock().executables.as_slice() {
            [] => Ok(vec![Vec::new(); self.context.devices().len()]),
            built => built.iter().map(|built| built.binary()).collect(),
        }
    }

    /// Empty if it is not built for `device`.
    pub fn binary(&self, device: &Ref<Device>) -> Result<Vec<u8>> {
        let state = self.state.lock();
        let built = state
            .executables
            .iter()
            .find(|built| built.device == *device);
        built.map_or(Ok(Vec::new()), |built| built.binary())
    }

    /// The devices that it was given binaries for; otherwise all of the context's.
    pub fn possible_devices(&self) -> Vec<Ref<Device>> {
        match self.state.lock().units.as_slice() {
            [
                Unit {
                    code: Code::Native(all),
                    ..
                },
            ] => all.iter().map(|(device, _)| device.clone()).collect(),
            _ => self.context.devices().to_vec(),
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        self.first_executable()?.kernel_names()
    }

    /// The address and size of a device global.
    pub fn global(&self, device: &Ref<Device>, name: &CStr) -> Result<(Address, usize)> {
        let found = self
            .executable_for(device)?
            .search(|module| module.global(name))?;
        found.ok_or_else(|| error!(InvalidValue, "the program has no global {name:?}"))
    }

    pub fn function(&self, device: &Ref<Device>, name: &CStr) -> Result<u64> {
        let executable = self.executable_for(device)?;
        if let Some(address @ 1..) = executable.search(|module| module.function(name))? {
            return Ok(address);
        }
        ensure!(
            executable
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

/// `devices`, or all of the context's if there are none.
fn check_devices<'a>(
    context: &'a Context,
    devices: &'a [Ref<Device>],
) -> Result<&'a [Ref<Device>]> {
    devices
        .iter()
        .try_for_each(|device| context.home_of(device).map(drop))?;
    Ok(if devices.is_empty() {
        context.devices()
    } else {
        devices
    })
}
