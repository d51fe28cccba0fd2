//! Compiles in another process, so that SPIR-V which crashes the compiler ends only that one.
//!
//! The other process is `zepi build`, which calls [`zepiServeBuild`]. Its standard input is a file
//! that holds the sources, and that it overwrites with a verdict and then the code or the log.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::binary::Binary;
use crate::config::{Config, EngineChoice};
use crate::engine::{self, Source};

/// No request starts with one of these.
const BUILT: u8 = b'+';
const FAILED: u8 = b'-';

/// The `zepi` command, if it is beside this library or in the `bin` of the same prefix.
pub fn find() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is four pointers, which `dladdr` sets if it succeeds; the name is a C string.
    let library = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(find as *const c_void, &mut info) != 0;
        is_found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    let library = Path::new(OsStr::from_bytes(library.to_bytes()));
    (["zepi", "../../bin/zepi"].iter())
        .find_map(|command| library.with_file_name(command).canonicalize().ok())
}

/// Gives what [`engine::Program::binary`] gave in the other process. The error is the build log.
pub fn compile(zepi: &Path, sources: &[Arc<Source>]) -> Result<Vec<u8>, String> {
    let request = Binary {
        sources: sources.to_vec(),
        compiled: &[],
    };
    let (answer, ending) = exchange(zepi, &request.encode(""))
        .map_err(|problem| format!("cannot run {} to compile: {problem}", zepi.display()))?;
    match answer.split_first() {
        Some((&BUILT, code)) => Ok(code.to_vec()),
        Some((&FAILED, log)) => Err(String::from_utf8_lossy(log).into_owned()),
        _ => Err(format!("the compiler crashed on this SPIR-V: {ending}")),
    }
}

/// Returns the answer, and how the process ended.
fn exchange(zepi: &Path, request: &[u8]) -> io::Result<(Vec<u8>, String)> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    let mut file = unsafe {
        match libc::memfd_create(c"zepi-build".as_ptr(), libc::MFD_CLOEXEC) {
            ..0 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(request)?;
    let child = (Command::new(zepi).arg("build").stdin(file.try_clone()?))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    // This fails, after the child's end, in a program that reaps all its children itself.
    let ending = child.wait_with_output().map_or_else(
        |_| "its status is unknown".to_owned(),
        |it| format!("{}\n{}", it.status, String::from_utf8_lossy(&it.stderr)),
    );
    Ok((contents(&file)?, ending))
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The other process's side. Returns whether it answered.
#[unsafe(no_mangle)]
extern "C" fn zepiServeBuild() -> bool {
    let serve = || -> io::Result<()> {
        let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (verdict, answer) = match build(&contents(&file)?) {
            Ok(code) => (BUILT, code),
            Err(log) => (FAILED, log.into_bytes()),
        };
        file.set_len(0)?;
        file.write_all_at(&answer, 1)?;
        // Written last, so that an answer which has one is whole.
        file.write_all_at(&[verdict], 0)
    };
    serve().is_ok()
}

fn build(request: &[u8]) -> Result<Vec<u8>, String> {
    let sources = Binary::decode(request, "")
        .map_err(|_| "the request is damaged")?
        .sources;
    let sub_group_size = Config::from_environment()?.sub_group_size();
    let program = engine::start(EngineChoice::Cpu, sub_group_size)?.build(0, &sources, None)?;
    Ok(program.binary())
}
