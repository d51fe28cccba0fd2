//! Builds programs. If builds are isolated, the compiler runs in a child process, so that SPIR-V
//! which crashes it fails only the build.
//!
//! The child is `zepi build`, which calls [`zepiServeBuild`]. Its standard input is a file that
//! contains the sources, and that it overwrites with a status byte followed by the code or the
//! build log.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::fs::{MemfdFlags, memfd_create};

use super::binary::Binary;
use crate::backend::interface::{BuildInput, Program};
use crate::backend::{host, start_backend};
use crate::config::{BackendKind, Config};
use crate::diagnostic::error::Result;
use crate::driver::{self, Device};

/// The status byte of an answer. No request starts with one of these.
const BUILT: u8 = b'+';
const FAILED: u8 = b'-';

/// The `zepi` command, if builds are isolated.
static COMMAND: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Decides, at initialisation, whether builds are isolated.
pub fn configure(config: &Config) -> Result<(), String> {
    let missing = "ZEPI_ISOLATE_BUILDS needs the zepi command beside the driver";
    let command = match config.isolates_builds {
        _ if config.backend != BackendKind::Cpu => None,
        Some(true) => Some(find().ok_or(missing)?),
        None if zepi_findings::enabled() => find(),
        _ => None,
    };
    COMMAND.get_or_init(|| command);
    Ok(())
}

/// Like [`Backend::build`], but compiles in a child process if builds are isolated.
pub fn build(
    device: &Device,
    sources: &[Arc<BuildInput>],
    compiled: Option<&[u8]>,
) -> Result<Arc<dyn Program>, String> {
    let fresh = match (COMMAND.get(), compiled) {
        (Some(Some(zepi)), None) => compile(zepi, sources)?,
        _ => Vec::new(),
    };
    let compiled = compiled.or(Some(&fresh[..]).filter(|code| !code.is_empty()));
    let driver = driver::get().map_err(|_| "the driver has not started")?;
    driver.backend.build(device.root, sources, compiled)
}

/// The `zepi` command, if it is beside this library or in the `bin` of the same prefix.
fn find() -> Option<PathBuf> {
    let library = host::library_of(find as *const ())?;
    (["zepi", "../../bin/zepi"].iter())
        .find_map(|command| library.with_file_name(command).canonicalize().ok())
}

/// Returns the [`Program::binary`] that the child process compiled. The error is the build log.
fn compile(zepi: &Path, sources: &[Arc<BuildInput>]) -> Result<Vec<u8>, String> {
    let request = Binary {
        sources: sources.to_vec(),
        compiled: &[],
    };
    let (answer, exit) = exchange(zepi, &request.encode(""))
        .map_err(|problem| format!("cannot run {} to compile: {problem}", zepi.display()))?;
    match answer.split_first() {
        Some((&BUILT, code)) => Ok(code.to_vec()),
        Some((&FAILED, log)) => Err(String::from_utf8_lossy(log).into_owned()),
        _ => Err(format!("the compiler crashed on this SPIR-V: {exit}")),
    }
}

/// Returns the answer, and how the process ended.
fn exchange(zepi: &Path, request: &[u8]) -> io::Result<(Vec<u8>, String)> {
    let mut file = File::from(memfd_create("zepi-build", MemfdFlags::CLOEXEC)?);
    file.write_all(request)?;
    let child = (Command::new(zepi).arg("build").stdin(file.try_clone()?))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    // In a program that reaps all its children itself, this fails once the child has exited.
    let exit = child.wait_with_output().map_or_else(
        |_| "its status is unknown".to_owned(),
        |it| format!("{}\n{}", it.status, String::from_utf8_lossy(&it.stderr)),
    );
    Ok((contents(&file)?, exit))
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Runs in the child process. Returns whether it wrote an answer.
#[unsafe(no_mangle)]
extern "C" fn zepiServeBuild() -> bool {
    let serve = || -> io::Result<()> {
        let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (status, answer) = match build_request(&contents(&file)?) {
            Ok(code) => (BUILT, code),
            Err(log) => (FAILED, log.into_bytes()),
        };
        file.set_len(0)?;
        file.write_all_at(&answer, 1)?;
        // Written last, so that an answer with a status byte is complete.
        file.write_all_at(&[status], 0)
    };
    serve().is_ok()
}

fn build_request(request: &[u8]) -> Result<Vec<u8>, String> {
    let sources = Binary::decode(request, "")
        .map_err(|_| "the request is damaged")?
        .sources;
    let sub_group_size = Config::from_environment()?.sub_group_size();
    let program = start_backend(BackendKind::Cpu, sub_group_size)?.build(0, &sources, None)?;
    Ok(program.binary())
}
