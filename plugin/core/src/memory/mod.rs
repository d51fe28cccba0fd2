//! Memory objects: buffers, sub-buffers and images.

pub(crate) mod coherence;
mod format;
pub(crate) mod mapping;
mod native;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::Image;

use self::coherence::{Coherence, Initial};
pub use self::format::{ChannelOrder, ChannelType, ImageFormat, ImageLayout, ImageShape};
use self::mapping::Mapping;
use self::native::Imported;
use crate::usm::Block;
use crate::{Address, Context, Device, Event, Result, Waits};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading too, perhaps.
    Write,
}

/// A new buffer's contents.
pub enum HostData<'a> {
    Copy(&'a [u8]),
    /// The caller leaves this memory to the buffer, whose maps then land in it.
    Use(Address),
}

pub struct Memory {
    backing: Backing,
    size: usize,
    pub(crate) mappings: Mutex<Vec<Mapping>>,
    /// The front end's own, only reported back.
    pub flags: OnceLock<u32>,
    context: Ref<Context>,
}

object!(Memory, "memory object", Memory::on_last_release);

enum Backing {
    Own(Contents),
    Part { parent: Ref<Memory>, origin: usize },
}

struct Contents {
    /// One for each home of the context, made when first needed.
    storage: Box<[OnceLock<Storage>]>,
    coherence: Mutex<Coherence>,
    /// Every device finds the contents in place, now and from now on.
    settled: AtomicBool,
    layout: Option<ImageLayout>,
    host: Option<Address>,
    imported: Option<Imported>,
    exported: AtomicBool,
}

enum Storage {
    Block(Block),
    Foreign(Address),
    Image(Image),
}

impl Storage {
    /// What a kernel is given: an address, or an image's handle.
    fn native(&self) -> usize {
        match self {
            Self::Block(block) => block.address().get(),
            Self::Foreign(address) => address.get(),
            Self::Image(image) => image.native(),
        }
    }
}

impl Contents {
    fn new(context: &Context, layout: Option<ImageLayout>, initial: Option<Initial>) -> Self {
        let homes = context.homes().len();
        Self {
            storage: (0..homes).map(|_| OnceLock::new()).collect(),
            settled: AtomicBool::new(homes == 1 && initial.is_none()),
            coherence: Mutex::new(Coherence::new(homes, initial)),
            layout,
            host: None,
            imported: None,
            exported: AtomicBool::new(false),
        }
    }
}

impl Memory {
    fn wrap(context: Ref<Context>, size: usize, backing: Backing) -> Ref<Self> {
        Ref::new(Self {
            backing,
            size,
            mappings: Mutex::default(),
            flags: OnceLock::new(),
            context,
        })
    }

    /// With one device the storage is made now, so that a lack of it shows here.
    fn create(context: Ref<Context>, size: usize, contents: Contents) -> Result<Ref<Self>> {
        let this = Self::wrap(context, size, Backing::Own(contents));
        if let [only] = this.context.homes() {
            Context::with_room(|| Self::storage_on(&this, only).map(drop))?;
        }
        Ok(this)
    }

