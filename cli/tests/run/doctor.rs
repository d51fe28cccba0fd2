//! `zepi doctor` on set-ups that work, and on broken ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Installation, OPENCL, ended, given, of_toolchain};

const DRIVERS: &str = "ZE_ENABLE_ALT_DRIVERS";

/// A `zepi doctor` command that reads `dev` and `sys` from the scratch folder.
pub fn doctor(zepi: &Installation, options: &str) -> Command {
    let mut command = zepi.command(&format!("doctor --json {options}"));
    command.arg("--root").arg(zepi.scratch.path());
    command
}

/// A `zepi doctor` command that uses the null driver and the SYCL runtime in `prefix`.
fn with_runtime(zepi: &Installation, prefix: &str) -> Command {
    let mut command = doctor(zepi, "--driver null");
    command.env("VIRTUAL_ENV", given(prefix));
    command
}

/// The findings of one status, as `step: text -> remedy`.
#[track_caller]
fn findings(command: &mut Command, exit_status: i32, status: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&ended(command, exit_status).0).unwrap();
    assert_eq!(report["ok"], exit_status == 0);
    let line = |finding: &Value| {
        let [step, text, remedy] =
            ["step", "text", "remedy"].map(|it| finding[it].as_str().unwrap_or_default());
        format!("{step}: {text} -> {remedy}")
    };
    let all = report["findings"].as_array().unwrap().iter();
    all.filter(|it| it["status"] == status).map(line).collect()
}

#[track_caller]
fn assert_has(lines: &[String], step: &str, cause: &str, remedy: &str) {
    let fits = |line: &String| {
        let (said, advised) = line.rsplit_once(" -> ").unwrap();
        said.starts_with(step) && said.contains(cause) && advised.contains(remedy)
    };
    assert!(
        lines.iter().any(fits),
        "{step}, {cause}, {remedy}: {lines:#?}"
    );
}

/// Checks that the doctor reports this failure and no other.
#[track_caller]
pub fn reports_failure(command: &mut Command, step: &str, cause: &str, remedy: &str) {
    let failures = findings(command, 1, "failed");
    assert_has(&failures, step, cause, remedy);
    assert_eq!(failures.len(), 1, "{failures:#?}");
}

/// Builds a mock system driver: it runs the C code `start` when loaded, and forwards to zepi's null
/// driver.
fn system_driver(zepi: &Installation, start: &str) -> PathBuf {
    let source = format!(
        r#"#include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) {{ setenv("ZEPI_DRIVER", "null", 1); {start} }}"#
    );
    let flags = [
        "-shared",
        "-fPIC",
        "-Wl,--no-as-needed",
        &zepi.path("libze_zepi.so"),
    ];
    zepi.compile("libze_mock.so", &source, &flags)
}

#[test]
fn a_sound_set_up_ends_with_a_kernel_on_each_device() {
    let zepi = Installation::new();
    let mut command = zepi.command("doctor --driver cpu --devices 2");
    command.env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
    let (table, _) = ended(command.env("ZEPI_CHEK", "1"), 0);
    for line in [
        "warning  variables    ZEPI_CHEK is no variable",
        "  remedy:    did you mean ZEPI_CHECK?",
        "DPC++ 2024.2, supported",
        "ok       kernel       device 1 computed 256 squares, all right",
    ] {
        assert!(table.contains(line), "{table}");
    }
}

#[test]
fn the_later_runtimes_are_recognised() {
    let zepi = Installation::new();
    for (prefix, release) in [
        ("ZEPI_TOOLCHAIN_2025_3", "2025"),
        ("ZEPI_RUNTIME_2026_2", "2026"),
    ] {
        let fine = findings(&mut with_runtime(&zepi, prefix), 0, "ok");
        assert_has(&fine, "runtime", &format!("{release}, supported"), "");
    }
}

