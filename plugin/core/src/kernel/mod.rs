//! Kernels: the arguments that a caller has set, and a Level Zero kernel for each device.
//!
//! A kernel retains its program, and a launch retains its kernel in its `CommandData`. So a Level
//! Zero kernel is destroyed after its last launch has completed, and before its module.

pub(crate) mod arguments;
pub(crate) mod device_kernel;
pub(crate) mod launch;
pub(crate) mod nd_range;

use std::ffi::{CStr, CString};

use parking_lot::{Mutex, MutexGuard};
use zepi_handles::{Ref, object};
use zepi_loader::{KernelProperties, Native};

use self::arguments::{ArgCache, Argument, SetArguments};
use self::device_kernel::{CacheConfig, DeviceKernel, KernelOptions};
use self::launch::{KernelState, LockedKernel};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::nd_range::NdRange;
use crate::native_handle_map::NativeHandleMap;
use crate::program::Program;

pub struct Kernel {
    state: Mutex<KernelState>, // Dropped first: Level Zero kernels go before their module.
    /// The properties on the first device. libsycl asks for them before each launch, so they are
    /// kept outside the lock.
    properties: KernelProperties,
    first_device: Ref<Device>,
    name: CString,
    borrowed: bool,
    program: Ref<Program>,
}

object!(Kernel, "kernel");

static NATIVE_HANDLES: NativeHandleMap<Kernel> = NativeHandleMap::new();

impl Kernel {
    fn wrap(
        program: Ref<Program>,
        name: CString,
        first: DeviceKernel,
        borrowed: bool,
    ) -> Ref<Self> {
        Ref::new(Self {
            properties: first.properties,
            first_device: first.device.clone(),
            state: Mutex::new(KernelState {
                arguments: ArgCache::new(first.properties.arguments),
                device_kernels: vec![first],
                options: KernelOptions::default(),
            }),
            name,
            borrowed,
            program,
        })
    }

    pub fn new(program: Ref<Program>, name: &CStr) -> Result<Ref<Self>> {
        let device_program = program.for_first_device()?;
        let first = DeviceKernel::new(&device_program, &device_program.device, name)?;
        Ok(Self::wrap(program, name.to_owned(), first, false))
    }

    /// Creates an independent kernel with the same arguments and options, and applies `set` to it.
    pub(crate) fn duplicate(&self, set: Option<SetArguments>) -> Result<Ref<Self>> {
        let copy = Self::new(self.program.clone(), &self.name)?;
        let original = self.state.lock();
        let (mut arguments, options) = (original.arguments.clone(), original.options);
        drop(original);
        arguments.invalidate();
        set.map(|set| set(&mut arguments)).transpose()?;
        let mut state = copy.state.lock();
        (state.arguments, state.options) = (arguments, options);
        drop(state);
        Ok(copy)
    }

    /// Wraps `native`, which is a kernel of `program`'s module. If this fails, the caller keeps
    /// ownership of `native`.
    pub fn import(
        context: &Ref<Context>,
        program: Ref<Program>,
        native: Native<zepi_loader::Kernel>,
    ) -> Result<Ref<Self>> {
        Context::check_same(context, program.context(), "program")?;
        let borrowed = native.is_borrowed();
        let (first, name) = DeviceKernel::import(&*program.for_first_device()?, native)?;
        let name = CString::new(name).unwrap_or_default();
        Ok(Self::wrap(program, name, first, borrowed))
    }

    /// Finds the program of a native kernel that we exported. Level Zero cannot be asked for it.
    pub fn program_of(native: usize) -> Result<Ref<Program>> {
        let ours = NATIVE_HANDLES.find(native);
        ours.map(|kernel| kernel.program.clone()).ok_or_else(|| {
            error!(
                NullHandle,
                "a kernel that zepi did not make needs its program"
            )
        })
    }

    /// Returns the native handle. From now on each launch sends all of the kernel's state.
    pub fn export(this: &Ref<Self>) -> usize {
        let native = this.state.lock().device_kernels[0].export();
        NATIVE_HANDLES.insert(native, this)
    }

