//! Memory objects: buffers, sub-buffers and images.
//!
//! A memory object has storage on each root device of its context that has used it. That storage
//! never moves, so a kernel argument stays valid; only the contents migrate (`coherence.rs`).

pub(crate) mod bindless;
pub(crate) mod coherence;
pub(crate) mod format;
pub(crate) mod mapping;
mod native;
pub(crate) mod pitch;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::{Address, Image};

use self::coherence::{Coherence, Initial, MigrationResources};
use self::format::ImageLayout;
use self::mapping::Mapping;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::event::{Event, Waits};
use crate::pool::memory::Block;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The command may also read.
    Write,
}

/// A new buffer's contents.
pub enum HostData<'a> {
    Copy(&'a [u8]),
    /// The buffer starts with the contents of this host memory, and later mappings of the buffer
    /// use that memory.
    Use(Address),
}

pub struct Memory {
    backing: Backing,
    size: usize,
    pub(crate) mappings: Mutex<Vec<Mapping>>,
    pub(crate) migration_resources: Mutex<MigrationResources>,
    /// The flags that the object was created with. The core only stores them for the front end.
    pub flags: OnceLock<u32>,
    context: Ref<Context>,
}

object!(Memory, "memory object");

enum Backing {
    Own(RootMemory),
    Part { parent: Ref<Memory>, origin: usize },
}

struct RootMemory {
    /// One for each root device of the context, allocated when it is first needed.
    storage: Box<[OnceLock<Storage>]>,
    coherence: Mutex<Coherence>,
    /// Whether every device has the latest contents, and always will.
    needs_no_migration: AtomicBool,
    layout: Option<ImageLayout>,
    host: Option<Address>,
    imported: Option<Imported>,
    exported: AtomicBool,
    /// A bindless image stays on its device, since kernels use it unseen.
    is_bindless: bool,
}

/// The storage that came from a native handle.
struct Imported {
    is_borrowed: bool,
    /// The index of its device among the context's root devices, once that is known.
    root: OnceLock<usize>,
    /// An image whose device is not known yet.
    unused_image: Mutex<Option<Image>>,
}

enum Storage {
    Block(Block),
    Native(Address),
    Image(Image),
}

impl Storage {
    /// Returns the value of a kernel argument: an address, or an image's handle.
    fn native(&self) -> usize {
        match self {
            Self::Block(block) => block.address().get(),
            Self::Native(address) => address.get(),
            Self::Image(image) => image.native(),
        }
    }
}

impl RootMemory {
    fn new(context: &Context, layout: Option<ImageLayout>, initial: Option<Initial>) -> Self {
        let root_devices = context.root_devices().len();
        Self {
            storage: (0..root_devices).map(|_| OnceLock::new()).collect(),
            needs_no_migration: AtomicBool::new(root_devices == 1 && initial.is_none()),
            coherence: Mutex::new(Coherence::new(root_devices, initial)),
            layout,
            host: None,
            imported: None,
            exported: AtomicBool::new(false),
            is_bindless: false,
        }
    }
}

impl Memory {
    fn wrap(context: Ref<Context>, size: usize, backing: Backing) -> Ref<Self> {
        Ref::new(Self {
            backing,
            size,
            mappings: Mutex::default(),
            migration_resources: Mutex::default(),
            flags: OnceLock::new(),
            context,
        })
    }

    /// If the context has one root device, the storage is allocated now, so that a lack of memory
    /// fails this call.
    fn create(context: Ref<Context>, size: usize, root_memory: RootMemory) -> Result<Ref<Self>> {
        let this = Self::wrap(context, size, Backing::Own(root_memory));
        if let [only] = this.context.root_devices() {
            Context::retry_on_oom(|| Self::storage_on(&this, only).map(drop))?;
        }
        Ok(this)
    }

