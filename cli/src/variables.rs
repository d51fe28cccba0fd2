//! The names of all `ZEPI_` variables, for warning about misspelt ones. Their values are read
//! through `zepi_settings`, by whichever library uses them.

use std::env;

use crate::problem::Problem;

const PREFIX: &str = "ZEPI_";

/// The variables that configure zepi's driver.
const OF_DRIVER: [&str; 15] = [
    "ZEPI_CLOCK_MODEL",
    "ZEPI_COPY_PATTERN",
    "ZEPI_DEVICES",
    "ZEPI_DEVICE_TYPE",
    "ZEPI_DRIVER",
    "ZEPI_DRIVER_VERSION",
    "ZEPI_FAIL",
    "ZEPI_LOSE_DEVICE",
    "ZEPI_MEMORY_LIMIT",
    "ZEPI_PROFILE",
    "ZEPI_SCHEDULE",
    "ZEPI_SCHEDULE_PATIENCE",
    "ZEPI_SUBDEVICES",
    "ZEPI_TIMESTAMP_BITS",
    "ZEPI_WITHHOLD",
];
const OF_OTHERS: [&str; 17] = [
    "ZEPI_ADAPTER",
    "ZEPI_BATCH",
    "ZEPI_CACHE",
    "ZEPI_CHECK",
    "ZEPI_CHECK_RECORDS",
    "ZEPI_CHECK_REPORT",
    "ZEPI_CHECK_RULES",
    "ZEPI_CHECK_SIGNAL",
    "ZEPI_CHECK_SUPPRESSIONS",
    "ZEPI_LOG",
    "ZEPI_NVRTC",
    "ZEPI_PLUGIN",
    "ZEPI_TRACE",
    "ZEPI_TRACE_DEVICE_ONLY",
    "ZEPI_TRACE_LIMIT",
    "ZEPI_UR_RUNTIME",
    "ZEPI_ZE_LOADER",
];
/// The prefixes of the variables that only the tests and `cargo xtask` read.
const OF_DEVELOPERS: [&str; 7] = [
    "ZEPI_MPI",
    "ZEPI_ONEDNN",
    "ZEPI_RUNTIME_",
    "ZEPI_SUITE_",
    "ZEPI_TEST_",
    "ZEPI_TOOLCHAIN",
    "ZEPI_ZE_INCLUDE",
];

fn all() -> impl Iterator<Item = &'static str> {
    OF_DRIVER.into_iter().chain(OF_OTHERS)
}

pub fn of_driver() -> impl Iterator<Item = &'static str> {
    OF_DRIVER.into_iter()
}

fn is_known(name: &str) -> bool {
    all().any(|known| known == name) || OF_DEVELOPERS.iter().any(|it| name.starts_with(it))
}

/// The one of `choices` that `text` was most likely meant to be, if any is close.
pub fn nearest<'a>(text: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = choices.map(|choice| (strsim::jaro_winkler(text, choice), choice));
    let (score, choice) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.7).then_some(choice)
}

/// The variables that look like zepi's, and that nothing reads.
pub fn misspelt() -> Vec<Problem> {
    let names = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let mut problems = Vec::new();
    for name in names.filter(|name| !is_known(name)) {
        let upper_case = name.to_ascii_uppercase();
        let Some(rest) = upper_case.strip_prefix(PREFIX) else {
            continue;
        };
        let remedy = match nearest(rest, all().map(|known| &known[PREFIX.len()..])) {
            Some(meant) => format!("did you mean {PREFIX}{meant}?"),
            None => "unset it".into(),
        };
        let cause = format!(
            "{} is no variable of zepi, and is ignored",
            name.escape_debug()
        );
        problems.push(Problem::new(cause, remedy));
    }
    problems
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use super::*;

    /// The variables that are named in the files under `path` that have one of these extensions.
    fn named_in(path: &Path, extensions: &[&str]) -> BTreeSet<String> {
        if let Ok(folder) = fs::read_dir(path) {
            let entries = folder.map(|entry| entry.unwrap().path());
            return entries.flat_map(|it| named_in(&it, extensions)).collect();
        }
        let extension = path.extension().unwrap_or_default();
        if !extensions.iter().any(|it| extension == *it) || path.ends_with(file!()) {
            return BTreeSet::new();
        }
        let text = fs::read_to_string(path).unwrap();
        (text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'))
            .filter(|word| word.starts_with(PREFIX) && !word.ends_with('_'))
            .map(String::from)
            .collect()
    }

    fn named(folders: &str, extensions: &[&str]) -> BTreeSet<String> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let in_folder = |folder| named_in(&root.join(folder), extensions);
        folders.split(' ').flat_map(in_folder).collect()
    }

    #[test]
    fn the_list_has_just_the_variables_of_the_product_and_all_are_documented() {
        let listed: BTreeSet<_> = all().map(String::from).collect();
        let product =
            "cli/src cli/audit cli/cache driver/src driver/translator findings loader plugin";
        let mut read = named(product, &["rs"]);
        read.retain(|name| !name.starts_with("ZEPI_TEST_"));
        assert_eq!(read, listed);
        let documented = named("docs/settings.md", &["md"]);
        assert_eq!(listed.difference(&documented).next(), None);
        let mut driver = named("driver/src/config.rs", &["rs"]);
        // The plugin reads this one too.
        driver.remove(zepi_findings::SWITCH);
        assert!(of_driver().eq(&driver), "{driver:?}");
    }

    #[test]
    fn no_variable_of_the_tests_or_tasks_counts_as_misspelt() {
        let mut unknown = named("ci driver/tests tests", &["rs", "py"]);
        unknown.retain(|name| !is_known(name));
        assert_eq!(unknown, BTreeSet::new());
    }
}
