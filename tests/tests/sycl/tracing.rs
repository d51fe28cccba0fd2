//! Traces real SYCL programs with `zepi run --trace`, and checks the file and the summary.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use zepi_tests::harness::eventually;
use zepi_tests::toolchain::built;
use zepi_tests::trace::{self, Process};

use crate::program::{Runtime, compile_once};

fn zepi(runtime: Runtime, folder: &Path) -> Command {
    let mut zepi = runtime.command(built("zepi"));
    (zepi.current_dir(folder)).args(["run", "--driver", "cpu", "--trace", "t.json"]);
    zepi
}

/// The names of the device work that the process's kernel launches submitted.
fn launched(process: &Process) -> Vec<&str> {
    let is_launch = |name: &str| name.contains("EnqueueKernelLaunch");
    let calls = process.calls.iter().filter(|call| is_launch(&call.name));
    let launches = (process.submissions.iter()).filter(|it| is_launch(&it.call.name));
    assert_eq!(launches.clone().count(), calls.count());
    Vec::from_iter(launches.map(|it| it.work.as_ref().unwrap().name.as_str()))
}

fn two_children_share_a_file_and_each_launch_has_its_execution(runtime: Runtime) {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"cd /; PMI_RANK=0 "$@" & PMI_RANK=1 "$@" && wait $!"#;
    let output = (zepi(runtime, folder.path()).args(["--check", "sh", "-c", script, "sh"]))
        .arg(compile_once(runtime, "traced"))
        .arg("named_kernels")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    let mut processes = trace::read(&folder.path().join("t.json"));
    processes.sort_by(|a, b| a.name.cmp(&b.name));
    assert_eq!(processes.len(), 2);
    for (rank, process) in processes.iter().enumerate() {
        assert!((process.name).starts_with(&format!("traced (rank {rank}, ")));
        let relax = ["mesh::Relax<float, 3>"; 5];
        assert_eq!(launched(process), [&["Seed"][..], &relax].concat());
        assert_eq!(process.counters["live USM"], [4 << 16, 0]);
    }
    let table = String::from_utf8_lossy(&output.stderr);
    let line = table.lines().find(|line| line.ends_with("Relax<float, 3>"));
    let count = line.and_then(|line| line.split_whitespace().nth(3));
    assert_eq!(count, Some("10"), "{table}");
}

fn an_interrupted_program_leaves_its_trace_and_gets_its_table(runtime: Runtime) {
    let folder = tempfile::tempdir().unwrap();
    let mut zepi = (zepi(runtime, folder.path()).arg(compile_once(runtime, "traced")))
        .arg("until_interrupted")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(zepi.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "waiting"));
    let file = folder.path().join("t.json");
    eventually("the kernel is in the file", || {
        std::fs::read_to_string(&file).unwrap().contains("Last")
    });
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(zepi.id() as i32, libc::SIGTERM) };
    let output = zepi.wait_with_output().unwrap();

    assert_eq!(output.status.signal(), Some(libc::SIGTERM));
    let name = "until_interrupted(sycl::queue&)::Last";
    assert_eq!(launched(&trace::read(&file)[0]), [name]);
    assert!(String::from_utf8_lossy(&output.stderr).contains(name));
}

through_both!(
    two_children_share_a_file_and_each_launch_has_its_execution,
    an_interrupted_program_leaves_its_trace_and_gets_its_table,
);