    /// Creates a buffer. `data` is copied to a device when a command first uses the buffer there.
    pub fn buffer(context: Ref<Context>, size: usize, data: Option<HostData>) -> Result<Ref<Self>> {
        // A buffer may move to any of the devices, but it is enough that one allows its size.
        (context
            .root_devices()
            .iter()
            .map(|device| device.check_allocation(size)))
        .reduce(Result::or)
        .transpose()?;
        let most = context
            .root_devices()
            .iter()
            .map(|device| device.max_buffer())
            .max()
            .unwrap_or(0);
        ensure!(
            size > 0 && size as u64 <= most,
            InvalidBufferSize,
            "a buffer has 1 to {most} bytes, not {size}"
        );
        let (initial, host) = match data {
            None => (None, None),
            Some(HostData::Use(address)) => (Some(Initial::Borrowed(address)), Some(address)),
            Some(HostData::Copy(bytes)) => {
                let mut block = Context::retry_on_oom(|| context.host_block(size))?;
                block.write(0, bytes);
                (Some(Initial::Staged(Arc::new(block))), None)
            }
        };
        let root_memory = RootMemory {
            host,
            ..RootMemory::new(&context, None, initial)
        };
        Self::create(context, size, root_memory)
    }

    /// `data` is the pixels with their pitches, as [`ImageLayout::host_span`] measures them.
    pub fn image(
        context: Ref<Context>,
        layout: ImageLayout,
        data: Option<(&[u8], [usize; 2])>,
    ) -> Result<Ref<Self>> {
        let mut devices = context
            .root_devices()
            .iter()
            .filter(|device| device.has_images())
            .peekable();
        ensure!(
            devices.peek().is_some(),
            Unsupported,
            "no device of the context has images"
        );
        ensure!(
            devices.any(|device| layout.fits(device)),
            InvalidImageSize,
            "no device takes an image of {:?}",
            layout.extent
        );
        let size = layout.host_span([0; 2])?;
        let mut initial = None;
        if let Some((bytes, pitch)) = data {
            let mut block = Context::retry_on_oom(|| context.host_block(size))?;
            let [row, slice] = layout.host_pitch(pitch, layout.extent)?;
            let (width, rows) = (
                layout.extent[0] * layout.format.pixel_size(),
                layout.extent[1],
            );
            for index in 0..size / width {
                block.write(
                    index * width,
                    &bytes[index % rows * row + index / rows * slice..][..width],
                );
            }
            initial = Some(Initial::Staged(Arc::new(block)));
        }
        let root_memory = RootMemory::new(&context, Some(layout), initial);
        Self::create(context, size, root_memory)
    }

