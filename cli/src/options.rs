//! What a user can choose about a run.

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Options {
    /// The Level Zero driver below the plugin
    #[arg(long, env = "ZEPI_DRIVER", default_value = "auto", ignore_case = true)]
    pub driver: Driver,

    /// Use Intel's plugin in place of zepi's, on the same driver
    #[arg(long)]
    pub stock: bool,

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

/// A choice as it is spelt on the command line and in its variable.
pub fn spelling(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.expect("no choice is skipped").get_name().to_owned()
}
