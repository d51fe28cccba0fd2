//! Finds the platforms and their devices, and keeps them for the life of the process.

use std::sync::OnceLock;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::Loader;

use super::Device;
use super::platform::Platform;
use crate::completion_thread;
use crate::error::{Result, or_left_out};

type RootDevices = Vec<Ref<Device>>;

/// The platforms that have a device, and the root devices of each.
static DISCOVERED: OnceLock<(Vec<Ref<Platform>>, Vec<RootDevices>)> = OnceLock::new();

/// Creates the root devices, and joins each to its composite device if it has one.
fn root_devices(platform: &Ref<Platform>) -> Result<RootDevices> {
    let create = |raw| or_left_out("a device", with_sub_devices(platform, raw, None));
    let devices = Vec::from_iter(platform.driver.devices()?.into_iter().filter_map(create));
    for device in &devices {
        let card = or_left_out("a composite device", device.raw.root()).flatten();
        let Some(card) = card.filter(|card| *card != device.raw) else {
            continue;
        };
        let mut known = devices.iter().filter_map(|other| other.composite());
        let composite = known.find(|it| it.raw == card).cloned();
        // A composite device gets no sub-devices, since its tiles are root devices already.
        let new = || or_left_out("a composite device", Device::new(platform, card, None));
        if let Some(composite) = composite.or_else(new) {
            device.composite.get_or_init(|| composite);
        }
    }
    Ok(devices)
}

fn with_sub_devices(
    platform: &Ref<Platform>,
    raw: zepi_loader::Device,
    parent: Option<&Ref<Device>>,
) -> Result<Ref<Device>> {
    let device = Device::new(platform, raw, parent)?;
    let sub_devices = (raw.sub_devices()?.into_iter())
        .map(|sub_device| with_sub_devices(platform, sub_device, Some(&device)))
        .collect::<Result<_>>()?;
    device.sub_devices.get_or_init(|| sub_devices);
    Ok(device)
}

impl Platform {
    /// Returns every platform that has a device.
    ///
    /// A driver or a device that fails is logged and left out: an error would make the runtime give
    /// up the other devices, and its other backends too. If none is found, a later call looks
    /// again.
    pub fn all() -> &'static [Ref<Self>] {
        static DISCOVERY: Mutex<()> = Mutex::new(());
        let _one_thread = DISCOVERY.lock();
        if DISCOVERED.get().is_none()
            && let Some(loader) = or_left_out("Level Zero", Loader::open())
        {
            let drivers = or_left_out("Level Zero", loader.drivers()).unwrap_or_default();
            let discover = |driver| Self::new(driver).and_then(|it| Ok((root_devices(&it)?, it)));
            let (devices, platforms): (Vec<_>, _) = (drivers.into_iter())
                .filter_map(|driver| or_left_out("a driver", discover(driver)))
                .filter(|(devices, _)| !devices.is_empty())
                .unzip();
            if !devices.is_empty() {
                completion_thread::stop_at_exit(loader);
                DISCOVERED.get_or_init(|| (platforms, devices));
            }
        }
        DISCOVERED.get().map_or(&[], |(platforms, _)| platforms)
    }

    pub fn from_native(handle: usize) -> Result<&'static Ref<Self>> {
        let found = Self::all().iter().find(|it| it.native() == handle);
        found.ok_or_else(|| error!(InvalidValue, "{handle:#x} is no Level Zero driver"))
    }

    /// Returns the root devices.
    pub fn devices(&self) -> &'static [Ref<Device>] {
        let (platforms, devices) = DISCOVERED.get().expect("the platform was discovered");
        let index = platforms.iter().position(|it| it.driver == self.driver);
        index.map_or(&[], |index| &devices[index])
    }

    /// Returns the device, sub-device or composite device with this native handle.
    pub fn find_device(&self, handle: usize) -> Option<&'static Ref<Device>> {
        fn search(devices: &[Ref<Device>], handle: usize) -> Option<&Ref<Device>> {
            devices.iter().find_map(|it| match it.native() == handle {
                true => Some(it),
                false => search(it.sub_devices(), handle),
            })
        }
        let mut composites = self.devices().iter().filter_map(|it| it.composite());
        search(self.devices(), handle).or_else(|| composites.find(|it| it.native() == handle))
    }

    pub fn vendor(&self) -> &'static str {
        self.devices()[0].vendor()
    }

    /// Returns the platform's name. oneDNN refuses a platform whose name lacks "Level-Zero" or
    /// "Intel".
    ///
    /// The key of SYCL's persistent cache includes this name, but not the build flags that zepi
    /// adds. So the name changes with those flags. Otherwise a cached kernel with 32-bit offsets
    /// could be launched on a buffer larger than 4 GiB.
    pub fn name(&self) -> &'static str {
        match (self.devices().iter()).any(|it| it.needs_64_bit_offsets_flag()) {
            true => "zepi Level-Zero for Intel(R) oneAPI (relaxed allocation limits)",
            false => "zepi Level-Zero for Intel(R) oneAPI",
        }
    }
}

impl Device {
    /// Returns the root devices of which this is the composite device.
    pub fn components(&self) -> Vec<Ref<Self>> {
        let roots = self.platform.devices().iter().cloned();
        Vec::from_iter(roots.filter(|root| root.composite().is_some_and(|it| it.raw == self.raw)))
    }
}
