//! `cargo xtask dist`: the tarball and the wheel, and a trial of each way to install zepi.
//!
//! `pip` has to make the wheel too, so the code that packs is Python, in `ci/dist`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};
use zepi_cache::store;

use crate::process::{announce, run};
use crate::releases::NEWEST;
use crate::toolchain::Toolchain;
use crate::workspace;

const ROUTES: [&str; 4] = ["tarball", "wheel", "git", "dpnp"];

pub fn pack(arguments: &[OsString]) -> Result<()> {
    let is_route = |word: &OsString| ROUTES.iter().any(|route| word == route);
    let routes = match arguments {
        [] => Vec::new(),
        [flag] if flag == "--verify" => ROUTES.map(OsString::from).into(),
        [flag, routes @ ..] if flag == "--verify" && routes.iter().all(is_route) => routes.into(),
        _ => bail!("the arguments are [--verify [{}]...]", ROUTES.join("|")),
    };
    let target = workspace::target()?;
    announce("Building and packing zepi");
    run(python()
        .env("CARGO_TARGET_DIR", &target)
        .arg("archives.py")
        .arg(target.join("dist")))?;
    if routes.is_empty() {
        return Ok(());
    }

    let mut verify = python();
    verify.arg("verify.py").args(&routes);
    verify.arg("--target").arg(target);
    verify.arg("--cache").arg(store::root()?);
    if routes.iter().any(|route| route != "dpnp") {
        let (runtimes, programs) = compile_programs()?;
        verify.arg("--runtimes").args(runtimes);
        verify.arg("--programs").args(programs);
    }
    run(&mut verify)
}

fn python() -> Command {
    let mut python = Command::new("python3");
    python.current_dir(workspace::root().join("ci/dist"));
    python.arg("-B");
    python
}

/// Gives the prefixes of runtimes 2024.2, 2025.3 and 2026.2, and a program for each.
fn compile_programs() -> Result<([PathBuf; 3], [PathBuf; 3])> {
    let (pi, ur, newest) = (Toolchain::get()?, Toolchain::get_2025_3()?, NEWEST.fetch()?);
    // Runtime 2026.2 has no compiler, so its program has no kernels.
    let mut host_only = ur.host_compiler();
    host_only.arg("-isystem").arg(newest.join("include"));
    host_only.arg("-L").arg(newest.join("lib"));
    host_only.args(["-lsycl", "-O0", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]);

    let folder = workspace::target()?.join("verify");
    fs::create_dir_all(&folder)?;
    let compile = |mut compiler: Command, name: &str, runtime: &str| {
        announce(format!("Compiling {name}.cpp for runtime {runtime}"));
        let source = workspace::root().join(format!("tests/sycl/{name}.cpp"));
        let program = folder.join(format!("{name}-{runtime}"));
        run(compiler.arg(source).arg("-o").arg(&program)).map(|()| program)
    };
    let programs = [
        compile(pi.compiler(), "demo", "2024.2")?,
        compile(ur.compiler(), "demo", "2025.3")?,
        compile(host_only, "no_kernels", "2026.2")?,
    ];
    Ok(([pi.prefix, ur.prefix, newest], programs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packages_are_well_formed() {
        let mut tests = python();
        // cargo's runner names the toolchain's libraries, which would shadow those of cc and git.
        tests.env_remove("LD_LIBRARY_PATH");
        let ended = (tests.args(["-m", "unittest", "test_packages"]).output()).unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success(), "{said}");
    }
}
