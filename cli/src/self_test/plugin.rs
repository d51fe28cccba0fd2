//! Calls the installed PI plugin through its C interface, as the SYCL runtime does.
//!
//! Each wrapper releases its object on drop. The plugin keeps whatever unfinished commands use.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::{fmt, slice};

use anyhow::{Context as _, Result, ensure};
use libloading::Library;
use pi_sys::*;

use crate::installation::{self, PLUGIN};
use crate::test_kernel;

static TABLE: OnceLock<_pi_plugin_FunctionPointers> = OnceLock::new();

/// A failed call, with the plugin's own description of it.
#[derive(Debug)]
pub struct CallError {
    pub code: pi_result,
    text: String,
}

impl fmt::Display for CallError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} (PI error {})", self.text, self.code.0)
    }
}

impl std::error::Error for CallError {}

/// Calls an entry point. Each use in this file is sound for one reason: it passes handles that a
/// live wrapper owns, pointers to locals, and ranges that lie inside a [`Memory`].
macro_rules! pi {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = TABLE.get().and_then(|table| table.$name).expect("the plugin is loaded");
        // SAFETY: see the macro's description.
        check(unsafe { function($($argument),*) })
    }};
}

/// Calls an entry point whose last parameter receives a new handle.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = null_mut();
        pi!($name($($argument,)* &raw mut handle)).map(|()| handle)
    }};
}

/// Calls a query whose answer is a number.
macro_rules! query {
    ($name:ident($($argument:expr),*) -> $type:ty) => {{
        let mut value: $type = 0;
        let (size, place) = (size_of::<$type>(), (&raw mut value).cast());
        pi!($name($($argument,)* size, place, null_mut())).map(|()| value)
    }};
}

/// Lists handles in two calls: one for their count, and one for the handles.
macro_rules! list {
    ($name:ident($($argument:expr),*)) => {{
        let mut count = 0;
        pi!($name($($argument,)* 0, null_mut(), &raw mut count))?;
        let mut handles = vec![null_mut(); count as usize];
        if count > 0 {
            pi!($name($($argument,)* count, handles.as_mut_ptr(), null_mut()))?;
        }
        handles
    }};
}

macro_rules! released_by {
    ($($wrapper:ident($handle:ty): $release:ident,)*) => {$(
        pub struct $wrapper($handle);

        // SAFETY: any thread may call any entry point of the plugin.
        unsafe impl Sync for $wrapper {}

        impl Drop for $wrapper {
            fn drop(&mut self) {
                _ = pi!($release(self.0));
            }
        }
    )*};
}

released_by! {
    Context(pi_context): piContextRelease,
    Queue(pi_queue): piQueueRelease,
    Event(pi_event): piEventRelease,
    Program(pi_program): piProgramRelease,
    Kernel(pi_kernel): piKernelRelease,
    CommandBuffer(pi_ext_command_buffer): piextCommandBufferRelease,
}

fn check(code: pi_result) -> Result<()> {
    if code == PI_SUCCESS {
        return Ok(());
    }
    let last_error = TABLE.get().and_then(|table| table.piPluginGetLastError);
    let mut message = c"".as_ptr().cast_mut();
    // SAFETY: the plugin writes a C string, which stays valid until this thread's next error.
    let text = unsafe {
        last_error.map(|function| function(&raw mut message));
        CStr::from_ptr(message).to_string_lossy().into_owned()
    };
    Err(CallError { code, text }.into())
}

/// Loads the plugin, and lists the root devices of all its platforms.
pub fn load() -> Result<Vec<Device>> {
    let path = installation::library(PLUGIN)?;
    // SAFETY: this is zepi's own library, which is never closed. The function has PI's signature,
    // and zeros are a valid `pi_plugin`.
    let (code, plugin) = unsafe {
        let library = Box::leak(Box::new(Library::new(path)?));
        let init = library.get::<extern "C" fn(*mut pi_plugin) -> pi_result>(b"piPluginInit")?;
        let mut plugin: pi_plugin = std::mem::zeroed();
        for (to, from) in plugin.PiVersion.iter_mut().zip(b"15.47") {
            *to = *from as c_char;
        }
        (init(&raw mut plugin), plugin)
    };
    ensure!(code == PI_SUCCESS, "piPluginInit returned {}", code.0);
    TABLE.get_or_init(|| plugin.PiFunctionTable);
    let mut devices = Vec::new();
    for platform in list!(piPlatformsGet()) {
        let handles = list!(piDevicesGet(platform, PI_DEVICE_TYPE_ALL));
        devices.extend((handles.into_iter()).map(|handle| Device { platform, handle }));
    }
    Ok(devices)
}

pub fn tear_down() -> Result<()> {
    pi!(piTearDown(null_mut()))
}

#[derive(Clone, Copy, PartialEq)]
pub struct Device {
    platform: pi_platform,
    handle: pi_device,
}

impl Device {
    /// Whether both devices can be in one context.
    pub fn shares_platform_with(self, other: Self) -> bool {
        self.platform == other.platform
    }

