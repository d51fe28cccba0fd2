//! The state of a device that changes: free memory, fans, power limits and throttling.
//!
//! What the driver does not report is an error of the kind `Unsupported`.

use zepi_loader::Sysman;

use super::Device;
use crate::error::Result;

fn reported<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| error!(Unsupported, "the driver's Sysman does not report {what}"))
}

impl Device {
    /// Returns the device's Sysman handle. An older driver finds only cards by UUID, so a tile is
    /// then looked up through its card.
    fn sysman(&self) -> Option<Sysman> {
        *self.sysman.get_or_init(|| {
            Sysman::of(self.raw, &self.properties).or_else(|| {
                let card = self.container()?.sysman()?;
                Some(card.tile(self.properties.core.subdeviceId))
            })
        })
    }

    /// Returns the free memory in bytes. Sysman's value is preferred, since only it accounts for
    /// other processes.
    pub(crate) fn free_memory_of_driver(&self) -> Result<u64> {
        let own_view = || self.raw.usable_memory(self.platform.properties());
        let free = match self.sysman().map_or(Ok(None), Sysman::free_memory) {
            Ok(free) => free.or_else(own_view),
            Err(error) => Some(own_view().ok_or(error)?),
        };
        Ok(reported(free, "free memory")?.min(self.total_memory()))
    }

    /// Returns the fan speed in percent, or -1 if it cannot be measured.
    pub fn fan_speed(&self) -> Result<i32> {
        reported(self.sysman().map_or(Ok(None), Sysman::fan_speed)?, "a fan")
    }

    /// Returns the lowest and the highest power limit, in milliwatts.
    pub fn power_limits(&self) -> Result<(i32, i32)> {
        reported(
            self.sysman().map_or(Ok(None), Sysman::power_limits)?,
            "power limits",
        )
    }

    /// Returns why the GPU's clock is throttled, as `ZES_FREQ_THROTTLE_REASON_FLAG_*`.
    pub fn throttle_reasons(&self) -> Result<u32> {
        Ok(reported(self.sysman(), "throttling")?.throttle_reasons()?)
    }
}
