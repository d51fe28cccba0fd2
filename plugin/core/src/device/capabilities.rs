//! Derives the answers to device queries from Level Zero's properties, for both PI and UR.

use std::ffi::CStr;
use std::sync::OnceLock;

use zepi_loader::sys::*;

use super::Device;
use crate::device::platform::{Features, Platform};
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum VectorElement {
    Char,
    Short,
    Int,
    Long,
    Half,
    Float,
    Double,
}

pub struct VectorWidths {
    pub native: u32,
    pub preferred: u32,
}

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

    pub fn eu_count(&self) -> u32 {
        (self.properties.extensions.eu_count).unwrap_or_else(|| self.compute_units())
    }

    /// Returns the IP version, such as "20.1.0", or the API version if the driver reports none.
    ///
    /// SYCL's persistent cache uses this to distinguish different GPUs that have the same name.
    pub fn version(&self) -> String {
        match self.properties.ip_version {
            Some(ip) => format!("{}.{}.{}", ip >> 22, (ip >> 14) & 0xff, ip & 0x3f),
            None => self.platform.api_version(),
        }
    }

    pub fn preferred_group_size_multiple(&self) -> u32 {
        self.properties.core.physicalEUSimdWidth.max(1)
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

    /// The native and the preferred vector width for a type; 0 if the device lacks the type.
    ///
    /// Where the driver reports none, they are what Intel's adapters assume.
    pub fn vector_widths(&self, element: VectorElement) -> VectorWidths {
        use VectorElement::*;
        macro_rules! reported {
            ($native:ident, $preferred:ident, $otherwise:literal) => {
                (self.properties.extensions.vector_widths.as_ref())
                    .map_or(($otherwise, $otherwise), |it| (it.$native, it.$preferred))
            };
        }
        let (native, preferred) = match element {
            Half if !self.has_module_flag(ZE_DEVICE_MODULE_FLAG_FP16) => (0, 0),
            Double if !self.has_module_flag(ZE_DEVICE_MODULE_FLAG_FP64) => (0, 0),
            Char => reported!(native_vector_width_char, preferred_vector_width_char, 16),
            Short => reported!(native_vector_width_short, preferred_vector_width_short, 8),
            Int => reported!(native_vector_width_int, preferred_vector_width_int, 4),
            Long => reported!(native_vector_width_long, preferred_vector_width_long, 1),
            Half => reported!(native_vector_width_half, preferred_vector_width_half, 8),
            Float => reported!(native_vector_width_float, preferred_vector_width_float, 1),
            // Intel's driver leaves the widths for double unset.
            Double => (1, 1),
        };
        VectorWidths { native, preferred }
    }

    /// Returns the cache line size in bytes. If the driver reports none, it is 64, as on x86 and on
    /// Intel's GPUs before Xe2.
    pub fn cache_line(&self) -> u32 {
        self.properties.extensions.cache_line.unwrap_or(64)
    }

    /// Returns the memory bandwidth in bytes per second, or 0 if the driver does not report it in
    /// bytes per nanosecond.
    pub fn memory_bandwidth(&self) -> u64 {
        let per_nanosecond = (self.properties.extensions.memories.iter())
            .filter(|memory| memory.bandwidthUnit == ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC)
            .map(|memory| memory.readBandwidth.max(memory.writeBandwidth));
        u64::from(per_nanosecond.max().unwrap_or(0)) * 1_000_000_000
    }

    /// Level Zero has no separate constant memory, so this is the value that Intel's adapters
    /// report.
    pub const MAX_CONSTANT_ARGUMENTS: u32 = 64;

    /// Like Intel's adapters, this reports the size limit of an image buffer. On a device without
    /// one, it reports the allocation limit.
    pub fn max_constant_buffer(&self) -> u64 {
        match self.properties.image.maxImageBufferSize {
            0 => self.properties.core.maxMemAllocSize,
            size => size,
        }
    }

    /// Whether a kernel can read a sub-group's clock.
    pub fn has_sub_group_clock(&self) -> bool {
        self.product.sub_group_clock
    }

    pub fn has_graphs(&self) -> bool {
        self.properties.extensions.has_graphs && zepi_loader::Graph::is_known_to_loader()
    }

    /// Intel's driver does not fill in the property for this, so a temporary context creates one.
    pub fn has_ipc_events(&self) -> Result<bool> {
        if !self.product.ipc_events || self.platform.properties().api_version < (1, 15) {
            return Ok(false);
        }
        self.probe(&self.ipc_events, |context| {
            zepi_loader::Event::for_ipc(context, self.raw).map(|_| true)
        })
    }

    /// Asks once, with a temporary context. An unsupported call means no.
    fn probe(
        &self,
        known: &OnceLock<bool>,
        ask: impl FnOnce(&zepi_loader::Context) -> zepi_loader::Result<bool>,
    ) -> Result<bool> {
        if let Some(known) = known.get() {
            return Ok(*known);
        }
        let context = zepi_loader::Context::new(self.platform.driver)?;
        let answer = match ask(&context) {
            Err(error) if error.is_unsupported() => false,
            other => other?,
        };
        Ok(*known.get_or_init(|| answer))
    }

    pub fn has_bindless_images(&self) -> bool {
        self.platform.has(Features::BINDLESS_IMAGES) && self.has_images()
    }

    pub fn imports_memory(&self) -> bool {
        (self.properties.extensions.external_memory).memoryAllocationImportTypes != 0
    }

    pub fn exports_memory(&self) -> bool {
        (self.properties.extensions.external_memory).memoryAllocationExportTypes != 0
    }

    /// `zePhysicalMemGetProperties`, which exports it, came with Level Zero 1.15.
    pub fn exports_physical_memory(&self) -> bool {
        self.exports_memory() && self.platform.properties().api_version >= (1, 15)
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

    /// Returns the smallest value of `figure` among the device's memories.
    pub fn min_over_memories(&self, figure: fn(&ze_device_memory_properties_t) -> u32) -> u32 {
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

    /// Returns the index in `targets` of the binary to run: ahead-of-time code for an Intel GPU on
    /// one, or else SPIR-V, or else ahead-of-time code for x86 on a CPU.
    pub fn select_binary(&self, targets: &[Option<&CStr>]) -> Result<u32> {
        let find = |request| targets.iter().position(|target| *target == Some(request));
        let ahead_of_time = find(c"spir64_gen").filter(|_| self.is_intel_gpu());
        let is_cpu = self.properties.core.type_ == ZE_DEVICE_TYPE_CPU;
        let found = ahead_of_time
            .or_else(|| find(c"spir64"))
            .or_else(|| find(c"spir64_x86_64").filter(|_| is_cpu))
            .map(|index| index as u32);
        found.ok_or_else(|| {
            error!(
                InvalidBinary,
                "none of the binaries is SPIR-V, or native to the device"
            )
        })
    }

    /// Level Zero has no property for this, so a temporary context queries the page size.
    pub fn has_virtual_memory(&self) -> Result<bool> {
        self.probe(&self.virtual_memory, |context| {
            Ok(context.virtual_page_size(self.raw, 1)? > 0)
        })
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

    /// Whether this is an Intel GPU, which can run ESIMD kernels and ahead-of-time code.
    pub fn is_intel_gpu(&self) -> bool {
        let core = &self.properties.core;
        let driver_version = self.platform.properties().driver_version;
        core.type_ == ZE_DEVICE_TYPE_GPU
            && core.vendorId == 0x8086
            && (self.properties.ip_version)
                .is_some_and(|ip| super::product::is_intel(ip, driver_version))
    }

    /// Returns the names of the OpenCL extensions from which a SYCL runtime learns what the device
    /// can do.
    pub fn extensions(&self) -> Vec<&'static str> {
        let has = |flag| self.has_module_flag(flag);
        let atomics = has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS);
        let bfloat16 = self
            .platform
            .properties()
            .has_extension(ZE_BFLOAT16_CONVERSIONS_EXT_NAME);
        let names = [
            ("cl_khr_fp16", has(ZE_DEVICE_MODULE_FLAG_FP16)),
            ("cl_khr_fp64", has(ZE_DEVICE_MODULE_FLAG_FP64)),
            ("cl_khr_int64_base_atomics", atomics),
            ("cl_khr_int64_extended_atomics", atomics),
            (
                "cl_khr_3d_image_writes",
                self.properties.image.maxImageDims3D > 0,
            ),
            ("cl_intel_bfloat16_conversions", bfloat16),
        ];
        let optional = (names.into_iter()).filter_map(|(name, present)| present.then_some(name));
        Platform::EXTENSIONS.into_iter().chain(optional).collect()
    }

    /// Whether the host may touch shared memory while a kernel uses it.
    #[inline]
    pub(crate) fn shares_memory_concurrently(&self) -> bool {
        self.properties.access.sharedSingleDeviceAllocCapabilities
            & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0
            != 0
    }

    /// Returns the physical memory size if the driver reports it, and otherwise the size that can
    /// be allocated.
    pub fn total_memory(&self) -> u64 {
        let properties = &self.properties;
        match (properties
            .extensions
            .memories
            .iter()
            .map(|it| it.physicalSize))
        .sum()
        {
            0 => properties.memories.iter().map(|it| it.totalSize).sum(),
            physical => physical,
        }
    }
}
