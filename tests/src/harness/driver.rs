//! Calls the test controls of zepi's driver, which pause the device, log Level Zero calls, count
//! live objects and inject failures.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::OnceLock;

use level_zero_sys::ze_result_t;
use libloading::Library;

use crate::toolchain;

/// Calls one of the driver's exported controls.
macro_rules! control {
    ($name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {{
        let control = symbol::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name));
        // SAFETY: this is the signature that the driver exports, and the arguments outlive the call.
        unsafe { control($($argument),*) }
    }};
}

fn symbol<F: Copy>(name: &str) -> F {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| {
        // SAFETY: our own driver, which the loader opens too.
        unsafe { Library::new(toolchain::built("libze_zepi.so")) }.expect("the driver loads")
    });
    // SAFETY: `F` is a function pointer, and the library is never closed.
    *unsafe { library.get::<F>(name.as_bytes()) }.expect("the driver exports its controls")
}

/// The kinds of Level Zero object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Context,
    Queue,
    List,
    Fence,
    EventPool,
    Event,
    Module,
    BuildLog,
    Kernel,
    Memory,
    Image,
    Sampler,
    Physical,
    Reservation,
    Mapping,
    IpcHandle,
    Graph,
    ExecutableGraph,
}

/// Each kind, the driver's name for it, and how the name of the call that destroys it starts.
const KINDS: [(Kind, &CStr, &str); 18] = [
    (Kind::Context, c"context", "zeContextDestroy"),
    (Kind::Queue, c"queue", "zeCommandQueueDestroy"),
    (Kind::List, c"list", "zeCommandListDestroy"),
    (Kind::Fence, c"fence", "zeFenceDestroy"),
    (Kind::EventPool, c"event pool", "zeEventPoolDestroy"),
    (Kind::Event, c"event", "zeEventDestroy"),
    (Kind::Module, c"module", "zeModuleDestroy"),
    (Kind::BuildLog, c"build log", "zeModuleBuildLogDestroy"),
    (Kind::Kernel, c"kernel", "zeKernelDestroy"),
    (Kind::Memory, c"memory", "zeMemFree"),
    (Kind::Image, c"image", "zeImageDestroy"),
    (Kind::Sampler, c"sampler", "zeSamplerDestroy"),
    (Kind::Physical, c"physical memory", "zePhysicalMemDestroy"),
    (Kind::Reservation, c"reservation", "zeVirtualMemFree"),
    (Kind::Mapping, c"mapping", "zeVirtualMemUnmap"),
    (Kind::IpcHandle, c"IPC handle", "zeMemPutIpcHandle"),
    (Kind::Graph, c"graph", "zeGraphDestroy"),
    (
        Kind::ExecutableGraph,
        c"executable graph",
        "zeExecutableGraphDestroy",
    ),
];

/// No command starts until [`resume`].
pub fn pause() {
    control!(zepiControlPause());
}

pub fn resume() {
    control!(zepiControlResume());
}

/// Makes the next call of `function` fail.
pub fn fail_next(function: &str, result: ze_result_t) {
    fail_nth(function, 1, result);
}

/// Makes the `nth` call of `function` from now fail, counting from 1. `"*"` is any function.
pub fn fail_nth(function: &str, nth: u64, result: ze_result_t) {
    let name = CString::new(function).expect("a C name");
    control!(zepiControlFail(name.as_ptr() => *const c_char, nth => u64, result.0 => u32));
}

/// Caps the bytes that each device has allocated.
pub fn limit_memory(bytes: u64) {
    control!(zepiControlLimitMemory(bytes => u64));
}

pub fn lose_device() {
    control!(zepiControlLoseDevice());
}

/// How many objects of a kind exist in the driver.
pub fn live(kind: Kind) -> u64 {
    let (_, name, _) = KINDS.iter().find(|it| it.0 == kind).expect("every kind");
    control!(zepiControlLive(name.as_ptr() => *const c_char) -> u64)
}

