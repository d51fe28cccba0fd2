//! Kernels. Any thread may query a kernel's properties at any time, but only one may change its
//! state, and only while no other launches it.

use std::sync::Arc;

use zepi_spirv::Parameter;

use super::kernel_properties::KernelProperties;
use super::kernel_state::KernelState;
use super::module::Module;
use crate::diagnostic::error::{Result, fail};
use crate::diagnostic::history;
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Ref, Shared, table};
use crate::handle::try_lock::{ReadGuard, TryLock, WriteGuard};
use crate::scheduler::lifetime;

table!(KERNELS: Kernel, Kernel, _ze_kernel_handle_t);

#[derive(Default)]
pub struct Kernel {
    state: TryLock<KernelState>,
    properties: Boxed<KernelProperties>,
}

impl Kernel {
    pub fn create(module: Shared<Module>, name: &str) -> Result<Id> {
        let limits = &module.device.properties;
        let signature = module.signature(name)?;
        let size = (signature.parameters.iter()).fold(0, |sum: usize, parameter| match parameter {
            Parameter::Value(size) => sum.saturating_add(*size),
            _ => sum,
        });
        if size > limits.max_arguments_size as usize {
            fail!(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "the arguments of {name} take {size} bytes, which is too many"
            );
        }
        let (resource, mut attributes) = module.expose()?.kernel(&signature)?;
        attributes.max_group_size = attributes
            .max_group_size
            .min(module.device.max_group_size());

        let mut count = module.kernels.lock();
        module.id.check_live()?;
        let kernel = KERNELS.insert(|_| {})?;
        *count += 1;
        drop(count);
        let properties = Arc::new(KernelProperties {
            id: kernel.id,
            module,
            resource,
            signature,
            attributes,
        });
        history::rename(kernel.id.handle(), &properties);
        *kernel.properties.lock() = Some(properties.clone());
        kernel.state.fill(KernelState::new(properties));
        Ok(kernel.id)
    }
}

impl Ref<Kernel> {
    pub fn properties(&self) -> Result<Arc<KernelProperties>> {
        self.properties
            .lock()
            .clone()
            .ok_or_else(|| self.id.destroyed())
    }

    /// Locks the kernel for a call that changes it.
    pub fn write(&self) -> Result<WriteGuard<'_, KernelState>> {
        self.state.write(self.id)
    }

    /// Locks the kernel for a launch, which many threads may do at once.
    pub fn read(&self) -> Result<ReadGuard<'_, KernelState>> {
        self.state.read(self.id)
    }

    pub fn destroy(&self) -> Result {
        let (properties, mut state) = (self.properties()?, self.state.write_slot(self.id)?);
        lifetime::destroy(&KERNELS, self.id, &properties, |kernel| {
            *state = None;
            *kernel.properties.lock() = None;
        })?;
        *properties.module.kernels.lock() -= 1;
        Ok(())
    }
}
