//! `zepi env`: a shell that evaluates its output gets the environment of `zepi run`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::harness::{Installation, ended, printed};

/// What `env -0` shows, without the variables that a shell keeps for itself.
fn variables(command: &mut Command) -> BTreeSet<String> {
    let is_the_shells = |entry: &&str| {
        ["PWD=", "SHLVL=", "_="]
            .iter()
            .any(|it| entry.starts_with(it))
    };
    let listing = printed(command);
    let entries = listing.split('\0').filter(|entry| !is_the_shells(entry));
    entries.map(String::from).collect()
}

#[test]
fn a_shell_gets_what_a_program_gets_whatever_the_paths_hold() {
    let zepi = Installation::in_folder("it's \"$(touch made)\" `touch made` \\ *\n! é");
    let options = "--driver null --devices 2 --schedule late";
    let run = variables(zepi.run(options).args(["env", "-0"]));
    assert!(run.contains(&format!("LD_AUDIT={}", zepi.path("libzepi_audit.so"))));
    assert_eq!(variables(&mut zepi.shell(options, "env -0")), run);
    assert!(!zepi.scratch.path().join("made").exists());
}

#[test]
fn a_second_set_up_replaces_the_first() {
    let zepi = Installation::new();
    for options in ["--driver null", "--driver null --stock"] {
        let again = format!(r#"eval "$("$0" env {options})" && env -0"#);
        assert_eq!(
            variables(&mut zepi.shell("--driver null", &again)),
            variables(&mut zepi.shell(options, "env -0"))
        );
    }
}

#[test]
fn the_users_variables_survive() {
    let zepi = Installation::new();
    let theirs = zepi.library("lib'theirs.so", "int la_version(int v) { return 1; }");
    let script = "printenv LD_AUDIT LD_PRELOAD LD_LIBRARY_PATH UR_ADAPTERS_FORCE_LOAD";
    let output = (zepi.shell("--driver null", script))
        .envs([("LD_AUDIT", &theirs), ("LD_PRELOAD", &theirs)])
        .env("LD_LIBRARY_PATH", "/a b:/c")
        .env("UR_ADAPTERS_FORCE_LOAD", OsStr::from_bytes(b"/\xff.so"))
        .output();
    let (theirs, folder) = (theirs.display(), zepi.folder.display());
    let text = format!(
        "{theirs}:{folder}/libzepi_audit.so\n{theirs}\n/a b:/c\n{folder}/libur_adapter_zepi.so,"
    );
    assert_eq!(
        output.unwrap().stdout,
        [text.as_bytes(), b"/\xff.so\n"].concat()
    );
}

#[test]
fn a_set_up_that_cannot_work_fails_the_eval() {
    let zepi = Installation::new();
    for (options, cause) in [
        ("--driver null --devices 9999", "9999"),
        ("--driver gpu", "'gpu'"),
    ] {
        let (output, complaint) = ended(&mut zepi.shell(options, "echo ran"), 1);
        assert!(
            output.is_empty() && complaint.contains(cause),
            "{complaint}"
        );
    }
}