pub fn all_live() -> Vec<(Kind, u64)> {
    let counts = KINDS.iter().map(|&(kind, ..)| (kind, live(kind)));
    counts.filter(|&(_, count)| count > 0).collect()
}

/// Takes the forbidden calls that the driver has noticed.
pub fn findings() -> Vec<String> {
    type Each = unsafe extern "C" fn(*mut c_void, *const c_char);
    unsafe extern "C" fn each(user: *mut c_void, text: *const c_char) {
        // SAFETY: `user` is the vector below, and the driver passes a C string.
        let (all, text) = unsafe { (&mut *user.cast::<Vec<String>>(), CStr::from_ptr(text)) };
        all.push(text.to_string_lossy().into_owned());
    }
    let mut all = Vec::<String>::new();
    control!(zepiControlTakeFindings(each => Each, (&raw mut all).cast() => *mut c_void));
    all
}

/// One Level Zero call.
#[derive(Debug)]
pub struct Call {
    pub function: String,
    /// The first handle among the arguments; for `zeMemFree`, the pointer.
    pub handle: usize,
    pub result: ze_result_t,
}

impl Call {
    /// The kind of object that the call destroys, if it is such a call.
    pub fn destroys(&self) -> Option<Kind> {
        if self.function == "zeMemCloseIpcHandle" {
            return Some(Kind::Memory);
        }
        let found = KINDS.iter().find(|it| self.function.starts_with(it.2));
        found.map(|it| it.0)
    }
}

fn take_calls() -> Vec<Call> {
    type Each = unsafe extern "C" fn(*mut c_void, *const c_char, u64, u32);
    unsafe extern "C" fn each(user: *mut c_void, name: *const c_char, handle: u64, result: u32) {
        // SAFETY: `user` is the vector below, and the driver passes a C string.
        let (all, name) = unsafe { (&mut *user.cast::<Vec<Call>>(), CStr::from_ptr(name)) };
        all.push(Call {
            function: name.to_string_lossy().into_owned(),
            handle: handle as usize,
            result: ze_result_t(result),
        });
    }
    let mut all = Vec::<Call>::new();
    control!(zepiControlTakeCalls(each => Each, (&raw mut all).cast() => *mut c_void));
    all
}

/// The Level Zero calls made since it was started or last cleared. One exists at a time.
pub struct CallLog(Vec<Call>);

impl CallLog {
    pub fn start() -> Self {
        take_calls();
        control!(zepiControlRecord(true => bool));
        Self(Vec::new())
    }

    pub fn calls(&mut self) -> &[Call] {
        self.0.extend(take_calls());
        &self.0
    }

    pub fn clear(&mut self) {
        take_calls();
        self.0.clear();
    }

    /// The first handle of each call whose name starts with `prefix`.
    pub fn handles(&mut self, prefix: &str) -> Vec<usize> {
        let calls = self.calls().iter();
        (calls.filter(|call| call.function.starts_with(prefix)))
            .map(|call| call.handle)
            .collect()
    }

    /// The number of calls whose names start with `prefix`.
    pub fn count(&mut self, prefix: &str) -> usize {
        self.handles(prefix).len()
    }

    /// The attempts to destroy an object of one of `kinds`, in order.
    pub fn destroyed(&mut self, kinds: &[Kind]) -> Vec<Kind> {
        (self.calls().iter())
            .filter_map(Call::destroys)
            .filter(|kind| kinds.contains(kind))
            .collect()
    }

    /// How often the driver was asked to destroy the object, or free the block, at `handle`.
    pub fn times_destroyed(&mut self, handle: usize) -> usize {
        let all = KINDS.iter().flat_map(|it| self.handles(it.2));
        all.filter(|&destroyed| destroyed == handle).count()
    }
}

impl Drop for CallLog {
    fn drop(&mut self) {
        control!(zepiControlRecord(false => bool));
    }
}
