//! Finds and loads NVRTC, and calls it.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

/// The environment variable that names the library to use, in place of a search.
pub const VARIABLE: &str = "ZEPI_NVRTC";
/// The supported major versions of CUDA, newest first.
pub const MAJOR_VERSIONS: [u32; 2] = [13, 12];

/// A GPU's compute capability, as ten times the major version plus the minor: 90 for an H100.
pub type Architecture = u32;

type Program = *mut c_void;
type Text = *const c_char;

pub fn file_name(major: u32) -> String {
    format!("libnvrtc.so.{major}")
}

crate::dynamic_api! {
    nvrtcVersion(*mut u32, *mut u32);
    nvrtcGetNumSupportedArchs(*mut u32);
    nvrtcGetSupportedArchs(*mut u32);
    nvrtcCreateProgram(*mut Program, Text, Text, c_int, *const Text, *const Text);
    nvrtcCompileProgram(Program, c_int, *const Text);
    nvrtcDestroyProgram(*mut Program);
    nvrtcGetProgramLogSize(Program, *mut usize);
    nvrtcGetProgramLog(Program, *mut u8);
    nvrtcGetCUBINSize(Program, *mut usize);
    nvrtcGetCUBIN(Program, *mut u8);
    nvrtcGetPTXSize(Program, *mut usize);
    nvrtcGetPTX(Program, *mut u8);
}

pub struct Nvrtc {
    api: Api,
    /// The major and minor version.
    version: (u32, u32),
    /// Identifies the library in cache keys. The file size tells two builds of one version apart.
    pub(super) identity: String,
    /// The architectures that this version compiles for, in ascending order.
    architectures: Vec<Architecture>,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// Machine code.
    Cubin(Architecture),
    /// PTX, which the CUDA driver compiles further. It serves a GPU that is newer than NVRTC.
    Ptx(Architecture),
}

impl Target {
    pub fn option(self) -> String {
        match self {
            Self::Cubin(number) => format!("--gpu-architecture=sm_{number}"),
            Self::Ptx(number) => format!("--gpu-architecture=compute_{number}"),
        }
    }
}

impl Nvrtc {
    /// Loads the library that [`VARIABLE`] names. If it is unset, loads the newest NVRTC that the
    /// dynamic linker finds or that a CUDA toolkit in a usual place has. `newest` is the major
    /// version of CUDA that NVIDIA's driver supports; the driver cannot load code from a newer
    /// NVRTC.
    pub fn find(newest: u32) -> Result<Self, String> {
        // SAFETY: a library that has NVRTC's name, or that the user names as NVRTC, is trusted to
        // be it.
        let open = |path: &Path| unsafe { Self::open(path) };
        if let Some(path) = zepi_settings::path(VARIABLE) {
            let nvrtc = open(&path).map_err(|why| format!("{VARIABLE}: {why}"))?;
            let major = nvrtc.version.0;
            return (major <= newest).then_some(nvrtc).ok_or(format!(
                "{VARIABLE} names that of CUDA {major}, and NVIDIA's driver is for CUDA {newest}"
            ));
        }
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].iter().filter_map(env::var_os);
        let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
        // The empty folder leaves a bare file name, which the dynamic linker searches for.
        let mut folders = vec![PathBuf::new()];
        folders.extend(toolkits.map(|it| Path::new(&it).join("lib64")));
        let majors = MAJOR_VERSIONS.into_iter().filter(|it| *it <= newest);
        let names = Vec::from_iter(majors.map(file_name));
        (names.iter())
            .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
            .find_map(|path| open(&path).ok())
            .ok_or(format!("there is no {}", names.join(" or ")))
    }

    /// Loads the library at `path`, which stays loaded until the process ends.
    ///
    /// # Safety
    /// If there is a library at `path`, it must be NVRTC.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller guarantees that this is NVRTC, and `Api` follows `nvrtc.h`.
        let api = unsafe { Api::open(path) }?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the outputs are valid, and the list has the length that NVRTC has just reported.
        let architectures = unsafe {
            (api.nvrtcVersion)(&mut major, &mut minor);
            (api.nvrtcGetNumSupportedArchs)(&mut count);
            let mut list = vec![0; count as usize];
            (api.nvrtcGetSupportedArchs)(list.as_mut_ptr());
            list
        };
        // NVRTC loads this library by its bare name when it first compiles, and does not look in
        // its own folder. Loading it now lets the dynamic linker find it then.
        let built_ins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: that library holds only data.
        _ = unsafe { Library::new(built_ins) }.map(ManuallyDrop::new);
        let size = path.metadata().map_or(0, |it| it.len());
        Ok(Self {
            api,
            version: (major, minor),
            identity: format!("NVRTC {major}.{minor} {size}"),
            architectures,
        })
    }

    /// Fails for a GPU that is too old for this version of NVRTC.
    pub fn check(&self, gpu: Architecture) -> Result<(), String> {
        self.target_for(gpu).map(drop)
    }

    pub(super) fn target_for(&self, gpu: Architecture) -> Result<Target, String> {
        let ((major, minor), gpu_major, gpu_minor) = (self.version, gpu / 10, gpu % 10);
        match self.architectures.iter().rfind(|it| **it <= gpu) {
            // Machine code also runs on later GPUs with the same major compute capability.
            Some(&known) if known / 10 == gpu_major => Ok(Target::Cubin(known)),
            Some(&known) => Ok(Target::Ptx(known)),
            None => Err(format!(
                "NVRTC {major}.{minor} no longer compiles for compute capability {gpu_major}.{gpu_minor}"
            )),
        }
    }

    pub(super) fn compile(
        &self,
        source: &str,
        options: &[&str],
        target: Target,
    ) -> Result<Vec<u8>, String> {
        let c_string = |text: &&str| CString::new(*text).map_err(|error| error.to_string());
        let options: Vec<_> = options.iter().map(c_string).collect::<Result<_, _>>()?;
        let options = Vec::from_iter(options.iter().map(|it| it.as_ptr()));
        let (api, source, mut program) = (&self.api, c_string(&source)?, null_mut());
        // SAFETY: the C strings outlive the calls, the program is used only between its creation
        // and its destruction, and the buffer has the size that NVRTC has just reported.
        let (status, bytes) = unsafe {
            let (source, name) = (source.as_ptr(), c"module.cu".as_ptr());
            let status = (api.nvrtcCreateProgram)(&mut program, source, name, 0, null(), null());
            if status != 0 {
                return Err(format!("nvrtcCreateProgram failed with {status}"));
            }
            let status = (api.nvrtcCompileProgram)(program, options.len() as _, options.as_ptr());
            let (get_size, get_bytes) = match (status, target) {
                (0, Target::Cubin(_)) => (api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN),
                (0, Target::Ptx(_)) => (api.nvrtcGetPTXSize, api.nvrtcGetPTX),
                _ => (api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog),
            };
            let mut size = 0;
            get_size(program, &mut size);
            let mut bytes = vec![0; size];
            get_bytes(program, bytes.as_mut_ptr());
            (api.nvrtcDestroyProgram)(&mut program);
            (status, bytes)
        };
        if status != 0 {
            let log = String::from_utf8_lossy(&bytes).replace('\0', "");
            return Err(format!("NVRTC failed with {status}:\n{log}"));
        }
        Ok(bytes)
    }
}
