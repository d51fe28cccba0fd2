//! The properties of a device that only extensions report.

use std::ffi::{CStr, c_void};
use std::ptr;

use level_zero_sys::*;

use crate::device::Device;
use crate::driver::DriverProperties;
use crate::error::Result;

// Two extensions of Intel's, which are declared in its driver's `ze_intel_gpu.h` and not in the
// loader's headers.
const BLOCK_ARRAY: &CStr = c"ZE_intel_experimental_device_block_array_properties";
const BLOCK_ARRAY_STYPE: ze_structure_type_t = _ze_structure_type_t(0x0003_0007);
const BLOCK_STORE_FLAG: u32 = 1;
const BLOCK_LOAD_FLAG: u32 = 2;
const XE_PROPERTIES: &CStr = c"ZE_intel_experimental_xe_device_properties";
const XE_PROPERTIES_STYPE: ze_structure_type_t = _ze_structure_type_t(0x0003_0021);

/// How the hardware of an Xe GPU is divided, in the layout of Intel's extension.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct XeTopology {
    pub stacks: u32,
    pub regions_per_stack: u32,
    pub clusters_per_region: u32,
    pub cores_per_cluster: u32,
    pub eus_per_core: u32,
    pub threads_per_eu: u32,
    pub lanes_per_thread: u32,
}

/// The device properties that extensions report. A field is `None`, false or empty if the driver
/// lacks its extension or the query fails.
pub struct ExtensionProperties {
    /// The number of EUs. It is less than the product of slices, sub-slices and EUs per sub-slice
    /// if some EUs are fused off.
    pub eu_count: Option<u32>,
    pub cache_line: Option<u32>,
    /// The vector widths of each type, for the largest vector size that the driver reports.
    pub vector_widths: Option<ze_device_vector_width_properties_ext_t>,
    pub block_load: bool,
    pub block_store: bool,
    pub xe: Option<XeTopology>,
    pub memories: Vec<ze_device_memory_ext_properties_t>,
    /// The `ZE_EXTERNAL_MEMORY_TYPE_FLAG_*` that can be imported and exported.
    pub external_memory: ze_device_external_memory_properties_t,
    pub pitched: PitchedLimits,
    pub has_graphs: bool,
}

/// The limits of a bindless image in USM. The sizes are in pixels, and the pitches in bytes.
#[derive(Clone, Copy, Default)]
pub struct PitchedLimits {
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub pitch_alignment: usize,
}

/// An extension structure: the header that all have, and then `fields`.
#[repr(C)]
struct Chained<T> {
    stype: ze_structure_type_t,
    next: *mut c_void,
    fields: T,
}

impl Device {
    pub(crate) fn extension_properties(self, driver: &DriverProperties) -> ExtensionProperties {
        let has = |name| driver.has_extension(name).then_some(self);
        // SAFETY: each type is that of the fields which follow the header in that `stype`'s
        // structure.
        let (graph_flags, eu_count, block_flags, xe) = unsafe {
            (
                has(ZE_RECORD_REPLAY_GRAPH_EXT_NAME).and_then(|it| {
                    it.chained::<u32>(ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_PROPERTIES)
                }),
                has(ZE_EU_COUNT_EXT_NAME)
                    .and_then(|it| it.chained::<u32>(ZE_STRUCTURE_TYPE_EU_COUNT_EXT)),
                has(BLOCK_ARRAY).and_then(|it| it.chained::<u32>(BLOCK_ARRAY_STYPE)),
                has(XE_PROPERTIES).and_then(|it| it.chained::<XeTopology>(XE_PROPERTIES_STYPE)),
            )
        };
        ExtensionProperties {
            eu_count: eu_count.filter(|count| *count > 0),
            cache_line: has(ZE_CACHELINE_SIZE_EXT_NAME).and_then(Self::cache_line),
            vector_widths: has(ZE_DEVICE_VECTOR_SIZES_EXT_NAME)
                .and_then(|it| it.vector_widths().ok()?),
            block_load: block_flags.is_some_and(|flags| flags & BLOCK_LOAD_FLAG != 0),
            block_store: block_flags.is_some_and(|flags| flags & BLOCK_STORE_FLAG != 0),
            xe,
            memories: (has(ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME)
                .and_then(|it| it.memory_details().ok()))
            .unwrap_or_default(),
            external_memory: self.external_memory().unwrap_or_default(),
            pitched: (has(ZE_BINDLESS_IMAGE_EXP_NAME).and_then(Self::pitched_limits))
                .unwrap_or_default(),
            has_graphs: graph_flags.is_some_and(|flags| flags != 0),
        }
    }

