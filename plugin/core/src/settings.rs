//! The plugin's environment variables, which are read once. A wrong value is reported and ignored.

use std::io::Write;
use std::sync::LazyLock;

/// When launches are recorded in batches. See `queue/batching.rs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BatchMode {
    Off,
    On,
    /// Whatever the device is doing, which is for tests.
    Always,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Settings {
    /// `None` leaves it to each queue.
    pub(crate) immediate_lists: Option<bool>,
    pub(crate) copy_engine: bool,
    /// `None` allows larger allocations than a device states only where its kernels can address them.
    pub(crate) relaxed_limits: Option<bool>,
    /// `None` leaves it to the product.
    pub(crate) batch: Option<BatchMode>,
    /// Each enqueue call waits for its command.
    pub serialize: bool,

    /// `ZEPI_TRACE` names a file.
    pub trace: bool,
    pub(crate) report_leaks: bool,
    /// One of the stock plugin's variables asks for a log of calls.
    pub log_calls: bool,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
        let (settings, complaints) = Settings::read(zepi_settings::text);
        for complaint in complaints {
            _ = writeln!(std::io::stderr(), "zepi: {complaint}");
        }
        settings
    });
    &SETTINGS
}

/// Intel's plugin also takes other numbers and `first:last` ranges for these variables. They mean on.
fn parse_switch(value: &str) -> Option<bool> {
    let number = |text: &str| text.trim().parse::<i64>().ok();
    zepi_settings::parse_switch(value).or_else(|| match value.split_once(':') {
        Some((first, last)) => number(first).and(number(last)).map(|_| true),
        None => number(value).map(|number| number != 0),
    })
}

impl Settings {
    fn read(lookup: impl Fn(&str) -> Option<String>) -> (Self, Vec<String>) {
        let mut complaints = Vec::new();
        // These are flags. 1 asks for a lock around each call, which changes nothing here.
        let serialize = ["UR_L0_SERIALIZE", "ZE_SERIALIZE"]
            .into_iter()
            .find_map(|name| {
                let value = lookup(name)?;
                let flags = value.trim().parse::<u32>().ok();
                if flags.is_none() {
                    complaints.push(format!("{name}={value:?} is ignored: use 0 or 2"));
                }
                flags
            });
        let batch = lookup("ZEPI_BATCH").and_then(|value| {
            match (
                zepi_settings::normalize(&value).as_str(),
                parse_switch(&value),
            ) {
                ("auto", _) => None,
                ("always", _) => Some(BatchMode::Always),
                (_, Some(true)) => Some(BatchMode::On),
                (_, Some(false)) => Some(BatchMode::Off),
                _ => {
                    let choices = "auto, on, off or always";
                    complaints.push(format!("ZEPI_BATCH={value:?} is ignored: use {choices}"));
                    None
                }
            }
        });
        let mut switch = |name: &str| {
            let value = lookup(name)?;
            let on = parse_switch(&value);
            if on.is_none() {
                complaints.push(format!("{name}={value:?} is ignored: use 0 or 1"));
            }
            on
        };
        let ze_debug = switch("ZE_DEBUG");
        let mut stock = |name: &str| {
            switch(&format!("UR_L0_{name}"))
                .or_else(|| switch(&format!("SYCL_PI_LEVEL_ZERO_{name}")))
        };
        let settings = Self {
            immediate_lists: stock("USE_IMMEDIATE_COMMANDLISTS"),
            copy_engine: stock("USE_COPY_ENGINE").unwrap_or(true),
            relaxed_limits: stock("ENABLE_RELAXED_ALLOCATION_LIMITS"),
            batch,
            serialize: serialize.is_some_and(|flags| flags & 2 != 0),

            trace: lookup("ZEPI_TRACE").is_some(),
            report_leaks: stock("LEAKS_DEBUG").unwrap_or(false),
            log_calls: stock("DEBUG").or(ze_debug).unwrap_or(false),
        };
        (settings, complaints)
    }
}

#[cfg(test)]
mod tests {
    use super::Settings;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        Settings::read(|name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_newer_prefix_wins() {
        let (settings, _) = read(&[
            ("SYCL_PI_LEVEL_ZERO_USE_COPY_ENGINE", "1"),
            ("UR_L0_USE_COPY_ENGINE", " OFF "),
        ]);
        assert!(!settings.copy_engine);
    }

    #[test]
    fn the_stock_spellings_count_as_on() {
        let (settings, complaints) = read(&[
            ("UR_L0_USE_COPY_ENGINE", "0:3"),
            ("SYCL_PI_LEVEL_ZERO_USE_IMMEDIATE_COMMANDLISTS", "2"),
            ("ZE_DEBUG", "-1"),
        ]);
        assert!(settings.copy_engine && settings.log_calls && complaints.is_empty());
        assert_eq!(settings.immediate_lists, Some(true));
    }

    #[test]
    fn a_wrong_value_is_named_and_changes_nothing() {
        let (settings, complaints) = read(&[("UR_L0_USE_COPY_ENGINE", "nope")]);
        assert_eq!(settings, read(&[]).0);
        assert_eq!(
            complaints,
            ["UR_L0_USE_COPY_ENGINE=\"nope\" is ignored: use 0 or 1"]
        );
    }
}
