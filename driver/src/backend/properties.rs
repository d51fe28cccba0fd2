//! What a backend reports about its devices and kernels.

use level_zero_sys::*;

/// The properties of a root device.
#[derive(Clone)]
pub struct DeviceProperties {
    /// The device name, which says what really runs the code.
    pub name: String,
    /// Identifies the compiler. Compiled code can be reused only where this is the same.
    pub compiler: String,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub memory: MemoryProperties,
    /// Domain, bus and device.
    pub pci_address: Option<[u32; 3]>,
    pub cache_size: usize,
    pub local_memory_size: u32,
    pub max_group_size: u32,
    /// How many groups of one launch are sure to run at the same time.
    pub concurrent_groups: u32,
    pub sub_group_sizes: Vec<u32>,
    pub max_arguments_size: u32,
    pub printf_buffer_size: u32,
    /// For half, single and double precision; zero where there is none.
    pub float_flags: [ze_device_fp_flags_t; 3],
    pub image_limits: ImageLimits,
}

#[derive(Clone, Copy)]
pub struct MemoryProperties {
    pub name: &'static str,
    pub size: u64,
    pub clock_mhz: u32,
    pub bus_width: u32,
    /// The host and the device can use atomics on the same host memory at the same time.
    pub has_host_atomics: bool,
}

#[derive(Clone, Copy, Default)]
pub struct ImageLimits {
    /// The longest side of an image of one, two and three dimensions.
    pub sides: [u32; 3],
    pub buffer_pixels: u64,
    pub layers: u32,
    /// How many samplers, read-only images and writable images one kernel may take.
    pub samplers: u32,
    pub read_arguments: u32,
    pub write_arguments: u32,
}

#[derive(Clone, Copy)]
pub struct KernelAttributes {
    pub local_memory_size: u32,
    pub private_memory_size: u32,
    pub max_group_size: u32,
    /// The largest group that `zeKernelSuggestGroupSize` suggests.
    pub usual_group_size: u32,
    pub sub_group_size: u32,
}
