//! Bindless images, which a kernel reaches through a number among its data and not as an argument.
//!
//! An image's memory is a memory object. A *handle* is the number of a view of that memory, or of
//! USM. Invariant: a handle retains its memory. Like USM, a destroyed handle stays valid until the
//! commands that were submitted during its life have completed.

use zepi_handles::Ref;
use zepi_loader::{Address, Image, ImageSource, SamplerDesc, Sharing};

use super::format::ImageLayout;
use super::{Backing, Memory, RootMemory, Storage};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::pool::deferred_free::DeferredFree;
use crate::usm::external::ExternalMemory;

/// The pixels that a handle is for.
pub enum ImageMemory {
    Opaque(Ref<Memory>),
    Usm(Address),
}

impl ImageMemory {
    /// Callers pass either kind as one word.
    pub fn of(word: usize) -> Self {
        let usm = || Self::Usm(Address::new(word as _));
        Ref::from_handle(word).map_or_else(usm, Self::Opaque)
    }
}

fn check_device(context: &Context, device: &Device) -> Result<usize> {
    ensure!(
        device.has_bindless_images(),
        Unsupported,
        "the device has no bindless images"
    );
    context.root_index(device)
}

impl Memory {
    #[allow(unsafe_code)]
    pub fn bindless_image(
        context: Ref<Context>,
        device: &Device,
        layout: ImageLayout,
        external: Option<&ExternalMemory>,
    ) -> Result<Ref<Self>> {
        let (root, desc) = (check_device(&context, device)?, layout.desc_on(device)?);
        let source = ImageSource::Own(external.map_or(Sharing::None, ExternalMemory::sharing));
        // SAFETY: the source names no other image or memory.
        let create =
            || Ok(unsafe { Image::bindless(&context.raw, device.raw, desc, source, None) }?);
        let image = Context::retry_on_oom(|| Context::retry_after_trim(create))?;
        let mut root_memory = RootMemory::new(&context, Some(layout), None);
        root_memory.storage[root] = Storage::Image(image).into();
        root_memory.is_bindless = true;
        *root_memory.needs_no_migration.get_mut() = true;
        let size = layout.host_span([0; 2])?;
        Ok(Self::wrap(context, size, Backing::Own(root_memory)))
    }
}

impl Context {
    /// Returns the pitch in bytes of the rows of an image in USM. `width` is in bytes.
    pub fn image_pitch(
        &self,
        device: &Device,
        width: usize,
        height: usize,
        pixel: usize,
    ) -> Result<usize> {
        check_device(self, device)?;
        ensure!(
            (1..=16).contains(&pixel) && width >= pixel && height > 0,
            InvalidUsmSize,
            "{height} rows of {width} bytes are no image with pixels of {pixel}"
        );
        let extent = [width.div_ceil(pixel), height];
        Ok(self.raw.image_pitch(device.raw, extent, pixel as u32)?)
    }

    #[allow(unsafe_code)]
    pub fn create_image_handle(
        this: &Ref<Self>,
        device: &Ref<Device>,
        memory: ImageMemory,
        layout: ImageLayout,
        sampler: Option<SamplerDesc>,
    ) -> Result<u64> {
        check_device(this, device)?;
        let desc = layout.desc_on(device)?;
        let (source, block) = match &memory {
            ImageMemory::Opaque(image) => {
                Self::check_same(this, image.context(), "image")?;
                (ImageSource::View(Memory::image_on(image, device)?), None)
            }
            ImageMemory::Usm(start) => {
                ensure!(
                    this.usm_info(*start)?.is_some(),
                    InvalidValue,
                    "{:#x} is neither the memory of an image nor USM",
                    start.get()
                );
                (ImageSource::Pitched(*start), this.memory.share(*start))
            }
        };
        // SAFETY: the view is kept with its memory below, and dropped first. USM that is not the
        // pool's is the caller's to keep.
        let view = unsafe { Image::bindless(&this.raw, device.raw, desc, source, sampler) }?;
        let handle = view.device_offset()?;
        let kept = DeferredFree::Other(Box::new((view, memory, block)));
        let entry = (kept, this.next_allocation_serial());
        (this.image_handles.lock()).insert((device.handle(), handle), entry);
        Ok(handle)
    }

    /// Returns at once, like a free.
    pub fn destroy_image_handle(&self, device: &Ref<Device>, handle: u64) -> Result<()> {
        let found = self.image_handles.lock().remove(&(device.handle(), handle));
        let (kept, serial) =
            found.ok_or_else(|| error!(InvalidValue, "{handle:#x} is no live image handle"))?;
        self.defer_free(serial, kept);
        Ok(())
    }
}