    /// Data is not sent yet: the first command that uses the buffer waits for that.
    pub fn buffer(context: Ref<Context>, size: usize, data: Option<HostData>) -> Result<Ref<Self>> {
        // A buffer may move to any of the devices, but it is enough that one allows its size.
        (context
            .homes()
            .iter()
            .map(|device| device.check_allocation(size)))
        .reduce(Result::or)
        .transpose()?;
        let most = context
            .homes()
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
                let block = Context::with_room(|| context.host_block(size))?;
                block.write(0, bytes);
                (Some(Initial::Staged(Arc::new(block))), None)
            }
        };
        let contents = Contents {
            host,
            ..Contents::new(&context, None, initial)
        };
        Self::create(context, size, contents)
    }

    /// `data` is the pixels with their pitches, as [`ImageLayout::host_span`] measures them.
    pub fn image(
        context: Ref<Context>,
        layout: ImageLayout,
        data: Option<(&[u8], [usize; 2])>,
    ) -> Result<Ref<Self>> {
        let mut devices = context
            .homes()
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
            let block = Context::with_room(|| context.host_block(size))?;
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
        let contents = Contents::new(&context, Some(layout), initial);
        Self::create(context, size, contents)
    }

    pub fn sub_buffer(parent: Ref<Self>, origin: usize, size: usize) -> Result<Ref<Self>> {
        let whole = parent.buffer_size()?;
        ensure!(
            matches!(parent.backing, Backing::Own(_)),
            InvalidMemory,
            "a sub-buffer cannot be divided again"
        );
        ensure!(size > 0, InvalidBufferSize, "a sub-buffer cannot be empty");
        ensure!(
            origin <= whole && size <= whole - origin,
            InvalidSize,
            "{size} bytes at {origin} are no part of a buffer of {whole}"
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
            self.contents().layout.is_none(),
            InvalidMemory,
            "this is an image, not a buffer"
        );
        Ok(self.size)
    }

    pub fn layout(&self) -> Result<&ImageLayout> {
        self.contents()
            .layout
            .as_ref()
            .ok_or_else(|| error!(InvalidMemory, "this is a buffer, not an image"))
    }

    /// The object that has the storage, and where in it this one starts.
    #[inline]
    pub(crate) fn whole(this: &Ref<Self>) -> (&Ref<Self>, usize) {
        match &this.backing {
            Backing::Own(_) => (this, 0),
            Backing::Part { parent, origin } => (parent, *origin),
        }
    }

    #[inline]
    fn contents(&self) -> &Contents {
        match &self.backing {
            Backing::Own(contents) => contents,
            Backing::Part { parent, .. } => parent.contents(),
        }
    }

    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.contents().settled.load(Acquire)
    }

    /// The caller's memory in which maps of the buffer land, if it gave some.
    pub(crate) fn host_pointer(&self) -> Option<Address> {
        self.contents().host
    }

    /// Calls `migrate` if `device` has no valid copy, with the device that needs one, a device that
    /// has one, the initial contents, and the events to wait for. Returns the event of a move into
    /// the device's copy, unless that is known to have completed.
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
        let (devices, index) = (self.context.homes(), self.context.home_of(device)?);
        let contents = self.contents();
        let event = (contents.coherence.lock()).make_valid(index, |from, initial, waits| {
            migrate(
                &devices[index],
                from.map(|from| &devices[from]),
                initial,
                waits,
            )
        })?;
        if event.is_none() && devices.len() == 1 {
            contents.settled.store(true, Release);
        }
        Ok(event)
    }

    /// Records that `device` has the only valid copy once `writer` has completed.
    pub(crate) fn note_write(&self, device: &Device, writer: Option<&Ref<Event>>) {
        if let Ok(index) = self.context.home_of(device) {
            self.contents().coherence.lock().note_write(index, writer);
        }
    }

    /// A device that has a valid copy, or else the context's first.
    pub(crate) fn device_with_contents(&self) -> &Ref<Device> {
        &self.context.homes()[self.contents().coherence.lock().first_valid().unwrap_or(0)]
    }

    fn storage_on<'a>(this: &'a Ref<Self>, device: &Device) -> Result<&'a Storage> {
        let (context, contents) = (&this.context, this.contents());
        let home = context.home_of(device)?;
        if let Some(storage) = contents.storage[home].get() {
            return Ok(storage);
        }
        let device = &context.homes()[home];
        let storage = match &contents.layout {
            None => Storage::Block(context.device_block(device, Self::whole(this).0.size)?),
            Some(layout) => {
                Storage::Image(Context::with_spare_room(|| layout.create(context, device))?)
            }
        };
        Ok(contents.storage[home].get_or_init(|| storage))
    }

    /// What a kernel on `device` is given for this object. It never changes.
    pub(crate) fn native_on(this: &Ref<Self>, device: &Device) -> Result<usize> {
        Ok(Self::storage_on(this, device)?
            .native()
            .wrapping_add(Self::whole(this).1))
    }

    pub(crate) fn address_on(this: &Ref<Self>, device: &Device) -> Result<Address> {
        let base = match Self::storage_on(this, device)? {
            Storage::Block(block) => block.address(),
            Storage::Foreign(address) => *address,
            Storage::Image(_) => {
                return Err(error!(InvalidMemory, "this is an image, not a buffer"));
            }
        };
        Ok(base.plus(Self::whole(this).1))
    }

    pub(crate) fn image_on<'a>(this: &'a Ref<Self>, device: &Device) -> Result<&'a Image> {
        match Self::storage_on(this, device)? {
            Storage::Image(image) => Ok(image),
            _ => Err(error!(InvalidMemory, "this is a buffer, not an image")),
        }
    }
}
