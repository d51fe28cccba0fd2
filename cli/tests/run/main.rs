//! `zepi run` and `zepi env`, as a user meets them. SYCL programs are run by the `zepi-tests` package.

mod adapter;
mod cuda;
mod device_code;
mod doctor;
mod exports;
mod harness;
mod installed;
mod self_test;
mod summary;
mod terminal;
mod trace;
mod values;

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use harness::{Installation, LIBRARIES, ended, given, printed, refuses};

#[test]
fn arguments_arrive_unchanged() {
    let zepi = Installation::new();
    let words = [b"a b" as &[u8], b"", b"--stock", b"$HOME", b"\xff"].map(OsStr::from_bytes);
    let output = zepi.null().args(["printf", "<%s>"]).args(words).output();
    assert_eq!(output.unwrap().stdout, b"<a b><><--stock><$HOME><\xff>");
}

#[test]
fn the_exit_status_is_the_programs() {
    let zepi = Installation::new();
    ended(zepi.null().args(["sh", "-c", "exit 42"]), 42);
}

#[test]
fn a_signal_reaches_the_program() {
    let zepi = Installation::new();
    let mut child = (zepi.null().args(["sh", "-c", "echo $$; exec sleep 60"]))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), child.id().to_string());
    // SAFETY: the process is our child and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_grandchild_gets_our_plugin_unless_stock_is_asked_for() {
    let zepi = Installation::new();
    let (opener, theirs) = (zepi.opener(), zepi.library("libpi_level_zero.so", ""));
    let opened = |run: &mut Command| {
        let shell = run.args(["sh", "-c", r#""$@"; true"#, "sh"]);
        printed(shell.arg(&opener).arg(&theirs))
    };
    assert_eq!(opened(&mut zepi.null()), zepi.path("libpi_level_zero.so"));
    let stock = theirs.display().to_string();
    assert_eq!(opened(&mut zepi.run("--driver null --stock")), stock);
    let inner = [&zepi.path("zepi"), "run", "--stock", "--"];
    assert_eq!(opened(zepi.null().args(inner)), stock);
}

#[test]
fn the_program_shares_the_plugins_loader() {
    let zepi = Installation::new();
    let opened = printed(zepi.null().arg(zepi.opener()).arg("libze_loader.so.1"));
    assert_eq!(Path::new(&opened), given("ZEPI_ZE_LOADER"));
}

#[test]
fn the_cxx_runtime_is_the_newer_of_the_programs_and_the_loaders() {
    let zepi = Installation::new();
    let theirs = zepi.scratch.path();
    let source =
        "int puts(const char *); const char *whose(void); int main(void) { puts(whose()); }";
    let link = theirs.join("libstdc++.so.6");
    for (name, is_kept) in [
        ("libstdc++.so.6.0.9", false),
        ("libstdc++.so.6.0.999", true),
    ] {
        let library = zepi.library(name, r#"const char *whose(void) { return "theirs"; }"#);
        std::os::unix::fs::symlink(library, &link).unwrap();
        let rpath = format!("-Wl,-rpath,{}", theirs.display());
        let flags = ["-L", theirs.to_str().unwrap(), "-l:libstdc++.so.6", &rpath];
        let output = (zepi.null().arg(zepi.compile("user", source, &flags)))
            .output()
            .unwrap();
        // The C++ runtime next to the loader is a real one, so it lacks the mock's function.
        let lacks_it = String::from_utf8_lossy(&output.stderr).contains("undefined symbol: whose");
        assert_eq!(
            (output.stdout == b"theirs\n", lacks_it),
            (is_kept, !is_kept),
            "{output:?}"
        );
        fs::remove_file(&link).unwrap();
    }
}

#[test]
fn the_users_linker_variables_survive() {
    let zepi = Installation::new();
    let theirs = zepi.library("libtheirs.so", "int la_version(int v) { return 1; }");
    let inner = [&zepi.path("zepi"), "run", "--"];
    let values = printed(
        (zepi.null().env("LD_AUDIT", &theirs))
            .env("LD_LIBRARY_PATH", "/a b:/c")
            .env("LD_PRELOAD", &theirs)
            .args(inner)
            .args(["printenv", "LD_AUDIT", "LD_LIBRARY_PATH", "LD_PRELOAD"]),
    );
    let ours = zepi.path("libzepi_audit.so");
    assert_eq!(
        values,
        format!("{0}:{ours}\n/a b:/c\n{0}", theirs.display())
    );
}

#[test]
fn level_zero_is_selected_unless_the_user_chose() {
    const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
    let zepi = Installation::new();
    let with = |value| {
        ended(
            zepi.null()
                .env(SELECTOR, value)
                .args(["printenv", SELECTOR]),
            0,
        )
    };
    assert_eq!(with(""), ("level_zero:*".into(), "".into()));
    assert_eq!(with("level_zero:1"), ("level_zero:1".into(), "".into()));
    let (value, warning) = with("opencl:cpu");
    assert_eq!(value, "opencl:cpu");
    assert!(warning.contains("a backend other than zepi"), "{warning}");
}

#[test]
fn options_override_their_variables() {
    let zepi = Installation::new();
    let settings = |options| {
        let variables = [("ZEPI_DRIVER", "NULL"), ("ZEPI_DEVICES", "2")];
        let names = ["ZEPI_DRIVER", "ZEPI_DEVICES", "ZEPI_DEVICE_TYPE"];
        printed(
            zepi.run(options)
                .envs(variables)
                .arg("printenv")
                .args(names),
        )
    };
    assert_eq!(settings("--device-type gpu"), "null\n2\ngpu");
    assert_eq!(settings("--devices 3 --device-type cpu"), "null\n3\ncpu");
}

#[test]
fn auto_takes_a_system_driver_that_has_a_device_and_else_the_cpu() {
    let zepi = Installation::new();
    let source = "int zeInit(int flags) { return 0; }
        int zeDriverGet(unsigned *count, void **out) { *count = 1; if (out) *out = count; return 0; }
        int zeDeviceGet(void *driver, unsigned *count, void **out) { return zeDriverGet(count, out); }";
    let loader = zepi.library("libfull.so", source);
    let show = ["printenv", "ZEPI_DRIVER"];
    assert_eq!(
        printed(zepi.run("").env("ZEPI_ZE_LOADER", loader).args(show)),
        "system"
    );

    let deviceless = |options| {
        let mut command = zepi.run(options);
        command.env("ZE_ENABLE_ALT_DRIVERS", zepi.path("libabsent.so"));
        command.env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
        command
    };
    let (driver, notice) = ended(deviceless("").args(show), 0);
    assert_eq!((driver.as_str(), notice.lines().count()), ("cpu", 1));
    refuses(&mut deviceless("--driver system"), 125, "have no device");
}

#[test]
fn the_loader_and_opencl_are_found_in_an_active_environment() {
    let zepi = Installation::new();
    let prefix = given("ZEPI_TOOLCHAIN");
    let program = zepi.folder.join("printenv");
    std::os::unix::fs::symlink("/usr/bin/printenv", &program).unwrap();
    for variable in [
        "CONDA_PREFIX",
        "VIRTUAL_ENV",
        "CMPLR_ROOT",
        "PYTHONUSERBASE",
    ] {
        let found = printed(
            (zepi.run("--driver cpu").env_remove("ZEPI_ZE_LOADER"))
                .env(variable, &prefix)
                .arg(&program)
                .args(["ZEPI_ZE_LOADER", "OCL_ICD_FILENAMES"]),
        );
        let inside = |path: &&str| Path::new(path).starts_with(&prefix);
        assert_eq!(found.lines().filter(inside).count(), 2, "{found}");
    }
}

#[test]
fn wrong_choices_are_named() {
    let zepi = Installation::new();
    refuses(&mut zepi.run("--driver gpu"), 2, "'gpu'");
    refuses(&mut zepi.run("--devices 0"), 2, "--devices");
    refuses(&mut zepi.run("--driver null --devices 9999"), 125, "9999");
    refuses(
        zepi.null().env("SYCL_PREFER_UR", "1"),
        125,
        "SYCL_PREFER_UR",
    );
}

#[test]
fn a_missing_or_damaged_library_is_named() {
    for name in LIBRARIES {
        let zepi = Installation::new();
        fs::write(zepi.path(name), "not a library").unwrap();
        refuses(&mut zepi.null(), 125, name);
        fs::remove_file(zepi.path(name)).unwrap();
        refuses(&mut zepi.null(), 125, &format!("{name} is missing"));
    }
}

#[test]
fn a_missing_loader_or_opencl_runtime_is_named() {
    let zepi = Installation::new();
    let absent = zepi.path("absent");
    refuses(
        zepi.null().env("ZEPI_ZE_LOADER", &absent),
        125,
        "Level Zero loader",
    );
    let mut cpu = zepi.run("--driver cpu");
    refuses(cpu.env("OCL_ICD_VENDORS", &absent), 125, "OpenCL");
}

#[test]
fn a_folder_that_a_variable_cannot_carry_is_refused_with_no_cache_for_a_link() {
    for (folder, variable) in [
        ("a:b", "LD_AUDIT"),
        ("a,b", "ZE_ENABLE_ALT_DRIVERS"),
        (&"long".repeat(60), "LD_AUDIT"),
        ("$LIB", "$LIB"),
    ] {
        refuses(&mut Installation::in_folder(folder).null(), 125, variable);
    }
}

#[test]
fn a_program_that_cannot_run_gets_the_shells_status() {
    let zepi = Installation::new();
    refuses(zepi.null().arg("no-such-program"), 127, "no-such-program");
    refuses(zepi.null().arg("./no-such-program"), 127, "no-such-program");
    refuses(zepi.null().arg(&zepi.folder), 126, "Permission denied");
}

#[test]
fn a_setuid_program_is_refused() {
    let zepi = Installation::new();
    let program = zepi.compile("privileged", "int main(void) { return 0; }", &[]);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o4700)).unwrap();
    refuses(zepi.null().arg(program), 125, "setuid");
}

