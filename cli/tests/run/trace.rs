//! How the command handles `--trace`. The `zepi-tests` package checks the contents of traces.

use std::fs;

use crate::harness::{Installation, ended, printed, refuses};

#[test]
fn a_path_that_is_unfit_is_refused_before_the_program_starts() {
    let zepi = Installation::new();
    let results = zepi.scratch.path().join("results");
    fs::write(&results, "42").unwrap();
    for (path, cause) in [
        ("missing/t.json", "No such file or directory"),
        (".", "Is a directory"),
        ("/dev/null", "it is not a regular file"),
        ("results", "it holds something other than a trace"),
    ] {
        let mut command = zepi.run(&format!("--driver null --trace {path}"));
        let complaint = format!("cannot write a trace to {path}: {cause}");
        refuses(command.current_dir(&zepi.scratch), 125, &complaint);
    }
    assert_eq!(fs::read_to_string(results).unwrap(), "42");
    let mut job = zepi.shell("--driver null --trace missing/t.json", "echo ran");
    assert_eq!(ended(&mut job, 1).0, "");
}

#[test]
fn the_stock_plugin_is_said_to_leave_no_trace() {
    let zepi = Installation::new();
    let mut command = zepi.run("--driver null --stock");
    (command.env("ZEPI_TRACE", "t.json")).args(["sh", "-c", "echo ${ZEPI_TRACE-unset}"]);
    let (output, complaint) = ended(command.current_dir(&zepi.scratch), 0);
    assert_eq!(output, "unset");
    assert!(complaint.contains("there is no trace with --stock"));
    assert!(!zepi.scratch.path().join("t.json").exists());
}

#[test]
fn a_program_that_never_calls_zepi_keeps_its_status_and_is_pointed_out() {
    let zepi = Installation::new();
    let mut command = zepi.run("--driver null --trace t.json");
    (command.current_dir(&zepi.scratch)).args(["sh", "-c", "exit 42"]);
    let (_, complaint) = ended(&mut command, 42);
    assert!(complaint.ends_with("t.json is empty: no process called zepi"));
}

#[test]
fn env_begins_the_trace_and_exports_its_whole_path() {
    let zepi = Installation::new();
    let script = r#"cd / && cat "$ZEPI_TRACE""#;
    let trace = printed(&mut zepi.shell("--driver null --trace \"it's \\$HOME\"", script));
    assert!(trace.starts_with("[{") && trace.ends_with("\n]"), "{trace}");
    assert!(zepi.scratch.path().join("it's $HOME").exists());
}
