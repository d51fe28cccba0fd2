//! Kernels: the arguments that a caller has set, and a Level Zero kernel for each device.

mod arguments;
mod geometry;
mod instance;

use std::ffi::{CStr, CString};

use zepi_handles::{Ref, object};
use zepi_loader::{KernelProperties, Native, Op};
use zepi_sync::QuickMutex;

pub use self::arguments::Argument;
use self::arguments::Slot;
pub use self::geometry::Launch;
use self::instance::Instance;
use crate::command::{Emitted, Plan};

use crate::queue::Work;
use crate::{Context, Device, Program, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CacheConfig {
    #[default]
    Default,
    LargeLocalMemory,
    LargeData,
}

pub struct Kernel {
    state: QuickMutex<State>, // Dropped first: Level Zero kernels go before their module.
    name: CString,
    borrowed: bool,
    program: Ref<Program>,
}

object!(Kernel, "kernel", |this: &Ref<Kernel>| this
    .program
    .context()
    .see_out(this, this.borrowed));

struct State {
    /// Never empty.
    instances: Vec<Instance>,
    arguments: Vec<Slot>,
    options: Options,
}

/// A kernel's arguments, while the kernel is locked.
pub struct Arguments<'a> {
    slots: &'a mut [Slot],
    name: &'a CStr,
}

/// Sets the arguments of one launch, with no other thread in between.
pub type SetArguments<'a> = &'a dyn Fn(&mut Arguments) -> Result<()>;

impl Arguments<'_> {
    #[inline(always)]
    pub fn set(&mut self, index: u32, value: Argument) -> Result<()> {
        let (count, name) = (self.slots.len(), self.name);
        let slot = self.slots.get_mut(index as usize);
        slot.ok_or_else(|| {
            error!(
                InvalidArgumentIndex,
                "{name:?} has {count} arguments, so none with index {index}"
            )
        })?
        .set(value)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Options {
    indirect_access: bool,
    cache: CacheConfig,
}

impl Kernel {
    fn wrap(program: Ref<Program>, name: CString, first: Instance, borrowed: bool) -> Ref<Self> {
        let arguments = (0..first.properties.arguments)
            .map(|_| Slot::default())
            .collect();
        let state = State {
            instances: vec![first],
            arguments,
            options: Options::default(),
        };
        Ref::new(Self {
            state: QuickMutex::new(state),
            name,
            borrowed,
            program,
        })
    }

    pub fn new(program: Ref<Program>, name: &CStr) -> Result<Ref<Self>> {
        let executable = program.first_executable()?;
        let first = Instance::new(&executable, &executable.device, name)?;
        Ok(Self::wrap(program, name.to_owned(), first, false))
    }

    /// `native` is a kernel of `program`'s module. A failure leaves it with its owner.
    pub fn import(
        context: &Ref<Context>,
        program: Ref<Program>,
        native: Native,
    ) -> Result<Ref<Self>> {
        ensure!(
            program.context() == context,
            InvalidContext,
            "the program belongs to another context"
        );
        let (first, name) = Instance::import(&*program.first_executable()?, native)?;
        Ok(Self::wrap(
            program,
            CString::new(name).unwrap_or_default(),
            first,
            native.is_borrowed(),
        ))
    }

    /// From now on nothing is assumed about the native kernel's state.
    pub fn export(&self) -> usize {
        self.state.lock().instances[0].expose()
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    #[inline]
    pub fn program(&self) -> &Ref<Program> {
        &self.program
    }

    pub fn argument_count(&self) -> u32 {
        self.state.lock().arguments.len() as u32
    }

    pub fn attributes(&self) -> Result<String> {
        self.state.lock().instances[0].attributes()
    }

    /// On `device`, or on the first that it was built for.
    pub fn properties(&self, device: Option<&Ref<Device>>) -> Result<KernelProperties> {
        self.with_instance(device, |instance| Ok(instance.properties))
    }

    /// The driver gets it at the next launch, if it differs from what it has.
    #[inline(always)]
    pub fn set_argument(&self, index: u32, value: Argument) -> Result<()> {
        let slots = &mut self.state.lock().arguments;
        Arguments {
            slots,
            name: &self.name,
        }
        .set(index, value)
    }

    /// Lets the kernel follow pointers that are not its arguments.
    pub fn allow_indirect_access(&self) {
        self.state.lock().options.indirect_access = true;
    }

    pub fn set_cache_config(&self, cache: CacheConfig) {
        self.state.lock().options.cache = cache;
    }

    /// How many groups of that size can run together in a cooperative launch.
    pub fn max_cooperative_groups(
        &self,
        device: Option<&Ref<Device>>,
        group_size: [usize; 3],
    ) -> Result<u32> {
        self.with_instance(device, |instance| {
            instance.max_cooperative_groups(group_size)
        })
    }

    /// The group size that a launch would get.
    pub fn group_size(&self, device: &Ref<Device>, launch: &Launch) -> Result<[u32; 3]> {
        if launch.global.contains(&0) {
            return Ok([1; 3]);
        }
        self.with_instance(Some(device), |instance| {
            Ok(instance.geometry(launch, device)?.group_size)
        })
    }

    /// On `device`, or on the first that it was built for.
    fn with_instance<T>(
        &self,
        device: Option<&Ref<Device>>,
        action: impl FnOnce(&mut Instance) -> Result<T>,
    ) -> Result<T> {
        let mut state = self.state.lock();
        let index = device.map_or(Ok(0), |device| self.instance_for(&mut state, device))?;
        let instance = &mut state.instances[index];
        let shared = instance.shared_lock();
        let _other_wrappers = shared.as_ref().map(|lock| lock.lock());
        action(instance)
    }

    #[inline]
    fn instance_for(&self, state: &mut State, device: &Ref<Device>) -> Result<usize> {
        if let Some(index) = state
            .instances
            .iter()
            .position(|instance| instance.serves(device))
        {
            return Ok(index);
        }
        state.instances.push(Instance::new(
            &*self.program.executable_for(device)?,
            device,
            &self.name,
        )?);
        Ok(state.instances.len() - 1)
    }

    /// The kernel stays locked through `emit`, since an append reads the state that was just sent.
    #[inline]
    pub(crate) fn launch<'a>(
        this: &'a Ref<Self>,
        launch: &Launch,
        set: Option<SetArguments>,
        plan: &mut Plan<'a>,
        emit: impl FnOnce(&mut Plan, Work) -> Emitted,
    ) -> Emitted {
        plan.check_context(this.program.context(), "kernel")?;
        if launch.global.contains(&0) {
            return emit(plan, Work::MARKER);
        }
        let mut state = this.state.lock();
        if let Some(set) = set {
            set(&mut Arguments {
                slots: &mut state.arguments,
                name: &this.name,
            })?;
        }
        let index = this.instance_for(&mut state, plan.device)?;
        let State {
            instances,
            arguments,
            options,
        } = &mut *state;
        let instance = &mut instances[index];
        let shared = instance.shared_lock();
        let _other_wrappers = shared.as_ref().map(|lock| lock.lock());

        plan.request.kernel = Some(this);
        let result = instance
            .prepare(arguments, *options, launch, plan)
            .and_then(|groups| {
                emit(
                    plan,
                    Work::Ops(&[Op::Launch {
                        kernel: instance.raw(),
                        groups,
                        cooperative: launch.cooperative,
                    }]),
                )
            });
        if result.is_err() {
            instance.forget();
        }
        result
    }
}