#[test]
fn a_runtime_of_another_version_ends_the_program() {
    let zepi = Installation::new();
    let opener = zepi.opener();
    for name in ["libsycl.so.10", "libsycl-preview.so.6", "libsycl.so.70"] {
        refuses(
            zepi.null().arg(&opener).arg(zepi.library(name, "")),
            125,
            name,
        );
    }
    for name in [
        "libsycl.so.7",
        "libsycl-preview.so.7.2.0",
        "libsycl.so.8",
        "libsycl.so.9.0.0",
    ] {
        let opened = printed(zepi.null().arg(&opener).arg(zepi.library(name, "")));
        assert!(opened.ends_with(name));
    }
    let mut forced = zepi.null();
    forced.env("ZEPI_UR_RUNTIME", "2026.2").arg(&opener);
    assert!(printed(forced.arg(zepi.library("libsycl.so.10", ""))).ends_with(".10"));
}

#[test]
fn a_check_with_no_finding_passes_on_the_status_and_says_nothing() {
    let zepi = Installation::new();
    let checked = || zepi.run("--driver null --check --check-rules=-unchecked");
    let report = printed(checked().args(["printenv", "ZEPI_CHECK_RECORDS"]));
    assert!(!Path::new(&report).exists(), "{report}");
    assert_eq!(ended(checked().args(["sh", "-c", "exit 42"]), 42).1, "");
    let killed = checked()
        .args(["sh", "-c", "kill -SEGV $$"])
        .current_dir(&zepi.scratch)
        .status();
    assert_eq!(killed.unwrap().signal(), Some(libc::SIGSEGV));
    refuses(checked().arg(&zepi.folder), 126, "Permission denied");
}