    /// The handle of the Level Zero device.
    pub fn native(self) -> Result<usize> {
        let mut native = 0;
        pi!(piextDeviceGetNativeHandle(self.handle, &raw mut native))?;
        Ok(native)
    }

    /// Answers a query of up to 64 bits.
    pub fn number(self, key: pi_device_info) -> Result<u64> {
        query!(piDeviceGetInfo(self.handle, key) -> u64)
    }

    pub fn text(self, key: pi_device_info) -> Result<String> {
        let mut bytes = [0u8; 512];
        let (size, place) = (bytes.len(), bytes.as_mut_ptr().cast());
        pi!(piDeviceGetInfo(self.handle, key, size, place, null_mut()))?;
        Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryType {
    Host,
    Device,
    Shared,
    /// Ordinary memory of the process, which the driver does not know.
    Pageable,
}

impl Context {
    pub fn new(devices: &[Device]) -> Result<Self> {
        let handles = Vec::from_iter(devices.iter().map(|device| device.handle));
        let (count, first) = (handles.len() as u32, handles.as_ptr());
        create!(piContextCreate(null(), count, first, None, null_mut())).map(Self)
    }

    /// `flags` are `PI_QUEUE_FLAG_*`.
    pub fn queue(&self, device: Device, flags: u64) -> Result<Queue> {
        create!(piQueueCreate(self.0, device.handle, flags)).map(Queue)
    }

    /// Builds [`test_kernel`] for all devices of the context.
    pub fn test_kernel(&self) -> Result<Kernel> {
        let code = test_kernel::module();
        let (start, size) = (code.as_ptr().cast(), code.len());
        let program = Program(create!(piProgramCreate(self.0, start, size))?);
        let options = c"".as_ptr();
        pi!(piProgramBuild(
            program.0,
            0,
            null(),
            options,
            None,
            null_mut()
        ))?;
        create!(piKernelCreate(program.0, test_kernel::NAME.as_ptr())).map(Kernel)
    }

    /// An event that is pending until [`Event::signal`].
    pub fn host_event(&self) -> Result<Event> {
        let event = Event(create!(piEventCreate(self.0))?);
        pi!(piEventSetStatus(event.0, PI_EVENT_SUBMITTED.0 as i32))?;
        Ok(event)
    }

    /// Allocates `count` uninitialised elements.
    pub fn allocate(&self, device: Device, kind: MemoryType, count: usize) -> Result<Memory<'_>> {
        let size = (count.checked_mul(size_of::<u64>())).context("the size overflows")?;
        let (mut start, device) = (null_mut::<c_void>(), device.handle);
        let (out, no_properties) = (&raw mut start, null_mut());
        match kind {
            MemoryType::Host => pi!(piextUSMHostAlloc(out, self.0, no_properties, size, 8))?,
            MemoryType::Device => {
                pi!(piextUSMDeviceAlloc(
                    out,
                    self.0,
                    device,
                    no_properties,
                    size,
                    8
                ))?;
            }
            MemoryType::Shared => {
                pi!(piextUSMSharedAlloc(
                    out,
                    self.0,
                    device,
                    no_properties,
                    size,
                    8
                ))?;
            }
            // Never freed, since a copy may still be pending when a check fails.
            MemoryType::Pageable => start = vec![0u64; count].leak().as_mut_ptr().cast(),
        }
        Ok(Memory {
            context: self,
            kind,
            all: Elements {
                base: start.cast(),
                first: 0,
                count,
            },
        })
    }

    /// A finalised command buffer with one launch.
    pub fn record(&self, device: Device, launch: Launch) -> Result<CommandBuffer> {
        let buffer = create!(piextCommandBufferCreate(self.0, device.handle, null()))?;
        let buffer = CommandBuffer(buffer);
        let (kernel, on) = (launch.set_arguments()?, launch.on);
        pi!(piextCommandBufferNDRangeKernel(
            buffer.0,
            kernel,
            1,
            &on.first,
            &on.count,
            null(),
            0,
            null(),
            null_mut()
        ))?;
        pi!(piextCommandBufferFinalize(buffer.0))?;
        Ok(buffer)
    }
}

/// An array of 64-bit elements.
pub struct Memory<'a> {
    context: &'a Context,
    kind: MemoryType,
    all: Elements,
}

/// Elements `first..first + count` of a [`Memory`], which must live until they are submitted.
#[derive(Clone, Copy)]
pub struct Elements {
    base: *mut u64,
    pub first: usize,
    pub count: usize,
}

impl Elements {
    fn start(self) -> *mut c_void {
        self.base.wrapping_add(self.first).cast()
    }

    fn size(self) -> usize {
        self.count * size_of::<u64>()
    }
}

