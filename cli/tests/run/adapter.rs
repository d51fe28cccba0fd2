//! Which adapters a Unified Runtime loader gets.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{ADAPTER, ADAPTERS, Installation, ended, given, printed, refuses};

const SHOW: [&str; 3] = ["sh", "-c", "echo \"${UR_ADAPTERS_FORCE_LOAD-unset}\""];

#[test]
fn ours_is_the_only_one_unless_the_selector_admits_others() {
    let zepi = Installation::new();
    assert_eq!(printed(zepi.null().args(SHOW)), zepi.path(ADAPTER));
    let mut open = zepi.null();
    open.env("ONEAPI_DEVICE_SELECTOR", "level_zero:*;opencl:*");
    assert_eq!(ended(open.args(SHOW), 0).0, "unset");
    let inner = [&zepi.path("zepi"), "run", "--stock", "--"];
    assert_eq!(printed(zepi.null().args(inner).args(SHOW)), "unset");
}

#[test]
fn the_users_list_survives_with_ours_in_place_of_intels() {
    let zepi = Installation::new();
    let theirs = "/a/libur_adapter_level_zero_v2.so.0,/a b/libur_adapter_opencl.so.0";
    let inner = [&zepi.path("zepi"), "run", "--"];
    assert_eq!(
        printed(zepi.null().env(ADAPTERS, theirs).args(inner).args(SHOW)),
        format!("{},/a b/libur_adapter_opencl.so.0", zepi.path(ADAPTER))
    );
    let stock = || zepi.run("--driver null --stock");
    assert_eq!(printed(stock().env(ADAPTERS, theirs).args(SHOW)), theirs);
    refuses(stock().env(ADAPTERS, "/a/libother.so"), 125, ADAPTERS);
}

#[test]
fn a_folder_that_the_list_cannot_carry_matters_only_to_a_users_list() {
    let zepi = Installation::in_folder("a;b");
    assert_eq!(printed(zepi.null().args(SHOW)), "unset");
    refuses(zepi.null().env(ADAPTERS, "/a/libother.so"), 125, "`;`");
}

#[test]
fn a_loader_that_looks_for_intels_adapters_finds_ours_once() {
    let zepi = Installation::new();
    let opener = zepi.opener();
    let names = [
        "libur_adapter_level_zero.so.0",
        "libur_adapter_level_zero_v2.so.0",
        "libpi_unified_runtime.so",
    ];
    let stock = names.map(|name| zepi.library(name, "").display().to_string());
    let opened = |options| {
        let open = |path| printed(zepi.run(options).arg(&opener).arg(path));
        stock.each_ref().map(open)
    };
    assert_eq!(
        opened("--driver null"),
        [&zepi.path(ADAPTER), "nothing", "nothing"]
    );
    assert_eq!(opened("--driver null --stock"), stock);
}

#[test]
fn the_loader_is_found_beside_the_python_that_a_launcher_would_start() {
    let zepi = Installation::new();
    let venv = zepi.scratch.path().join("venv");
    for (target, link) in [
        (given("ZEPI_ZE_LOADER"), venv.join("lib/libze_loader.so.1")),
        ("/bin/true".into(), venv.join("bin/python3")),
    ] {
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, link).unwrap();
    }
    let found = |mut command: Command| {
        let path = format!("{}/bin:/usr/bin:/bin", venv.display());
        printed(command.env_remove("ZEPI_ZE_LOADER").env("PATH", path))
    };
    let mut launcher = zepi.null();
    launcher.args(["printenv", "ZEPI_ZE_LOADER"]);
    let shell = zepi.shell("--driver null", "printenv ZEPI_ZE_LOADER");
    let loader = format!("{}/lib/libze_loader.so.1", venv.display());
    assert_eq!([found(launcher), found(shell)], [loader.as_str(); 2]);
}
