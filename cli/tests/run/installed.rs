//! What an installed `zepi` finds, and `zepi setup`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{
    Installation, LIBRARIES, OPENCL, bare, ended, given, of_toolchain, printed, refuses,
};

const LOADER: &str = "ZEPI_ZE_LOADER";
const TARGET: &str = "CL_CONFIG_CPU_TARGET_ARCH";

/// An installation in `my tools/bin`, with its libraries in `my tools/lib/zepi`.
fn in_prefix() -> Installation {
    let zepi = Installation::in_folder("my tools/bin");
    let libraries = zepi.folder.with_file_name("lib/zepi");
    fs::create_dir_all(&libraries).unwrap();
    for name in LIBRARIES {
        fs::rename(zepi.path(name), libraries.join(name)).unwrap();
    }
    zepi
}

#[test]
fn the_libraries_are_found_from_the_real_path_and_their_absence_is_explained() {
    let zepi = in_prefix();
    let run = || {
        let mut command = bare(zepi.scratch.path().join("elsewhere/bin/zepi"));
        command.args(["run", "--driver", "null"]);
        command
    };
    zepi.link("elsewhere/bin/zepi", zepi.path("zepi"));
    let libraries = zepi.folder.with_file_name("lib/zepi");
    let plugin = printed(run().args(["printenv", "ZEPI_PLUGIN"]));
    assert_eq!(Path::new(&plugin), libraries.join("libpi_level_zero.so"));
    fs::remove_dir_all(libraries).unwrap();
    refuses(
        &mut run(),
        125,
        "run `cargo uninstall zepi`, then `pip install .`",
    );
}

#[test]
fn a_folder_that_no_list_can_carry_is_reached_through_a_link() {
    let zepi = Installation::in_folder(&format!("a:b, c;$LIB/{}", "long".repeat(60)));
    let (opener, cache) = (zepi.opener(), zepi.scratch.path().join("cache"));
    for _ in 0..2 {
        let mut run = zepi.null();
        let opened = printed(
            run.env("ZEPI_CACHE", &cache)
                .arg(&opener)
                .arg("libpi_level_zero.so"),
        );
        let real = Path::new(&opened).canonicalize().unwrap();
        assert_eq!(real, zepi.folder.join("libpi_level_zero.so"));
    }
}

#[test]
fn the_loader_is_found_in_zepis_own_prefix_and_in_oneapis_default_one() {
    let zepi = in_prefix();
    for prefix in ["home/intel/oneapi/compiler/latest", "my tools"] {
        let link = zepi.link(&format!("{prefix}/lib/libze_loader.so.1"), given(LOADER));
        let mut run = zepi.null();
        run.env_remove(LOADER)
            .env("HOME", zepi.scratch.path().join("home"));
        assert_eq!(Path::new(&printed(run.args(["printenv", LOADER]))), link);
    }
}

#[test]
fn a_loader_or_opencl_runtime_that_does_not_work_is_passed_over() {
    let zepi = Installation::new();
    zepi.old_loader();
    zepi.file("libintelocl.so", "damaged");
    let mut run = zepi.run("--driver cpu");
    run.env_remove(LOADER)
        .env("LD_LIBRARY_PATH", zepi.scratch.path());
    run.env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
    let found = printed(run.args(["printenv", LOADER, "OCL_ICD_FILENAMES"]));
    let expected = ["libze_loader.so.1", OPENCL].map(of_toolchain);
    let found = found
        .strip_suffix(&format!(":{}", zepi.path("libze_zepi.so")))
        .unwrap();
    assert!(found.lines().map(Path::new).eq(&expected), "{found}");
}

