//! Semaphores of another API, such as Vulkan, which commands wait for and signal.

use std::os::fd::RawFd;
use std::sync::Arc;

use zepi_handles::{Ref, object};
use zepi_loader::Semaphore;
use zepi_loader::sys::ze_external_semaphore_ext_flag_t;

use crate::context::Context;
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::Result;
use crate::pending_work::Retained;

pub struct ExternalSemaphore {
    /// A command that uses the semaphore retains this.
    pub(crate) raw: Arc<Semaphore>,
    pub(crate) context: Ref<Context>,
}

object!(ExternalSemaphore, "external semaphore");

impl Retained for Semaphore {
    fn is_memory(&self) -> bool {
        false
    }
}

impl ExternalSemaphore {
    pub fn import(
        context: Ref<Context>,
        device: &Device,
        kind: ze_external_semaphore_ext_flag_t,
        descriptor: RawFd,
    ) -> Result<Ref<Self>> {
        context.check_device(device)?;
        ensure!(
            context.platform().has(Features::SEMAPHORES),
            Unsupported,
            "the driver cannot import semaphores"
        );
        let raw = Semaphore::import(&context.raw, device.raw, kind, descriptor)?.into();
        Ok(Ref::new(Self { raw, context }))
    }

    pub fn on_last_release(this: &Ref<Self>) {
        if Arc::strong_count(&this.raw) > 1 {
            this.context.watch_new_commands(false);
        }
    }
}
