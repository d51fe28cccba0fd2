//! What a user can choose about a run.

use std::ffi::OsString;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Options {
    /// The Level Zero driver below the plugin
    #[arg(long, env = "ZEPI_DRIVER", default_value = "auto", ignore_case = true)]
    pub driver: Driver,

    /// Use Intel's plugin or adapter in place of zepi's, on the same driver
    #[arg(long)]
    pub stock: bool,

    /// Report each broken rule and each leak, and then exit with a status other than 0
    #[arg(long, env = "ZEPI_CHECK", value_parser = switch)]
    pub check: bool,

    /// Write a timeline that Perfetto opens, and end with a table of where time went
    #[arg(long, env = "ZEPI_TRACE", value_name = "FILE")]
    pub trace: Option<OsString>,

    /// When the cpu and null drivers run work that is ready [default: eager]
    #[arg(long, env = "ZEPI_SCHEDULE", value_name = "eager|late|random:SEED")]
    #[arg(value_parser = schedule)]
    pub schedule: Option<String>,

    /// How many devices the cpu and null drivers show
    #[arg(long, env = "ZEPI_DEVICES", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub devices: Option<u32>,

    /// The type of device that the cpu and null drivers show [default: gpu]
    #[arg(
        long,
        env = "ZEPI_DEVICE_TYPE",
        value_name = "TYPE",
        ignore_case = true
    )]
    pub device_type: Option<DeviceType>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Driver {
    /// A system driver that has a device, else cpu
    Auto,
    /// The drivers installed on this machine
    System,
    /// zepi's driver, running kernels on an OpenCL CPU runtime
    Cpu,
    /// zepi's driver, finishing all work at once without running it
    Null,
    #[value(hide = true)]
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DeviceType {
    Gpu,
    Cpu,
}

/// The flag itself arrives as `true` or `false`.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "true" => Ok(true),
        "0" | "" | "false" => Ok(false),
        _ => Err("it is neither 0 nor 1"),
    }
}

fn schedule(text: &str) -> Result<String, &'static str> {
    match (text, text.strip_prefix("random:").map(str::parse::<u64>)) {
        ("eager" | "late" | "", _) | (_, Some(Ok(_))) => Ok(text.to_owned()),
        _ => Err("it is none of eager, late, and random: with a number, as in random:7"),
    }
}

/// A choice as it is spelt on the command line and in its variable.
pub fn spelling(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.expect("no choice is skipped").get_name().to_owned()
}
