//! What a test body starts from: the [`Harness`], which is the loaded plugin, and the [`Fixture`], a
//! context with a queue and helpers to create common objects.

use std::ffi::CStr;

use bytemuck::Pod;

use super::abi::{self, Result, constants::*};
use super::kernels::{BASIC, Source};
use super::{
    Abi, Command, Context, Device, Kernel, Mem, Object, Platform, Program, Ptr, Queue, Setup, Usm,
    driver,
};

/// The loaded plugin.
pub struct Harness {
    pub setup: Setup,
    pub platform: Platform,
    pub devices: Vec<Device>,
    /// The first of `devices`.
    pub device: Device,
}

impl Harness {
    /// Configures this process and loads the plugin into it.
    ///
    /// # Safety
    ///
    /// No other thread may use the environment meanwhile.
    pub unsafe fn open(setup: &Setup) -> Result<Self> {
        // SAFETY: the caller's promise.
        abi::load(setup.abi, &unsafe { setup.apply() });
        Self::initialise(setup)
    }

    /// Loads our plugin over whichever driver the environment selects. The controls in [`driver`]
    /// must not be used then.
    pub fn over_any_driver() -> Result<Self> {
        abi::load(Abi::Pi, &crate::toolchain::built("libpi_level_zero.so"));
        Self::initialise(&Setup::default())
    }

    /// Initialises the plugin, for the first time or after a teardown.
    pub fn initialise(setup: &Setup) -> Result<Self> {
        abi::initialise()?;
        let platform = *Platform::all()?
            .first()
            .expect("a Level Zero driver with a device");
        let devices = platform.devices(DEVICE_TYPE_ALL)?;
        Ok(Self {
            setup: setup.clone(),
            platform,
            device: devices[0],
            devices,
        })
    }

    /// Lets the device run, releases all that the body still holds, and tears the plugin down.
    pub fn tear_down(&self) -> Result<()> {
        driver::resume();
        abi::release_everything()?;
        abi::tear_down()
    }

    /// A new context over all devices, with an in-order queue on the first.
    pub fn fixture(&self) -> Result<Fixture> {
        Fixture::on(Context::new(&self.devices)?, self.device)
    }
}

/// A context and an in-order queue.
#[derive(Clone, Copy)]
pub struct Fixture {
    pub context: Context,
    pub device: Device,
    pub queue: Queue,
}

impl Fixture {
    pub fn on(context: Context, device: Device) -> Result<Self> {
        Ok(Self {
            context,
            device,
            queue: context.queue(device, NO_FLAGS)?,
        })
    }

    /// Another in-order queue.
    pub fn in_order(&self) -> Result<Queue> {
        self.context.queue(self.device, NO_FLAGS)
    }

    pub fn out_of_order(&self) -> Result<Queue> {
        self.context.queue(self.device, QUEUE_FLAG_OUT_OF_ORDER)
    }

    pub fn build(&self, source: &Source) -> Result<Program> {
        let program = self.context.program(source.spirv())?;
        program.build(&[self.device], c"")?;
        Ok(program)
    }

    /// Builds `source` and creates a kernel. The program is released, so only the kernel keeps it
    /// alive.
    pub fn kernel_of(&self, source: &Source, name: &CStr) -> Result<Kernel> {
        let program = self.build(source)?;
        let kernel = program.kernel(name)?;
        program.release()?;
        Ok(kernel)
    }

    /// The same for one of the basic kernels.
    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        self.kernel_of(&BASIC, name)
    }

    pub fn allocate(&self, kind: Usm, bytes: usize) -> Result<Ptr> {
        self.context.allocate(kind, self.device, bytes, 0)
    }

    /// Shared memory that holds `values`.
    pub fn shared<T: Pod>(&self, values: &[T]) -> Result<Ptr> {
        let block = self.allocate(Usm::Shared, size_of_val(values))?;
        block.write(values);
        Ok(block)
    }

    /// A buffer that starts as a copy of `values`.
    pub fn buffer<T: Pod>(&self, values: &[T]) -> Result<Mem> {
        let flags = MEM_FLAG_ALLOC_COPY_HOST_POINTER;
        (self.context).buffer_over(Ptr::to(values), size_of_val(values), flags)
    }

    /// Reads the first `count` elements of a buffer, with a blocking read on the queue.
    pub fn contents<T: Pod>(&self, buffer: Mem, count: usize) -> Result<Vec<T>> {
        let bytes = count * size_of::<T>();
        let host = Ptr::zeroed(bytes);
        self.queue.run(Command::Read(host, buffer.at(0), bytes))?;
        Ok(host.read(count))
    }

    /// Reads `count` elements of USM of any kind, with a blocking copy on the queue.
    pub fn fetch<T: Pod>(&self, block: Ptr, count: usize) -> Result<Vec<T>> {
        let bytes = count * size_of::<T>();
        let host = Ptr::zeroed(bytes);
        self.queue.run(Command::Memcpy(host, block, bytes))?;
        Ok(host.read(count))
    }
}
