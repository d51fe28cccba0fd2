//! Compares every size, offset and constant of the `-sys` crates with the installed C headers.
//! `build.rs` generates the list.

use std::collections::HashSet;
use std::ffi::CStr;
use std::fs;
use std::io::Write;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use zepi_tests::for_older_releases;
use zepi_tests::toolchain::{self, output_of};

/// A C++ expression, and the value that Rust gives it.
#[derive(Clone, Copy)]
enum Assertion {
    Number(&'static str, i64),
    Text(&'static str, &'static CStr),
}

impl Assertion {
    /// The constant or the type that it is about.
    fn subject(&self) -> &'static str {
        let (Self::Number(c, _) | Self::Text(c, _)) = *self;
        let inner = c.split_once('(').map_or(c, |(_, inner)| inner);
        inner.split([',', ':', ')']).next().unwrap()
    }
}

const fn field_size<S, F>(_: fn(&S) -> &F) -> i64 {
    size_of::<F>() as i64
}

#[allow(clippy::unnecessary_cast)]
static PI: &[Assertion] = include!(concat!(env!("OUT_DIR"), "/pi.rs"));
#[allow(clippy::unnecessary_cast)]
static LEVEL_ZERO: &[Assertion] = include!(concat!(env!("OUT_DIR"), "/level_zero.rs"));
#[allow(clippy::unnecessary_cast)]
static UR_2026_2: &[Assertion] = include!(concat!(env!("OUT_DIR"), "/ur_2026_2.rs"));

/// Whether a later Level Zero may give an expression a higher value and stay compatible.
fn may_grow(expression: &str) -> bool {
    let table_size = expression.starts_with("sizeof(")
        && (expression.ends_with("dditable_t)") || expression.ends_with("dditable_driver_t)"));
    // This struct holds all the tables by value. It never crosses the ABI.
    let table_of_tables = expression.contains("(_ze_dditable_t");
    let is_ur = expression.starts_with("UR_") || expression.contains("(ur_");
    !is_ur && (expression.ends_with("_CURRENT") || table_size || table_of_tables)
}

/// Has the toolchain's compiler evaluate each assertion, and describes those that it contradicts.
fn contradicted(assertions: &[Assertion], include: &Path, headers: &[&str]) -> Vec<String> {
    let mut source = String::from("#include <stddef.h>\n#include <stdio.h>\n");
    source.extend(headers.iter().map(|name| format!("#include <{name}>\n")));
    source += "static const struct { long long number; const char *text; } values[] = {\n";
    source.extend(assertions.iter().map(|assertion| match assertion {
        Assertion::Number(c, _) => format!("{{(long long)({c}), nullptr}},\n"),
        Assertion::Text(c, _) => format!("{{0, {c}}},\n"),
    }));
    source += r#"};
        int main() { for (auto &v : values) v.text ? puts(v.text) : printf("%lld\n", v.number); }"#;

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("probe.cpp"), source).unwrap();
    output_of(
        Command::new(toolchain::installed("bin/icpx"))
            .current_dir(&folder)
            .args(["-O0", "-w", "probe.cpp", "-o", "probe", "-I"])
            .arg(include),
    );
    let answers = output_of(&mut Command::new(folder.path().join("probe")));
    assert_eq!(answers.lines().count(), assertions.len());

    let compare = |(assertion, answer): (&Assertion, &str)| match *assertion {
        Assertion::Number(c, rust) => {
            let value: i64 = answer.parse().unwrap();
            let agrees = value == rust || (value > rust && may_grow(c));
            (!agrees).then(|| format!("{c} is {value}, not {rust}"))
        }
        Assertion::Text(c, rust) => {
            (rust.to_bytes() != answer.as_bytes()).then(|| format!("{c} is {answer}, not {rust:?}"))
        }
    };
    assertions
        .iter()
        .zip(answers.lines())
        .filter_map(compare)
        .collect()
}

