//! Runs a test on the `cuda` driver, over `tests/mock/libcuda.c` and the real NVRTC.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::{env, fs, process};

use libloading::Library;

use crate::harness::*;

const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda-cache");

/// The C struct of that name.
#[repr(C)]
pub struct MockCuda {
    /// How many more launches may end. A negative number is no limit.
    pub allowed_launches: AtomicI64,
    /// The error of every call about work, once it is not zero.
    pub fault: AtomicI64,
    /// Bytes of each GPU's 512 MiB that other processes have.
    pub others_memory: AtomicI64,
    pub launches: AtomicI64,
    pub groups: AtomicI64,
    pub fences: AtomicI64,
    /// How often a stream was made to wait for an event.
    pub waits: AtomicI64,
    /// Of graphs that have several kernels.
    pub graph_launches: AtomicI64,
    pub queries: AtomicI64,
    pub frees: AtomicI64,
    pub frees_while_busy: AtomicI64,
    pub peer_grants: AtomicI64,
    pub contexts: AtomicI64,
    /// The executable graphs that exist.
    pub graphs: AtomicI64,
    pub copies: AtomicI64,
    /// Copies to pageable memory, for which NVIDIA's driver waits.
    pub blocking_copies: AtomicI64,
}

fn path() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("libcuda.so.1")
}

fn compile() {
    let unfinished = path().with_extension(process::id().to_string());
    let mut cc = Command::new("cc");
    cc.env_remove("LD_LIBRARY_PATH");
    cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-pthread"]);
    cc.arg("-Wl,-soname,libcuda.so.1");
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock/libcuda.c"));
    assert!(cc.arg("-o").arg(&unfinished).status().unwrap().success());
    fs::rename(unfinished, path()).unwrap();
}

/// Loads the mock, so that the driver's `dlopen` finds it by its name.
fn library() -> &'static Library {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    // SAFETY: it has no initialisers.
    LIBRARY.get_or_init(|| unsafe { Library::new(path()) }.unwrap())
}

/// Writes to a GPU's memory, as a kernel might.
pub fn write_byte(address: *mut c_void) {
    type Bytes = unsafe extern "C" fn(*mut c_void) -> *mut u8;
    // SAFETY: the function has that type, and tests stay inside what the driver has allocated.
    unsafe { library().get::<Bytes>(b"mockCudaBytes").unwrap()(address).write(1) };
}

/// Like [`with`]. `variables` may name another cache.
pub fn on_cuda(variables: Variables, body: impl FnOnce(&Harness, &MockCuda)) -> Option<Output> {
    static COMPILED: OnceLock<()> = OnceLock::new();
    if !is_child() {
        COMPILED.get_or_init(compile);
    }
    let nvrtc = env::var("ZEPI_TEST_NVRTC").unwrap() + "/lib/libnvrtc.so.12";
    let usual = [
        ("ZEPI_DRIVER", "cuda"),
        ("ZEPI_NVRTC", &nvrtc),
        ("ZEPI_CACHE", CACHE),
    ];
    in_child(&[&usual, variables].concat(), || {
        // SAFETY: the symbol is such a struct, and the library stays loaded.
        let gpu = unsafe { &**library().get::<*const MockCuda>(b"mockCuda").unwrap() };
        body(&Harness::new(), gpu);
        assert_eq!(ze::findings(), [""; 0]);
    })
}
