//! The `ZEPI_*` variables of the driver, as plain data. They are read once, at initialisation.

use std::time::Duration;

use level_zero_sys::*;
use zepi_settings::{Setting, choice, number, parse, switch};

use crate::diagnostic::error::{Result, fail};
use crate::fault::Fault;
use crate::product::Profile;

/// The value of `ZEPI_DRIVER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendKind {
    Cpu,
    Cuda,
    Null,
}

bitflags::bitflags! {
    /// Optional features. `ZEPI_WITHHOLD` names them in lower case, with `-` for `_`.
    #[derive(Clone, Copy, Debug)]
    pub struct Features: u32 {
        const COUNTER_EVENTS = 1 << 0;
        const IN_ORDER_LISTS = 1 << 1;
        const COPY_ENGINE = 1 << 2;
        const PEER_ACCESS = 1 << 3;
        const IMAGES = 1 << 4;
        const GLOBAL_OFFSET = 1 << 5;
        const MODULE_PROGRAM = 1 << 6;
        const RELAXED_LIMITS = 1 << 7;
        const SYSMAN = 1 << 8;
        const HOST_IMPORT = 1 << 9;
        const APPEND_LISTS = 1 << 10;
        const CONCURRENT_SHARED = 1 << 11;
        const VIRTUAL_MEMORY = 1 << 12;
        const IPC_MEMORY = 1 << 13;
        const LAUNCH_WITH_ARGUMENTS = 1 << 14;
        const DEFERRED_FREE = 1 << 15;
        const GRAPHS = 1 << 16;
        const HOST_FUNCTIONS = 1 << 17;
        const EXTERNAL_MEMORY = 1 << 18;
        const REGISTERED_MEMORY = 1 << 19;
    }
}

impl Features {
    fn names(self) -> String {
        let names = Vec::from_iter(self.iter_names().map(|(name, _)| name));
        names.join(", ").to_ascii_lowercase().replace('_', "-")
    }
}

/// The value of `ZEPI_SCHEDULE`: when ready work starts.
#[derive(Clone, Copy, Debug)]
pub enum Schedule {
    Eager,
    Late,
    Random { seed: u64 },
}

/// The value of `ZEPI_CLOCK_MODEL`, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct ClockModel {
    /// The host's time for an append to an immediate list. An execution of lists takes twice that.
    pub submission: u64,
    /// From a kernel's submission to its earliest start.
    pub latency: u64,
    /// A kernel takes this for each of its work-groups.
    pub work_group: u64,
}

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
    pub backend: BackendKind,
    pub profile: Option<&'static Profile>,
    pub hierarchy: Hierarchy,
    pub devices: u32,
    pub subdevices: u32,
    pub device_type: ze_device_type_t,
    /// Major, minor and build number, as `driverVersion` packs them.
    pub driver_version: u32,
    pub timestamp_bits: u32,
    /// Overrides the longest fill pattern of the copy-only queue groups.
    pub copy_pattern: Option<usize>,
    pub clock_model: Option<ClockModel>,
    pub schedule: Schedule,
    /// The longest that a schedule other than `eager` delays ready work.
    pub max_delay: Duration,
    pub memory_limit: u64,
    /// The device is lost after this many submissions.
    pub last_submission: Option<u32>,
    /// The features that `ZEPI_WITHHOLD` hides.
    withheld: Features,
    /// The features that the backend or the profile does not have.
    pub unsupported: Features,
}

impl Config {
    /// Reads the variables. The error names the one that is wrong.
    pub fn from_environment() -> Result<Self, String> {
        use BackendKind::{Cpu, Cuda, Null};

        use crate::product::PROFILES;

        switch(zepi_findings::SWITCH)?;
        let backends = [("auto", Cpu), ("cpu", Cpu), ("cuda", Cuda), ("null", Null)];
        let backend = choice("ZEPI_DRIVER", &backends)?.unwrap_or(Cpu);
        let profile = choice("ZEPI_PROFILE", &PROFILES.each_ref().map(|it| (it.name, it)))?;
        if let (Some(Profile { name, .. }), Cuda) = (profile, backend) {
            return Err(format!(
                "ZEPI_PROFILE={name} needs the cpu or null driver, not cuda"
            ));
        }
        let clock_model = clock_model()?;
        if clock_model.is_some() && (backend != Null || profile.is_some()) {
            return Err("ZEPI_CLOCK_MODEL needs the null driver, with no profile".into());
        }
        let types = [("gpu", ZE_DEVICE_TYPE_GPU), ("cpu", ZE_DEVICE_TYPE_CPU)];
        let tiles = profile.map(|it| it.tiles).filter(|tiles| *tiles > 1);
        let timestamp_bits = profile.map_or(64, |it| it.kernel_timestamp_bits);
        let max_delay = number("ZEPI_SCHEDULE_PATIENCE", 1..=u32::MAX)?.unwrap_or(100);
        Ok(Self {
            backend,
            profile,
            hierarchy: hierarchy(profile),
            devices: number("ZEPI_DEVICES", 1..=16)?.unwrap_or(1),
            subdevices: number("ZEPI_SUBDEVICES", 0..=16)?.or(tiles).unwrap_or(0),
            device_type: choice("ZEPI_DEVICE_TYPE", &types)?.unwrap_or(ZE_DEVICE_TYPE_GPU),
            driver_version: driver_version(profile)?,
            timestamp_bits: number("ZEPI_TIMESTAMP_BITS", 1..=64)?.unwrap_or(timestamp_bits),
            copy_pattern: choice("ZEPI_COPY_PATTERN", &[("4", 4), ("1", 1), ("16", 16)])?,
            clock_model,
            schedule: schedule()?.unwrap_or(Schedule::Eager),
            max_delay: Duration::from_millis(max_delay.into()),
            memory_limit: zepi_settings::size("ZEPI_MEMORY_LIMIT")?.unwrap_or(u64::MAX),
            last_submission: number("ZEPI_LOSE_DEVICE", 1..=u32::MAX)?,
            withheld: withheld()?,
            unsupported: profile.map_or(Features::empty(), unsupported_by),
        })
    }