#[test]
fn the_opencl_runtime_gets_its_cxx_runtime_with_a_loader_that_brings_none() {
    let zepi = Installation::new();
    let loader = zepi.scratch.path().join("libze_loader.so.1");
    fs::copy(given(LOADER), &loader).unwrap();
    let mut run = zepi.run("--driver cpu");
    run.env(LOADER, loader)
        .env("CONDA_PREFIX", given("ZEPI_TOOLCHAIN"));
    // Load the system's C++ runtime first, as Python's wheels do.
    run.env("LD_PRELOAD", "libstdc++.so.6");
    let opened = printed(run.arg(zepi.opener()).arg(of_toolchain(OPENCL)));
    assert_eq!(Path::new(&opened), of_toolchain(OPENCL));
}

#[test]
fn an_opencl_runtime_that_does_not_know_the_processor_is_given_a_target() {
    let zepi = Installation::new();
    let source = r#"
        #include <stdio.h>
        __attribute__((constructor)) static void say(void) { fputs("Unknown host CPU.\n", stderr); }"#;
    let stranger = zepi.library("libstranger.so", source);
    let runtimes = format!("{}:{}", stranger.display(), of_toolchain(OPENCL).display());
    let target = |chosen| {
        let mut run = zepi.run("--driver cpu");
        run.env("OCL_ICD_FILENAMES", &runtimes)
            .envs(Option::map(chosen, |it| (TARGET, it)));
        printed(run.args(["printenv", TARGET]))
    };
    let is_wide = is_x86_feature_detected!("avx512vl");
    assert_eq!(target(None), if is_wide { "skx" } else { "core-avx2" });
    assert_eq!(target(Some("corei7")), "corei7");
}

/// `zepi ARGUMENTS` on a machine whose `micromamba` takes each package from the toolchain.
fn with_conda(zepi: &Installation, arguments: &str) -> Command {
    let source = r#"
        #include <stdlib.h>
        int main(int count, char **words) {
          if (count < 8) return 0;
          setenv("PREFIX", words[count - 2], 1);
          setenv("PACKAGE", words[count - 1], 1);
          return !!system("case $PACKAGE in level-zero=*) f=libze_loader.so.1;; *) f=intel-ocl-cpu;; esac;"
                          "mkdir -p \"$PREFIX/lib\" && ln -s \"$FROM/$f\" \"$PREFIX/lib\"");
        }"#;
    zepi.compile("micromamba", source, &[]);
    let (mut command, scratch) = (zepi.command(arguments), zepi.scratch.path());
    command.env("PATH", format!("{}:/usr/bin:/bin", scratch.display()));
    command
        .env("FROM", of_toolchain(""))
        .env("HOME", scratch)
        .env_remove(LOADER);
    command
}

#[test]
fn setup_fetches_what_is_missing_once() {
    let zepi = Installation::new();
    let command = |arguments| with_conda(&zepi, arguments);
    if command("env --driver cpu")
        .output()
        .unwrap()
        .status
        .success()
    {
        return eprintln!("skipped: this machine has both a loader and an OpenCL runtime");
    }
    refuses(&mut command("run --driver cpu"), 125, "run `zepi setup`");

    let (_, progress) = ended(command("setup").env(LOADER, given(LOADER)), 0);
    assert!(progress.contains("intel-opencl-rt") && !progress.contains("level-zero"));
    zepi.old_loader();
    let (_, progress) = ended(
        command("setup").env("LD_LIBRARY_PATH", zepi.scratch.path()),
        0,
    );
    assert!(progress.contains("level-zero") && !progress.contains("intel-opencl-rt"));

    assert!(printed(&mut command("setup")).contains("Nothing to do"));
    printed(&mut command("run --driver cpu true"));
}

#[test]
fn setup_fetches_nothing_that_would_not_be_used() {
    let zepi = Installation::new();
    let (_, said) = ended(
        with_conda(&zepi, "setup").env(LOADER, zepi.old_loader()),
        125,
    );
    assert!(
        said.contains("ZEPI_ZE_LOADER names no Level Zero loader that works"),
        "{said}"
    );
    assert!(!zepi.scratch.path().join(".cache").exists());
}
