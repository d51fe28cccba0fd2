//! Kernels, and what never changes about them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use zepi_spirv::{Parameter, Signature};

use super::driver::Device;
use super::module::Module;
pub use super::settings::Settings;
use crate::check;
use crate::engine::{KernelTraits, Resource};
use crate::error::{Result, failure};
use crate::handle::{Boxed, Claim, Entered, Id, Ref, Shared, Viewed, table};

table!(KERNELS: Kernel, Kernel, _ze_kernel_handle_t);

#[derive(Default)]
pub struct Kernel {
    /// Setters write, and launches read.
    settings: Claim<Settings>,
    /// For the queries, which any thread may make at any time.
    facts: Boxed<Facts>,
    /// Copies of facts, for the query that some callers make at each launch.
    usual_group_size: AtomicU32,
    max_group_depth: AtomicU32,
    /// Zeros if there is none.
    required_group_size: [AtomicU32; 3],
}

/// What never changes about a kernel.
pub struct Facts {
    pub(super) id: Id,
    pub(super) module: Shared<Module>,
    pub(super) resource: Resource,
    pub signature: Arc<Signature>,
    pub traits: KernelTraits,
    max_group_depth: u32,
    /// The local memory that is left for arguments.
    pub(super) spare_local_memory: usize,
}

impl fmt::Display for Facts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.id, self.signature.name)
    }
}

impl Kernel {
    pub fn create(module: Shared<Module>, name: &str) -> Result<Id> {
        let limits = &module.device.traits;
        let signature = module.signature(name)?;
        let sizes = signature
            .parameters
            .iter()
            .map(|parameter| match parameter {
                Parameter::Value(size) => *size,
                _ => 0,
            });
        let size = sizes.fold(0, usize::saturating_add);
        if size > limits.max_arguments_size as usize {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "the arguments of {name} take {size} bytes, which is too many"
            ));
        }
        let (resource, mut traits) = module.expose()?.kernel(&signature)?;
        traits.max_group_size = traits.max_group_size.min(module.device.max_group_size());

        let mut count = module.kernels.lock();
        module.id.check_live()?;
        let kernel = KERNELS.insert(|kernel| {
            let usual = traits.usual_group_size.min(traits.max_group_size);
            kernel.usual_group_size.store(usual, Relaxed);
            kernel
                .max_group_depth
                .store(limits.max_group_depth, Relaxed);
            let required = signature.required_group_size.unwrap_or_default();
            (kernel.required_group_size.iter().zip(required))
                .for_each(|(place, size)| place.store(size, Relaxed));
        })?;
        *count += 1;
        drop(count);
        let spare_local_memory = limits
            .local_memory_size
            .saturating_sub(traits.local_memory_size) as usize;
        let facts = Arc::new(Facts {
            id: kernel.id,
            module,
            resource,
            signature,
            traits,
            max_group_depth: limits.max_group_depth,
            spare_local_memory,
        });
        check::origin::rename(kernel.id, &facts);
        kernel.facts.set(Some(facts.clone()));
        kernel.settings.fill(Settings::new(facts));
        Ok(kernel.id)
    }

    /// The largest group that divides `global`, filled from the first dimension on.
    pub fn suggest_group_size(&self, global: [u32; 3]) -> [u32; 3] {
        let required = (self.required_group_size.each_ref()).map(|size| size.load(Relaxed));
        if required != [0; 3] {
            return required;
        }
        let mut room = self.usual_group_size.load(Relaxed);
        let limits = [room, room, self.max_group_depth.load(Relaxed)];
        [0, 1, 2].map(|axis| {
            let items = global[axis];
            let size = (2..room.min(items).min(limits[axis]) + 1)
                .rev()
                .find(|&size| size == items || items.is_multiple_of(size));
            size.inspect(|size| room /= size).unwrap_or(1)
        })
    }
}

impl Ref<Kernel> {
    pub fn facts(&self) -> Result<Arc<Facts>> {
        self.facts.get(self.id)
    }

    /// For the calls that only one thread at a time may make.
    #[inline(always)]
    pub fn enter(&self) -> Result<Entered<'_, Settings>> {
        self.settings.enter(self.id)
    }

    /// For launching, which many threads may do at once while none changes the kernel.
    #[inline(always)]
    pub fn view(&self) -> Result<Viewed<'_, Settings>> {
        self.settings.view(self.id)
    }

    #[inline(always)]
    pub fn enter_seated(&self) -> Option<Entered<'_, Settings>> {
        self.settings.enter_seated()
    }

    #[inline(always)]
    pub fn view_seated(&self) -> Option<Viewed<'_, Settings>> {
        self.settings.view_seated()
    }

    pub fn destroy(&self) -> Result {
        let facts = self.facts()?;
        self.settings.with_slot(self.id, |settings| {
            KERNELS.remove(self.id, &facts, |kernel| {
                *settings = None;
                kernel.facts.set(None);
            })
        })?;
        *facts.module.kernels.lock() -= 1;
        Ok(())
    }
}

impl Facts {
    pub fn device(&self) -> &Device {
        self.module.device
    }

    /// The same for the same kernel of the same SPIR-V, in any process.
    pub fn uuid(&self) -> ze_kernel_uuid_t {
        let widen = |sum: u32| u128::from(sum).to_le_bytes();
        let name = crc32fast::hash(self.signature.name.as_bytes());
        ze_kernel_uuid_t {
            kid: widen(name),
            mid: widen(self.module.checksum),
        }
    }

    #[inline]
    pub(super) fn check_group_size(&self, size: [u32; 3]) -> Result {
        let (most, deepest) = (self.traits.max_group_size, self.max_group_depth);
        if size[2] > deepest && size[2] <= most {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "a group of {size:?} is over {deepest} items deep"
            ));
        }
        if !(1..=most).contains(&size.into_iter().fold(1, u32::saturating_mul)) {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "a group of {size:?} is empty or over {most} items"
            ));
        }
        match self.signature.required_group_size {
            Some(required) if required != size => Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "{self} requires a group of {required:?}, not {size:?}"
            )),
            _ => Ok(()),
        }
    }
}
