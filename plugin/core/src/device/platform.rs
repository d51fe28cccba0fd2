//! Platforms. Each is one Level Zero driver, with the optional features that it has.

use bitflags::bitflags;
use zepi_handles::{Ref, object};
use zepi_loader::sys::*;
use zepi_loader::{AppendHostFunction, Driver, DriverProperties, HostImport};

use crate::error::Result;
use crate::settings::settings;

pub struct Platform {
    pub(crate) driver: Driver,
    features: Features,
    pub(crate) append_host_function: Option<AppendHostFunction>,
    pub(crate) host_import: Option<HostImport>,
    properties: DriverProperties,
}

object!(Platform, "platform");

bitflags! {
    /// The driver's optional features.
    #[derive(Clone, Copy)]
    pub struct Features: u16 {
        const COPY_OFFLOAD = 1;
        const COUNTER_BASED_EVENTS = 1 << 1;
        /// An immediate list can execute a regular one.
        const APPEND_LISTS = 1 << 2;
        const GLOBAL_OFFSET = 1 << 3;
        /// One module can be built from several inputs.
        const STATIC_LINK = 1 << 4;
        const RELAXED_LIMITS = 1 << 5;
        const KERNEL_MAX_GROUP_SIZE = 1 << 6;
        const IPC_MEMORY = 1 << 7;
        /// A copy between an image and memory can have pitches.
        const IMAGE_PITCH = 1 << 8;
        const BINDLESS_IMAGES = 1 << 9;
        const SEMAPHORES = 1 << 10;
        const REGISTERED_MEMORY = 1 << 11;
        const HOST_FUNCTIONS = 1 << 12;
    }
}

impl Platform {
    pub(super) fn new(driver: Driver) -> Result<Ref<Self>> {
        use Features as F;
        let properties = driver.properties()?;
        crate::program_order::look_in(driver)?;
        let extensions = [
            (
                ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
                F::COUNTER_BASED_EVENTS,
            ),
            (ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, F::APPEND_LISTS),
            (ZE_IMAGE_COPY_EXT_NAME, F::IMAGE_PITCH),
            (ZE_BINDLESS_IMAGE_EXP_NAME, F::BINDLESS_IMAGES),
            (ZE_EXTERNAL_SEMAPHORES_EXTENSION_NAME, F::SEMAPHORES),
            (ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME, F::REGISTERED_MEMORY),
            (ZE_GLOBAL_OFFSET_EXP_NAME, F::GLOBAL_OFFSET),
            (ZE_MODULE_PROGRAM_EXP_NAME, F::STATIC_LINK),
            (ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, F::RELAXED_LIMITS),
            (ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME, F::RELAXED_LIMITS),
            (
                ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME,
                F::KERNEL_MAX_GROUP_SIZE,
            ),
        ];
        let present = extensions
            .iter()
            .filter(|it| properties.has_extension(it.0));
        let mut features = F::from_iter(present.map(|it| it.1));
        features.set(F::IPC_MEMORY, driver.has_ipc_memory()?);
        let offloads = settings().copy_engine && properties.api_version >= (1, 14);
        features.set(F::COPY_OFFLOAD, offloads);
        let append_host_function = AppendHostFunction::of(driver)?;
        features.set(F::HOST_FUNCTIONS, append_host_function.is_some());
        Ok(Ref::new(Self {
            append_host_function,
            driver,
            features,
            host_import: HostImport::of(driver)?,
            properties,
        }))
    }

    #[inline]
    pub fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    pub fn native(&self) -> usize {
        self.driver.native()
    }

    pub fn properties(&self) -> &DriverProperties {
        &self.properties
    }

    /// The extensions that every Level Zero device has, by their OpenCL names.
    pub const EXTENSIONS: [&str; 5] = [
        "cl_khr_il_program",
        "cl_khr_subgroups",
        "cl_intel_subgroups",
        "cl_intel_subgroups_short",
        "cl_intel_required_subgroup_size",
    ];

    pub fn api_version(&self) -> String {
        let (major, minor) = self.properties.api_version;
        format!("{major}.{minor}")
    }

    pub fn driver_version(&self) -> &str {
        &self.properties.version_text
    }

    /// Translates an option of the SYCL compiler into the driver's build flags.
    pub fn backend_option(option: &str) -> Result<&'static std::ffi::CStr> {
        Ok(match option {
            "" => c"",
            "-O0" => c"-ze-opt-disable",
            "-O1" | "-O2" | "-O3" => c"-ze-opt-level=2",
            "-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
            "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => {
                c"-ze-fp32-correctly-rounded-divide-sqrt"
            }
            _ => {
                return Err(error!(
                    InvalidValue,
                    "the option {option:?} has no Level Zero form"
                ));
            }
        })
    }
}
