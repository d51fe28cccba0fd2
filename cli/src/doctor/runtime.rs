//! Finds the SYCL runtime that a program would load, and checks that it accepts zepi as a backend.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::filters::{self, platform_error};
use super::findings::{Findings, Status, Step};
use super::platforms::NO_PLATFORM;
use crate::discover::Search;
use crate::environment::{Environment, inherited};
use crate::loader;
use crate::problem::Problem;

/// The supported releases of each major version of the library.
const RELEASES: [(&str, &str); 3] = [("7", "2024.2"), ("8", "2025"), ("9", "2026")];
const USE_SUPPORTED: &str = "use the runtime of DPC++ 2024.2 to 2026.2";
/// Parts of the messages with which the adapter and the auditing library refuse a runtime.
const REFUSALS: [&str; 2] = ["is no SYCL runtime that zepi supports", "cannot use zepi"];

fn major_of(name: &str) -> Option<&str> {
    let version = (name.strip_prefix("libsycl.so.")).or(name.strip_prefix("libsycl-preview.so."));
    version?.split('.').next()
}

/// The libraries that `program` links, each with its file if the dynamic linker finds one.
fn linked_by(program: &Path) -> Vec<(String, Option<PathBuf>)> {
    let listing = Command::new("ldd")
        .arg(program)
        .stdin(Stdio::null())
        .output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let entry = |line: &[u8]| {
        let arrow = line.windows(4).position(|it| it == b" => ")?;
        let (name, rest) = (line[..arrow].trim_ascii(), &line[arrow + 4..]);
        let address = rest.windows(4).rposition(|it| it == b" (0x");
        let file = address.map(|at| OsStr::from_bytes(&rest[..at]).into());
        Some((String::from_utf8_lossy(name).into_owned(), file))
    };
    listing
        .split(|&byte| byte == b'\n')
        .filter_map(entry)
        .collect()
}

/// The runtime that `program` links, or else the first in the folders that are searched.
pub fn find(program: Option<&Path>, search: &Search, findings: &mut Findings) -> Option<PathBuf> {
    if let Some(program) = program {
        let (linked, name) = (linked_by(program), program.display());
        let missing = linked.iter().filter(|(_, file)| file.is_none());
        let mut missing: Vec<_> = missing.map(|(name, _)| name.as_str()).collect();
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            let cause = format!(
                "{name} needs {}, which the dynamic linker does not find",
                missing.join(" and ")
            );
            let remedy = "add the folder to LD_LIBRARY_PATH, as oneAPI's setvars.sh does";
            findings.fail(Step::Program, Problem::new(cause, remedy));
            return None;
        }
        if let Some((library, file)) = linked.into_iter().find(|it| major_of(&it.0).is_some()) {
            findings.ok(Step::Program, format!("{name} links {library}"));
            return file;
        }
        findings.ok(
            Step::Program,
            format!("{name} links no SYCL runtime, but may load one"),
        );
    }
    // Look for unsupported major versions too, in order to report them as such.
    let names: Vec<_> = (5..20).map(|major| format!("libsycl.so.{major}")).collect();
    let found = search.files(&names).into_iter().next();
    if found.is_none() {
        let remedy = "name a program that links one, as in `zepi doctor ./app`, or activate the \
                      environment that has it";
        let problem = Problem::new("no SYCL runtime was found", remedy);
        findings.note(Step::Runtime, Status::Warning, problem);
    }
    found
}

/// Checks that the runtime shows the null driver's device when no allow-list or selector applies.
pub fn check(
    runtime: &Path,
    base: &Environment,
    has_loader: bool,
    findings: &mut Findings,
) -> bool {
    let path = runtime.display();
    let Ok(bare) = loader::with_bare_driver(base) else {
        return false;
    };
    let problem = match platform_error(runtime, &filters::lifted(&bare)) {
        None => {
            findings.ok(Step::Runtime, format!("{path}: {}", release(runtime)));
            return true;
        }
        Some(why) if REFUSALS.iter().any(|refusal| why.contains(refusal)) => Problem::new(
            format!("{path} is of a release that zepi does not support"),
            USE_SUPPORTED,
        ),
        Some(why) if why.starts_with("ZEPI_UR_RUNTIME") => Problem::new(why, "correct or unset it"),
        Some(why) if why != NO_PLATFORM => Problem::new(
            format!("{path} does not start: {why}"),
            "add the folders of its libraries to LD_LIBRARY_PATH, or install it again",
        ),
        Some(_) if has_loader => Problem::new(
            format!("{path} does not take zepi as its Level Zero backend"),
            USE_SUPPORTED,
        ),
        Some(_) => {
            findings.skip(
                Step::Runtime,
                format!("{path} cannot be tried with this loader"),
            );
            return false;
        }
    };
    findings.fail(Step::Runtime, problem);
    false
}

/// Describes the release of a runtime that has accepted zepi.
fn release(runtime: &Path) -> String {
    let name = runtime.file_name().unwrap_or_default().to_string_lossy();
    let release = RELEASES.iter().find(|it| Some(it.0) == major_of(&name));
    match (inherited("ZEPI_UR_RUNTIME"), release) {
        (Some(forced), _) if major_of(&name) != Some("7") => {
            format!("taken for {}, as ZEPI_UR_RUNTIME says", forced.display())
        }
        (_, Some((_, release))) => format!("DPC++ {release}, supported"),
        (_, None) => "supported".into(),
    }
}
