//! The traits that a backend implements.

use std::ffi::CStr;
use std::sync::Arc;

use level_zero_sys::*;
use zepi_spirv::checks::CheckFunctions;
use zepi_spirv::{Interface, Signature};

use super::host;
use super::host_virtual_memory::HostVirtualMemory;
use super::properties::{DeviceProperties, KernelAttributes};
use super::source_lines::CheckedKernel;
use super::virtual_memory::VirtualMemory;
use super::work::{ImageLayout, Launch, Resource, Work};
use crate::config::Features;
use crate::diagnostic::error::Result;

impl Allocation {
    /// With no gap up to the next aligned address, Linux merges neighbouring mappings. It allows a
    /// process only 65,530 of them.
    fn mapped_size(&self) -> Option<usize> {
        self.size.checked_next_multiple_of(self.alignment)
    }
}

/// A device is named by its index among the root devices. The default methods are for a backend
/// whose devices are the host.
pub trait Backend: Send + Sync {
    /// `None` if the devices are the host, of which there can be as many as the user asks for.
    fn device_count(&self) -> Option<usize> {
        None
    }

    fn properties(&self, device: usize) -> &DeviceProperties;

    /// The features that the driver must not offer on this backend.
    fn unsupported(&self) -> Features {
        Features::empty()
    }

    /// Whether a device can use the memory of another.
    fn can_access(&self, _device: usize, _owner: usize) -> bool {
        true
    }

    /// Allocates whole pages. Returns `None` when out of memory.
    fn allocate(&self, request: Allocation) -> Option<usize> {
        host::allocate(request.mapped_size()?, request.alignment)
    }

    /// # Safety
    /// `address` came from [`Backend::allocate`] for `request`, and is not used again.
    unsafe fn free(&self, address: usize, request: Allocation) {
        // SAFETY: the caller gives up what `allocate` mapped.
        unsafe { host::unmap(address, request.mapped_size().unwrap_or(0)) }
    }

    /// The free memory of a device that other processes use too. `None` if the driver's own count
    /// is right.
    fn free_memory(&self, _device: usize) -> Option<u64> {
        None
    }

