//! Queries Level Zero's Sysman API for a device's free memory, fans, power limits and throttling.

use std::ptr;
use std::sync::OnceLock;

use level_zero_sys::*;

use crate::device::Device;
use crate::device_properties::DeviceProperties;
use crate::error::{Result, optional};

/// A device in the Sysman API. Sysman lists only cards, so a tile is identified by its card and its
/// sub-device id.
#[derive(Debug, Clone, Copy)]
pub struct Sysman {
    card: usize,
    tile: Option<u32>,
}

fn drivers() -> Result<Vec<usize>> {
    // SAFETY: the array is as long as the count says.
    let handles = unsafe {
        call!(zesInit(0))?;
        enumerate!(zesDriverGet(), ptr::null_mut())
    };
    Ok(handles.into_iter().map(|handle| handle as usize).collect())
}

/// Finds a card or a tile by its UUID, with an extension that older drivers lack.
fn ask_by_uuid(driver: zes_driver_handle_t, id: [u8; 16]) -> Result<Option<Sysman>> {
    let (uuid, mut card, mut is_tile, mut tile) = (zes_uuid_t { id }, ptr::null_mut(), 0, 0);
    // SAFETY: the outputs are live.
    unsafe {
        call!(zesDriverGetDeviceByUuidExp(
            driver,
            uuid,
            &raw mut card,
            &raw mut is_tile,
            &raw mut tile
        ))
    }?;
    Ok((!card.is_null()).then(|| Sysman {
        card: card as usize,
        tile: (is_tile != 0).then_some(tile),
    }))
}

/// Finds a card by comparing the UUID of each. This cannot find a tile.
fn search_cards(driver: zes_driver_handle_t, id: [u8; 16]) -> Result<Option<Sysman>> {
    // SAFETY: the array is as long as the count says.
    let cards = unsafe { enumerate!(zesDeviceGet(driver), ptr::null_mut()) };
    let has_id = |card: &zes_device_handle_t| {
        let mut properties = tagged!(
            zes_device_properties_t,
            ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES
        );
        // SAFETY: the output is live and tagged.
        unsafe { call!(zesDeviceGetProperties(*card, &raw mut properties)) }.is_ok()
            && properties.core.uuid.id == id
    };
    Ok((cards.into_iter().find(has_id)).map(|card| Sysman {
        card: card as usize,
        tile: None,
    }))
}

impl Sysman {
    /// Finds the Sysman device that has the UUID of `device`, which is the only link between the
    /// two APIs. Returns `None` if there is none.
    pub fn of(device: Device, properties: &DeviceProperties) -> Option<Self> {
        static DRIVERS: OnceLock<Vec<usize>> = OnceLock::new();
        let (core, id) = (&properties.core, properties.core.uuid.id);
        let found =
            (DRIVERS.get_or_init(|| drivers().unwrap_or_default()).iter()).find_map(|&driver| {
                let answer =
                    ask_by_uuid(driver as _, id).or_else(|_| search_cards(driver as _, id));
                answer.ok().flatten()
            });
        // With `ZES_ENABLE_SYSMAN=1`, the legacy mode, a device handle is also a Sysman handle, and
        // `zesInit` fails.
        let is_legacy = std::env::var_os("ZES_ENABLE_SYSMAN").is_some_and(|value| value == "1");
        let is_tile = core.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0 != 0;
        found.or(is_legacy.then(|| Self {
            card: device.native(),
            tile: is_tile.then_some(core.subdeviceId),
        }))
    }

    /// The tile of this card that has that sub-device id.
    pub fn tile(self, id: u32) -> Self {
        Self {
            tile: Some(id),
            ..self
        }
    }

    fn raw(self) -> zes_device_handle_t {
        self.card as _
    }

    /// Free bytes of the card or the tile; `None` if it has no memory modules.
    pub fn free_memory(self) -> Result<Option<u64>> {
        let mut free = None;
        // SAFETY: the array is as long as its count says, and outputs are live and tagged.
        unsafe {
            for memory in enumerate!(zesDeviceEnumMemoryModules(self.raw()), ptr::null_mut()) {
                let mut properties =
                    tagged!(zes_mem_properties_t, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
                call!(zesMemoryGetProperties(memory, &raw mut properties))?;
                if properties.onSubdevice != 0
                    && self.tile.is_some_and(|id| id != properties.subdeviceId)
                {
                    continue;
                }
                let mut state = tagged!(zes_mem_state_t, ZES_STRUCTURE_TYPE_MEM_STATE);
                call!(zesMemoryGetState(memory, &raw mut state))?;
                *free.get_or_insert(0) += state.free;
            }
        }
        Ok(free)
    }

    /// Returns the speed of the card's fastest fan in percent, or -1 if that is unknown. Returns
    /// `None` if the card has no fan.
    pub fn fan_speed(self) -> Result<Option<i32>> {
        let mut fastest = None;
        // SAFETY: the array is as long as its count says, and the output is live.
        unsafe {
            for fan in enumerate!(zesDeviceEnumFans(self.raw()), ptr::null_mut()) {
                let mut speed = -1;
                call!(zesFanGetState(
                    fan,
                    ZES_FAN_SPEED_UNITS_PERCENT,
                    &raw mut speed
                ))?;
                fastest = fastest.max(Some(speed));
            }
        }
        Ok(fastest)
    }

    /// Returns the card's lowest and highest power limit in milliwatts, or `None` if it has no
    /// power domain.
    pub fn power_limits(self) -> Result<Option<(i32, i32)>> {
        let mut domain = ptr::null_mut();
        let mut power = tagged!(zes_power_properties_t, ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
        // SAFETY: the outputs are live and tagged, and the domain is the driver's.
        unsafe {
            optional(call!(zesDeviceGetCardPowerDomain(
                self.raw(),
                &raw mut domain
            )))?;
            if domain.is_null() {
                return Ok(None);
            }
            call!(zesPowerGetProperties(domain, &raw mut power))?;
        }
        Ok(Some((power.minLimit, power.maxLimit)))
    }

    /// Why any of the card's GPU clocks is throttled now, as `ZES_FREQ_THROTTLE_REASON_FLAG_*`.
    pub fn throttle_reasons(self) -> Result<u32> {
        let mut reasons = 0;
        // SAFETY: the array is as long as its count says, and outputs are live and tagged.
        unsafe {
            for domain in enumerate!(zesDeviceEnumFrequencyDomains(self.raw()), ptr::null_mut()) {
                let mut properties =
                    tagged!(zes_freq_properties_t, ZES_STRUCTURE_TYPE_FREQ_PROPERTIES);
                call!(zesFrequencyGetProperties(domain, &raw mut properties))?;
                if properties.type_ == ZES_FREQ_DOMAIN_GPU {
                    let mut state = tagged!(zes_freq_state_t, ZES_STRUCTURE_TYPE_FREQ_STATE);
                    call!(zesFrequencyGetState(domain, &raw mut state))?;
                    reasons |= state.throttleReasons;
                }
            }
        }
        Ok(reasons)
    }
}
