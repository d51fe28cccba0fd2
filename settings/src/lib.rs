//! Reads environment variables as people type them. The plugin, the driver and the command all read
//! their settings through this crate, so a value means the same to each of them.
//!
//! A variable that is empty or blank counts as unset. Spaces around a value and around its parts do
//! not matter, and neither does the letter case of a word.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

/// The value of a variable if it is set, or a message that names the variable and what it accepts.
pub type Setting<T> = Result<Option<T>, String>;

/// Returns the value without the spaces around it.
pub fn text(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Spaces around a path are dropped, unless a file has exactly that name.
pub fn path(name: &str) -> Option<PathBuf> {
    let typed = PathBuf::from(std::env::var_os(name)?);
    match typed.to_str().is_none() || typed.exists() {
        true => Some(typed),
        false => text(name).map(PathBuf::from),
    }
}

/// Returns `text` in lower case, with no spaces around it or around its `,` and `:`.
pub fn normalize(text: &str) -> String {
    let parts = text.split_inclusive([',', ':']).map(|part| {
        let word = part.trim_end_matches([',', ':']);
        [word.trim(), &part[word.len()..]].concat()
    });
    parts.collect::<String>().to_ascii_lowercase()
}

/// Reads a variable with `parse`, which is given the [normalized](normalize) value. `expected`
/// completes the sentence "…, which is not …".
pub fn parse<T>(
    name: &str,
    expected: impl Display,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Setting<T> {
    let read = |typed: String| {
        let shown = typed.escape_debug();
        parse(&normalize(&typed))
            .ok_or_else(|| format!("{name} has the value `{shown}`, which is not {expected}"))
    };
    text(name).map(read).transpose()
}

/// Parses `1`, `true`, `on` or `yes`, and their opposites.
pub fn parse_switch(text: &str) -> Option<bool> {
    match &*normalize(text) {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

pub fn switch(name: &str) -> Setting<bool> {
    parse(name, "0 or 1", parse_switch)
}

/// Reads one of the words in `choices`, which are in lower case.
pub fn choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Setting<T> {
    let words = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
    parse(name, format_args!("one of: {words}"), |value| {
        Some(choices.iter().find(|choice| choice.0 == value)?.1)
    })
}

pub fn number<T: FromStr + PartialOrd + Display>(
    name: &str,
    range: RangeInclusive<T>,
) -> Setting<T> {
    let expected = format!("a number from {} to {}", range.start(), range.end());
    parse(name, expected, |value| {
        value.parse().ok().filter(|number| range.contains(number))
    })
}

/// Reads a number of bytes. `K`, `M`, `G` and `T` are powers of 1,024, and may be followed by `B` or
/// `iB`.
pub fn size(name: &str) -> Setting<u64> {
    let expected = "a size such as 4096, 64K, 512MB or 1.5G";
    parse(name, expected, |text| {
        let config = parse_size::Config::new().with_binary();
        config.parse_size(text).ok().filter(|bytes| *bytes != 0)
    })
}

/// This process's rank, from the variables in which MPI launchers pass it.
pub fn mpi_rank() -> Option<u32> {
    let names = [
        "PMIX_RANK",
        "PMI_RANK",
        "OMPI_COMM_WORLD_RANK",
        "SLURM_PROCID",
    ];
    names.iter().find_map(|name| text(name)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use serial_test::serial;

    use super::*;

    const NAME: &str = "ZEPI_TEST_SETTING";

    fn set(value: &str) {
        // SAFETY: every test that uses the environment is `serial`.
        unsafe { std::env::set_var(NAME, value) };
    }

    #[test]
    #[serial]
    fn case_spaces_and_line_ends_do_not_matter() {
        set(" True\r\n");
        assert_eq!(switch(NAME), Ok(Some(true)));
        set("Random : 7 ");
        assert_eq!(choice(NAME, &[("late", 0), ("random:7", 1)]), Ok(Some(1)));
        set(" 12\r");
        assert_eq!(number(NAME, 1..=16), Ok(Some(12)));
        set(" /no/Such file\r");
        assert_eq!(path(NAME), Some("/no/Such file".into()));
    }

    #[test]
    #[serial]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("2GB", 2 << 30),
            ("1.5G", 3 << 29),
            ("64 KiB", 1 << 16),
            ("7b", 7),
        ] {
            set(text);
            assert_eq!(size(NAME), Ok(Some(bytes)), "{text}");
        }
        for text in ["0", "-1G", "G", "2 gigs", "99999999T"] {
            set(text);
            assert!(size(NAME).is_err(), "{text}");
        }
    }

    #[test]
    #[serial]
    fn a_blank_variable_is_unset() {
        set(" \r");
        assert_eq!((switch(NAME), path(NAME)), (Ok(None), None));
    }

    #[test]
    #[serial]
    fn a_wrong_value_is_shown_as_text_with_what_was_expected() {
        set("17\x1b[2J");
        let expected = "has the value `17\\u{1b}[2J`, which is not a number from 1 to 16";
        assert_eq!(number(NAME, 1..=16), Err(format!("{NAME} {expected}")));
    }
}