    /// If the native handle is borrowed, this waits for the commands that use the kernel, since its
    /// owner may destroy it next.
    pub fn on_last_release(this: &Ref<Self>) {
        (this.program.context()).on_last_release_of(this, this.borrowed);
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    #[inline]
    pub fn program(&self) -> &Ref<Program> {
        &self.program
    }

    pub fn argument_count(&self) -> u32 {
        self.properties.arguments
    }

    pub fn attributes(&self) -> Result<String> {
        Ok(self.state.lock().device_kernels[0].raw.attributes()?)
    }

    /// Returns the kernel's properties on `device`.
    pub fn properties(&self, device: &Ref<Device>) -> Result<KernelProperties> {
        match self.known_properties(device.handle()) {
            Some(properties) => Ok(*properties),
            None => self.with_lock(device, |locked| Ok(locked.kernel.properties)),
        }
    }

    /// Returns the kernel's properties on the device with that handle, if that needs no lock.
    #[inline(always)]
    pub fn known_properties(&self, device: usize) -> Option<&KernelProperties> {
        (device == self.first_device.handle()).then_some(&self.properties)
    }

    /// Stores an argument. The next launch sends it to the driver, if it has changed.
    #[inline(always)]
    pub fn set_argument(&self, index: u32, value: Argument) -> Result<()> {
        self.state.lock().arguments.set(index, value)
    }

    /// Lets the kernel follow pointers that are not its arguments.
    pub fn allow_indirect_access(&self) {
        self.change_options(|options| options.indirect_access = true);
    }

    pub fn set_cache_config(&self, cache: CacheConfig) {
        self.change_options(|options| options.cache = cache);
    }

    fn change_options(&self, change: impl FnOnce(&mut KernelOptions)) {
        let state = &mut *self.state.lock();
        let before = state.options;
        change(&mut state.options);
        if state.options != before {
            (state.device_kernels.iter_mut()).for_each(DeviceKernel::forget_range);
        }
    }

    /// How many groups of that size can run at the same time in a cooperative launch.
    pub fn max_cooperative_groups(
        &self,
        device: Option<&Ref<Device>>,
        group_size: [usize; 3],
    ) -> Result<u32> {
        let device = device.unwrap_or(&self.first_device);
        self.with_lock(device, |locked| {
            locked.kernel.max_cooperative_groups(group_size)
        })
    }

    /// The group size that a launch over `range` would get.
    pub fn group_size(&self, device: &Ref<Device>, range: &NdRange) -> Result<[u32; 3]> {
        if range.is_empty() {
            return Ok([1; 3]);
        }
        let config = self.with_lock(device, |locked| locked.kernel.launch_config(range, device))?;
        Ok(config.group_size)
    }

    /// Runs `action` while the kernel is locked for use on `device`. This first builds the program
    /// for that device, if it is not built for it yet.
    #[inline(always)]
    pub(crate) fn with_lock<T>(
        &self,
        device: &Ref<Device>,
        action: impl FnOnce(LockedKernel) -> Result<T>,
    ) -> Result<T> {
        let mut guard = self.state.lock();
        let index = match guard.device_kernels.first() {
            Some(first) if first.serves(device) => 0,
            _ => self.find_or_add(&mut guard, device)?,
        };
        let state = &mut *guard;
        let kernel = &mut state.device_kernels[index];
        let _other_wrappers = kernel.native_lock.as_ref().map(Mutex::lock_arc);
        action(LockedKernel {
            arguments: &mut state.arguments,
            kernel,
            options: &state.options,
            device,
            name: &self.name,
        })
    }

    /// Returns the index of the Level Zero kernel for `device`. If that has to be created, the kernel
    /// is unlocked during the build, which can take seconds.
    #[cold]
    fn find_or_add(
        &self,
        state: &mut MutexGuard<KernelState>,
        device: &Ref<Device>,
    ) -> Result<usize> {
        let find =
            |state: &KernelState| (state.device_kernels.iter()).position(|it| it.serves(device));
        if let Some(index) = find(state) {
            return Ok(index);
        }
        let mut kernel = MutexGuard::unlocked(state, || {
            DeviceKernel::new(&*self.program.for_device(device)?, device, &self.name)
        })?;
        Ok(find(state).unwrap_or_else(|| {
            let index = state.device_kernels.len();
            kernel.bit = 1_u64.checked_shl(index as u32).unwrap_or(0);
            state.device_kernels.push(kernel);
            index
        }))
    }
}