impl Memory<'_> {
    pub fn all(&self) -> Elements {
        self.all
    }

    pub fn last(&self, count: usize) -> Elements {
        let first = (self.all.count.checked_sub(count)).expect("it has that many elements");
        Elements {
            first,
            count,
            ..self.all
        }
    }

    /// The contents as the host sees them. The caller has seen the commands that write them complete.
    pub fn read(&self) -> Vec<u64> {
        assert_ne!(self.kind, MemoryType::Device);
        // SAFETY: the host can read this type of memory, and no command writes to it now.
        unsafe { slice::from_raw_parts(self.all.base, self.all.count) }.to_vec()
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if self.kind != MemoryType::Pageable {
            _ = pi!(piextUSMFree(self.context.0, self.all.start()));
        }
    }
}

/// One launch of [`test_kernel`], with a work-item for each element.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub on: Elements,
    /// At least 1.
    pub rounds: u64,
    /// `None` leaves it to the plugin.
    pub group_size: Option<usize>,
    pub cooperative: bool,
}

impl Kernel {
    pub fn over(&self, on: Elements) -> Launch<'_> {
        Launch {
            kernel: self,
            on,
            rounds: 1,
            group_size: None,
            cooperative: false,
        }
    }
}

impl Launch<'_> {
    fn set_arguments(&self) -> Result<pi_kernel> {
        let (kernel, data) = (self.kernel.0, (&raw const self.on.base).cast());
        pi!(piextKernelSetArgPointer(
            kernel,
            0,
            size_of::<usize>(),
            data
        ))?;
        for (index, value) in [(1, test_kernel::PLUS), (2, self.rounds)] {
            let place = (&raw const value).cast();
            pi!(piKernelSetArg(kernel, index, size_of::<u64>(), place))?;
        }
        Ok(kernel)
    }
}

/// Submits a command that waits for `after`, an `Option<&Event>`, and gives the command's event.
macro_rules! submit {
    ($name:ident($($argument:expr),*), $after:expr) => {{
        let after: Option<&Event> = $after;
        let list = after.map_or(null(), |event| &raw const event.0);
        create!($name($($argument,)* after.is_some().into(), list)).map(Event)
    }};
}

impl Queue {
    pub fn launch(&self, launch: Launch, after: Option<&Event>) -> Result<Event> {
        let (queue, kernel) = (self.0, launch.set_arguments()?);
        let (first, count) = (&launch.on.first, &launch.on.count);
        let local = launch
            .group_size
            .as_ref()
            .map_or(null(), std::ptr::from_ref);
        if launch.cooperative {
            return submit!(
                piextEnqueueCooperativeKernelLaunch(queue, kernel, 1, first, count, local),
                after
            );
        }
        submit!(
            piEnqueueKernelLaunch(queue, kernel, 1, first, count, local),
            after
        )
    }

    pub fn copy(&self, to: Elements, from: Elements, after: Option<&Event>) -> Result<Event> {
        assert_eq!(to.count, from.count);
        submit!(
            piextUSMEnqueueMemcpy(self.0, 0, to.start(), from.start(), to.size()),
            after
        )
    }

    pub fn fill(&self, to: Elements, value: u64) -> Result<Event> {
        let (pattern, length, size) = ((&raw const value).cast(), size_of::<u64>(), to.size());
        submit!(
            piextUSMEnqueueFill2D(self.0, to.start(), size, length, pattern, size, 1),
            None
        )
    }

    pub fn enqueue(&self, buffer: &CommandBuffer) -> Result<Event> {
        submit!(piextEnqueueCommandBuffer(buffer.0, self.0), None)
    }

    pub fn finish(&self) -> Result<()> {
        pi!(piQueueFinish(self.0))
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(query!(piQueueGetInfo(self.0, PI_EXT_ONEAPI_QUEUE_INFO_EMPTY) -> pi_bool)? != 0)
    }

    /// Asks for the Level Zero handle, as `sycl::get_native` does, and makes no use of it.
    pub fn export(&self) -> Result<()> {
        let (mut handle, mut is_list) = (0, 0);
        pi!(piextQueueGetNativeHandle(
            self.0,
            &raw mut handle,
            &raw mut is_list
        ))
    }
}

impl Event {
    pub fn signal(&self) -> Result<()> {
        pi!(piEventSetStatus(self.0, PI_EVENT_COMPLETE.0 as i32))
    }

    pub fn wait(&self) -> Result<()> {
        pi!(piEventsWait(1, &self.0))
    }

    pub fn is_complete(&self) -> Result<bool> {
        let status = query!(piEventGetInfo(self.0, PI_EVENT_INFO_COMMAND_EXECUTION_STATUS) -> u32)?;
        Ok(status == PI_EVENT_COMPLETE.0)
    }

    /// When the command was submitted, started and ended, in nanoseconds.
    pub fn times(&self) -> Result<[u64; 3]> {
        let time = |key| query!(piEventGetProfilingInfo(self.0, key) -> u64);
        Ok([
            time(PI_PROFILING_INFO_COMMAND_SUBMIT)?,
            time(PI_PROFILING_INFO_COMMAND_START)?,
            time(PI_PROFILING_INFO_COMMAND_END)?,
        ])
    }
}
