//! Programs that use oneDNN or MPI beside SYCL, or were built for something other than plain SPIR-V.

use std::path::Path;

use zepi_tests::toolchain::{built, mpi, output_of};

use crate::checking::{checked, on};
use crate::program::{Run, Runtime::Pi, Runtime::Ur, compile_once};
use crate::ways;

#[test]
fn onednns_softmax_outlives_its_memory_objects() {
    for schedule in ["eager", "late"] {
        let run = checked(on(Ur, schedule, "onednn_softmax"));
        let ended = ways::on_a_cpu_type_device(run).passes();
        ended.expect(ended.printed("oneDNN 3.9: memory dies early"), "oneDNN 3.9");
    }
}

/// Runs a job script, in which `mpiexec` and `zepi` are commands and `./app` is the stencil. The
/// ranks talk through shared memory, and their launcher opens no port.
fn job(folder: &Path, script: &str) -> String {
    for (name, target) in [
        ("zepi", built("zepi")),
        ("mpiexec", mpi("bin/mpiexec.gforker")),
        ("app", compile_once(Ur, "mpi_stencil")),
    ] {
        _ = std::os::unix::fs::symlink(target, folder.join(name));
    }
    let mut shell = Ur.command("timeout");
    let script = format!("PATH=$PWD:$PATH; exec 2>&1; {script}");
    shell
        .args(["180", "sh", "-ec", &script])
        .env("UCX_TLS", "sm,self");
    output_of(shell.current_dir(folder))
}

/// The first shell code under a heading of the page of recipes.
fn recipe(heading: &str) -> &'static str {
    let page = include_str!("../../../docs/recipes.md");
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    section
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
}

fn lines<'a>(output: &'a str, start: &str) -> Vec<&'a str> {
    (output.lines().filter(|line| line.starts_with(start))).collect()
}

#[test]
fn two_mpi_ranks_on_a_device_each_match_one_rank() {
    let folder = tempfile::tempdir().unwrap();
    let one = job(folder.path(), "zepi run --driver cpu -- mpiexec -n 1 ./app");
    let two = job(folder.path(), recipe("MPI"));
    let [first, second] = lines(&two, "rank: zepi")[..] else {
        panic!("two ranks should have run on zepi:\n{two}");
    };
    assert_ne!(first, second, "the ranks share a device");
    assert_eq!(lines(&one, "rank: "), [first]);
    assert_eq!(lines(&two, "grid: ").len(), 1, "{two}");
    assert_eq!(lines(&one, "grid: "), lines(&two, "grid: "));
    for part in [
        "\nok\n",
        "device 0 of app (rank 0, ",
        "device 0 of app (rank 1, ",
    ] {
        assert!(two.contains(part) && !two.contains("zepi check"), "{two}");
    }
}

#[test]
fn the_findings_of_ranks_that_each_run_zepi_merge_into_one_report() {
    let folder = tempfile::tempdir().unwrap();
    let rank =
        "ZE_AFFINITY_MASK=$PMI_RANK zepi run --driver cpu --devices 2 --check-report all.sarif";
    let said = job(
        folder.path(),
        &format!("mpiexec -n 2 sh -c '{rank} ./app leak || test $? = 123'"),
    );
    assert!(
        said.contains("in MPI rank 0") && said.contains("in MPI rank 1"),
        "{said}"
    );
    let report = std::fs::read(folder.path().join("all.sarif")).unwrap();
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    let [leak] = &report["runs"][0]["results"].as_array().unwrap()[..] else {
        panic!("{report:#}");
    };
    assert_eq!(leak["occurrenceCount"], 2);
}

#[test]
fn a_device_only_trace_has_no_calls() {
    let folder = tempfile::tempdir().unwrap();
    let script = "zepi run --driver cpu --trace t.json --trace-device-only -- mpiexec -n 1 ./app
                  zepi summary --format csv t.json";
    let said = job(folder.path(), script);
    assert_eq!(
        [r#""kernel","#, r#""call","#].map(|it| lines(&said, it).len()),
        [2, 0],
        "{said}"
    );
}

#[test]
fn code_for_x86_runs_where_the_runtime_lets_it() {
    Run::of(Pi, "demo-x86").passes();
    let ended = Run::of(Ur, "demo-x86").end();
    ended.expect(
        ended.stderr.contains("-fsycl-targets=spir64_x86_64,spir64"),
        "the remedy",
    );
}

#[test]
fn a_program_with_intels_address_sanitizer_runs() {
    let ended = Run::of(Ur, "demo-asan").end();
    ended.expect(
        ended.stderr.contains("DeviceSanitizer: ASAN"),
        "the sanitizer",
    );
    assert!(ended.expect_pass_but_for_findings().is_empty());
}
