//! Prepares a Level Zero kernel for one launch.
//!
//! Level Zero keeps arguments, group size and offset on the kernel, and an append reads them from
//! there. So the kernel stays locked from the first of those calls until the append has returned.

use std::ffi::CString;
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::{Object, Ref};
use zepi_loader::Op;

use super::arguments::{ArgCache, ArgValue, CachedArg, send_bytes};
use super::device_kernel::{DeviceKernel, KernelOptions};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::nd_range::NdRange;
use crate::memory::{Access, Memory};
use crate::sampler::Sampler;

pub(super) struct KernelState {
    /// One Level Zero kernel for each device on which the kernel was used. There is at least one.
    pub device_kernels: Vec<DeviceKernel>,
    pub arguments: ArgCache,
    pub options: KernelOptions,
}

/// An argument that the launch has to retain.
pub(crate) enum ObjectArgument {
    Memory(Ref<Memory>, Access),
    Sampler(Ref<Sampler>),
}

/// A kernel that is locked for use on one device.
pub(crate) struct LockedKernel<'a> {
    pub arguments: &'a mut ArgCache,
    pub(super) kernel: &'a mut DeviceKernel,
    pub(super) options: &'a KernelOptions,
    pub(super) device: &'a Ref<Device>,
    pub(super) name: &'a CString,
}

/// All that is needed to repeat a launch later, whatever happens to the kernel's arguments.
pub(crate) struct CapturedLaunch {
    kernel: Arc<Mutex<DeviceKernel>>,
    /// The argument values. Memory objects and samplers are replaced by their addresses or native
    /// handles.
    arguments: ArgCache,
    options: KernelOptions,
    range: NdRange,
    device: Ref<Device>,
}

/// Returns `value` as an object, if it is a memory object or a sampler.
#[inline(always)]
fn object_argument(
    value: &ArgValue,
    index: u32,
    context: &Ref<Context>,
) -> Result<Option<ObjectArgument>> {
    #[cold]
    fn released(kind: ErrorKind, what: &str, index: u32) -> Error {
        Error::new(
            kind,
            format_args!("argument {index} is a {what} that was released"),
        )
    }
    Ok(match value {
        ArgValue::Memory(memory, access) => {
            let memory = (memory.upgrade())
                .ok_or_else(|| released(ErrorKind::InvalidMemory, Memory::NAME, index))?;
            Context::check_same(context, memory.context(), Memory::NAME)?;
            Some(ObjectArgument::Memory(memory, *access))
        }
        ArgValue::Sampler(sampler) => {
            let sampler = (sampler.upgrade())
                .ok_or_else(|| released(ErrorKind::InvalidSampler, Sampler::NAME, index))?;
            Context::check_same(context, sampler.context(), Sampler::NAME)?;
            Some(ObjectArgument::Sampler(sampler))
        }
        _ => None,
    })
}

impl ObjectArgument {
    /// The address or handle to pass to the driver.
    #[inline(always)]
    fn native_on(&self, device: &Ref<Device>) -> Result<usize> {
        match self {
            Self::Memory(memory, _) => Memory::native_on(memory, device),
            Self::Sampler(sampler) => sampler.native_on(device),
        }
    }
}

fn launch_op(kernel: &DeviceKernel, range: &NdRange) -> Op {
    Op::Launch {
        kernel: kernel.raw.handle(),
        groups: kernel.groups,
        cooperative: range.cooperative,
    }
}

impl LockedKernel<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> LockedKernel<'_> {
        LockedKernel {
            arguments: self.arguments,
            kernel: self.kernel,
            ..*self
        }
    }

    /// Marks all kernel state as unsent, so that the next launch sends it. Call this after a failed
    /// launch.
    #[inline(always)]
    pub fn invalidate(&mut self) {
        self.arguments.invalidate();
        self.kernel.invalidate();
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
        let has_native_handle = self.kernel.native_lock.is_some();
        if has_native_handle {
            // The caller may have changed any state through the native handle.
            self.invalidate();
        }
        self.arguments.invalidate_freed_addresses();
        let kernel = &mut *self.kernel;
        kernel.configure(range, self.options, self.device)?;
        let bit = kernel.bit;
        for cached in (self.arguments.values.iter_mut()).filter(|it| it.sent_to & bit == 0) {
            let index = cached.index;
            if let Some(object) = object_argument(&cached.value, index, context)? {
                if cached.object_sent_to & bit == 0 {
                    let word = object.native_on(self.device)?;
                    send_bytes(&mut kernel.raw, index, &word.to_ne_bytes())?;
                    cached.object_sent_to |= bit;
                }
                retain(object);
            } else {
                ensure!(
                    cached.value != ArgValue::Unset || has_native_handle,
                    UnsetArgument,
                    "argument {} is not set",
                    { index }
                );
                cached.send(&mut kernel.raw)?;
                if cached.stays_valid(context) {
                    cached.sent_to |= bit;
                }
            }
        }
        if range.cooperative {
            kernel.check_cooperative()?;
        }
        Ok(launch_op(kernel, range))
    }

    /// Like [`Self::prepare`], but sends no pointer, since it may be replaced before the launch.
    pub fn check(
        &mut self,
        context: &Ref<Context>,
        range: &NdRange,
        retain: impl FnMut(ObjectArgument),
    ) -> Result<()> {
        let mut arguments = self.arguments.clone();
        for cached in
            (arguments.values.iter_mut()).filter(|it| matches!(it.value, ArgValue::Pointer(_)))
        {
            cached.value = ArgValue::Size(size_of::<usize>());
        }
        let mut trial = LockedKernel {
            arguments: &mut arguments,
            ..self.reborrow()
        };
        let checked = trial.prepare(context, range, retain);
        self.invalidate();
        checked.map(drop)
    }

    /// Copies the launch that was just prepared. Returns `None` if it relies on arguments that were
    /// set through the native handle, whose values we do not know.
    #[cold]
    pub fn capture(self, context: &Ref<Context>, range: NdRange) -> Result<Option<CapturedLaunch>> {
        let mut arguments = self.arguments.clone();
        for CachedArg { value, index, .. } in &mut arguments.values {
            match object_argument(value, *index, context)? {
                Some(object) => *value = ArgValue::Pointer(object.native_on(self.device)?),
                None if *value == ArgValue::Unset => return Ok(None),
                None => {}
            }
        }
        Ok(Some(CapturedLaunch {
            device: self.device.clone(),
            kernel: self.kernel.for_deferred_launches(self.name)?,
            arguments,
            options: *self.options,
            range,
        }))
    }
}

impl CapturedLaunch {
    /// Sends the driver the captured state, and calls `append` with the launch operation.
    pub fn launch<T>(&self, append: impl FnOnce(Op) -> Result<T>) -> Result<T> {
        let kernel = &mut *self.kernel.lock();
        let launch = |kernel: &mut DeviceKernel| {
            for cached in &self.arguments.values {
                cached.send(&mut kernel.raw)?;
            }
            kernel.forget_range();
            kernel.configure(&self.range, &self.options, &self.device)?;
            append(launch_op(kernel, &self.range))
        };
        launch(kernel).inspect_err(|_| kernel.invalidate())
    }
}
