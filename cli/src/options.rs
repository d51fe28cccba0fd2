//! The options that `zepi run`, `env`, `doctor` and `self-test` share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::EnumValueParser;
use clap::{ArgAction, Args, ValueEnum, ValueHint};

use crate::parse::Normalized;
use crate::variables;

#[derive(Args)]
pub struct Options {
    /// The Level Zero driver below the plugin
    #[arg(long, env = "ZEPI_DRIVER", default_value = "auto")]
    #[arg(value_parser = Normalized(EnumValueParser::<Driver>::new()))]
    pub driver: Driver,

    /// Make the cpu or null driver imitate an Intel GPU, and report what would go wrong on it
    #[arg(long, env = "ZEPI_PROFILE", value_name = "PRODUCT")]
    #[arg(value_parser = Normalized(EnumValueParser::<Profile>::new()))]
    pub profile: Option<Profile>,

    /// Use Intel's plugin or adapter in place of zepi's, on the same driver
    #[arg(long)]
    pub stock: bool,

    /// Report each broken rule and each leak, and then exit with a status other than 0
    #[arg(long, env = "ZEPI_CHECK", value_parser = Normalized(switch), value_name = "on|off")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "off",
        default_missing_value = "on",
        hide_default_value = true
    )]
    pub check: bool,

    /// The rules to report, as in `overrun,data-race` or `-leak` [default: all but library-leak]
    #[arg(
        long,
        env = "ZEPI_CHECK_RULES",
        value_name = "LIST",
        allow_hyphen_values = true
    )]
    pub check_rules: Option<String>,

    /// Leave out the findings that a line RULE:PATTERN of this file matches [env: ZEPI_CHECK_SUPPRESSIONS]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    check_suppressions: Option<PathBuf>,

    /// Write a trace that Perfetto opens, and end with a table of where time went [env: ZEPI_TRACE]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<OsString>,

    /// Leave the host's calls out of the trace
    #[arg(long, env = "ZEPI_TRACE_DEVICE_ONLY", value_parser = Normalized(switch), value_name = "on|off")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    pub trace_device_only: Option<bool>,

    /// When zepi's driver runs work that is ready [default: eager]
    #[arg(long, env = "ZEPI_SCHEDULE", value_name = "eager|late|random:SEED")]
    #[arg(value_parser = Normalized(schedule))]
    pub schedule: Option<String>,

    /// How many devices the cpu and null drivers show
    #[arg(long, env = "ZEPI_DEVICES", value_name = "N")]
    #[arg(value_parser = Normalized(clap::value_parser!(u32).range(1..)))]
    pub devices: Option<u32>,

    /// The type of device that zepi's driver shows [default: gpu]
    #[arg(long, env = "ZEPI_DEVICE_TYPE", value_name = "TYPE")]
    #[arg(value_parser = Normalized(EnumValueParser::<DeviceType>::new()))]
    pub device_type: Option<DeviceType>,
}

impl Options {
    /// The value of `--trace` or else of its variable. An empty option turns the variable off.
    pub fn trace(&self) -> Option<OsString> {
        (self.trace.clone())
            .or_else(|| zepi_settings::path(zepi_trace::VARIABLE).map(OsString::from))
    }

    pub fn check_suppressions(&self) -> Option<PathBuf> {
        (self.check_suppressions.clone())
            .or_else(|| zepi_settings::path(zepi_findings::SUPPRESSIONS))
    }

    /// Whether to try the machine's own drivers. A profile rules them out, since it needs zepi's.
    pub fn allows_system_driver(&self) -> bool {
        self.profile.is_none() && matches!(self.driver, Driver::Auto | Driver::System)
    }

    /// Whether findings decide the exit status.
    pub fn counts_findings(&self) -> bool {
        self.check || self.profile.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Profile {
    /// Arc A-series
    Dg2,
    /// Arc A-series on the long-term-support driver
    Dg2Lts,
    /// Core Ultra, series 1
    Mtl,
    /// Core Ultra 200V
    Lnl,
    /// Arc B-series
    Bmg,
    /// Data Center GPU Max
    Pvc,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Driver {
    /// A system driver that has a device, else cuda if it has one, else cpu
    Auto,
    /// The drivers installed on this machine
    System,
    /// zepi's driver, running kernels on an OpenCL CPU runtime
    Cpu,
    /// zepi's driver, running kernels on NVIDIA's GPUs
    Cuda,
    /// zepi's driver, finishing all work at once without running it
    Null,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceType {
    Gpu,
    Cpu,
}

fn switch(text: &str) -> Result<bool, &'static str> {
    zepi_settings::parse_switch(text)
        .ok_or("it is neither 0 nor 1, nor true, false, on, off, yes or no")
}

fn schedule(text: &str) -> Result<String, String> {
    match (text, text.strip_prefix("random:").map(str::parse::<u64>)) {
        ("eager" | "late" | "", _) | (_, Some(Ok(_))) => Ok(text.to_owned()),
        _ => {
            let meant = variables::nearest(text, ["eager", "late", "random:1"].into_iter());
            Err(format!(
                "it is none of eager, late, and random: with a number, as in random:7{}",
                meant.map_or(String::new(), |meant| format!("; did you mean {meant}?"))
            ))
        }
    }
}

/// A choice as it is spelt on the command line and in its variable.
pub fn spelling(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.expect("no choice is skipped").get_name().to_owned()
}
