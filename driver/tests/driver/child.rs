//! Runs a test again in a process of its own.

use std::process::{Command, Output};
use std::{env, thread};

use crate::ze;

pub type Variables<'a> = &'a [(&'a str, &'a str)];

const IN_CHILD: &str = "ZEPI_TEST_CHILD";
/// What the OpenCL runtime says as it starts on a processor newer than itself.
const UNKNOWN_CPU: &[u8] = b"SYCL CPU RT Warning: Unknown host CPU.\n";

/// Runs the current test again in a new process, where `body` is called and `None` returned.
///
/// The driver reads its variables once, and its controls act on the whole process.
pub fn child_output(variables: Variables, body: impl FnOnce()) -> Option<Output> {
    if let Ok(wanted) = env::var(IN_CHILD) {
        if wanted == format!("{variables:?}") {
            body();
        }
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(thread::current().name().unwrap());
    child.args(["--exact", "--nocapture", "--include-ignored"]);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("ZEPI_") && !text.starts_with("ZEPI_TEST_") && text != "ZEPI_ZE_LOADER"
        {
            child.env_remove(name);
        }
    }
    child
        .env(IN_CHILD, format!("{variables:?}"))
        .env("ZE_ENABLE_ALT_DRIVERS", ze::driver_path());
    let mut output = child.envs(variables.iter().copied()).output().unwrap();
    let lines = output.stderr.split_inclusive(|&byte| byte == b'\n');
    output.stderr = (lines.filter(|&line| line != UNKNOWN_CPU).flatten().copied()).collect();
    Some(output)
}

/// Like [`child_output`], for a test that must pass in the child.
pub fn in_child(variables: Variables, body: impl FnOnce()) -> Option<Output> {
    let output = child_output(variables, body)?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let (status, has_passed) = (output.status, out.contains("1 passed"));
    assert!(
        status.success() && has_passed,
        "{variables:?}: {status}\n{out}{err}"
    );
    Some(output)
}

pub fn is_child() -> bool {
    env::var_os(IN_CHILD).is_some()
}
