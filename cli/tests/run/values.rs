//! Values as people type them, wrong names, help and completions.

use std::process::Command;

use crate::harness::{Installation, OPENCL, ended, given, of_toolchain, printed, refuses};

#[test]
fn options_take_any_case_and_stray_spaces() {
    let zepi = Installation::new();
    let mut command = zepi.command("run");
    command.args([
        "--driver",
        " Null",
        "--devices",
        "2 ",
        "--device-type= CPU ",
    ]);
    command.args([
        "--schedule",
        "Random: 7",
        "--check=ON",
        "--check-rules= -Unchecked ",
        "printenv",
    ]);
    command.args(["ZEPI_DRIVER", "ZEPI_DEVICES", "ZEPI_DEVICE_TYPE"]);
    command.args(["ZEPI_SCHEDULE", "ZEPI_CHECK"]);
    assert_eq!(printed(&mut command), "null\n2\ncpu\nrandom:7\n1");
    let mut unchecked = zepi.run("--driver null --check=no");
    ended(
        unchecked
            .env("ZEPI_CHECK", "1")
            .args(["printenv", "ZEPI_CHECK"]),
        1,
    );
}

#[test]
fn a_profile_reaches_the_driver_and_needs_one_that_can_imitate_it() {
    let zepi = Installation::new();
    for profile in ["dg2", "DG2-LTS", "mtl", "lnl", "bmg", "pvc"] {
        let options = format!("--driver null --profile {profile}");
        let mut run = zepi.run(&options);
        run.args(["printenv", "ZEPI_PROFILE"]);
        for mut command in [run, zepi.shell(&options, "printenv ZEPI_PROFILE")] {
            assert_eq!(printed(&mut command), profile.to_lowercase());
        }
    }
    let mut automatic = zepi.run("--profile bmg");
    automatic.env("OCL_ICD_FILENAMES", of_toolchain(OPENCL));
    assert_eq!(printed(automatic.args(["printenv", "ZEPI_DRIVER"])), "cpu");
    for driver in ["cuda", "system"] {
        let mut run = zepi.run(&format!("--driver {driver} --profile bmg"));
        refuses(
            run.arg("true"),
            125,
            &format!("the {driver} driver cannot imitate bmg"),
        );
    }
    refuses(
        zepi.run("--profile arc").arg("true"),
        2,
        "dg2, dg2-lts, mtl, lnl, bmg, pvc",
    );
}

/// A program that prints how many devices and sub-devices it has, and then makes a mistake.
const COUNTS_DEVICES: &str = r#"
    #include <dlfcn.h>
    #include <stdio.h>
    #define ZE(name) ((int (*)(void *, void *, void *))dlsym(loader, #name))
    int main(void) {
      void *loader = dlopen("libze_loader.so.1", RTLD_NOW), *driver, *devices[8];
      unsigned drivers = 1, count = 8, parts = 0;
      ZE(zeInit)(0, 0, 0);
      ZE(zeDriverGet)(&drivers, &driver, 0);
      ZE(zeDeviceGet)(driver, &count, devices);
      ZE(zeDeviceGetSubDevices)(devices[0], &parts, 0);
      printf("%u %u\n", count, parts);
      ZE(zeKernelDestroy)(&loader, 0, 0);
    }"#;

#[test]
fn variables_take_any_case_and_stray_spaces() {
    let zepi = Installation::new();
    let program = zepi.compile("program", COUNTS_DEVICES, &["-ldl"]);
    let loader = format!(" {}\r", given("ZEPI_ZE_LOADER").display());
    let mut run = zepi.run("");
    run.arg(program);
    for (mut command, status) in [(run, 123), (zepi.shell("", "./program"), 0)] {
        command.envs([
            ("ZEPI_DRIVER", " NULL "),
            ("ZEPI_CHECK", "True"),
            ("ZEPI_SUBDEVICES", " 2"),
            ("ZEPI_WITHHOLD", "Images , SYSMAN"),
            ("ZEPI_FAIL", " zeMemFree:9:UNKNOWN "),
            ("ZEPI_ZE_LOADER", &loader),
            ("ZEPI_DEVICES", " "),
            ("ZEPI_DEVICE_TYPE", ""),
            ("ZEPI_TRACE", " "),
        ]);
        let (output, said) = ended(&mut command, status);
        assert_eq!(output, "1 2");
        assert!(
            said.starts_with("zepi check: handle: zeKernelDestroy"),
            "{said}"
        );
    }
}