#[test]
fn a_library_of_zepi_is_missing_or_damaged() {
    let zepi = Installation::new();
    for name in ["libze_zepi.so", "libpi_level_zero.so"] {
        fs::write(zepi.path(name), "damaged").unwrap();
        reports_failure(
            &mut doctor(&zepi, "--driver null"),
            "zepi",
            name,
            "install zepi again",
        );
    }
    fs::remove_file(zepi.path("libze_zepi.so")).unwrap();
    reports_failure(
        &mut doctor(&zepi, ""),
        "zepi",
        "libze_zepi.so is missing",
        "install zepi again",
    );
}

#[test]
fn the_program_or_its_runtime_is_not_found() {
    let zepi = Installation::new();
    let runtime = zepi.library("libsycl.so.8", "");
    let folder = runtime.parent().unwrap().to_str().unwrap();
    let flags = ["-Wl,--no-as-needed", "-L", folder, "-l:libsycl.so.8"];
    let program = zepi.compile("app", "int main(void) {}", &flags);
    let of = |program| {
        let mut command = doctor(&zepi, "--driver null");
        command.arg(program);
        command
    };
    reports_failure(
        &mut of(program),
        "program",
        "needs libsycl.so.8",
        "LD_LIBRARY_PATH",
    );
    reports_failure(
        &mut of("absent".into()),
        "program",
        "not on PATH",
        "its path",
    );
}

#[test]
fn the_runtime_is_of_another_release() {
    let zepi = Installation::new();
    // A mock runtime of an unsupported release: it asks the adapter for a dispatch table, and is
    // refused.
    let source = r#"
        #include <dlfcn.h>
        #include <stdlib.h>
        void *_ZN4sycl3_V18platform13get_platformsEv(void *vector) {
          void *table[64], *adapter = dlopen(getenv("UR_ADAPTERS_FORCE_LOAD"), RTLD_NOW);
          ((int (*)(int, void *))dlsym(adapter, "urGetPlatformProcAddrTable"))(12, table);
          return vector;
        }
        void _ZNK4sycl3_V18platform11get_backendEv(void) {}"#;
    for name in ["libsycl.so.8", "libsycl.so.10"] {
        let runtime = zepi.library(name, source);
        let flags = [
            "-Wl,--no-as-needed,--allow-shlib-undefined",
            &format!("-l:{name}"),
            "-L",
            zepi.scratch.path().to_str().unwrap(),
            "-Wl,-rpath,$ORIGIN",
        ];
        let program = zepi.compile("app", "int main(void) {}", &flags);
        let cause = format!(
            "{} is of a release that zepi does not support",
            runtime.display()
        );
        reports_failure(
            doctor(&zepi, "--driver null").arg(program),
            "runtime",
            &cause,
            "2024.2 to 2026.2",
        );
    }
}

#[test]
fn the_selector_hides_the_devices_or_is_malformed() {
    let zepi = Installation::new();
    let with = |prefix, selector| {
        let mut command = with_runtime(&zepi, prefix);
        command.env("ONEAPI_DEVICE_SELECTOR", selector);
        command
    };
    for prefix in ["ZEPI_TOOLCHAIN", "ZEPI_TOOLCHAIN_2025_3"] {
        for selector in ["level_zero:cpu", "opencl:*"] {
            let cause = format!("ONEAPI_DEVICE_SELECTOR={selector} hides every device");
            reports_failure(&mut with(prefix, selector), "selector", &cause, "unset it");
        }
    }
    let cause = "refuses ONEAPI_DEVICE_SELECTOR=level_zero: Incomplete selector";
    reports_failure(
        &mut with("ZEPI_TOOLCHAIN", "level_zero"),
        "selector",
        cause,
        "unset it",
    );
}

#[test]
fn the_users_allow_list_hides_the_devices() {
    let zepi = Installation::new();
    let mut command = with_runtime(&zepi, "ZEPI_TOOLCHAIN");
    command.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl");
    reports_failure(
        &mut command,
        "allow-list",
        "SYCL_DEVICE_ALLOWLIST=BackendName:opencl hides",
        "unset it",
    );
}

