//! What really runs the code.
//!
//! An engine sees only requests that have passed the API's checks, and only work that is ready to
//! run. Handles, ordering, events and lifetimes are the same for all engines, and live above.

mod cpu;
mod cuda;
mod flags;
mod host;
mod host_paging;
mod null;
mod paging;
mod work;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;

use crate::config::{EngineChoice, Feature};
use crate::error::Result;
use zepi_spirv::{Interface, Signature};

pub use host::{ADDRESS_BITS, PAGE, memory as host_memory, now};
pub use paging::{Access, Paging, Ticket};
pub use work::{Argument, Borrowed, ImageBox, Launch, Pitched, Work};

/// An engine's own kernel, image, sampler or physical memory, which only comes back to it.
pub type Resource = Arc<dyn Any + Send + Sync>;

/// Starts an engine. The error says what is missing. `sub_group_size` is the one wanted for
/// kernels that require none.
pub fn start(choice: EngineChoice, sub_group_size: Option<u32>) -> Result<Box<dyn Engine>, String> {
    Ok(match choice {
        EngineChoice::Cpu => Box::new(cpu::Cpu::start(sub_group_size)?),
        EngineChoice::Cuda => Box::new(cuda::Cuda::start()?),
        EngineChoice::Null => Box::new(null::Null::new()),
    })
}

/// Devices are named by their number among the root devices.
pub trait Engine: Send + Sync {
    /// `None` if its devices are all the host, and so as many as the user wants.
    fn device_count(&self) -> Option<usize> {
        None
    }

    fn traits(&self, device: usize) -> &Traits;

    /// The features that the driver must not offer on it.
    fn lacks(&self) -> Vec<Feature> {
        Vec::new()
    }

    /// Work takes no time and has no effect, so it need not be handed over at all.
    fn is_instant(&self) -> bool {
        false
    }

    /// The host can touch all of its memory, and [`Engine::seal`] works.
    fn is_host(&self) -> bool {
        true
    }

    /// Whether a device can use the memory of another.
    fn reaches(&self, _device: usize, _owner: usize) -> bool {
        true
    }

    /// Returns whole pages, or `None` when there is no room.
    fn allocate(&self, request: Allocation) -> Option<usize>;

    /// # Safety
    /// `address` came from [`Engine::allocate`] for `request`, and is not used again.
    unsafe fn free(&self, address: usize, request: Allocation);

    /// What is free on a device that others use too. `None` if the driver's own count says it.
    fn free_memory(&self, _device: usize) -> Option<u64> {
        None
    }

    /// Copies at once, from memory of any placement.
    ///
    /// # Safety
    /// So many bytes are readable at `from`.
    unsafe fn read(&self, from: usize, bytes: &mut [u8]) -> Result<(), Mishap> {
        // SAFETY: as the caller promises.
        unsafe { bytes.as_mut_ptr().copy_from(from as *const u8, bytes.len()) };
        Ok(())
    }

    /// # Safety
    /// So many bytes are writable at `to`.
    unsafe fn write(&self, to: usize, bytes: &[u8]) -> Result<(), Mishap> {
        // SAFETY: as the caller promises.
        unsafe { bytes.as_ptr().copy_to(to as *mut u8, bytes.len()) };
        Ok(())
    }

    /// Drops the contents of some pages of an allocation, and makes any access to them fault.
    ///
    /// # Safety
    /// The pages are part of one live allocation, and are not used again.
    unsafe fn seal(&self, pages: Range<usize>);

    /// `None` if the engine has neither virtual memory nor memory that processes share.
    fn paging(&self) -> Option<&dyn Paging>;

    /// Compiles and links sources that have no unresolved import. `compiled` is what
    /// [`Program::binary`] gave for the same sources. The error is the build log.
    fn build(
        &self,
        device: usize,
        sources: &[Arc<Source>],
        compiled: Option<&[u8]>,
    ) -> Result<Arc<dyn Program>, String>;

    fn create_image(&self, device: usize, shape: &ImageShape) -> Result<Resource>;

    fn create_sampler(&self, device: usize, desc: &ze_sampler_desc_t) -> Result<Resource>;

    /// A lane, which one thread at a time uses.
    fn open_lane(&self) -> Result<Box<dyn Lane>, String>;

    /// Whether a [`Pipe`] takes `work` with no wait, as it must any launch. Other work goes to a lane.
    fn can_pipe(&self, _device: usize, _work: &Work) -> bool {
        false
    }

    /// An empty pipe, which is dropped once it is empty again.
    fn open_pipe(&self, _device: usize) -> Result<Box<dyn Pipe>, Mishap> {
        Err("the engine has no pipes".into())
    }

    /// The process is exiting, and whatever is below the engine must not be called again.
    fn close(&self) {}
}

/// Runs work in the order that it is started. An error loses the device.
pub trait Lane: Send {
    /// # Safety
    /// The memory that `work` names stays valid until [`Lane::finish`] returns.
    unsafe fn start(&mut self, device: usize, work: &Work) -> Result<(), Mishap>;

