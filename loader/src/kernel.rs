//! Kernels. Arguments, group size and offset stay on the handle between launches.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;

use crate::api::text;
use crate::error::{Result, optional};
use crate::module::Module;
use crate::owned::{KernelHandle, Native, Owned};

pub struct Kernel {
    raw: Owned<_ze_kernel_handle_t>, // Dropped first: fields drop from the top.
    module: Arc<Module>,
}

#[derive(Debug, Clone, Copy)]
pub struct KernelProperties {
    pub arguments: u32,
    /// All zeros if the kernel accepts any group size.
    pub required_group_size: [u32; 3],
    pub required_sub_groups: u32,
    pub required_sub_group_size: u32,
    /// `None` if the driver does not say.
    pub max_group_size: Option<u32>,
    pub max_sub_groups: u32,
    pub max_sub_group_size: u32,
    pub local_memory: u32,
    pub private_memory: u32,
    pub spill_memory: u32,
}

impl Kernel {
    pub fn new(module: &Arc<Module>, name: &CStr) -> Result<Self> {
        let desc =
            tagged!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        // SAFETY: the descriptor, its name and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeKernelCreate(module.raw.get(), &raw const desc, out))
        })?;
        Ok(Self {
            raw,
            module: module.clone(),
        })
    }

    pub fn adopt(module: &Arc<Module>, native: Native<Self>) -> Self {
        Self {
            raw: Owned::adopt(native),
            module: module.clone(),
        }
    }

    /// Drops the wrapper, and does not destroy the handle.
    pub fn return_to_owner(mut self) {
        self.raw.mark_borrowed();
    }

    /// Creates another kernel object for the same function. It has none of this one's arguments.
    pub fn duplicate(&self, name: &CStr) -> Result<Self> {
        Self::new(&self.module, name)
    }

    #[inline]
    pub fn handle(&self) -> KernelHandle {
        self.raw.handle()
    }

    pub fn native(&self) -> usize {
        self.raw.get() as usize
    }

    pub fn name(&self) -> Result<String> {
        // SAFETY: the array is as long as the size says.
        Ok(text(&unsafe {
            enumerate!(zeKernelGetName(self.raw.get()), 0)
        }))
    }

    /// Queries the kernel's properties. Set `ask_max_group_size` only if the driver has the
    /// extension for a kernel's maximum group size.
    pub fn properties(&self, ask_max_group_size: bool) -> Result<KernelProperties> {
        let mut limit = tagged!(
            ze_kernel_max_group_size_properties_ext_t,
            ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES
        );
        let mut raw = tagged!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        if ask_max_group_size {
            raw.pNext = (&raw mut limit).cast();
        }
        // SAFETY: the output and its chain are live and tagged.
        unsafe { call!(zeKernelGetProperties(self.raw.get(), &raw mut raw)) }?;
        Ok(KernelProperties {
            arguments: raw.numKernelArgs,
            required_group_size: [
                raw.requiredGroupSizeX,
                raw.requiredGroupSizeY,
                raw.requiredGroupSizeZ,
            ],
            required_sub_groups: raw.requiredNumSubGroups,
            required_sub_group_size: raw.requiredSubgroupSize,
            max_group_size: (limit.maxGroupSize != 0).then_some(limit.maxGroupSize),
            max_sub_groups: raw.maxNumSubgroups,
            max_sub_group_size: raw.maxSubgroupSize,
            local_memory: raw.localMemSize,
            private_memory: raw.privateMemSize,
            spill_memory: raw.spillMemSize,
        })
    }

    pub fn attributes(&self) -> Result<String> {
        let mut size = 0;
        let no_text = ptr::null_mut();
        // SAFETY: the output is live.
        optional(unsafe {
            call!(zeKernelGetSourceAttributes(
                self.raw.get(),
                &raw mut size,
                no_text
            ))
        })?;
        let mut characters = vec![0; size as usize];
        if size > 0 {
            let mut first = characters.as_mut_ptr();
            // SAFETY: the array is as long as the size says.
            unsafe {
                call!(zeKernelGetSourceAttributes(
                    self.raw.get(),
                    &raw mut size,
                    &raw mut first
                ))
            }?;
        }
        Ok(text(&characters))
    }

    /// # Safety
    /// If the parameter is an image or a sampler, `value` is the handle of a live one.
    #[inline(always)]
    pub unsafe fn set_argument(&mut self, index: u32, value: &[u8]) -> Result<()> {
        let bytes: *const c_void = value.as_ptr().cast();
        // SAFETY: the value is as long as the size says, and is copied. The caller promises the
        // rest.
        unsafe {
            call!(zeKernelSetArgumentValue(
                self.raw.get(),
                index,
                value.len(),
                bytes
            ))
        }
    }

    /// Sets an argument that has only a size: local memory, or a null pointer.
    pub fn set_empty_argument(&mut self, index: u32, size: usize) -> Result<()> {
        // SAFETY: a null value is allowed.
        unsafe {
            call!(zeKernelSetArgumentValue(
                self.raw.get(),
                index,
                size,
                ptr::null::<c_void>()
            ))
        }
    }

    pub fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetGroupSize(self.raw.get(), x, y, z)) }
    }

    pub fn set_offset(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetGlobalOffsetExp(self.raw.get(), x, y, z)) }
    }

    /// Lets the kernel access any allocation through pointers that are not its arguments. This
    /// cannot be undone.
    pub fn allow_indirect_access(&mut self) -> Result<()> {
        let all = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0;
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetIndirectAccess(self.raw.get(), all)) }
    }

    /// This is only a hint, so it succeeds on a driver that lacks the function.
    pub fn set_cache_config(&mut self, flags: ze_cache_config_flags_t) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        optional(unsafe { call!(zeKernelSetCacheConfig(self.raw.get(), flags)) }).map(drop)
    }

    pub fn suggest_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<[u32; 3]> {
        let (mut a, mut b, mut c) = (0, 0, 0);
        // SAFETY: the outputs are live.
        unsafe {
            call!(zeKernelSuggestGroupSize(
                self.raw.get(),
                x,
                y,
                z,
                &raw mut a,
                &raw mut b,
                &raw mut c
            ))
        }?;
        Ok([a, b, c])
    }

    /// Returns the most groups that a cooperative launch can have, with the group size that was
    /// last set.
    pub fn max_cooperative_groups(&mut self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the output is live.
        unsafe {
            call!(zeKernelSuggestMaxCooperativeGroupCount(
                self.raw.get(),
                &raw mut count
            ))
        }?;
        Ok(count)
    }
}
