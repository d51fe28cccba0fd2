//! `zepi self-test`, from an installation that can find no SYCL runtime.

use std::process::Command;

use crate::harness::{Installation, OPENCL, ended, of_toolchain, printed};

fn self_test(zepi: &Installation, arguments: &str) -> Command {
    let mut command = zepi.command(&format!("self-test --driver cpu {arguments}"));
    command.env("OCL_ICD_FILENAMES", of_toolchain(OPENCL));
    command
}

/// What follows `label` on each line that starts with it.
fn rows<'a>(report: &'a str, label: &str) -> Vec<&'a str> {
    let rows = report.lines().filter_map(|line| line.split_once("  "));
    rows.filter_map(|(start, text)| (start == label).then_some(text.trim()))
        .collect()
}

/// Checks that nothing fails, and that nothing is skipped which the set-up could run.
fn passes(options: &str) {
    let report = printed(&mut self_test(&Installation::new(), options));
    let devices = rows(&report, "device").len();
    let may_skip = |row: &&str| {
        row.starts_with("several-devices") && devices == 1
            || row.starts_with("free-memory") && report.contains("integrated")
    };
    let (waiting, skipped): (Vec<_>, Vec<_>) = (rows(&report, "skipped").into_iter())
        .partition(|row| options == "--check" && row.contains("a submission waits"));
    assert!(
        skipped.iter().all(may_skip) && waiting.len() <= 3,
        "{report}"
    );
    assert!(
        rows(&report, "pass").len() + waiting.len() >= 16 * devices,
        "{report}"
    );
}

#[test]
fn it_passes_with_checking_on() {
    passes("--check");
}

#[test]
fn it_works_between_devices() {
    let zepi = Installation::new();
    let mut command = self_test(&zepi, "--devices 2 Several-Devices");
    let report = printed(command.env("ZEPI_WITHHOLD", "peer-access"));
    assert_eq!(rows(&report, "pass"), ["several-devices"; 2], "{report}");
}

macro_rules! profiles {
    ($($test:ident $profile:literal)*) => {$(
        #[test]
        fn $test() {
            passes(concat!("--profile ", $profile));
        }
    )*};
}

profiles! {
    it_passes_as_dg2 "dg2"
    it_passes_as_dg2_lts "dg2-lts"
    it_passes_as_mtl "mtl"
    it_passes_as_lnl "lnl"
    it_passes_as_bmg "bmg"
    it_passes_as_pvc "pvc"
}

#[test]
fn the_report_describes_the_product_and_has_no_path() {
    let zepi = Installation::new();
    let report = printed(&mut self_test(&zepi, "--profile bmg free-memory"));
    assert_eq!(rows(&report, "zepi"), [env!("CARGO_PKG_VERSION")]);
    for (label, part) in [
        ("libraries", "libze_loader.so.1."),
        ("product", "discrete, IP version 20.1."),
        ("driver", "Level Zero 1.15"),
        ("queue groups", "compute, 1 copy"),
        ("extensions", "ZE_extension_device_ip_version"),
    ] {
        assert!(rows(&report, label)[0].contains(part), "{report}");
    }
    assert!(!report.contains('/'), "{report}");
    assert!(
        report.ends_with("1 passed, 0 failed, 0 skipped"),
        "{report}"
    );
}

#[test]
fn a_failed_call_is_reported_with_its_step_and_later_checks_still_run() {
    let zepi = Installation::new();
    let mut command = self_test(&zepi, "command-buffer exported-queue");
    let fault = "zeModuleCreate:1:OUT_OF_HOST_MEMORY";
    let (report, _) = ended(command.env("ZEPI_FAIL", fault), 1);
    let cause = "command-buffer: building the kernel: piProgramBuild: zeModuleCreate returned \
                 ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY";
    assert!(rows(&report, "FAIL")[0].starts_with(cause), "{report}");
    assert!(
        report.ends_with("1 passed, 1 failed, 0 skipped"),
        "{report}"
    );
}

/// The failure of the `allocation` check, if `statement` runs as that check's process starts.
fn failure_after(statement: &str, options: &str) -> String {
    let zepi = Installation::new();
    let source = format!(
        r#"
        #include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        __attribute__((constructor)) static void start(int count, char **words) {{
          if (count > 2 && !strcmp(words[1], "self-test-worker")) {{ {statement}; }}
        }}"#
    );
    let mut command = self_test(&zepi, &format!("{options} allocation"));
    command.env("LD_PRELOAD", zepi.library("preload.so", &source));
    let (report, _) = ended(command.env("HOME", "/home/ada/"), 1);
    rows(&report, "FAIL").concat()
}

#[test]
fn a_hang_is_a_failure() {
    let pause = r#"void *driver = dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW);
                   ((void (*)(void))dlsym(driver, "zepiControlPause"))()"#;
    let failure = failure_after(pause, "--timeout 5");
    assert!(
        failure.contains("the process gave no answer in 5 s"),
        "{failure}"
    );
}

#[test]
fn a_crash_is_a_failure_also_at_exit_and_its_message_hides_the_users_name() {
    let failure = failure_after(r#"fputs("at /home/ada/x\n", stderr); atexit(abort)"#, "");
    for part in ["releasing everything and exiting", "SIGABRT", "at ~/x"] {
        assert!(failure.contains(part), "{failure}");
    }
}

#[test]
fn a_finding_of_the_driver_is_a_failure_although_the_results_are_right() {
    let failure = failure_after(r#"fputs("zepi check: leak: a list\n", stderr)"#, "");
    assert_eq!(failure, "allocation: the driver found: leak: a list");
}

#[test]
fn the_null_driver_skips_what_it_cannot_run() {
    let report = printed(&mut Installation::new().command("self-test --driver null allocation"));
    let skipped = ["allocation: the null driver runs no commands"];
    assert_eq!(rows(&report, "skipped"), skipped);
}

#[test]
fn it_refuses_an_unknown_check_and_the_stock_plugin() {
    let zepi = Installation::new();
    let (_, complaint) = ended(&mut self_test(&zepi, "alocation"), 2);
    assert!(
        complaint.contains("similar value exists: 'allocation'"),
        "{complaint}"
    );
    let (_, complaint) = ended(&mut self_test(&zepi, "--stock"), 125);
    assert!(complaint.contains("leave out --stock"), "{complaint}");
}
