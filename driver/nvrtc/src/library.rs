//! Finds NVRTC, and calls it.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::Architecture;

/// Names the library to use, in place of a search.
pub const VARIABLE: &str = "ZEPI_NVRTC";
/// The releases of CUDA that are supported, the newest first.
pub const MAJOR_VERSIONS: [u32; 2] = [13, 12];

type Program = *mut c_void;
type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

pub fn file_name(major: u32) -> String {
    format!("libnvrtc.so.{major}")
}

/// The library stays loaded until the process ends.
pub struct Nvrtc {
    pub path: PathBuf,
    /// Major and minor.
    pub version: (u32, u32),
    /// Tells apart even two builds of one version.
    pub identity: String,
    /// In rising order.
    architectures: Vec<Architecture>,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (GetSize, GetBytes),
    machine_code: (GetSize, GetBytes),
    assembly: (GetSize, GetBytes),
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Machine(Architecture),
    /// PTX, which the CUDA driver compiles for a GPU that is newer than NVRTC.
    Assembly(Architecture),
}

impl Target {
    pub fn option(self) -> String {
        match self {
            Self::Machine(number) => format!("--gpu-architecture=sm_{number}"),
            Self::Assembly(number) => format!("--gpu-architecture=compute_{number}"),
        }
    }
}

impl Nvrtc {
    /// The library that [`VARIABLE`] names. Or else the newest, up to release `newest` of CUDA, that
    /// the dynamic linker finds or that a toolkit in one of the usual places has.
    pub fn find(newest: u32) -> Result<Self, String> {
        if let Some(path) = env::var_os(VARIABLE).filter(|it| !it.is_empty()) {
            let nvrtc = Self::open(path.as_ref()).map_err(|why| format!("{VARIABLE}: {why}"))?;
            let major = nvrtc.version.0;
            return (major <= newest).then_some(nvrtc).ok_or(format!(
                "{VARIABLE} names that of CUDA {major}, and NVIDIA's driver is for CUDA {newest}"
            ));
        }
        let named = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(env::var_os);
        let toolkits = named
            .map(PathBuf::from)
            .chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
        let folders = [PathBuf::new()]
            .into_iter()
            .chain(toolkits.map(|it| it.join("lib64")));
        let folders = Vec::from_iter(folders);
        let names =
            Vec::from_iter((MAJOR_VERSIONS.into_iter().filter(|it| *it <= newest)).map(file_name));
        let paths = (names.iter()).flat_map(|name| folders.iter().map(move |it| it.join(name)));
        (paths.filter_map(|path| Self::open(&path).ok()).next())
            .ok_or(format!("there is no {}", names.join(" or ")))
    }

    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the path is taken to be NVRTC's, whose initialisers have no requirements.
        let library = unsafe { Library::new(path) }.map_err(|error| error.to_string())?;
        let library = ManuallyDrop::new(library);
        macro_rules! function {
            ($name:literal) => {
                // SAFETY: each use has the type that NVRTC declares, and the library stays loaded.
                *unsafe { library.get($name.as_bytes()) }.map_err(|error| error.to_string())?
            };
        }
        let get_version: unsafe extern "C" fn(*mut u32, *mut u32) -> c_int =
            function!("nvrtcVersion");
        let count_architectures: unsafe extern "C" fn(*mut u32) -> c_int =
            function!("nvrtcGetNumSupportedArchs");
        let get_architectures: unsafe extern "C" fn(*mut u32) -> c_int =
            function!("nvrtcGetSupportedArchs");
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the outputs are live, and the list has the length that was just reported.
        let architectures = unsafe {
            get_version(&mut major, &mut minor);
            count_architectures(&mut count);
            let mut list = vec![0; count as usize];
            get_architectures(list.as_mut_ptr());
            list
        };
        // NVRTC asks for this by name when it first compiles, and would not look beside itself.
        let built_ins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: it holds only data.
        std::mem::forget(unsafe { Library::new(built_ins) });
        let size = path.metadata().map_or(0, |it| it.len());
        Ok(Self {
            path: path.into(),
            version: (major, minor),
            identity: format!("NVRTC {major}.{minor} {size}"),
            architectures,
            create: function!("nvrtcCreateProgram"),
            compile: function!("nvrtcCompileProgram"),
            destroy: function!("nvrtcDestroyProgram"),
            log: (
                function!("nvrtcGetProgramLogSize"),
                function!("nvrtcGetProgramLog"),
            ),
            machine_code: (function!("nvrtcGetCUBINSize"), function!("nvrtcGetCUBIN")),
            assembly: (function!("nvrtcGetPTXSize"), function!("nvrtcGetPTX")),
        })
    }

    /// Fails for a GPU that is too old for this release.
    pub fn check(&self, gpu: Architecture) -> Result<(), String> {
        self.target_for(gpu).map(drop)
    }

    pub(crate) fn target_for(&self, gpu: Architecture) -> Result<Target, String> {
        match self.architectures.iter().rfind(|it| **it <= gpu) {
            // Machine code also runs on later GPUs of the same generation.
            Some(&known) if known / 10 == gpu / 10 => Ok(Target::Machine(known)),
            Some(&known) => Ok(Target::Assembly(known)),
            None => Err(format!(
                "NVRTC {}.{} no longer compiles for compute capability {}.{}",
                self.version.0,
                self.version.1,
                gpu / 10,
                gpu % 10
            )),
        }
    }

    pub(crate) fn compile(
        &self,
        source: &str,
        options: &[&str],
        target: Target,
    ) -> Result<Vec<u8>, String> {
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = text(source)?;
        let options = options
            .iter()
            .map(|it| text(it))
            .collect::<Result<Vec<_>, _>>()?;
        let options = Vec::from_iter(options.iter().map(|it| it.as_ptr()));
        let mut program = null_mut();
        // SAFETY: the texts are C strings that outlive the calls, the program is used only between
        // its creation and its end, and each buffer has the size that was just reported.
        unsafe {
            let status = (self.create)(
                &mut program,
                source.as_ptr(),
                c"module.cu".as_ptr(),
                0,
                null(),
                null(),
            );
            if status != 0 {
                return Err(format!("nvrtcCreateProgram failed with {status}"));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let (get_size, get_bytes) = match (status, target) {
                (0, Target::Machine(_)) => self.machine_code,
                (0, Target::Assembly(_)) => self.assembly,
                _ => self.log,
            };
            let mut size = 0;
            get_size(program, &mut size);
            let mut bytes = vec![0; size];
            get_bytes(program, bytes.as_mut_ptr());
            (self.destroy)(&mut program);
            if status == 0 {
                return Ok(bytes);
            }
            let log = String::from_utf8_lossy(&bytes);
            Err(format!(
                "NVRTC failed with {status}:\n{}",
                log.trim_end_matches('\0')
            ))
        }
    }
}
