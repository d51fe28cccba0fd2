//! What a device can do, in terms that every front end needs.

use std::ffi::CStr;

use zepi_loader::sys::*;

use super::Device;
use crate::Result;

impl Device {
    pub fn vendor(&self) -> &'static str {
        if self.properties.core.vendorId == 0x8086 {
            "Intel(R) Corporation"
        } else {
            "Unknown"
        }
    }

    pub fn compute_queues(&self) -> ze_command_queue_group_properties_t {
        self.properties
            .queue_groups
            .get(self.compute_group as usize)
            .copied()
            .unwrap_or_default()
    }

    pub fn compute_units(&self) -> u32 {
        let core = &self.properties.core;
        core.numEUsPerSubslice * core.numSubslicesPerSlice * core.numSlices
    }

    pub fn sub_group_sizes(&self) -> &[u32] {
        let compute = &self.properties.compute;
        &compute.subGroupSizes[..compute
            .subGroupSizes
            .len()
            .min(compute.numSubGroupSizes as usize)]
    }

    pub fn max_sub_groups(&self) -> u32 {
        let narrowest = self.sub_group_sizes().iter().copied().min();
        self.properties.compute.maxTotalGroupSize / narrowest.unwrap_or(1).max(1)
    }

    pub fn max_group_sizes(&self) -> [usize; 3] {
        let limits = &self.properties.compute;
        [
            limits.maxGroupSizeX,
            limits.maxGroupSizeY,
            limits.maxGroupSizeZ,
        ]
        .map(|n| n as usize)
    }

    #[inline]
    pub fn max_group_counts(&self) -> [usize; 3] {
        let limits = &self.properties.compute;
        [
            limits.maxGroupCountX,
            limits.maxGroupCountY,
            limits.maxGroupCountZ,
        ]
        .map(|n| n as usize)
    }

    pub fn max_global_sizes(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.max_group_sizes()[axis] * self.max_group_counts()[axis])
    }

    /// How many numbers of that size a vector has; 0 if the device lacks the feature they `need`.
    ///
    /// Level Zero reports no vector widths, so these are the lanes of a 16-byte register.
    pub fn vector_lanes(&self, bytes: u32, need: Option<ze_device_module_flag_t>) -> u32 {
        if need.is_none_or(|flag| self.has_module_flag(flag)) {
            16 / bytes
        } else {
            0
        }
    }

    /// Nor does it report a cache line. This is x86's, and that of Intel's GPUs.
    pub fn cache_line(&self) -> u32 {
        64
    }

    pub fn cache_size(&self) -> u64 {
        (self
            .properties
            .caches
            .iter()
            .map(|cache| cache.cacheSize as u64)
            .max())
        .unwrap_or(0)
    }

    /// The least of that figure over the device's memories.
    pub fn least_of_memories(&self, figure: fn(&ze_device_memory_properties_t) -> u32) -> u32 {
        self.properties
            .memories
            .iter()
            .map(figure)
            .min()
            .unwrap_or(0)
    }

    pub fn il_version(&self) -> String {
        let version = self.properties.module.spirvVersionSupported;
        format!("SPIR-V_{}.{}", version >> 16, version & 0xffff)
    }

    pub fn pci_address(&self) -> Result<String> {
        let pci = (self.properties.pci)
            .ok_or_else(|| error!(Unsupported, "the driver gives no PCI address"))?;
        Ok(format!(
            "{:04x}:{:02x}:{:02x}.{:x}",
            pci.domain, pci.bus, pci.device, pci.function
        ))
    }

    /// Which of the binaries for these targets to run: code made for the device, or else SPIR-V.
    pub fn select_binary(&self, targets: &[Option<&CStr>]) -> Result<u32> {
        let find = |wanted| targets.iter().position(|target| *target == Some(wanted));
        let ahead_of_time = find(c"spir64_gen").filter(|_| self.is_intel_gpu());
        let found = ahead_of_time
            .or_else(|| find(c"spir64"))
            .map(|index| index as u32);
        found.ok_or_else(|| {
            error!(
                InvalidBinary,
                "none of the binaries is SPIR-V, or native to the device"
            )
        })
    }

    /// Level Zero shows this only to a context that asks for a page size.
    pub fn has_virtual_memory(&self) -> Result<bool> {
        if let Some(known) = self.virtual_memory.get() {
            return Ok(*known);
        }
        let context = zepi_loader::Context::new(self.platform.driver)?;
        let answer = match context.virtual_page_size(self.raw, 1) {
            Err(error) if error.is_unsupported() => false,
            other => other? > 0,
        };
        Ok(*self.virtual_memory.get_or_init(|| answer))
    }

    pub fn has_cooperative_launches(&self) -> bool {
        self.compute_queues().flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS.0
            != 0
    }

    pub fn has_images(&self) -> bool {
        self.properties.image.maxImageDims1D > 0
    }

    pub fn has_module_flag(&self, flag: ze_device_module_flag_t) -> bool {
        self.properties.module.flags & flag.0 != 0
    }

    /// Whether this is one of Intel's GPUs, which run code that is special to them.
    pub fn is_intel_gpu(&self) -> bool {
        let core = &self.properties.core;
        // The top bits of the IP version name the architecture, from 8 up.
        core.type_ == ZE_DEVICE_TYPE_GPU
            && core.vendorId == 0x8086
            && self.properties.ip_version.is_some_and(|ip| ip >> 22 >= 8)
    }

    /// The OpenCL names by which a SYCL runtime learns what the device can do.
    pub fn extensions(&self) -> Vec<&'static str> {
        let has = |flag| self.has_module_flag(flag);
        let atomics = has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS);
        let bfloat16 = self
            .platform
            .properties()
            .has_extension(ZE_BFLOAT16_CONVERSIONS_EXT_NAME);
        let names = [
            ("cl_khr_il_program", true),
            ("cl_khr_subgroups", true),
            ("cl_intel_subgroups", true),
            ("cl_intel_subgroups_short", true),
            ("cl_intel_required_subgroup_size", true),
            ("cl_khr_fp16", has(ZE_DEVICE_MODULE_FLAG_FP16)),
            ("cl_khr_fp64", has(ZE_DEVICE_MODULE_FLAG_FP64)),
            ("cl_khr_int64_base_atomics", atomics),
            ("cl_khr_int64_extended_atomics", atomics),
            (
                "cl_khr_3d_image_writes",
                self.properties.image.maxImageDims3D > 0,
            ),
            ("cl_intel_bfloat16_conversions", bfloat16),
            ("ur_exp_command_buffer", true),
        ];
        names
            .into_iter()
            .filter_map(|(name, present)| present.then_some(name))
            .collect()
    }

    /// Whether the host may touch shared memory while a kernel uses it.
    #[inline]
    pub(crate) fn shares_memory_concurrently(&self) -> bool {
        self.properties.access.sharedSingleDeviceAllocCapabilities
            & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0
            != 0
    }

    pub fn total_memory(&self) -> u64 {
        self.properties
            .memories
            .iter()
            .map(|memory| memory.totalSize)
            .sum()
    }

    /// The largest allocation that can succeed.
    pub fn max_allocation(&self) -> u64 {
        let stated = self.properties.core.maxMemAllocSize;
        if self.platform.features.relaxed_limits {
            stated.max(self.total_memory())
        } else {
            stated
        }
    }
}