    /// Copies from host or device memory, and returns when the copy is done.
    ///
    /// # Safety
    /// `bytes.len()` bytes are readable at `from`.
    unsafe fn read(&self, from: usize, bytes: &mut [u8]) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { bytes.as_mut_ptr().copy_from(from as *const u8, bytes.len()) };
        Ok(())
    }

    /// # Safety
    /// `bytes.len()` bytes are writable at `to`.
    unsafe fn write(&self, to: usize, bytes: &[u8]) -> Result<(), DeviceError> {
        // SAFETY: as the caller promises.
        unsafe { bytes.as_ptr().copy_to(to as *mut u8, bytes.len()) };
        Ok(())
    }

    /// `None` if the backend has neither virtual memory nor memory that processes share.
    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(&HostVirtualMemory)
    }

    /// Compiles and links sources that have no unresolved import. `compiled` is what
    /// [`Program::binary`] gave for the same sources. The error is the build log.
    fn build(
        &self,
        device: usize,
        sources: &[Arc<BuildInput>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String>;

    /// Like [`Backend::build`], with instrumented kernels that call `functions`.
    fn build_checked(
        &self,
        _functions: &CheckFunctions,
        _sources: &[Arc<BuildInput>],
        _compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String> {
        Err("the backend cannot instrument kernels".into())
    }

    /// Describes a binary from a compiler for the device itself. [`Backend::build`] takes it as the
    /// compiled code of a source with no SPIR-V.
    fn ahead_of_time_interface(&self, _binary: &[u8]) -> Option<Interface> {
        None
    }

    /// Returns a binary for [`Backend::ahead_of_time_interface`]. The error is the build log.
    fn compile_opencl_c(&self, _source: &CStr, _options: &str) -> Result<Vec<u8>, String> {
        Err("the backend has no compiler for OpenCL C".into())
    }

    /// `None` unless the kernel is instrumented. Its launches then need one more argument.
    fn checked_kernel(&self, _kernel: &Resource) -> Option<Arc<CheckedKernel>> {
        None
    }

    fn create_image(&self, device: usize, layout: &ImageLayout) -> Result<Resource>;

    fn create_sampler(&self, device: usize, desc: &ze_sampler_desc_t) -> Result<Resource>;

    /// Runs `work` and waits for it. Many threads may call this at once. An error loses the device.
    ///
    /// # Safety
    /// The memory that `work` names stays valid until this returns.
    unsafe fn run(&self, device: usize, work: &Work) -> Result<(), DeviceError>;

    /// Returns the contents of a [`Work::Launches`], if that is faster than the launches one by one.
    fn join_launches(&self, _launches: &[&Arc<Launch>]) -> Option<Resource> {
        None
    }

    /// How a [`DeviceQueue`] can take `work`. If it cannot, the work goes to [`Backend::run`].
    fn submission_of(&self, _device: usize, _work: &Work) -> Option<Submission> {
        None
    }

    /// Returns an idle queue. The scheduler drops it when it is idle again.
    fn open_queue(&self, _device: usize) -> Result<Box<dyn DeviceQueue>, DeviceError> {
        Err("the backend has no device queues".into())
    }

    /// The process is exiting, and whatever is below the backend must not be called again.
    fn close(&self) {}
}

/// Like [`Backend::run`], and also calls a host function.
///
/// # Safety
/// As for [`Backend::run`].
pub unsafe fn run_work(
    backend: &dyn Backend,
    device: usize,
    work: &Work,
) -> Result<(), DeviceError> {
    // SAFETY: as the caller promises.
    unsafe {
        match *work {
            Work::HostFunction { function, data } => function(data as _),
            _ => backend.run(device, work)?,
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Submission {
    Asynchronous,
    /// An asynchronous copy to pageable memory. The bytes arrive when it is seen to have completed.
    Staged,
    /// The work is brief, but submitting it may wait for it and for all that precedes it.
    Short,
}

/// Names a fence until it has been removed from its queue.
pub type FenceId = usize;

/// A queue of the device, which runs work in order. An error loses the device.
pub trait DeviceQueue: Send {
    /// # Safety
    /// The kernel and the memory that `work` names stay valid until it is seen to have completed.
    /// `how` is what [`Backend::submission_of`] has said of it.
    unsafe fn submit(&mut self, work: &Work, how: Submission) -> Result<(), DeviceError>;

    /// Adds a fence after all that was submitted. The first timed fence must go into an idle queue.
    fn add_fence(&mut self, is_timed: bool) -> Result<FenceId, DeviceError>;

    /// Whether other queues of the device can wait for its fences.
    fn shares_fences(&self) -> bool {
        false
    }

    /// Makes later work wait for a fence of a queue that [shares](Self::shares_fences) it.
    fn wait_for(&mut self, _fence: FenceId) -> Result<(), DeviceError> {
        Err("the backend's queues cannot wait for each other".into())
    }

    /// Removes the fences up to number `last`, the oldest being 0, if the device has reached that
    /// one. If it is timed, returns when the device did.
    fn take_fences(&mut self, last: usize) -> Result<Option<u64>, DeviceError>;

    fn is_idle(&mut self) -> Result<bool, DeviceError>;
}

/// Why a device cannot go on.
#[derive(Clone)]
pub struct DeviceError {
    pub text: String,
    /// A kernel or copy used an address that it may not.
    pub is_bad_access: bool,
}

impl From<String> for DeviceError {
    fn from(text: String) -> Self {
        Self {
            text,
            is_bad_access: false,
        }
    }
}

impl From<&str> for DeviceError {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Compiled code for one device, with its own copy of every global.
pub trait Program: Send + Sync {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelAttributes)>;

    fn global_address(&self, name: &str) -> Option<usize>;

    /// `name` is among the sources' [`Interface::functions`]. Intel's OpenCL runtime ends the
    /// process if it is asked for any other.
    fn function_address(&self, name: &str) -> Option<usize>;

    /// The compiled code, with which a later build can skip the compiler. It may be empty.
    fn binary(&self) -> Vec<u8>;
}

/// One SPIR-V input of a build.
pub struct BuildInput {
    pub spirv: Vec<u8>,
    pub interface: Interface,
    /// The build flags, as the application passed them.
    pub flags: String,
    /// Values for specialisation constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
}

/// Where memory lives, and on which root device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Host,
    Device(usize),
    Shared(Option<usize>),
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub placement: Placement,
    /// A multiple of [`PAGE`].
    pub size: usize,
    /// A power of two, at least [`PAGE`].
    pub alignment: usize,
}
