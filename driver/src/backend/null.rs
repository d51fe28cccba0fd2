//! The backend that runs nothing, for measuring what is above the driver.

use std::collections::HashMap;

use std::slice;
use std::sync::Arc;

use level_zero_sys::*;

use zepi_spirv::Signature;

use super::clock_model::ModelledQueue;
use super::host::{self, PAGE};
use super::interface::{Backend, BuildInput, DeviceError, DeviceQueue, Program, Submission};
use super::properties::{DeviceProperties, ImageLimits, KernelAttributes};
use super::work::{ImageLayout, Resource, Work};
use crate::config::ClockModel;
use crate::diagnostic::error::Result;

const MAX_GROUP_SIZE: u32 = 1024;
const SUB_GROUP_SIZE: u32 = 16;

pub struct Null(DeviceProperties, Option<ClockModel>);

impl Null {
    pub fn new(clock_model: Option<ClockModel>) -> Self {
        let floats = ZE_DEVICE_FP_FLAG_DENORM.0
            | ZE_DEVICE_FP_FLAG_INF_NAN.0
            | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST.0;
        let properties = DeviceProperties {
            name: "zepi null engine (runs nothing)".into(),
            compiler: "none".into(),
            compute_units: 8,
            clock_mhz: 1000,
            memory: host::memory(),
            pci_address: None,
            cache_size: 1 << 20,
            local_memory_size: 64 << 10,
            max_group_size: MAX_GROUP_SIZE,
            concurrent_groups: 1,
            sub_group_sizes: vec![8, SUB_GROUP_SIZE, 32],
            max_arguments_size: 4096,
            printf_buffer_size: 1 << 20,
            float_flags: [floats; 3],
            image_limits: ImageLimits {
                sides: [16384, 16384, 2048],
                buffer_pixels: 1 << 27,
                layers: 2048,
                samplers: 16,
                read_arguments: 128,
                write_arguments: 128,
            },
        };
        Self(properties, clock_model)
    }
}

impl Backend for Null {
    fn properties(&self, _: usize) -> &DeviceProperties {
        &self.0
    }

    fn build(
        &self,
        _: usize,
        sources: &[Arc<BuildInput>],
        _: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        let program =
            Symbols::lay_out(sources).ok_or("there is no room for the module's globals")?;
        Ok(Arc::new(program))
    }

    fn create_image(&self, _: usize, _: &ImageLayout) -> Result<Resource> {
        Ok(Arc::new(()))
    }

    fn create_sampler(&self, _: usize, _: &ze_sampler_desc_t) -> Result<Resource> {
        Ok(Arc::new(()))
    }

    unsafe fn run(&self, _: usize, _: &Work) -> Result<(), DeviceError> {
        Ok(())
    }

    fn submission_of(&self, _: usize, work: &Work) -> Option<Submission> {
        let is_modelled = self.1.is_some() && !matches!(work, Work::HostFunction { .. });
        is_modelled.then_some(Submission::Asynchronous)
    }

    fn open_queue(&self, _: usize) -> Result<Box<dyn DeviceQueue>, DeviceError> {
        Ok(Box::new(ModelledQueue::new(
            self.1.ok_or("there is no clock model")?,
        )))
    }
}

/// A program with no code: only an address of its own for each global and function.
struct Symbols {
    offsets: HashMap<String, usize>,
    address: usize,
    size: usize,
}

impl Symbols {
    fn lay_out(sources: &[Arc<BuildInput>]) -> Option<Self> {
        let (mut offsets, mut end) = (HashMap::new(), 0_usize);
        for BuildInput { interface, .. } in sources.iter().map(Arc::as_ref) {
            let globals = interface.globals.iter().map(|it| (&it.names[..], it.size));
            let functions = interface
                .functions
                .iter()
                .map(|it| (slice::from_ref(it), 1));
            for (names, size) in globals.chain(functions) {
                offsets.extend(names.iter().map(|name| (name.clone(), end)));
                end = end.checked_add(size)?.checked_next_multiple_of(128)?;
            }
        }
        let size = end.max(1).checked_next_multiple_of(PAGE)?;
        let address = host::allocate(size, PAGE)?;
        Some(Self {
            offsets,
            address,
            size,
        })
    }
}

impl Drop for Symbols {
    fn drop(&mut self) {
        // SAFETY: the pages are this program's, and its addresses end with it.
        unsafe { host::unmap(self.address, self.size) }
    }
}

impl Program for Symbols {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelAttributes)> {
        let attributes = KernelAttributes {
            local_memory_size: 0,
            private_memory_size: 0,
            max_group_size: MAX_GROUP_SIZE,
            usual_group_size: MAX_GROUP_SIZE,
            sub_group_size: signature.required_sub_group_size.unwrap_or(SUB_GROUP_SIZE),
        };
        Ok((Arc::new(()), attributes))
    }

    fn global_address(&self, name: &str) -> Option<usize> {
        Some(self.address + self.offsets.get(name)?)
    }

    fn function_address(&self, name: &str) -> Option<usize> {
        self.global_address(name)
    }

    fn binary(&self) -> Vec<u8> {
        Vec::new()
    }
}