    /// Returns when all that was started is over.
    fn finish(&mut self) -> Result<(), Mishap>;
}

/// A queue of the device's own, which runs work in order. No call blocks. An error loses the device.
pub trait Pipe: Send {
    /// # Safety
    /// The memory that `work` names stays valid until the work is seen to be over.
    unsafe fn push(&mut self, work: &Work) -> Result<(), Mishap>;

    /// # Safety
    /// As for [`Pipe::push`]. The kernel stays alive for as long.
    unsafe fn launch(&mut self, launch: &Borrowed) -> Result<(), Mishap>;

    /// Puts a mark behind all that was pushed. The first timed one must go into an empty pipe.
    fn mark(&mut self, is_timed: bool) -> Result<(), Mishap>;

    /// Takes the oldest mark, if the device has passed it. For a timed one, gives when it did.
    fn pass_mark(&mut self) -> Result<Option<u64>, Mishap>;

    fn is_empty(&mut self) -> Result<bool, Mishap>;
}

/// Why a device cannot go on.
pub struct Mishap {
    pub text: String,
    /// Work used an address that is not its to use.
    pub is_bad_access: bool,
}

impl From<String> for Mishap {
    fn from(text: String) -> Self {
        Self {
            text,
            is_bad_access: false,
        }
    }
}

impl From<&str> for Mishap {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Compiled code for one device, with its own copy of every global.
pub trait Program: Send + Sync {
    fn kernel(&self, signature: &Signature) -> Result<(Resource, KernelTraits)>;

    fn global_address(&self, name: &str) -> Option<usize>;

    /// `name` is among the sources' [`Interface::functions`]. Intel's OpenCL runtime ends the
    /// process if it is asked for any other.
    fn function_address(&self, name: &str) -> Option<usize>;

    /// What lets a later build skip the compiler. May be empty.
    fn binary(&self) -> Vec<u8>;
}

/// The fixed facts of a root device.
#[derive(Clone)]
pub struct Traits {
    /// Says what really runs the code.
    pub name: String,
    /// Differs between any two engines whose compiled code is not interchangeable.
    pub compiler: String,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub memory: MemoryTraits,
    /// Domain, bus and device.
    pub pci_address: Option<[u32; 3]>,
    pub cache_size: usize,
    pub local_memory_size: u32,
    pub max_group_size: u32,
    /// The most items along a group's third axis.
    pub max_group_depth: u32,
    /// How many groups of one launch are sure to run at the same time.
    pub concurrent_groups: u32,
    pub sub_group_sizes: Vec<u32>,
    pub max_arguments_size: u32,
    pub printf_buffer_size: u32,
    /// For half, single and double precision; zero where there is none.
    pub float_flags: [ze_device_fp_flags_t; 3],
    pub image_limits: ImageLimits,
}

#[derive(Clone, Copy)]
pub struct MemoryTraits {
    pub name: &'static str,
    pub size: u64,
    pub clock_mhz: u32,
    pub bus_width: u32,
    /// The host and the device can use atomics on the same host memory at the same time.
    pub has_host_atomics: bool,
}

#[derive(Clone, Copy, Default)]
pub struct ImageLimits {
    /// The longest side of an image of one, two and three dimensions.
    pub sides: [u32; 3],
    pub buffer_pixels: u64,
    pub layers: u32,
    /// How many of each one kernel may take.
    pub samplers: u32,
    pub read_arguments: u32,
    pub write_arguments: u32,
}

#[derive(Clone, Copy)]
pub struct KernelTraits {
    pub local_memory_size: u32,
    pub private_memory_size: u32,
    pub max_group_size: u32,
    /// The driver suggests no larger group.
    pub usual_group_size: u32,
    pub sub_group_size: u32,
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

/// One SPIR-V input of a build.
pub struct Source {
    pub spirv: Vec<u8>,
    pub interface: Interface,
    /// In Level Zero's spelling.
    pub flags: String,
    /// Values for specialisation constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channels {
    R,
    A,
    /// One value, read in all four channels.
    Intensity,
    /// One value, read in all but alpha.
    Luminance,
    Rg,
    Ra,
    Rgba,
    Bgra,
    Argb,
    Abgr,
}

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub kind: ze_image_type_t,
    pub channels: Channels,
    pub channel_type: ze_image_format_type_t,
    pub channel_bytes: usize,
    /// In pixels. An array's layers are its last dimension, and unused dimensions are 1.
    pub extent: [usize; 3],
}

impl ImageShape {
    pub fn pixel_size(&self) -> usize {
        self.channel_bytes
            * match self.channels {
                Channels::R | Channels::A | Channels::Intensity | Channels::Luminance => 1,
                Channels::Rg | Channels::Ra => 2,
                Channels::Rgba | Channels::Bgra | Channels::Argb | Channels::Abgr => 4,
            }
    }
}
