//! The properties of a kernel, which never change, and the group sizes that they allow.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::*;
use zepi_spirv::Signature;

use super::module::Module;
use crate::backend::properties::KernelAttributes;
use crate::backend::work::Resource;
use crate::diagnostic::error::{Result, fail};
use crate::driver::Device;
use crate::handle::id::Id;
use crate::handle::table::Shared;

pub struct KernelProperties {
    pub id: Id,
    pub module: Shared<Module>,
    pub(super) resource: Resource,
    pub signature: Arc<Signature>,
    pub attributes: KernelAttributes,
}

impl fmt::Display for KernelProperties {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.id, self.signature.name)
    }
}

impl KernelProperties {
    pub fn device(&self) -> &Device {
        self.module.device
    }

    /// The same kernel of the same SPIR-V has the same UUID in every process.
    pub fn uuid(&self) -> ze_kernel_uuid_t {
        let widen = |sum: u32| u128::from(sum).to_le_bytes();
        let name = crc32fast::hash(self.signature.name.as_bytes());
        ze_kernel_uuid_t {
            kid: widen(name),
            mid: widen(self.module.checksum),
        }
    }

    pub(super) fn check_group_size(&self, size: [u32; 3]) -> Result {
        let most = self.attributes.max_group_size;
        let problem = match self.signature.required_group_size {
            _ if !(1..=most).contains(&size.into_iter().fold(1, u32::saturating_mul)) => {
                format!("a group of {size:?} is empty or over {most} items")
            }
            Some(required) if required != size => {
                format!("{self} requires a group of {required:?}, not {size:?}")
            }
            _ => return Ok(()),
        };
        fail!(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "{problem}")
    }

    /// The largest group that divides `global`, filled from the first dimension on.
    pub fn suggest_group_size(&self, global: [u32; 3]) -> [u32; 3] {
        let mut left = self
            .attributes
            .usual_group_size
            .min(self.attributes.max_group_size);
        let choose = |axis: usize| {
            let mut sizes = 2..=left.min(global[axis]);
            let size = sizes.rfind(|&size| global[axis].is_multiple_of(size));
            size.inspect(|size| left /= size).unwrap_or(1)
        };
        (self.signature.required_group_size).unwrap_or_else(|| [0, 1, 2].map(choose))
    }
}