fn contradicted_by_pi_h(assertions: &[Assertion]) -> Vec<String> {
    contradicted(
        assertions,
        &toolchain::installed("include"),
        &["sycl/detail/pi.h"],
    )
}

#[test]
fn pi_sys_agrees_with_the_installed_header() {
    assert!(PI.len() > 1000, "only {} assertions were found", PI.len());
    assert_eq!(contradicted_by_pi_h(PI), [""; 0]);
}

#[test]
fn level_zero_sys_agrees_with_the_installed_headers() {
    let Some(include) = toolchain::ze_include() else {
        // Not `eprintln!`, whose output is hidden for a test that passes.
        let note = "SKIPPED: level-zero-sys is not compared, as ZEPI_ZE_INCLUDE has no headers";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    };
    assert!(
        LEVEL_ZERO.len() > 5000,
        "only {} assertions",
        LEVEL_ZERO.len()
    );
    let headers = [
        "level_zero/ze_ddi.h",
        "level_zero/zes_ddi.h",
        "level_zero/loader/ze_loader.h",
    ];
    assert_eq!(contradicted(LEVEL_ZERO, &include, &headers), [""; 0]);
}

#[test]
fn ur_sys_agrees_with_the_headers_of_2026_2() {
    assert!(
        UR_2026_2.len() > 2000,
        "only {} assertions",
        UR_2026_2.len()
    );
    let (include, header) = (
        toolchain::installed_release("2026.2", "include"),
        "unified-runtime/ur_ddi.h",
    );
    assert_eq!(contradicted(UR_2026_2, &include, &[header]), [""; 0]);
}

/// Checks what `differs` from 2026.2 in a release, and also what the release takes from 2026.2.
fn ur_sys_agrees_with_the_header_of(release: &str, differs: &[Assertion]) {
    let include = toolchain::ur_headers(release);
    let header = fs::read_to_string(include.join("ur_api.h")).unwrap();
    let code = header
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let mut shared: HashSet<_> = code
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();
    for assertion in differs {
        shared.remove(assertion.subject());
    }
    let taken = UR_2026_2.iter().filter(|it| shared.contains(it.subject()));
    let assertions = Vec::from_iter(differs.iter().chain(taken).copied());
    assert!(
        assertions.len() > 1400,
        "only {} assertions",
        assertions.len()
    );
    assert_eq!(contradicted(&assertions, &include, &["ur_api.h"]), [""; 0]);
}

#[allow(clippy::unnecessary_cast)]
mod releases {
    use super::*;

    macro_rules! tests {
        ($($(#[$ignore:meta])? $name:ident $release:literal)*) => {$(
            #[test]
            $(#[$ignore])?
            fn $name() {
                let differs = include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
                ur_sys_agrees_with_the_header_of($release, differs);
            }
        )*};
    }

    for_older_releases!(tests);
}

#[test]
fn a_wrong_assertion_is_contradicted() {
    let assertions = [
        Assertion::Number("sizeof(pi_plugin)", 1320),
        Assertion::Number("PI_TRUE", 1),
        Assertion::Text("__SYCL_PI_DEVICE_BINARY_TARGET_SPIRV64", c"spir"),
    ];
    assert_eq!(contradicted_by_pi_h(&assertions).len(), 2);
}

#[test]
fn a_table_may_grow_but_its_slots_may_not_move() {
    assert!(may_grow("sizeof(_ze_kernel_dditable_t)"));
    assert!(may_grow("ZE_API_VERSION_CURRENT"));
    assert!(!may_grow("offsetof(_ze_kernel_dditable_t, pfnDestroy)"));
    assert!(!may_grow("offsetof(_ze_dditable_driver_t, Kernel)"));
    assert!(!may_grow("sizeof(_ze_kernel_desc_t)"));
    assert!(!may_grow("sizeof(ur_kernel_dditable_t)"));
}
