//! Encodes a kernel launch as a Level Zero operation, and retains the kernel and its arguments.

use zepi_handles::Ref;
use zepi_loader::Op;

use super::data::Resource;
use super::encoder::{Encode, Encoder, Operations};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::arguments::SetArguments;
use crate::kernel::launch::{LockedKernel, ObjectArgument};
use crate::kernel::nd_range::NdRange;

#[derive(Clone, Copy)]
pub struct KernelLaunch<'a> {
    pub kernel: &'a Ref<Kernel>,
    pub range: &'a NdRange,
    /// Sets the arguments that are passed with the launch. The other arguments keep their current
    /// values.
    pub arguments: Option<SetArguments<'a>>,
}

impl<'a> KernelLaunch<'a> {
    #[inline(always)]
    pub fn new(kernel: &'a Ref<Kernel>, range: &'a NdRange) -> Self {
        Self {
            kernel,
            range,
            arguments: None,
        }
    }

    #[inline(always)]
    pub fn with_arguments(mut self, set: SetArguments<'a>) -> Self {
        self.arguments = Some(set);
        self
    }
}

impl Encode for KernelLaunch<'_> {
    #[inline(always)]
    fn encode<T>(
        &self,
        encoder: &mut Encoder,
        submit: impl FnOnce(&mut Encoder, Operations) -> Result<T>,
    ) -> Result<T> {
        Context::check_same(encoder.context, self.kernel.program().context(), "kernel")?;
        self.kernel.with_lock(
            encoder.device,
            #[inline(always)]
            |kernel| self.encode_locked(kernel, encoder, submit),
        )
    }
}

impl From<ObjectArgument> for Resource {
    #[inline(always)]
    fn from(object: ObjectArgument) -> Self {
        match object {
            ObjectArgument::Memory(memory, access) => Self::Memory(memory, access),
            ObjectArgument::Sampler(sampler) => Self::Sampler(sampler),
        }
    }
}

impl KernelLaunch<'_> {
    /// Fails if encoding the launch would, whatever its pointer arguments are. This retains the
    /// other arguments in `encoder`.
    pub(crate) fn check(&self, encoder: &mut Encoder) -> Result<()> {
        let context = encoder.context;
        Context::check_same(context, self.kernel.program().context(), "kernel")?;
        if self.range.is_empty() {
            return Ok(());
        }
        self.kernel.with_lock(encoder.device, |mut kernel| {
            kernel.check(context, self.range, |object| encoder.retain(object.into()))
        })
    }

    #[inline(always)]
    fn encode_locked<T>(
        &self,
        mut kernel: LockedKernel,
        encoder: &mut Encoder,
        submit: impl FnOnce(&mut Encoder, Operations) -> Result<T>,
    ) -> Result<T> {
        let context = encoder.context;
        if let Some(set) = self.arguments {
            set(kernel.arguments)?;
        }
        if self.range.is_empty() {
            return submit(encoder, Operations::new(&[Op::Barrier]));
        }
        encoder.data.kernel = Some(self.kernel.clone());
        let prepared = kernel.prepare(
            context,
            self.range,
            #[inline(always)]
            |object| encoder.retain(object.into()),
        );
        let result = match prepared {
            Ok(op) => {
                let operations = Operations {
                    ops: &[op],
                    launch: Some((kernel.reborrow(), self.range)),
                    append_after: None,
                };
                submit(encoder, operations)
            }
            Err(error) => Err(error),
        };
        if result.is_err() {
            kernel.invalidate();
        }
        result
    }
}