#[test]
fn condas_allow_list_hides_a_system_device_that_is_no_gpu() {
    let zepi = Installation::new();
    let mut command = doctor(&zepi, "--driver system");
    command.env(
        DRIVERS,
        system_driver(&zepi, r#"setenv("ZEPI_DEVICE_TYPE", "cpu", 1);"#),
    );
    command.env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
    let cause = format!("{} hides", of_toolchain("sycl.conf").display());
    assert_has(
        &findings(&mut command, 1, "failed"),
        "allow-list",
        &cause,
        "export SYCL_DEVICE_ALLOWLIST=",
    );
    let fine = findings(command.env("SYCL_DEVICE_ALLOWLIST", ""), 1, "ok");
    assert_has(&fine, "allow-list", "leaves a device", "");
}

#[test]
fn the_loader_is_missing_or_too_old() {
    let zepi = Installation::new();
    for (loader, cause) in [
        (zepi.folder.join("absent"), "No such file"),
        (zepi.old_loader(), "is too old"),
    ] {
        let mut command = with_runtime(&zepi, "ZEPI_TOOLCHAIN");
        reports_failure(
            command.env("ZEPI_ZE_LOADER", loader),
            "loader",
            cause,
            "unset ZEPI_ZE_LOADER",
        );
    }
}

#[test]
fn a_system_driver_lacks_a_library_which_only_warns_if_the_cpu_driver_may_be_used() {
    let zepi = Installation::new();
    let needed = zepi.library("libigdgmm.so.12", "");
    let flags = ["-shared", "-Wl,--no-as-needed", needed.to_str().unwrap()];
    zepi.compile("libze_intel_gpu.so.1", "", &flags);
    fs::remove_file(needed).unwrap();
    let with_driver = |options| {
        let mut command = doctor(&zepi, options);
        command.env("LD_LIBRARY_PATH", zepi.scratch.path());
        command.env("OCL_ICD_FILENAMES", of_toolchain(OPENCL));
        command
    };
    let cause = "libigdgmm.so.12: cannot open";
    reports_failure(
        &mut with_driver("--driver system"),
        "driver",
        cause,
        "install its package",
    );
    assert_has(
        &findings(&mut with_driver(""), 0, "warning"),
        "driver",
        cause,
        "install",
    );
}

#[test]
fn a_system_driver_crashes_or_finds_no_device() {
    let zepi = Installation::new();
    let mut command = doctor(&zepi, "--driver system");
    command.env(DRIVERS, system_driver(&zepi, "abort();"));
    reports_failure(
        &mut command,
        "driver",
        "SIGABRT",
        "take it out of ZE_ENABLE_ALT_DRIVERS",
    );
    command.env(
        DRIVERS,
        system_driver(&zepi, r#"setenv("ZEPI_DEVICES", "0", 1);"#),
    );
    reports_failure(&mut command, "driver", "finds no device", "the render node");
}

#[test]
fn a_device_that_fails_is_a_warning_if_another_works() {
    let zepi = Installation::new();
    let start = r#"setenv("ZEPI_DEVICES", "2", 1);
        setenv("ZEPI_FAIL", "zeDeviceGetModuleProperties:1:UNSUPPORTED_FEATURE", 1);"#;
    let mut command = doctor(&zepi, "--driver system");
    command.env(DRIVERS, system_driver(&zepi, start));
    // The null driver runs no kernel, so that step fails.
    let warnings = findings(&mut command, 1, "warning");
    assert_has(
        &warnings,
        "device",
        "left out: zeDeviceGetModuleProperties",
        "",
    );
    assert_has(
        &findings(&mut command, 1, "ok"),
        "driver",
        "has 1 device",
        "",
    );
}

#[test]
fn a_system_driver_hangs() {
    let zepi = Installation::new();
    let mut command = doctor(&zepi, "--driver system --timeout 5");
    command.env(DRIVERS, system_driver(&zepi, "sleep(600);"));
    reports_failure(&mut command, "driver", "gave no answer in 5 s", "");
}

#[test]
fn the_render_node_is_closed_to_the_user() {
    let zepi = Installation::new();
    let node = zepi.file("dev/dri/renderD128", "");
    zepi.file("sys/class/drm/renderD128/device/vendor", "0x8086\n");
    zepi.file("dev/dri/renderD129", "");
    zepi.file("sys/class/drm/renderD129/device/vendor", "0x10de\n");
    let mut command = doctor(&zepi, "--driver system");
    command.env("ZEPI_ZE_LOADER", zepi.old_loader());
    // SAFETY: the call has no requirements.
    if unsafe { libc::geteuid() } == 0 {
        // Root can open any file, so the doctor must run as another user.
        let opened = Command::new("chmod")
            .args(["-R", "a+rX"])
            .arg(zepi.scratch.path())
            .status();
        assert!(opened.unwrap().success());
        command.uid(65534).gid(65534);
    }
    let mut of_nodes = |mode, status| {
        fs::set_permissions(&node, Permissions::from_mode(mode)).unwrap();
        let mut lines = findings(&mut command, 1, status);
        lines.retain(|line| line.starts_with("render-node"));
        assert_eq!(lines.len(), 1, "{lines:#?}");
        lines
    };
    let cause = "renderD128 does not open: Permission denied";
    assert_has(&of_nodes(0o444, "failed"), "render-node", cause, "mode 660");
    assert_has(
        &of_nodes(0o666, "ok"),
        "render-node",
        "renderD128 opens",
        "",
    );
}

#[test]
fn the_gpu_has_no_kernel_driver_or_no_render_node() {
    let zepi = Installation::new();
    zepi.file("sys/bus/pci/devices/0000:03:00.0/vendor", "0x8086\n");
    zepi.file("sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n");
    let mut command = doctor(&zepi, "--driver system");
    command.env(DRIVERS, zepi.path("absent"));
    let failures = findings(&mut command, 1, "failed");
    assert_has(
        &failures,
        "render-node",
        "0000:03:00.0 has no kernel driver",
        "i915 or xe",
    );
    zepi.file("sys/bus/pci/devices/0000:03:00.0/driver", "");
    let failures = findings(&mut command, 1, "failed");
    assert_has(
        &failures,
        "render-node",
        "has no render node",
        "--device /dev/dri",
    );
}

#[test]
fn the_opencl_runtime_is_missing_or_under_a_space() {
    let zepi = Installation::new();
    let spaced = zepi.file("a b/libintelocl.so", "");
    for (runtime, cause) in [
        (PathBuf::from("/absent.so"), "/absent.so: cannot open"),
        (spaced, "a path with a space"),
    ] {
        let mut command = doctor(&zepi, "--driver cpu");
        command
            .env("OCL_ICD_FILENAMES", runtime)
            .env("OCL_ICD_VENDORS", "/absent");
        reports_failure(&mut command, "opencl", cause, "unset OCL_ICD_FILENAMES");
    }
}

#[test]
fn a_variable_of_the_driver_is_wrong() {
    let zepi = Installation::new();
    let mut command = doctor(&zepi, "--driver null");
    reports_failure(
        command.env("ZEPI_SUBDEVICES", "many"),
        "driver",
        "ZEPI_SUBDEVICES has the value `many`",
        "unset",
    );
}

#[test]
fn a_device_computes_nothing() {
    let zepi = Installation::new();
    let mut command = doctor(&zepi, "--driver system");
    command.env(DRIVERS, system_driver(&zepi, ""));
    reports_failure(
        &mut command,
        "kernel",
        "result 0 is 0, and should be 7",
        "update the GPU's driver",
    );
}
