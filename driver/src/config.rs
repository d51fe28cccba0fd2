//! The `ZEPI_*` variables, read once at initialisation.

use std::ops::RangeInclusive;
use std::time::Duration;

use level_zero_sys::*;

use crate::engine::Engine;
use crate::error::{Result, failure};
use crate::fault::Fault;
use crate::profile::{PROFILES, Profile};
use crate::schedule::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineChoice {
    Cpu,
    Cuda,
    Null,
}

/// An optional feature that `ZEPI_WITHHOLD` can hide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    CounterEvents,
    InOrderLists,
    CopyEngine,
    PeerAccess,
    Images,
    GlobalOffset,
    ModuleProgram,
    RelaxedLimits,
    Sysman,
    HostImport,
    AppendLists,
    ConcurrentShared,
    VirtualMemory,
    IpcMemory,
    LaunchWithArguments,
    DeferredFree,
}

/// In the order of the variants.
const FEATURES: [(&str, Feature); 16] = [
    ("counter-events", Feature::CounterEvents),
    ("in-order-lists", Feature::InOrderLists),
    ("copy-engine", Feature::CopyEngine),
    ("peer-access", Feature::PeerAccess),
    ("images", Feature::Images),
    ("global-offset", Feature::GlobalOffset),
    ("module-program", Feature::ModuleProgram),
    ("relaxed-limits", Feature::RelaxedLimits),
    ("sysman", Feature::Sysman),
    ("host-import", Feature::HostImport),
    ("append-lists", Feature::AppendLists),
    ("concurrent-shared", Feature::ConcurrentShared),
    ("virtual-memory", Feature::VirtualMemory),
    ("ipc-memory", Feature::IpcMemory),
    ("launch-with-arguments", Feature::LaunchWithArguments),
    ("deferred-free", Feature::DeferredFree),
];

/// How the tiles of a card are shown, as `ZE_FLAT_DEVICE_HIERARCHY` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hierarchy {
    /// The card is a device, and its tiles are sub-devices.
    Composite,
    /// Each tile is a device, and the card cannot be reached.
    Flat,
    /// Each tile is listed as a device, and has the card as its root.
    Combined,
}

#[derive(Debug)]
pub struct Config {
    pub engine: EngineChoice,
    pub profile: Option<&'static Profile>,
    pub hierarchy: Hierarchy,
    pub devices: u32,
    pub subdevices: u32,
    pub device_type: ze_device_type_t,
    /// Major, minor and build number, as `driverVersion` packs them.
    pub driver_version: u32,
    pub timestamp_bits: u32,
    /// The longest fill pattern of the copy-only groups, if it is not the usual one.
    pub copy_pattern: Option<usize>,
    pub schedule: Policy,
    /// The longest that the schedule holds ready work back.
    pub patience: Duration,
    /// `None` leaves it to whether checking is on.
    pub isolates_builds: Option<bool>,
    pub faults: Vec<Fault>,
    pub memory_limit: u64,
    /// The device is lost after so many submissions. Zero is never.
    pub last_submission: u64,
    /// One bit for each [`Feature`].
    withheld: u32,
    /// Those of them that the engine or the profile does not have.
    lacking: u32,
}

impl Config {
    /// Reads the variables. The error names the one that is wrong.
    pub fn from_environment() -> Result<Self, String> {
        use EngineChoice::{Cpu, Cuda, Null};
        let types = [("gpu", ZE_DEVICE_TYPE_GPU), ("cpu", ZE_DEVICE_TYPE_CPU)];
        switch(zepi_findings::SWITCH)?;
        let engines = [("auto", Cpu), ("cpu", Cpu), ("cuda", Cuda), ("null", Null)];
        let engine = word("ZEPI_DRIVER", &engines)?;
        let profile = optional("ZEPI_PROFILE", &PROFILES.each_ref().map(|it| (it.name, it)))?;
        if let (Some(Profile { name, .. }), Cuda) = (profile, engine) {
            return Err(format!(
                "ZEPI_PROFILE={name} needs the cpu or null driver, not cuda"
            ));
        }
        let tiles = profile.map_or(1, |it| it.tiles);
        let timestamp_bits = profile.map_or(64, |it| it.kernel_timestamp_bits);
        Ok(Self {
            engine,
            profile,
            hierarchy: profile.map_or(Hierarchy::Composite, hierarchy),
            devices: number("ZEPI_DEVICES", 1..=16, 1)?,
            subdevices: number("ZEPI_SUBDEVICES", 0..=16, if tiles > 1 { tiles } else { 0 })?,
            device_type: word("ZEPI_DEVICE_TYPE", &types)?,
            driver_version: version("ZEPI_DRIVER_VERSION", profile)?,
            timestamp_bits: number("ZEPI_TIMESTAMP_BITS", 1..=64, timestamp_bits)?,
            copy_pattern: optional("ZEPI_COPY_PATTERN", &[("4", 4), ("1", 1), ("16", 16)])?,
            schedule: schedule("ZEPI_SCHEDULE")?,
            patience: Duration::from_millis(
                number("ZEPI_SCHEDULE_PATIENCE", 1..=u32::MAX, 100)?.into(),
            ),
            isolates_builds: switch("ZEPI_ISOLATE_BUILDS")?,
            faults: faults("ZEPI_FAIL")?,
            memory_limit: bytes("ZEPI_MEMORY_LIMIT")?.unwrap_or(u64::MAX),
            last_submission: number("ZEPI_LOSE_DEVICE", 1..=u32::MAX, 0)?.into(),
            withheld: withheld("ZEPI_WITHHOLD")?,
            lacking: 0,
        })
    }

