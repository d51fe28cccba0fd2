//! Platforms: one for each driver, kept for the life of the process.

use std::sync::OnceLock;

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::sys::*;
use zepi_loader::{Driver, DriverProperties, HostImport, Loader};

use crate::error::or_left_out;
use crate::{Device, Result, lifecycle, settings};

pub struct Platform {
    pub(crate) driver: Driver,
    pub(crate) features: Features,
    pub(crate) host_import: Option<HostImport>,
    properties: DriverProperties,
    devices: OnceLock<Vec<Ref<Device>>>,
}

object!(Platform, "platform");

/// The driver's optional features, asked for once.
pub(crate) struct Features {
    pub copy_offload: bool,
    pub counter_events: bool,
    pub append_lists: bool,
    pub global_offset: bool,
    pub static_link: bool,
    pub relaxed_limits: bool,
    pub kernel_group_limit: bool,
    pub ipc_memory: bool,
}

impl Features {
    fn of(driver: &DriverProperties, ipc_memory: bool) -> Self {
        let has = |name| driver.has_extension(name);
        Self {
            ipc_memory,
            copy_offload: settings().copy_engine && driver.api_version >= (1, 14),
            counter_events: has(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME),
            append_lists: has(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME),
            global_offset: has(ZE_GLOBAL_OFFSET_EXP_NAME),
            static_link: has(ZE_MODULE_PROGRAM_EXP_NAME),
            relaxed_limits: has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
                || has(ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME),
            kernel_group_limit: has(ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME),
        }
    }
}

impl Platform {
    /// Every platform that has a device.
    ///
    /// A driver or a device that fails is logged and left out: an error would make the runtime give up
    /// the other devices, and its other backends too. If none is found, a later call looks again.
    pub fn all() -> Result<&'static [Ref<Self>]> {
        static ALL: OnceLock<Vec<Ref<Platform>>> = OnceLock::new();
        static DISCOVERY: Mutex<()> = Mutex::new(());
        let _one_thread = DISCOVERY.lock();
        if let Some(all) = ALL.get() {
            return Ok(all);
        }
        let Some(loader) = or_left_out("Level Zero", Loader::open()) else {
            return Ok(&[]);
        };
        let drivers = or_left_out("Level Zero", loader.drivers()).unwrap_or_default();
        let all: Vec<_> = (drivers.into_iter())
            .filter_map(|driver| or_left_out("a driver", Self::discover(driver)))
            .filter(|platform| !platform.devices().is_empty())
            .collect();
        if all.is_empty() {
            return Ok(&[]);
        }
        lifecycle::stop_at_exit(loader);
        Ok(ALL.get_or_init(|| all))
    }

    fn discover(driver: Driver) -> Result<Ref<Self>> {
        let properties = driver.properties()?;
        let features = Features::of(&properties, driver.has_ipc_memory()?);
        let this = Ref::new(Self {
            driver,
            features,
            host_import: HostImport::of(driver)?,
            properties,
            devices: OnceLock::new(),
        });
        let devices = Device::discover_all(&this, driver.devices()?);
        this.devices.get_or_init(|| devices);
        Ok(this)
    }

    pub fn from_native(handle: usize) -> Result<&'static Ref<Self>> {
        let found = Self::all()?
            .iter()
            .find(|platform| platform.native() == handle);
        found.ok_or_else(|| error!(InvalidValue, "{handle:#x} is no Level Zero driver"))
    }

    pub fn native(&self) -> usize {
        self.driver.native()
    }

    pub fn properties(&self) -> &DriverProperties {
        &self.properties
    }

    pub fn has_ipc_memory(&self) -> bool {
        self.features.ipc_memory
    }

    pub fn vendor(&self) -> &'static str {
        self.devices()
            .first()
            .map_or("Unknown", |device| device.vendor())
    }

    /// The root devices.
    pub fn devices(&self) -> &[Ref<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    /// The device, sub-device or composite device with this native handle.
    pub fn find_device(&self, handle: usize) -> Option<&Ref<Device>> {
        fn search(devices: &[Ref<Device>], handle: usize) -> Option<&Ref<Device>> {
            devices
                .iter()
                .find_map(|device| match device.native() == handle {
                    true => Some(device),
                    false => search(device.sub_devices(), handle),
                })
        }
        let mut composites = self
            .devices()
            .iter()
            .filter_map(|device| device.composite());
        search(self.devices(), handle).or_else(|| composites.find(|it| it.native() == handle))
    }

    /// oneDNN refuses a platform whose name lacks "Level-Zero" or "Intel".
    ///
    /// The key of SYCL's persistent cache has this name but not our build flags. So the name changes
    /// with them, or else a kernel with 32-bit offsets could come from the cache and get a larger buffer.
    pub fn name(&self) -> &'static str {
        match self
            .devices()
            .iter()
            .any(|it| it.needs_64_bit_offsets_flag())
        {
            true => "zepi Level-Zero for Intel(R) oneAPI (relaxed allocation limits)",
            false => "zepi Level-Zero for Intel(R) oneAPI",
        }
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

    /// The driver's spelling of a compiler option.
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
