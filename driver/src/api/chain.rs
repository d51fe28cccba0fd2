//! Structures that start with `stype` and `pNext`, and the extensions that are chained to them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::from_ref;

use level_zero_sys::*;

use super::argument::{from_c, null};
use crate::diagnostic::error::Result;

/// A structure that may be chained to another through `pNext`.
pub trait Extension {
    const TYPES: &[u32];
}

macro_rules! extensions {
    ($($structure:ty: $($tag:ident)|+,)*) => {$(
        impl Extension for $structure {
            const TYPES: &[u32] = &[$($tag.0),+];
        }
    )*};
}

extensions! {
    ze_command_list_append_launch_kernel_param_cooperative_desc_t:
        ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC,
    ze_device_cache_line_size_ext_t: ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT,
    ze_device_ip_version_ext_t: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
    ze_device_memory_ext_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES,
    ze_driver_memory_free_ext_properties_t: ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
    ze_eu_count_ext_t: ZE_STRUCTURE_TYPE_EU_COUNT_EXT,
    ze_event_pool_counter_based_exp_desc_t: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
    ze_external_memmap_sysmem_ext_desc_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
    ze_external_memory_export_desc_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
    ze_external_memory_export_fd_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
    ze_external_memory_import_fd_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
    ze_kernel_max_group_size_properties_ext_t:
        ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
    ze_kernel_preferred_group_size_properties_t:
        ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
    ze_module_program_exp_desc_t: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
    ze_record_replay_graph_ext_properties_t: ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_PROPERTIES,
    ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC
        | ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC,
    zes_device_ext_properties_t: ZES_STRUCTURE_TYPE_DEVICE_EXT_PROPERTIES,
}

/// Input structures that are linked through `pNext`, and passed with no head. There may be none.
pub struct Chain<'a>(*const ze_base_desc_t, PhantomData<&'a ze_base_desc_t>);

/// One structure of a [`Chain`].
#[derive(Clone, Copy)]
pub struct Link<'a>(*const ze_base_desc_t, PhantomData<&'a ze_base_desc_t>);

impl<'a> Iterator for Chain<'a> {
    type Item = Link<'a>;

    fn next(&mut self) -> Option<Link<'a>> {
        let link = Link(self.0, PhantomData);
        // SAFETY: the chain is the caller's.
        self.0 = unsafe { self.0.as_ref() }?.pNext.cast();
        Some(link)
    }
}

impl<'a> Link<'a> {
    pub fn stype(self) -> u32 {
        // SAFETY: the chain is the caller's, and a link is never null.
        unsafe { (*self.0).stype.0 }
    }

    pub fn cast<E: Extension>(self) -> Option<&'a E> {
        // SAFETY: each `stype` in the chain gives its structure's type.
        (E::TYPES.contains(&self.stype())).then(|| unsafe { &*self.0.cast() })
    }
}

/// An input structure that starts with `stype` and `pNext`.
pub struct Desc<'a, T>(&'a T);

impl<T> Desc<'_, T> {
    pub fn extension<E: Extension>(&self) -> Option<&E> {
        (Chain(from_ref(self.0).cast(), PhantomData).skip(1)).find_map(Link::cast)
    }
}

impl<T> Deref for Desc<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

/// The size of `stype` and `pNext`.
pub const HEADER: usize = size_of::<ze_base_properties_t>();

/// An output structure, of which the caller has initialised only the first `INPUT` bytes.
pub struct Properties<'a, T, const INPUT: usize = HEADER>(&'a mut T);

impl<T, const INPUT: usize> Properties<'_, T, INPUT> {
    /// Sets all but the input to zero, since a reference must not point to uninitialised memory.
    ///
    /// # Safety
    /// `raw` is null, or an output structure of a call in progress.
    pub unsafe fn new(raw: *mut T) -> Result<Self> {
        if raw.is_null() {
            return Err(null());
        }
        // SAFETY: the structure is writable, and zero is valid for every field of a C structure.
        unsafe {
            raw.cast::<u8>()
                .add(INPUT)
                .write_bytes(0, size_of::<T>() - INPUT);
            Ok(Self(&mut *raw))
        }
    }

    pub fn extension<E: Extension>(&mut self) -> Option<Properties<'_, E>> {
        let mut chain = Chain(from_ref(self.0).cast(), PhantomData).skip(1);
        let link = chain.find(|link| E::TYPES.contains(&link.stype()))?;
        // SAFETY: the chain is the caller's output, and each `stype` in it gives its structure's
        // type.
        unsafe { Properties::new(link.0.cast_mut().cast()) }.ok()
    }
}

impl<T, const INPUT: usize> Deref for Properties<'_, T, INPUT> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T, const INPUT: usize> DerefMut for Properties<'_, T, INPUT> {
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}

from_c! {
    [] Chain<'_>: |raw: *const c_void| Ok(Chain(raw.cast(), PhantomData));
    [T] Desc<'_, T>: |raw: *const T| raw.as_ref().map(Desc).ok_or_else(null);
    [T] Desc<'_, T>: |raw: *mut T| raw.as_ref().map(Desc).ok_or_else(null);
    [T, const INPUT: usize] Properties<'_, T, INPUT>: |raw: *mut T| Properties::new(raw);
}
