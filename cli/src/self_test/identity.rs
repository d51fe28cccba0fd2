//! Describes the loader, the drivers and the devices for the report. Runs in a child process.
//!
//! The report is made to be sent to strangers, so it has no path, UUID or PCI address.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use pi_sys::*;
use serde::{Deserialize, Serialize};
use zepi_loader::sys::*;
use zepi_loader::{DeviceProperties, DriverProperties, Loader};

use super::plugin::{self, Device};

/// Labelled lines of text.
pub type Rows = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub system: Rows,
    /// In the plugin's order.
    pub devices: Vec<Rows>,
}

/// Level Zero packs the architecture, release and revision into 10, 8 and 6 bits.
pub fn ip_version(packed: u32) -> String {
    let (architecture, release, revision) = (packed >> 22, (packed >> 14) & 0xff, packed & 0x3f);
    format!("{architecture}.{release}.{revision}")
}

fn rows<const N: usize>(rows: [(&str, String); N]) -> Rows {
    rows.map(|(label, text)| (label.to_owned(), text)).into()
}

pub fn describe() -> Result<Identity> {
    let mut devices = Vec::new();
    for device in plugin::load()? {
        let (driver, properties) = level_zero_properties(device)?;
        devices.push(describe_device(device, &driver, &properties)?);
    }
    let linux = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let system = rows([("linux", linux.trim().into()), ("libraries", libraries())]);
    Ok(Identity { system, devices })
}

/// Lists the file names of the loader, the drivers and Intel's compiler, which include their
/// versions.
fn libraries() -> String {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let names = maps
        .lines()
        .filter_map(|line| Some(line.rsplit_once('/')?.1));
    let names = names.filter(|name| name.starts_with("libze_") || name.starts_with("libigc."));
    Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
}

fn level_zero_properties(device: Device) -> Result<(DriverProperties, DeviceProperties)> {
    let native = device.native()?;
    for driver in Loader::open()?.drivers()? {
        let devices = driver.devices().unwrap_or_default();
        if let Some(found) = devices.iter().find(|it| it.native() == native) {
            let of_driver = driver.properties()?;
            let of_device = found.properties(&of_driver)?;
            return Ok((of_driver, of_device));
        }
    }
    None.context("the plugin lists a device that no driver has")
}

fn describe_device(
    device: Device,
    driver: &DriverProperties,
    properties: &DeviceProperties,
) -> Result<Rows> {
    let (core, (major, minor)) = (&properties.core, driver.api_version);
    let kind = match core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0 {
        0 => "discrete",
        _ => "integrated",
    };
    let ip = properties.ip_version.map_or("none".into(), ip_version);
    let groups = properties.queue_groups.iter().map(|group| {
        let engine = match group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0 {
            0 => "copy",
            _ => "compute",
        };
        format!("{} {engine}", group.numQueues)
    });
    let version = device.text(PI_DEVICE_INFO_DRIVER_VERSION)?;
    let total = device.number(PI_DEVICE_INFO_GLOBAL_MEM_SIZE)?;
    let largest = device.number(PI_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)?;
    let (vendor, product) = (core.vendorId, core.deviceId);
    let (device_bits, kernel_bits) = (core.timestampValidBits, core.kernelTimestampValidBits);
    Ok(rows([
        ("name", properties.name.clone()),
        (
            "product",
            format!("{vendor:04x}:{product:04x}, {kind}, IP version {ip}"),
        ),
        ("driver", format!("{version}, Level Zero {major}.{minor}")),
        ("queue groups", Vec::from_iter(groups).join(", ")),
        (
            "memory",
            format!("{total} bytes, up to {largest} in one allocation"),
        ),
        (
            "timestamps",
            format!("{device_bits} bits, {kernel_bits} for kernels"),
        ),
        ("extensions", driver.extensions().join(" ")),
    ]))
}