    /// Takes over what the engine and the profile decide.
    pub fn fit(&mut self, engine: &dyn Engine) {
        if let Some(count) = engine.device_count() {
            (self.devices, self.subdevices) = (count as u32, 0);
        }
        self.lacking = engine.lacks().iter().map(|it| 1 << *it as u32).sum();
        if let Some(profile) = self.profile {
            let features = [
                (Feature::ConcurrentShared, false),
                (Feature::Images, profile.has_images),
                (
                    Feature::LaunchWithArguments,
                    profile.api_version.0 >= ZE_API_VERSION_1_14.0,
                ),
            ];
            for (feature, is_there) in features {
                self.lacking |= u32::from(!is_there) << feature as u32;
            }
        }
        self.withheld |= self.lacking;
    }

    /// For the kernels that require none. Every product has this size, which the CPU runtime would
    /// not always choose by itself.
    pub fn sub_group_size(&self) -> Option<u32> {
        self.profile.map(|_| 16)
    }

    pub fn offers(&self, feature: Feature) -> bool {
        self.withheld & (1 << feature as u32) == 0
    }

    /// Refuses a feature that is withheld.
    #[inline]
    pub fn need(&self, feature: Feature) -> Result {
        if self.offers(feature) {
            return Ok(());
        }
        let name = FEATURES[feature as usize].0;
        let why = match self.lacking & (1 << feature as u32) {
            0 => "ZEPI_WITHHOLD hides",
            _ if self.profile.is_some() => "the profile has no",
            _ => "the engine has no",
        };
        Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "{why} {name}"
        ))
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    (!value.is_empty()).then(|| value.to_string_lossy().into_owned())
}

fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(word, _)| *word == value);
    chosen.map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!(
            "{name} has the value `{value}`, which is none of: {}",
            words.join(", ")
        )
    })
}

/// The first choice is the default.
fn word<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T, String> {
    variable(name).map_or(Ok(choices[0].1), |value| choose(name, &value, choices))
}

fn optional<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
    let read = |value: String| choose(name, &value.trim().to_ascii_lowercase(), choices);
    variable(name).map(read).transpose()
}

fn switch(name: &str) -> Result<Option<bool>, String> {
    optional(name, &[("0", false), ("1", true)])
}

/// Like Intel's driver, this takes any other spelling for the product's default.
fn hierarchy(profile: &Profile) -> Hierarchy {
    match variable("ZE_FLAT_DEVICE_HIERARCHY").as_deref() {
        Some("COMPOSITE") => Hierarchy::Composite,
        Some("COMBINED") => Hierarchy::Combined,
        Some("FLAT") => Hierarchy::Flat,
        _ if profile.tiles > 1 => Hierarchy::Flat,
        _ => Hierarchy::Composite,
    }
}

fn number(name: &str, range: RangeInclusive<u32>, default: u32) -> Result<u32, String> {
    let Some(value) = variable(name) else {
        return Ok(default);
    };
    value
        .parse()
        .ok()
        .filter(|number| range.contains(number))
        .ok_or_else(|| {
            let (low, high) = range.into_inner();
            format!("{name} has the value `{value}`, which is no number from {low} to {high}")
        })
}

fn version(name: &str, profile: Option<&Profile>) -> Result<u32, String> {
    let own = env!("CARGO_PKG_VERSION").split(['-', '+']).next();
    let default = profile.map(|it| it.driver_version).or(own);
    let value = variable(name).unwrap_or_else(|| default.unwrap_or_default().into());
    let read = || {
        let [major, minor, build] = value.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let [high, low] = build.parse::<u16>().ok()?.to_be_bytes();
        Some([major.parse().ok()?, minor.parse().ok()?, high, low])
    };
    read().map(u32::from_be_bytes).ok_or_else(|| {
        format!("{name} has the value `{value}`, which is no version from 0.0.0 to 255.255.65535")
    })
}

fn schedule(name: &str) -> Result<Policy, String> {
    variable(name).map_or(Ok(Policy::Eager), |value| {
        value.parse().map_err(|()| {
            format!("{name} has the value `{value}`, which is none of: eager, late, random:SEED")
        })
    })
}

fn bytes(name: &str) -> Result<Option<u64>, String> {
    let read = |value: String| {
        let (digits, shift) = [(['K', 'k'], 10), (['M', 'm'], 20), (['G', 'g'], 30)]
            .iter()
            .find_map(|&(unit, shift)| Some((value.strip_suffix(unit)?, shift)))
            .unwrap_or((&value, 0));
        let count = digits.parse::<u64>().ok();
        let bytes = count.and_then(|count| count.checked_mul(1 << shift));
        bytes.filter(|bytes| *bytes != 0).ok_or_else(|| {
            format!("{name} has the value `{value}`, which is no size such as 4096, 64K, 8M or 2G")
        })
    };
    variable(name).map(read).transpose()
}

fn faults(name: &str) -> Result<Vec<Fault>, String> {
    let read = |text: &str| {
        Fault::parse(text.trim()).map_err(|why| format!("{name} has the value `{text}`, but {why}"))
    };
    variable(name).map_or(Ok(Vec::new()), |list| list.split(',').map(read).collect())
}

fn withheld(name: &str) -> Result<u32, String> {
    let list = variable(name).unwrap_or_default();
    let mut bits = 0;
    for word in list
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
    {
        let feature = choose(name, word, &FEATURES)?;
        bits |= 1 << feature as u32;
        if feature == Feature::InOrderLists {
            // Only an in-order list can signal a counter-based event.
            bits |= 1 << Feature::CounterEvents as u32;
            // It came with a later version of the API.
            bits |= 1 << Feature::LaunchWithArguments as u32;
        }
    }
    Ok(bits)
}
