//! Runs the SYCL tests on the machine's own Level Zero driver. `cargo xtask on-system` starts it.

use std::env;
use std::process::{ExitCode, Output};

use zepi_tests::sycl::{Runtime, compile_once, for_any_device};
use zepi_tests::toolchain::{CHOOSING, built};

/// `interop` needs zepi's driver. The others test the driver's kernel compiler and not the plugin.
const LEFT_OUT: [&str; 3] = ["interop", "groups", "maths"];
const TIME_LIMIT: &str = "180";

fn run(runtime: Runtime, program: &'static str, options: &[&str]) -> Output {
    let mut command = runtime.command("timeout");
    command.envs(
        CHOOSING
            .iter()
            .filter_map(|name| Some((name, env::var_os(name)?))),
    );
    command.arg(TIME_LIMIT).arg(built("zepi"));
    command.args(["run", "--driver", "system"]).args(options);
    let output = command
        .arg("--")
        .arg(compile_once(runtime, program))
        .output();
    output.expect("`timeout` is installed")
}

fn passed(output: &Output) -> bool {
    let said = String::from_utf8_lossy(&output.stdout);
    let has = |start| said.lines().any(|line| line.starts_with(start));
    output.status.success() && has("platform: zepi") && has("ok")
}

fn main() -> ExitCode {
    let mut failures = 0;
    for (runtime, version) in [(Runtime::Pi, "2024.2"), (Runtime::Ur, "2025.3")] {
        let programs = for_any_device(runtime).into_iter().chain(["images"]);
        for program in programs.filter(|it| !LEFT_OUT.contains(it)) {
            for options in [&[][..], &["--check", "--check-rules=-unchecked"]] {
                let output = run(runtime, program, options);
                let verdict = if passed(&output) { "ok" } else { "FAILED" };
                println!("{verdict:8}{version} {program} {}", options.join(" "));
                if !passed(&output) {
                    failures += 1;
                    let said = [output.stdout, output.stderr].concat();
                    let said = String::from_utf8_lossy(&said);
                    let last = said.lines().skip(said.lines().count().saturating_sub(12));
                    last.for_each(|line| println!("        {line}"));
                }
            }
        }
    }
    println!("{failures} failed.");
    ExitCode::from(u8::from(failures > 0))
}
