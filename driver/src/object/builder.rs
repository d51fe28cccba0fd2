//! Builds programs. The `cpu` backend's compiler runs in another process, so that SPIR-V which
//! crashes it fails only the build.
//!
//! That process is `zepi build`, which calls [`zepiServeBuilds`]. Its standard input is a socket.
//! A request is the addresses that instrumented code calls, or zeros, and then a native binary with
//! no compiled code. An answer is a status byte, followed by the
//! code or the build log. Each is preceded by its length. The compiler is slow to start, so the
//! process serves further builds until it has been idle for a while.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use zepi_spirv::checks::CheckFunctions;

use super::binary::Binary;
use crate::backend::interface::{Backend, BuildInput, Program};
use crate::backend::{host, start_backend};
use crate::config::{BackendKind, Config};
use crate::diagnostic::report::say;
use crate::driver::{self, Device};

const BUILT: u8 = b'+';
const FAILED: u8 = b'-';
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// The `zepi` command, if it is beside this library or in the `bin` of the same prefix.
static COMMAND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let library = host::library_of(build as *const ())?;
    (["zepi", "../../bin/zepi"].iter())
        .find_map(|command| library.with_file_name(command).canonicalize().ok())
});

static IDLE: Mutex<Vec<Compiler>> = Mutex::new(Vec::new());

/// Like [`Backend::build`], but compiles in another process where it can.
pub fn build(
    device: &Device,
    sources: &[Arc<BuildInput>],
    compiled: Option<&[u8]>,
) -> Result<Arc<dyn Program>, String> {
    let Some(functions) = driver::CHECK_FUNCTIONS.get() else {
        return build_with(device, None, sources, compiled);
    };
    build_with(device, Some(functions), sources, None).or_else(|log| {
        let program = build_with(device, None, sources, compiled)?;
        let log = zepi_findings::printable(log.trim());
        say(&format!(
            "a module's kernels are not checked, since it cannot be instrumented: {log}"
        ));
        Ok(program)
    })
}

fn build_with(
    device: &Device,
    checks: Option<&CheckFunctions>,
    sources: &[Arc<BuildInput>],
    compiled: Option<&[u8]>,
) -> Result<Arc<dyn Program>, String> {
    let driver = driver::get().map_err(|_| "the driver has not started")?;
    let is_isolated = compiled.is_none() && driver.config.backend == BackendKind::Cpu;
    let fresh = match is_isolated.then(|| COMMAND.as_ref()).flatten() {
        Some(zepi) => compile(zepi, checks, sources)?,
        None => Vec::new(),
    };
    let compiled = compiled.or(Some(&fresh[..]).filter(|code| !code.is_empty()));
    match checks {
        Some(functions) => driver.backend.build_checked(functions, sources, compiled),
        None => driver.backend.build(device.root, sources, compiled),
    }
}

/// Returns the [`Program::binary`] that the other process compiled. The error is the build log.
fn compile(
    zepi: &Path,
    checks: Option<&CheckFunctions>,
    sources: &[Arc<BuildInput>],
) -> Result<Vec<u8>, String> {
    let request = Binary {
        sources: sources.to_vec(),
        compiled: &[],
    };
    let addresses = checks.copied().unwrap_or_default().map(u64::to_le_bytes);
    let request = [addresses.as_flattened(), &request.encode("")].concat();
    // An idle process may have ended by itself, so only the death of a new one counts as a crash.
    let idle = IDLE.lock().pop();
    let answer = match idle.and_then(|it| it.ask(&request).ok()) {
        Some(answer) => answer,
        None => Compiler::start(zepi)
            .map_err(|problem| format!("cannot run {} to compile: {problem}", zepi.display()))?
            .ask(&request)?,
    };
    match answer.split_first() {
        Some((&BUILT, code)) => Ok(code.to_vec()),
        other => Err(String::from_utf8_lossy(other.unwrap_or((&FAILED, &[])).1).into_owned()),
    }
}

/// The connection to a `zepi build` process.
struct Compiler {
    socket: UnixStream,
    stderr: File,
}

impl Compiler {
    fn start(zepi: &Path) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let stderr = File::from(memfd_create("zepi-build", MemfdFlags::CLOEXEC)?);
        let mut child = (Command::new(zepi).arg("build").stdin(OwnedFd::from(theirs)))
            .stdout(Stdio::null())
            .stderr(stderr.try_clone()?)
            .spawn()?;
        // The child only forks and exits. This fails in a program that reaps all children itself.
        _ = child.wait();
        Ok(Self { socket, stderr })
    }

    /// Returns the answer, and makes the process idle. The error says that it has died.
    fn ask(mut self, request: &[u8]) -> Result<Vec<u8>, String> {
        let Ok(answer) = send(&self.socket, request).and_then(|()| receive(&self.socket)) else {
            let mut said = Vec::new();
            _ = (self.stderr.rewind()).and_then(|()| self.stderr.read_to_end(&mut said));
            let said = String::from_utf8_lossy(&said);
            return Err(format!("the compiler crashed on this SPIR-V\n{said}"));
        };
        IDLE.lock().push(self);
        Ok(answer)
    }
}

fn send(socket: &UnixStream, message: &[u8]) -> io::Result<()> {
    // Unlike `write`, `send` can be told to raise no SIGPIPE.
    let framed = [&message.len().to_le_bytes(), message].concat();
    let mut rest = &framed[..];
    while !rest.is_empty() {
        let send = || rustix::net::send(socket, rest, rustix::net::SendFlags::NOSIGNAL);
        rest = &rest[rustix::io::retry_on_intr(send)?..];
    }
    Ok(())
}

fn receive(mut socket: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let mut message = vec![0; usize::from_le_bytes(length)];
    socket.read_exact(&mut message).map(|()| message)
}

/// Runs in `zepi build`, until the socket is closed or idle.
#[unsafe(no_mangle)]
extern "C" fn zepiServeBuilds() {
    let serve = || -> io::Result<()> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.set_read_timeout(Some(IDLE_TIMEOUT))?;
        let config = Config::from_environment();
        let backend = config.and_then(|it| start_backend(BackendKind::Cpu, &it));
        while let Ok(request) = receive(&socket) {
            let backend = backend.as_deref().map_err(String::clone);
            let answer = match backend.and_then(|it| build_request(it, &request)) {
                Ok(code) => [&[BUILT], &code[..]].concat(),
                Err(log) => [&[FAILED], log.as_bytes()].concat(),
            };
            send(&socket, &answer)?;
        }
        Ok(())
    };
    // The driver learns of a failure by the closed socket.
    _ = serve();
}

fn build_request(backend: &dyn Backend, request: &[u8]) -> Result<Vec<u8>, String> {
    let damaged = "the request is damaged";
    let (addresses, binary) = request
        .split_at_checked(size_of::<CheckFunctions>())
        .ok_or(damaged)?;
    let functions: CheckFunctions =
        std::array::from_fn(|it| u64::from_le_bytes(addresses.as_chunks().0[it]));
    let sources = Binary::decode(binary, "").map_err(|_| damaged)?.sources;
    let program = match functions[0] {
        0 => backend.build(0, &sources, None),
        _ => backend.build_checked(&functions, &sources, None),
    };
    Ok(program?.binary())
}
