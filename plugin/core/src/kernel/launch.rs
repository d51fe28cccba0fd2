//! Prepares a Level Zero kernel for one launch.
//!
//! Level Zero keeps arguments, group size and offset on the kernel, and an append reads them from
//! there. So the kernel stays locked from the first of those calls until the append has returned.

use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::{ArcMutexGuard, Mutex, MutexGuard, RawMutex};
use zepi_handles::Ref;
use zepi_loader::Op;

use super::arguments::{ArgCache, ArgValue, CachedArg, send_bytes};
use super::device_kernel::{DeviceKernel, KernelOptions};
use super::nd_range::LaunchConfig;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::nd_range::NdRange;
use crate::memory::{Access, Memory};
use crate::pool::free_generation::free_generation;
use crate::sampler::Sampler;

pub(super) struct KernelState {
    /// One Level Zero kernel for each device on which the kernel was used. There is at least one.
    pub device_kernels: Vec<DeviceKernel>,
    pub arguments: ArgCache,
    pub options: KernelOptions,
    /// The value of [`free_generation`] when arguments were last sent.
    pub free_generation: u64,
}

/// An argument that the launch has to retain.
pub(crate) enum ObjectArgument {
    Memory(Ref<Memory>, Access),
    Sampler(Ref<Sampler>),
}

/// A kernel that is locked for use on one device.
pub(crate) struct LockedKernel<'a> {
    pub(super) _other_wrappers: Option<ArcMutexGuard<RawMutex, ()>>,
    pub(super) state: MutexGuard<'a, KernelState>,
    /// The index in `device_kernels`.
    pub(super) index: usize,
    pub(super) device: &'a Ref<Device>,
    pub(super) name: &'a CStr,
}

/// All that is needed to repeat a launch later, whatever happens to the kernel's arguments.
pub(crate) struct CapturedLaunch {
    kernel: Arc<Mutex<DeviceKernel>>,
    /// The argument values. Memory objects and samplers are replaced by their addresses or native
    /// handles.
    arguments: ArgCache,
    options: KernelOptions,
    range: NdRange,
    config: LaunchConfig,
}

/// If `value` is a memory object or a sampler, returns that object with the address or handle to
/// pass to the driver.
#[inline(always)]
fn object_argument(
    value: &ArgValue,
    index: u32,
    device: &Ref<Device>,
    context: &Ref<Context>,
) -> Result<Option<(ObjectArgument, usize)>> {
    Ok(match value {
        ArgValue::Memory(memory, access) => {
            let memory = memory.upgrade().ok_or_else(|| {
                error!(
                    InvalidMemory,
                    "argument {index} is a memory object that was released"
                )
            })?;
            Context::check_same(context, memory.context(), "memory object")?;
            let word = Memory::native_on(&memory, device)?;
            Some((ObjectArgument::Memory(memory, *access), word))
        }
        ArgValue::Sampler(sampler) => {
            let sampler = sampler.upgrade().ok_or_else(|| {
                error!(
                    InvalidSampler,
                    "argument {index} is a sampler that was released"
                )
            })?;
            Context::check_same(context, sampler.context(), "sampler")?;
            let word = sampler.native_on(device)?;
            Some((ObjectArgument::Sampler(sampler), word))
        }
        _ => None,
    })
}

fn launch_op(kernel: &DeviceKernel, range: &NdRange, config: LaunchConfig) -> Op {
    Op::Launch {
        kernel: kernel.raw.handle(),
        groups: config.groups,
        cooperative: range.cooperative,
    }
}

impl LockedKernel<'_> {
    #[inline(always)]
    pub fn arguments(&mut self) -> &mut ArgCache {
        &mut self.state.arguments
    }

    pub(super) fn device_kernel(&mut self) -> &mut DeviceKernel {
        &mut self.state.device_kernels[self.index]
    }

    /// Marks all kernel state as unsent, so that the next launch sends it. Call this after a failed
    /// launch.
    #[cold]
    pub fn invalidate(&mut self) {
        self.state.arguments.invalidate();
        self.device_kernel().invalidate();
    }

    /// Sends the driver the state that has changed, and returns the operation to append. `retain`
    /// is called with each memory object and sampler among the arguments.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        context: &Ref<Context>,
        range: &NdRange,
        mut retain: impl FnMut(ObjectArgument),
    ) -> Result<Op> {
        let has_native_handle = self._other_wrappers.is_some();
        if has_native_handle {
            // The caller may have changed any state through the native handle.
            self.invalidate();
        }
        let state = &mut *self.state;
        let generation = free_generation();
        if state.free_generation != generation {
            state.free_generation = generation;
            state.arguments.invalidate_addresses();
        }
        let kernel = &mut state.device_kernels[self.index];
        let config = kernel.launch_config(range, self.device)?;
        // From the 65th device on, `bit` is 0, so every argument is always sent.
        let bit = 1_u64.checked_shl(self.index as u32).unwrap_or(0);
        for (cached, index) in state.arguments.0.iter_mut().zip(0..) {
            let is_sent = cached.sent_to & bit != 0;
            if let Some((object, word)) =
                object_argument(&cached.value, index, self.device, context)?
            {
                retain(object);
                if !is_sent {
                    send_bytes(&mut kernel.raw, index, &word.to_ne_bytes())?;
                    cached.sent_to |= bit;
                }
            } else if !is_sent {
                ensure!(
                    cached.value != ArgValue::Unset || has_native_handle,
                    UnsetArgument,
                    "argument {} is not set",
                    { index }
                );
                cached.send(&mut kernel.raw, index)?;
                if cached.stays_valid(context) {
                    cached.sent_to |= bit;
                }
            }
        }
        kernel.configure(config.group_size, range.offset, state.options)?;
        if range.cooperative {
            kernel.check_cooperative(config)?;
        }
        Ok(launch_op(kernel, range, config))
    }

    /// Copies the launch that was just prepared. Returns `None` if it relies on arguments that were
    /// set through the native handle, whose values we do not know.
    #[cold]
    pub fn capture(
        &mut self,
        context: &Ref<Context>,
        range: NdRange,
    ) -> Result<Option<CapturedLaunch>> {
        let mut arguments = self.state.arguments.clone();
        for (CachedArg { value, .. }, index) in arguments.0.iter_mut().zip(0..) {
            match object_argument(value, index, self.device, context)? {
                Some((_, word)) => *value = ArgValue::Pointer(word),
                None if *value == ArgValue::Unset => return Ok(None),
                None => {}
            }
        }
        let (name, device, options) = (self.name, self.device, self.state.options);
        let kernel = self.device_kernel();
        Ok(Some(CapturedLaunch {
            config: kernel.launch_config(&range, device)?,
            kernel: kernel.for_deferred_launches(name)?,
            arguments,
            options,
            range,
        }))
    }
}

impl CapturedLaunch {
    /// Sends the driver the captured state, and calls `append` with the launch operation.
    pub fn launch<T>(&self, append: impl FnOnce(Op) -> Result<T>) -> Result<T> {
        let kernel = &mut *self.kernel.lock();
        let launch = |kernel: &mut DeviceKernel| {
            for (cached, index) in self.arguments.0.iter().zip(0..) {
                cached.send(&mut kernel.raw, index)?;
            }
            kernel.configure(self.config.group_size, self.range.offset, self.options)?;
            append(launch_op(kernel, &self.range, self.config))
        };
        launch(kernel).inspect_err(|_| kernel.invalidate())
    }
}
