//! Finds and opens an OpenCL CPU runtime, and owns its objects.
//!
//! The runtime is opened as an installable client driver, with no OpenCL loader in between: loaders
//! differ in which variables they honour, and one may not be installed at all.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{env, fs, mem};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::diagnostic::error::Result;

/// The runtime allows more, but code written for GPUs sizes its local memory by this.
pub const MAX_GROUP_SIZE: u32 = 1024;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub fn get() -> &'static Runtime {
    RUNTIME.get().expect("`load` has succeeded")
}

/// Calls an OpenCL function through the runtime's table. The first word says what kind it is:
///
/// - `raw` returns what the function does.
/// - `check` turns the status into a `Result`.
/// - `enqueue` does the same, and passes no wait list and no event as the last three arguments.
/// - `query` supplies the last three arguments, and returns the answer's bytes, or none.
/// - `create` supplies the status argument, and returns an [`Owned`] that `$release` releases.
macro_rules! cl {
    (raw $function:ident($($argument:expr),*)) => {
        $crate::backend::cpu::runtime::get().table.$function
            .expect(stringify!($function))($($argument),*)
    };
    (check $function:ident $arguments:tt) => {
        $crate::backend::cpu::runtime::check(cl!(raw $function $arguments), stringify!($function))
    };
    (enqueue $function:ident($($argument:expr),*)) => {
        cl!(check $function($($argument,)* 0, std::ptr::null(), std::ptr::null_mut()))
    };
    (query $function:ident($($argument:expr),*)) => {
        $crate::backend::cpu::runtime::query(|size, out, needed| {
            cl!(raw $function($($argument,)* size, out, needed))
        })
    };
    (create $function:ident($($argument:expr),*), $release:ident) => {{
        let runtime = $crate::backend::cpu::runtime::get();
        runtime.own(stringify!($function), runtime.table.$release, |status| {
            cl!(raw $function($($argument,)* status))
        })
    }};
}
pub(super) use cl;

/// An OpenCL call that failed.
pub struct Failed {
    pub status: cl_int,
    text: String,
}

impl From<Failed> for String {
    fn from(failed: Failed) -> Self {
        failed.text
    }
}

pub type SetPointer = unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int;
pub type GetGlobal =
    unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut usize, *mut usize) -> cl_int;
pub type GetFunction =
    unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut usize) -> cl_int;
type FindFunction = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;

pub struct Runtime {
    pub table: &'static cl_icd_dispatch,
    pub device: cl_device_id,
    pub context: cl_context,
    pub set_pointer: SetPointer,
    pub get_global: Option<GetGlobal>,
    pub get_function: Option<GetFunction>,
    /// The exit handler has run. From then on, objects are left to the end of the process.
    closed: AtomicBool,
    /// The runtime has no exit handlers, so it still works when it is closed.
    outlives_exit: bool,
}

// SAFETY: OpenCL devices and contexts may be used by any number of threads.
unsafe impl Send for Runtime {}
// SAFETY: as above.
unsafe impl Sync for Runtime {}

pub fn check(status: cl_int, function: &str) -> Result<(), Failed> {
    if status == CL_SUCCESS {
        return Ok(());
    }
    let text = format!("{function} failed with OpenCL error {status}");
    Err(Failed { status, text })
}

