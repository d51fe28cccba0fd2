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
    /// An older driver finds only cards by UUID, so a tile then goes through its card.
    fn sysman(&self) -> Option<Sysman> {
        *self.sysman.get_or_init(|| {
            Sysman::of(self.raw, &self.properties).or_else(|| {
                let card = self.container()?.sysman()?;
                Some(card.tile(self.properties.core.subdeviceId))
            })
        })
    }

    /// Sysman's figure comes first, since only that counts other processes.
    pub fn free_memory(&self) -> Result<u64> {
        let own_view = || self.raw.usable_memory(self.platform.properties());
        let free = match self.sysman().map_or(Ok(None), Sysman::free_memory) {
            Ok(free) => free.or_else(own_view),
            Err(error) => Some(own_view().ok_or(error)?),
        };
        Ok(reported(free, "free memory")?.min(self.total_memory()))
    }

    /// In percent, or -1 if it cannot be measured.
    pub fn fan_speed(&self) -> Result<i32> {
        reported(self.sysman().map_or(Ok(None), Sysman::fan_speed)?, "a fan")
    }

    /// The lowest and the highest, in milliwatts.
    pub fn power_limits(&self) -> Result<(i32, i32)> {
        reported(
            self.sysman().map_or(Ok(None), Sysman::power_limits)?,
            "power limits",
        )
    }

    /// As `ZES_FREQ_THROTTLE_REASON_FLAG_*`.
    pub fn throttle_reasons(&self) -> Result<u32> {
        Ok(reported(self.sysman(), "throttling")?.throttle_reasons()?)
    }
}