    pub fn sub_buffer(parent: Ref<Self>, origin: usize, size: usize) -> Result<Ref<Self>> {
        let parent_size = parent.buffer_size()?;
        ensure!(
            matches!(parent.backing, Backing::Own(_)),
            InvalidMemory,
            "a sub-buffer cannot be divided again"
        );
        ensure!(size > 0, InvalidBufferSize, "a sub-buffer cannot be empty");
        ensure!(
            origin <= parent_size && size <= parent_size - origin,
            InvalidSize,
            "{size} bytes at {origin} are no part of a buffer of {parent_size}"
        );
        Ok(Self::wrap(
            parent.context.clone(),
            size,
            Backing::Part { parent, origin },
        ))
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn buffer_size(&self) -> Result<usize> {
        ensure!(
            self.root_memory().layout.is_none(),
            InvalidMemory,
            "this is an image, not a buffer"
        );
        Ok(self.size)
    }

    pub fn layout(&self) -> Result<&ImageLayout> {
        self.root_memory()
            .layout
            .as_ref()
            .ok_or_else(|| error!(InvalidMemory, "this is a buffer, not an image"))
    }

    /// Returns the object that has the storage, and the offset at which this one starts in it.
    #[inline]
    pub(crate) fn root_buffer(this: &Ref<Self>) -> (&Ref<Self>, usize) {
        match &this.backing {
            Backing::Own(_) => (this, 0),
            Backing::Part { parent, origin } => (parent, *origin),
        }
    }

    #[inline]
    fn root_memory(&self) -> &RootMemory {
        match &self.backing {
            Backing::Own(root_memory) => root_memory,
            Backing::Part { parent, .. } => parent.root_memory(),
        }
    }

    #[inline]
    pub(crate) fn needs_no_migration(&self) -> bool {
        self.root_memory().needs_no_migration.load(Acquire)
    }

    /// Returns the host pointer that the buffer was created with, if its mappings use one.
    pub(crate) fn host_pointer(&self) -> Option<Address> {
        self.root_memory().host
    }

    /// Makes the copy on `device` valid. If it is not, this calls `migrate` with the destination
    /// device, a device that has a valid copy, the initial contents, and the events to wait for.
    /// Returns the event of the latest migration to `device`, unless that is known to have
    /// completed.
    pub(crate) fn make_valid_on(
        &self,
        device: &Device,
        migrate: impl FnOnce(
            &Ref<Device>,
            Option<&Ref<Device>>,
            Option<&Initial>,
            Waits,
        ) -> Result<Option<Ref<Event>>>,
    ) -> Result<Option<Ref<Event>>> {
        let (devices, index) = (
            self.context.root_devices(),
            self.context.root_index(device)?,
        );
        let root_memory = self.root_memory();
        let event = (root_memory.coherence.lock()).make_valid(index, |from, initial, waits| {
            migrate(
                &devices[index],
                from.map(|from| &devices[from]),
                initial,
                waits,
            )
        })?;
        if event.is_none() && devices.len() == 1 {
            root_memory.needs_no_migration.store(true, Release);
        }
        Ok(event)
    }

    /// Records that `device` has the only valid copy once `writer` has completed.
    pub(crate) fn note_write(&self, device: &Device, writer: Option<&Ref<Event>>) {
        if let Ok(index) = self.context.root_index(device) {
            self.root_memory()
                .coherence
                .lock()
                .note_write(index, writer);
        }
    }

    /// Returns a device that has a valid copy, or else the context's first root device.
    pub(crate) fn device_with_contents(&self) -> &Ref<Device> {
        &self.context.root_devices()[self
            .root_memory()
            .coherence
            .lock()
            .first_valid()
            .unwrap_or(0)]
    }

    fn storage_on<'a>(this: &'a Ref<Self>, device: &Device) -> Result<&'a Storage> {
        let (context, root_memory) = (&this.context, this.root_memory());
        let root = context.root_index(device)?;
        if let Some(storage) = root_memory.storage[root].get() {
            return Ok(storage);
        }
        ensure!(
            !root_memory.is_bindless,
            InvalidDevice,
            "the image is on another device"
        );
        let device = &context.root_devices()[root];
        if let Some(imported) = &root_memory.imported {
            // The lock makes another thread wait until the image has its device.
            let mut unused = imported.unused_image.lock();
            if let Some(image) = unused.take() {
                imported.root.get_or_init(|| root);
                root_memory.storage[root].get_or_init(|| Storage::Image(image));
            }
            if let Some(storage) = root_memory.storage[root].get() {
                return Ok(storage);
            }
        }
        let storage = match &root_memory.layout {
            None => Storage::Block(context.device_block(device, Self::root_buffer(this).0.size)?),
            Some(layout) => Storage::Image(Context::retry_after_trim(|| {
                Ok(Image::new(
                    &context.raw,
                    device.raw,
                    layout.desc_on(device)?,
                )?)
            })?),
        };
        Ok(root_memory.storage[root].get_or_init(|| storage))
    }

    /// Returns the value of a kernel argument on `device` for this object. It never changes.
    pub(crate) fn native_on(this: &Ref<Self>, device: &Device) -> Result<usize> {
        Ok(Self::storage_on(this, device)?
            .native()
            .wrapping_add(Self::root_buffer(this).1))
    }

    pub(crate) fn address_on(this: &Ref<Self>, device: &Device) -> Result<Address> {
        let base = match Self::storage_on(this, device)? {
            Storage::Block(block) => block.address(),
            Storage::Native(address) => *address,
            Storage::Image(_) => {
                return Err(error!(InvalidMemory, "this is an image, not a buffer"));
            }
        };
        Ok(base.plus(Self::root_buffer(this).1))
    }

    pub(crate) fn image_on<'a>(this: &'a Ref<Self>, device: &Device) -> Result<&'a Image> {
        match Self::storage_on(this, device)? {
            Storage::Image(image) => Ok(image),
            _ => Err(error!(InvalidMemory, "this is a buffer, not an image")),
        }
    }
}