    fn external_memory(self) -> Option<ze_device_external_memory_properties_t> {
        let mut types = tagged!(
            ze_device_external_memory_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES
        );
        // SAFETY: the output is live and tagged.
        unsafe {
            call!(zeDeviceGetExternalMemoryProperties(
                self.raw(),
                &raw mut types
            ))
        }
        .ok()?;
        Some(types)
    }

    fn pitched_limits(self) -> Option<PitchedLimits> {
        let mut pitch = tagged!(
            ze_pitched_alloc_2dimage_linear_pitch_exp_info_t,
            ZE_STRUCTURE_TYPE_PITCHED_ALLOC_2DIMAGE_LINEAR_PITCH_EXP_INFO
        );
        let mut sizes = tagged!(
            ze_device_pitched_alloc_exp_properties_t,
            ZE_STRUCTURE_TYPE_PITCHED_ALLOC_DEVICE_EXP_PROPERTIES,
            pNext: (&raw mut pitch).cast(),
        );
        let mut image = tagged!(
            ze_device_image_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES,
            pNext: (&raw mut sizes).cast(),
        );
        // SAFETY: the output and its chain are live and tagged.
        unsafe { call!(zeDeviceGetImageProperties(self.raw(), &raw mut image)) }.ok()?;
        Some(PitchedLimits {
            width: sizes.maxImageLinearWidth,
            height: sizes.maxImageLinearHeight,
            pitch: pitch.maxSupportedPitch,
            pitch_alignment: pitch.pitchAlign,
        })
    }

    /// The device's memory less what this process has allocated. Other processes are not counted.
    pub fn usable_memory(self, driver: &DriverProperties) -> Option<u64> {
        let offered = driver.has_extension(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME);
        // SAFETY: that structure has one 64-bit field after `pNext`.
        offered.then(|| unsafe {
            self.chained(ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES)
        })?
    }

    /// Asks for one structure that extends `ze_device_properties_t`.
    ///
    /// # Safety
    /// `T` has the layout of that structure's fields after `pNext`, and any bits are a valid `T`.
    unsafe fn chained<T: Default>(self, stype: ze_structure_type_t) -> Option<T> {
        let mut extension = Chained {
            stype,
            next: ptr::null_mut(),
            fields: T::default(),
        };
        let mut core = tagged!(
            ze_device_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            pNext: (&raw mut extension).cast(),
        );
        // SAFETY: the output and its chain are live and tagged; the caller guarantees the layout.
        unsafe { call!(zeDeviceGetProperties(self.raw(), &raw mut core)) }.ok()?;
        Some(extension.fields)
    }

    /// Returns the line size in bytes of the device's first cache.
    fn cache_line(self) -> Option<u32> {
        let mut line = tagged!(
            ze_device_cache_line_size_ext_t,
            ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT
        );
        let mut cache = tagged!(
            ze_device_cache_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES,
            pNext: (&raw mut line).cast(),
        );
        let mut count = 1;
        // SAFETY: `count` is 1, and `cache` and its chain are live and tagged.
        unsafe {
            call!(zeDeviceGetCacheProperties(
                self.raw(),
                &raw mut count,
                &raw mut cache
            ))
        }
        .ok()?;
        u32::try_from(line.cacheLineSize)
            .ok()
            .filter(|size| *size > 0)
    }

    fn vector_widths(self) -> Result<Option<ze_device_vector_width_properties_ext_t>> {
        let blank = tagged!(
            ze_device_vector_width_properties_ext_t,
            ZE_STRUCTURE_TYPE_DEVICE_VECTOR_WIDTH_PROPERTIES_EXT
        );
        // SAFETY: the array is as long as the count says, and tagged.
        let all = unsafe { enumerate!(zeDeviceGetVectorWidthPropertiesExt(self.raw()), blank) };
        Ok(all
            .into_iter()
            .max_by_key(|widths| widths.vector_width_size))
    }

    fn memory_details(self) -> Result<Vec<ze_device_memory_ext_properties_t>> {
        let mut count = 0;
        let none = ptr::null_mut::<ze_device_memory_properties_t>();
        // SAFETY: the count is live.
        unsafe {
            call!(zeDeviceGetMemoryProperties(
                self.raw(),
                &raw mut count,
                none
            ))
        }?;
        let blank = tagged!(
            ze_device_memory_ext_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES
        );
        let mut details = vec![blank; count as usize];
        let mut memories = Vec::from_iter(details.iter_mut().map(|detail| {
            tagged!(
                ze_device_memory_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
                pNext: ptr::from_mut(detail).cast(),
            )
        }));
        let first = memories.as_mut_ptr();
        // SAFETY: the array is as long as the count says, and each item and its chain are tagged.
        unsafe {
            call!(zeDeviceGetMemoryProperties(
                self.raw(),
                &raw mut count,
                first
            ))
        }?;
        Ok(details)
    }
}