    /// The sub-group size for kernels that require none. Every product that a profile imitates has
    /// this size, which the OpenCL CPU runtime would not always choose by itself.
    pub fn sub_group_size(&self) -> Option<u32> {
        self.profile.map(|_| 16)
    }

    pub fn offers(&self, feature: Features) -> bool {
        !(self.withheld | self.unsupported).intersects(feature)
    }

    /// Fails, and says why, unless the driver offers the feature.
    pub fn need(&self, feature: Features) -> Result {
        let why = match self.unsupported.contains(feature) {
            _ if self.offers(feature) => return Ok(()),
            false => "ZEPI_WITHHOLD hides",
            true if self.profile.is_some() => "the profile has no",
            true => "the driver has no",
        };
        let name = feature.names();
        fail!(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "{why} {name}")
    }
}

fn unsupported_by(profile: &Profile) -> Features {
    let mut features = Features::CONCURRENT_SHARED;
    features.set(Features::IMAGES, !profile.has_images);
    let is_old = profile.api_version.0 < ZE_API_VERSION_1_14.0;
    let recent = Features::LAUNCH_WITH_ARGUMENTS
        | Features::GRAPHS
        | Features::HOST_FUNCTIONS
        | Features::REGISTERED_MEMORY;
    features.set(recent, is_old);
    // Source: `getPlatformRecordReplayGraphCapabilities`.
    if profile.ip_version() >> 22 < 20 {
        features |= Features::GRAPHS;
    }
    features
}

/// This variable is Intel's. Like Intel's driver, this takes any other spelling for the default.
fn hierarchy(profile: Option<&Profile>) -> Hierarchy {
    match zepi_settings::text("ZE_FLAT_DEVICE_HIERARCHY").as_deref() {
        Some("COMPOSITE") => Hierarchy::Composite,
        Some("COMBINED") => Hierarchy::Combined,
        Some("FLAT") => Hierarchy::Flat,
        _ if profile.is_some_and(|it| it.tiles > 1) => Hierarchy::Flat,
        _ => Hierarchy::Composite,
    }
}

fn driver_version(profile: Option<&Profile>) -> Result<u32, String> {
    let pack = |text: &str| {
        let [major, minor, build] = Vec::from_iter(text.split('.'))[..] else {
            return None;
        };
        let [high, low] = build.parse::<u16>().ok()?.to_be_bytes();
        Some([major.parse().ok()?, minor.parse().ok()?, high, low])
    };
    let own = env!("CARGO_PKG_VERSION").split(['-', '+']).next();
    let default = profile.map(|it| it.driver_version).or(own).and_then(pack);
    let expected = "a version from 0.0.0 to 255.255.65535";
    let version = parse("ZEPI_DRIVER_VERSION", expected, pack)?.or(default);
    Ok(version.map_or(0, u32::from_be_bytes))
}

fn clock_model() -> Setting<ClockModel> {
    let read = |text: &str| {
        let times = text
            .split(',')
            .map(|it| it.trim().parse::<u32>().ok().map(u64::from));
        let [submission, latency, work_group] =
            Option::<Vec<_>>::from_iter(times)?.try_into().ok()?;
        Some(ClockModel {
            submission,
            latency,
            work_group,
        })
    };
    parse(
        "ZEPI_CLOCK_MODEL",
        "three numbers of nanoseconds, with commas",
        read,
    )
}

fn schedule() -> Setting<Schedule> {
    let read = |text: &str| match (text, text.strip_prefix("random:").map(str::parse)) {
        ("eager", _) => Some(Schedule::Eager),
        ("late", _) => Some(Schedule::Late),
        (_, Some(Ok(seed))) => Some(Schedule::Random { seed }),
        _ => None,
    };
    parse("ZEPI_SCHEDULE", "one of: eager, late, random:SEED", read)
}

/// Parses each item of a variable that is a list with commas. An error completes "…, but …".
fn list<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let list = zepi_settings::text(name).unwrap_or_default();
    let items = list.split(',').map(str::trim).filter(|it| !it.is_empty());
    let read = |item: &str| {
        let shown = item.escape_debug();
        parse(item).map_err(|why| format!("{name} has the value `{shown}`, but {why}"))
    };
    items.map(read).collect()
}

/// The calls that `ZEPI_FAIL` makes fail, each of which must be among `entry_points`.
pub fn faults(entry_points: &[&str]) -> Result<Vec<Fault>, String> {
    list("ZEPI_FAIL", |text| Fault::parse(text, entry_points))
}

fn withheld() -> Result<Features, String> {
    let all = Features::all();
    let mut features = Features::from_iter(list("ZEPI_WITHHOLD", |word| {
        let found = all.iter().find(|it| it.names().eq_ignore_ascii_case(word));
        found.ok_or_else(|| format!("it is none of: {}", all.names()))
    })?);
    if features.contains(Features::IN_ORDER_LISTS) {
        // Only an in-order list can signal a counter-based event. Launches with arguments came with
        // a later API version than in-order lists.
        features |= Features::COUNTER_EVENTS | Features::LAUNCH_WITH_ARGUMENTS;
    }
    Ok(features)
}
