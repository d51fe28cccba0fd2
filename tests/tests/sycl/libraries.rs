//! Programs that use a real library beside SYCL: oneDNN and MPI.

use std::process::Command;

use zepi_tests::toolchain::{built, mpi, output_of};

use crate::checking::{checked, on};
use crate::program::{Runtime::Ur, compile_once};
use crate::ways;

#[test]
fn onednns_softmax_outlives_its_memory_objects() {
    for schedule in ["eager", "late"] {
        let run = checked(on(Ur, schedule, "onednn_softmax"));
        let ended = ways::on_a_cpu_type_device(run).passes();
        ended.expect(ended.printed("oneDNN 3.9: memory dies early"), "oneDNN 3.9");
    }
}

/// A job script. The ranks talk through shared memory, and their launcher opens no port.
fn job(ranks: u32) -> Command {
    let script = r#"eval "$("$0" env --driver cpu --devices 2 --check)" && timeout 180 "$@" 2>&1"#;
    let mut shell = Ur.command("sh");
    shell.args(["-c", script]).arg(built("zepi"));
    (shell.arg(mpi("bin/mpiexec.gforker")))
        .args(["-n", &ranks.to_string()])
        .arg(compile_once(Ur, "mpi_stencil"))
        .env("UCX_TLS", "sm,self");
    shell
}

fn lines<'a>(output: &'a str, start: &str) -> Vec<&'a str> {
    (output.lines().filter(|line| line.starts_with(start))).collect()
}

#[test]
fn two_mpi_ranks_on_a_device_each_match_one_rank() {
    let [one, two] = [1, 2].map(|ranks| output_of(&mut job(ranks)));
    let [first, second] = lines(&two, "rank: zepi")[..] else {
        panic!("two ranks should have run on zepi:\n{two}");
    };
    assert_ne!(first, second, "the ranks share a device");
    assert_eq!(lines(&one, "rank: "), [first]);
    assert_eq!(lines(&two, "grid: ").len(), 1, "{two}");
    assert_eq!(lines(&one, "grid: "), lines(&two, "grid: "));
    for output in [one, two] {
        assert!(
            output.ends_with("\nok\n") && !output.contains("zepi check"),
            "{output}"
        );
    }
}