#[test]
fn a_check_that_nothing_has_reached_does_not_pass() {
    let zepi = Installation::new();
    let report = zepi.scratch.path().join("a report.sarif");
    let mut cleared = zepi.command("run");
    cleared.args(["--driver", "null"]);
    cleared
        .arg("--check-report")
        .arg(&report)
        .args(["env", "-i", "true"]);
    assert!(
        ended(&mut cleared, 123)
            .1
            .contains("unchecked: no process used zepi")
    );
    assert!(
        std::fs::read_to_string(report)
            .unwrap()
            .contains(r#""ruleId": "unchecked""#)
    );
}

#[test]
fn a_wrong_option_of_the_check_is_refused_before_the_program_runs() {
    let zepi = Installation::new();
    for (option, cause) in [
        ("--check-rules=leek", "there is no rule `leek`"),
        ("--check-suppressions=/dev/zero", "larger than 1 MiB"),
        ("--check-suppressions=/nonexistent", "No such file"),
        ("--check-report=/nonexistent/report", "cannot create"),
    ] {
        refuses(
            zepi.run(&format!("--driver null --check {option}"))
                .arg("true"),
            125,
            cause,
        );
    }
}

#[test]
fn a_finding_in_any_process_fails_a_check() {
    let zepi = Installation::new();
    let source = "#include <dlfcn.h>
        int main(void) {
          void *loader = dlopen(\"libze_loader.so.1\", RTLD_NOW);
          ((int (*)(int))dlsym(loader, \"zeInit\"))(0);
          ((int (*)(void *))dlsym(loader, \"zeKernelDestroy\"))(&loader);
        }";
    let wrong = zepi.compile("wrong", source, &["-ldl", "-g"]);
    let run = |script, status| {
        let mut command = zepi.null();
        command
            .env("ZEPI_CHECK", "1")
            .env("WRONG", &wrong)
            .env("ZEPI", zepi.path("zepi"));
        ended(command.args(["sh", "-c", script]), status).1
    };
    let said = run(r#""$WRONG"; "$WRONG" 2>/dev/null; true"#, 123);
    for part in [
        "zepi check: handle: zeKernelDestroy",
        "at:\n    main (",
        "input.c:5)",
        "1 finding(s)\n  2 times: handle in main",
    ] {
        assert!(said.contains(part), "{said}");
    }
    run(r#""$WRONG"; exit 7"#, 7);
    run(r#""$ZEPI" run -- "$WRONG"; true"#, 123);
    // No file can be written, as on a full disk.
    run(r#"ulimit -f 0; "$WRONG" 2>/dev/null; true"#, 123);
}

#[test]
fn a_signal_reaches_a_checked_program() {
    let zepi = Installation::new();
    let script = "trap 'exit 9' TERM; echo ready; for i in $(seq 600); do sleep 0.1; done";
    let mut child = (zepi.run("--driver null --check").args(["sh", "-c", script]))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    // SAFETY: the process is our child and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn a_checked_program_inherits_an_ignored_signal() {
    let zepi = Installation::new();
    let mut nohup = harness::bare("nohup");
    nohup.arg(zepi.path("zepi")).stdin(Stdio::null());
    nohup.args([
        "run",
        "--driver",
        "null",
        "--check",
        "--check-rules=-unchecked",
        "sh",
        "-c",
        "kill -HUP $$; echo alive",
    ]);
    assert_eq!(printed(&mut nohup), "alive");
}

#[test]
fn a_schedule_reaches_the_driver_and_a_wrong_one_is_named() {
    let zepi = Installation::new();
    let mut random = zepi.run("--driver null --schedule random:7");
    assert_eq!(
        printed(random.args(["printenv", "ZEPI_SCHEDULE"])),
        "random:7"
    );
    refuses(&mut zepi.run("--schedule random"), 2, "random:7");
    refuses(zepi.null().env("ZEPI_CHECK", "maybe"), 2, "neither 0 nor 1");
}
