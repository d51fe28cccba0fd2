//! The `ZEPI_` variables: which there are, and their values as people type them.

use std::env;

use crate::environment::Environment;
use crate::problem::Problem;

const PREFIX: &str = "ZEPI_";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// On or off.
    Switch,
    /// Words and numbers in any case, perhaps with `,` or `:` between them.
    Words,
    /// Text in which case matters.
    Text,
    /// A file's name, which may end in a space.
    Path,
}
use Kind::*;

/// Those that set up zepi's driver.
const OF_DRIVER: [(&str, Kind); 15] = [
    ("ZEPI_COPY_PATTERN", Words),
    ("ZEPI_DEVICES", Words),
    ("ZEPI_DEVICE_TYPE", Words),
    ("ZEPI_DRIVER", Words),
    ("ZEPI_DRIVER_VERSION", Words),
    ("ZEPI_FAIL", Text),
    ("ZEPI_ISOLATE_BUILDS", Switch),
    ("ZEPI_LOSE_DEVICE", Words),
    ("ZEPI_MEMORY_LIMIT", Words),
    ("ZEPI_PROFILE", Words),
    ("ZEPI_SCHEDULE", Words),
    ("ZEPI_SCHEDULE_PATIENCE", Words),
    ("ZEPI_SUBDEVICES", Words),
    ("ZEPI_TIMESTAMP_BITS", Words),
    ("ZEPI_WITHHOLD", Words),
];
const OF_OTHERS: [(&str, Kind); 10] = [
    ("ZEPI_ADAPTER", Path),
    ("ZEPI_CACHE", Path),
    ("ZEPI_CHECK", Switch),
    ("ZEPI_CHECK_REPORT", Path),
    ("ZEPI_LOG", Text),
    ("ZEPI_NVRTC", Path),
    ("ZEPI_PLUGIN", Path),
    ("ZEPI_TRACE", Path),
    ("ZEPI_UR_RUNTIME", Words),
    ("ZEPI_ZE_LOADER", Path),
];
/// How the variables of the tests, the benchmark and `cargo xtask` begin.
const OF_DEVELOPERS: [&str; 8] = [
    "ZEPI_BENCH_",
    "ZEPI_MPI",
    "ZEPI_ONEDNN",
    "ZEPI_RUNTIME_",
    "ZEPI_SUITE_",
    "ZEPI_TEST_",
    "ZEPI_TOOLCHAIN",
    "ZEPI_ZE_INCLUDE",
];

fn all() -> impl Iterator<Item = (&'static str, Kind)> {
    OF_DRIVER.into_iter().chain(OF_OTHERS)
}

pub fn of_driver() -> impl Iterator<Item = &'static str> {
    OF_DRIVER.into_iter().map(|(name, _)| name)
}

fn is_known(name: &str) -> bool {
    all().any(|(known, _)| known == name) || OF_DEVELOPERS.iter().any(|it| name.starts_with(it))
}

/// `text` in lower case, with no spaces around it or its parts.
pub fn words(text: &str) -> String {
    let parts = text.split_inclusive([',', ':']).map(|part| {
        let word = part.trim_end_matches([',', ':']);
        [word.trim(), &part[word.len()..]].concat()
    });
    parts.collect::<String>().to_ascii_lowercase()
}

pub fn switch(text: &str) -> Option<bool> {
    match &*words(text) {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

/// The value as its reader expects it. A wrong one is left for that reader to name.
fn spelt_out(value: &str, kind: Kind) -> String {
    match (kind, switch(value)) {
        (Switch, Some(on)) => u8::from(on).to_string(),
        (Words, _) => words(value),
        (Path, _) if !value.trim().is_empty() && !is_padded_path(value) => value.to_owned(),
        _ => value.trim().to_owned(),
    }
}

/// Whether spaces around a path are stray, which they are unless a file has just that name.
fn is_padded_path(value: &str) -> bool {
    value != value.trim() && !std::path::Path::new(value).exists()
}

/// Respells the values in this process, and so in its children. Returns the changes.
///
/// # Safety
/// The process has one thread.
pub unsafe fn tidy() -> Environment {
    let mut changes = Environment::default();
    for (name, kind) in all() {
        let Ok(typed) = env::var(name) else { continue };
        let value = spelt_out(&typed, kind);
        if value.is_empty() {
            // SAFETY: no other thread reads the environment.
            unsafe { env::remove_var(name) };
            changes.unset(name);
        } else if value != typed {
            // SAFETY: as above.
            unsafe { env::set_var(name, &value) };
            changes.set(name, value);
        }
    }
    changes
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
        let remedy = match nearest(rest, all().map(|(known, _)| &known[PREFIX.len()..])) {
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
        let listed: BTreeSet<_> = all().map(|(name, _)| name.to_owned()).collect();
        let product =
            "cli/src cli/audit cli/cache driver/src driver/translator findings loader plugin";
        let mut read = named(product, &["rs"]);
        read.retain(|name| !name.starts_with("ZEPI_TEST_"));
        assert_eq!(read, listed);
        let documented = named("docs", &["md"]);
        assert_eq!(listed.difference(&documented).next(), None);
        let driver = named("driver/src/config.rs", &["rs"]);
        assert!(of_driver().eq(&driver), "{driver:?}");
    }

    #[test]
    fn no_variable_of_the_tests_or_tasks_counts_as_misspelt() {
        let mut unknown = named("ci driver/tests tests", &["rs", "py"]);
        unknown.retain(|name| !is_known(name));
        assert_eq!(unknown, BTreeSet::new());
    }
}