/// Runs an OpenCL query twice: for the size of its answer, then for the answer.
pub fn query(ask: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Vec<u8> {
    let mut size = 0;
    if ask(0, null_mut(), &mut size) != CL_SUCCESS {
        return Vec::new();
    }
    let mut answer = vec![0_u8; size];
    if ask(size, answer.as_mut_ptr().cast(), null_mut()) != CL_SUCCESS {
        answer.clear();
    }
    answer
}

/// An answer as an unsigned number of any width; zero if there was none.
pub fn as_number(answer: &[u8]) -> u64 {
    let bytes = answer.iter().take(8).rev();
    bytes.fold(0, |high, &low| high << 8 | u64::from(low))
}

pub fn as_text(answer: &[u8]) -> String {
    let text = String::from_utf8_lossy(answer).replace('\0', "");
    text.trim().to_owned()
}

/// The libraries that `OCL_ICD_FILENAMES` names, then those of `OCL_ICD_VENDORS` or the system.
fn candidates() -> Vec<PathBuf> {
    let named = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let vendors = env::var_os("OCL_ICD_VENDORS").filter(|value| !value.is_empty());
    let vendors = PathBuf::from(vendors.unwrap_or("/etc/OpenCL/vendors".into()));
    let is_listing = |path: &Path| path.extension().is_some_and(|it| it == "icd");
    let files = fs::read_dir(&vendors).into_iter().flatten().flatten();
    let mut entries = Vec::from_iter(files.map(|it| it.path()).filter(|it| is_listing(it)));
    entries.extend(vendors.is_file().then_some(vendors));
    entries.sort();
    let listed = entries
        .into_iter()
        .filter_map(|entry| match is_listing(&entry) {
            true => Some(fs::read_to_string(entry).ok()?.trim().into()),
            false => Some(entry),
        });
    env::split_paths(&named)
        .chain(listed)
        .filter(|it| !it.as_os_str().is_empty())
        .collect()
}

impl Runtime {
    pub fn load() -> Result<&'static Self, String> {
        let mut problems = String::new();
        for path in candidates() {
            // SAFETY: the user or the system names this library as an OpenCL driver.
            match unsafe { Self::open(&path) } {
                Ok(runtime) => return Ok(RUNTIME.get_or_init(|| runtime)),
                Err(problem) => problems += &format!(" ({}: {problem})", path.display()),
            }
        }
        Err(format!(
            "the cpu engine found no OpenCL CPU runtime{problems}; install Intel's, and set \
             OCL_ICD_VENDORS to the folder of its .icd file or OCL_ICD_FILENAMES to libintelocl.so"
        ))
    }

    /// # Safety
    /// `path` is an OpenCL installable client driver, or no library at all.
    unsafe fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the functions have the types that OpenCL gives their names, a platform starts
        // with a pointer to its table, and the library is never closed.
        unsafe {
            let library = libloading::Library::new(path).map_err(|error| error.to_string())?;
            let library = mem::ManuallyDrop::new(library);
            let find = library.get::<FindFunction>(b"clGetExtensionFunctionAddress");
            let find = find.map_err(|error| error.to_string())?;
            let get_platforms: Option<GetPlatforms> =
                cast(find(c"clIcdGetPlatformIDsKHR".as_ptr()));
            let (mut platforms, mut count) = ([null_mut(); 8], 0);
            let get_platforms = get_platforms.ok_or("it is no client driver")?;
            let status = get_platforms(8, platforms.as_mut_ptr(), &mut count);
            check(status, "clIcdGetPlatformIDsKHR")?;
            let mut platforms = platforms.into_iter().take(count as usize);
            let missing = "it has no CPU device that takes SPIR-V and unified shared memory";
            Ok(platforms.find_map(|it| Self::on(it)).ok_or(missing)?)
        }
    }

    /// # Safety
    /// `platform` is a platform of a client driver that stays loaded.
    unsafe fn on(platform: cl_platform_id) -> Option<Self> {
        // SAFETY: as in `open`; every pointer passed is to a live local.
        unsafe {
            let table: &cl_icd_dispatch = &**platform.cast::<*const cl_icd_dispatch>();
            let mut device = null_mut();
            let status =
                table.clGetDeviceIDs?(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut());
            check(status, "clGetDeviceIDs").ok()?;
            let find = table.clGetExtensionFunctionAddressForPlatform?;
            let find = |name: &CStr| find(platform, name.as_ptr());
            let mut runtime = Self {
                table,
                device,
                context: null_mut(),
                set_pointer: cast(find(c"clSetKernelArgMemPointerINTEL"))?,
                get_global: cast(find(c"clGetDeviceGlobalVariablePointerINTEL")),
                get_function: cast(find(c"clGetDeviceFunctionPointerINTEL")),
                closed: AtomicBool::new(false),
                // zepi's auditing library answers to this name if it has left the handlers out.
                outlives_exit: libloading::Library::new("libzepi_opencl_has_no_exit_handlers.so")
                    .is_ok(),
            };
            if !as_text(&runtime.device_info(CL_DEVICE_IL_VERSION)).contains("SPIR-V") {
                return None;
            }
            runtime.context =
                table.clCreateContext?(null(), 1, &device, None, null_mut(), null_mut());
            (!runtime.context.is_null()).then_some(runtime)
        }
    }

    pub fn device_info(&self, key: cl_device_info) -> Vec<u8> {
        let get = self.table.clGetDeviceInfo.expect("clGetDeviceInfo");
        // SAFETY: `query` passes a buffer of the size that it states.
        query(|size, out, needed| unsafe { get(self.device, key, size, out, needed) })
    }

    pub fn close(&self) {
        self.closed.store(true, SeqCst);
    }

    /// Fails once the runtime may have been torn down.
    pub fn check_open(&self) -> Result<(), Failed> {
        if self.outlives_exit || !self.closed.load(SeqCst) {
            return Ok(());
        }
        let text = "the process is exiting, and the OpenCL runtime is gone".into();
        let status = CL_INVALID_OPERATION;
        Err(Failed { status, text })
    }

    /// Takes ownership of the object that `create` returns. `create` stores its status through its
    /// argument.
    pub fn own(
        &self,
        function: &str,
        release: Option<Release>,
        create: impl FnOnce(*mut cl_int) -> *mut c_void,
    ) -> Result<Owned, Failed> {
        self.check_open()?;
        let mut status = CL_SUCCESS;
        let raw = create(&mut status);
        let owned = Owned { raw, release };
        check(status, function).map(|()| owned)
    }
}

/// # Safety
/// `F` is the type of the function at `address`, which may be null.
unsafe fn cast<F>(address: *mut c_void) -> Option<F> {
    const { assert!(size_of::<Option<F>>() == size_of::<usize>()) };
    // SAFETY: an optional function pointer is an address or null.
    unsafe { mem::transmute_copy(&address) }
}

type Release = unsafe extern "C" fn(*mut c_void) -> cl_int;

/// One reference to an OpenCL object.
pub struct Owned {
    pub raw: *mut c_void,
    release: Option<Release>,
}

// SAFETY: OpenCL objects may be used from any thread. Setting a kernel's arguments is the
// exception, and only the one thread that has taken a kernel out of its pool does that.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(release) = self.release
            && !self.raw.is_null()
            && !get().closed.load(SeqCst)
        {
            // SAFETY: this is the reference's one release, and the runtime has not been torn down.
            unsafe { release(self.raw) };
        }
    }
}
