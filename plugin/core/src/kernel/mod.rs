//! Kernels: the arguments that a caller has set, and a Level Zero kernel for each device.

mod arguments;
mod geometry;
mod instance;

use std::ffi::{CStr, CString};

use zepi_handles::{Ref, object};
use zepi_loader::{KernelProperties, Native, Op};
use zepi_sync::QuickMutex;

pub use self::arguments::{Argument, Arguments};
use self::arguments::{Echo, Mask, Slot, Slots, Small};
pub use self::geometry::Launch;
use self::instance::Instance;
use crate::command::{Emitted, Plan};

use crate::exported::Exported;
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
    echoes: Box<[Echo]>,
    /// Of the first instance. libsycl asks before each launch, so they are kept outside the lock.
    properties: (Ref<Device>, KernelProperties),
    name: CString,
    borrowed: bool,
    program: Ref<Program>,
}

object!(Kernel, "kernel", |this: &Ref<Kernel>| this
    .program
    .context()
    .see_out(this, this.borrowed));

static EXPORTED: Exported<Kernel> = Exported::new();

struct State {
    /// Never empty.
    instances: Vec<Instance>,
    /// The instance of the latest launch, of which `arguments` knows what it lacks.
    current: usize,
    arguments: Slots,
    options: Options,
}

/// Sets the arguments of one launch, with no other thread in between.
pub type SetArguments<'a> = &'a dyn Fn(&mut Arguments) -> Result<()>;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Options {
    indirect_access: bool,
    cache: CacheConfig,
}

impl Kernel {
    fn wrap(program: Ref<Program>, name: CString, first: Instance, borrowed: bool) -> Ref<Self> {
        let properties = (first.device.clone(), first.properties);
        let indices = 0..first.properties.arguments;
        let state = State {
            instances: vec![first],
            current: 0,
            arguments: Slots {
                all: indices.clone().map(|_| Slot::default()).collect(),
                unsettled: Mask::MAX,
                objects: 0,
            },
            options: Options::default(),
        };
        Ref::new(Self {
            state: QuickMutex::new(state),
            echoes: indices.map(|_| Echo::default()).collect(),
            properties,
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

    /// A kernel apart from this one, with its arguments and options as they are, and then `set`.
    pub(crate) fn duplicate(&self, set: Option<SetArguments>) -> Result<Ref<Self>> {
        let copy = Self::new(self.program.clone(), &self.name)?;
        let (slots, options) = {
            let state = self.state.lock();
            (state.arguments.clone(), state.options)
        };
        let mut state = copy.state.lock();
        state.options = options;
        // Its echoes are blank, and its instance has been sent nothing.
        state.arguments = Slots {
            unsettled: Mask::MAX,
            ..slots
        };
        set.map(|set| set(&mut copy.arguments(&mut state)))
            .transpose()?;
        drop(state);
        Ok(copy)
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

    /// The program of a native kernel that came from us. Level Zero does not name a kernel's module.
    pub fn program_of(native: Native) -> Result<Ref<Program>> {
        let ours = EXPORTED
            .find(native.handle())
            .map(|kernel| kernel.program.clone());
        ours.ok_or_else(|| {
            error!(
                NullHandle,
                "a kernel that zepi did not make needs its program"
            )
        })
    }

    /// From now on nothing is assumed about the native kernel's state.
    pub fn export(this: &Ref<Self>) -> usize {
        let native = this.state.lock().instances[0].expose();
        EXPORTED.note(native, this)
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    #[inline]
    pub fn program(&self) -> &Ref<Program> {
        &self.program
    }

    pub fn argument_count(&self) -> u32 {
        self.echoes.len() as u32
    }

    pub fn attributes(&self) -> Result<String> {
        self.state.lock().instances[0].attributes()
    }

    /// On `device`, or on the first that it was built for.
    #[inline(always)]
    pub fn properties(&self, device: Option<&Ref<Device>>) -> Result<KernelProperties> {
        if device.is_none_or(|device| *device == self.properties.0) {
            return Ok(self.properties.1);
        }
        self.with_instance(device, |instance| Ok(instance.properties))
    }

    /// [`Self::properties`] on the device with that handle, if they take no lock.
    #[inline(always)]
    pub fn properties_at_hand(&self, device: usize) -> Option<&KernelProperties> {
        (self.properties.0.handle() == device).then_some(&self.properties.1)
    }

    /// The driver gets it at the next launch, if it differs from what it has.
    #[inline(always)]
    pub fn set_argument(&self, index: u32, value: Argument) -> Result<()> {
        self.arguments(&mut self.state.lock()).set(index, value)
    }

    /// [`Self::set_argument`] for a small value, if that needs no waiting. Says whether it is set.
    #[inline(always)]
    pub fn try_set_argument(&self, index: u32, value: Argument) -> bool {
        let index = index as usize;
        let (Some(echo), Some(small)) = (self.echoes.get(index), Small::of(value)) else {
            return false;
        };
        echo.is(small)
            || match self.state.try_lock() {
                Some(mut state) => state.arguments.set_small(index, echo, small),
                None => false,
            }
    }

    #[inline(always)]
    fn arguments<'a>(&'a self, state: &'a mut State) -> Arguments<'a> {
        Arguments {
            slots: &mut state.arguments,
            echoes: &self.echoes,
            name: &self.name,
        }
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
        if launch.is_empty() {
            return Ok([1; 3]);
        }
        self.with_instance(Some(device), |instance| {
            Ok(instance.geometry(launch, device)?.group_size)
        })
    }

    /// On `device`, or on the first that it was built for.
    #[inline(never)]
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
        if launch.is_empty() {
            return emit(plan, Work::MARKER);
        }
        let mut state = this.state.lock();
        if let Some(set) = set {
            set(&mut this.arguments(&mut state))?;
        }
        let index = this.instance_for(&mut state, plan.device)?;
        if std::mem::replace(&mut state.current, index) != index {
            state.arguments.unsettled = Mask::MAX;
        }
        let State {
            instances,
            arguments,
            options,
            ..
        } = &mut *state;
        let instance = &mut instances[index];
        let shared = instance.shared_lock();
        let _other_wrappers = shared.as_ref().map(|lock| lock.lock());
        if shared.is_some() {
            // Its other users may have set anything, and also the arguments that we were not given.
            instance.forget(arguments);
        }

        plan.request.kernel = Some(this);
        let result = instance
            .prepare(
                arguments,
                *options,
                launch,
                (plan.context, plan.device),
                Some(plan),
            )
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
        result.inspect_err(|_| instance.forget(arguments))
    }

    /// Like [`Self::launch`], for a launch that holds nothing but the kernel. Any other gives `None`.
    #[inline(always)]
    pub(crate) fn launch_alone<T>(
        &self,
        launch: &Launch,
        device: &Ref<Device>,
        set: impl Fn(&mut Arguments) -> Result<()>,
        emit: impl FnOnce(&zepi_loader::Kernel, [u32; 3]) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let state = &mut *self.state.lock();
        if state.arguments.objects > 0 {
            return Ok(None);
        }
        set(&mut self.arguments(state))?;
        let State {
            instances,
            current,
            arguments,
            options,
        } = state;
        let instance = &mut instances[*current];
        if arguments.objects > 0 || instance.is_shared() || !instance.serves(device) {
            return Ok(None);
        }
        let groups = instance.prepare_again(
            arguments,
            *options,
            launch,
            (self.program.context(), device),
        );
        let sent = match groups {
            Ok(Some(groups)) => emit(instance.raw(), groups),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        if sent.is_err() {
            instance.forget(arguments);
        }
        sent
    }
}