#[test]
fn variables_that_are_set_after_zepi_env_are_read_the_same_way() {
    let zepi = Installation::new();
    zepi.compile("program", COUNTS_DEVICES, &["-ldl"]);
    for (check, is_checked) in [("true", true), ("' On'", true), ("No", false)] {
        let script = format!("ZEPI_CHECK={check} ZEPI_DRIVER=Null ZEPI_DEVICES='3 ' ./program");
        let (output, said) = ended(&mut zepi.shell("--driver null", &script), 0);
        assert_eq!(output, "3 0");
        assert_eq!(
            said.contains("zepi check: handle"),
            is_checked,
            "{check}: {said}"
        );
    }
}

#[test]
fn the_cache_and_the_trace_take_a_path_with_stray_spaces() {
    // The colon makes zepi put a link to its folder in the cache.
    let zepi = Installation::in_folder("a:b");
    let [cache, trace] = ["a  B", "t.json"].map(|name| zepi.scratch.path().join(name));
    let mut shell = zepi.shell("--driver null", "true");
    shell.env("ZEPI_CACHE", format!(" {} ", cache.display()));
    printed(shell.env("ZEPI_TRACE", format!(" {}\r", trace.display())));
    assert!(cache.join("links").is_dir() && trace.is_file());
}

#[test]
fn a_wrong_value_is_named_with_its_variable_and_the_nearest_right_one() {
    let zepi = Installation::new();
    for (name, value, status, words) in [
        ("ZEPI_DRIVER", "nul", 2, "'nul' for 'ZEPI_DRIVER'"),
        ("ZEPI_DRIVER", "nul", 2, "similar value exists: 'null'"),
        ("ZEPI_SCHEDULE", "lait", 2, "did you mean late?"),
        ("ZEPI_DEVICES", "two", 2, "'two' for 'ZEPI_DEVICES'"),
        (
            "ZEPI_MEMORY_LIMIT",
            "maybe",
            125,
            "ZEPI_MEMORY_LIMIT has the value `maybe`",
        ),
    ] {
        refuses(
            zepi.run("").env("ZEPI_DRIVER", "null").env(name, value),
            status,
            words,
        );
    }
}

#[test]
fn a_misspelt_variable_is_named_with_the_nearest_right_one() {
    let zepi = Installation::new();
    let said = |name| ended(zepi.null().env(name, "1").arg("true"), 0).1;
    for (typed, meant) in [
        ("ZEPI_CHEK", "ZEPI_CHECK"),
        ("ZEPI_DEVICE", "ZEPI_DEVICES"),
        ("ZEPI_LOADER", "ZEPI_ZE_LOADER"),
        ("zepi_log", "ZEPI_LOG"),
    ] {
        let expected =
            format!("zepi: {typed} is no variable of zepi, and is ignored; did you mean {meant}?");
        assert_eq!(said(typed), expected);
    }
    assert!(said("ZEPI_XYZZY").ends_with("unset it"));
    for name in ["ZEPI_TEST_SEED", "ZEPI_TEST_INTEL", "ZEPI_TOOLCHAIN"] {
        assert_eq!(said(name), "");
    }
}

#[test]
fn each_command_has_help_with_an_example() {
    let zepi = Installation::new();
    let version = concat!("zepi ", env!("CARGO_PKG_VERSION"));
    assert_eq!(printed(&mut zepi.command("--version")), version);
    for command in [
        "",
        "run",
        "env",
        "doctor",
        "self-test",
        "setup",
        "completions",
    ] {
        let help = printed(&mut zepi.command(&format!("{command} --help")));
        let (_, examples) = help.split_once("Example").expect(command);
        assert!(examples.contains(&format!("zepi {command}")), "{help}");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let zepi = Installation::new();
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(zepi "$@") COMP_CWORD=$#
        _zepi zepi "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    let offered = |words: &[&str]| {
        printed(
            Command::new("bash")
                .args(["-c", script, &zepi.path("zepi")])
                .args(words),
        )
    };
    assert_eq!(offered(&["e"]), "env");
    assert_eq!(offered(&["doctor", "--j"]), "--json");
    assert_eq!(offered(&["run", "--driver", "c"]), "cpu cuda");
}
