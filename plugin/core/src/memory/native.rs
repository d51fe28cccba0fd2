//! Memory objects made from native handles, handing those out, and the end of an object's life.

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_loader::{Image, Native};

use super::{Backing, Contents, ImageLayout, Memory, Storage};
use crate::error::report;
use crate::{Context, Device, MemoryKind, Result};

pub(super) struct Imported {
    native: Native,
    /// Whose storage it is.
    home: usize,
}

impl Contents {
    fn import(
        context: &Context,
        layout: Option<ImageLayout>,
        native: Native,
        home: usize,
        storage: Storage,
    ) -> Self {
        let mut contents = Self {
            imported: Some(Imported { native, home }),
            ..Self::new(context, layout, None)
        };
        contents.storage[home] = storage.into();
        contents.coherence.get_mut().note_write(home, None);
        contents
    }
}

impl Memory {
    /// A buffer over USM, from `native` to the end of its allocation.
    pub fn import_buffer(context: Ref<Context>, native: Native) -> Result<Ref<Self>> {
        let address = native.address();
        let found = context.usm_info(address)?.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} is in no allocation of the context",
                address.get()
            )
        })?;
        ensure!(
            native.is_borrowed() || found.base == address,
            InvalidValue,
            "only a whole allocation can be transferred"
        );
        let size = found.size - (address.get() - found.base.get());
        let owner = found.device.filter(|_| found.kind == MemoryKind::Device);
        let home = owner.map_or(Ok(0), |owner| context.home_of(owner))?;
        let mut contents =
            Contents::import(&context, None, native, home, Storage::Foreign(address));
        if owner.is_none() {
            // Every device reaches host and shared memory where it is.
            contents
                .storage
                .iter_mut()
                .for_each(|storage| *storage = Storage::Foreign(address).into());
            *contents.settled.get_mut() = true;
        }
        Ok(Self::wrap(context, size, Backing::Own(contents)))
    }

    /// Level Zero does not say which device has an image, so it is taken to be the context's first.
    pub fn import_image(
        context: Ref<Context>,
        layout: ImageLayout,
        native: Native,
    ) -> Result<Ref<Self>> {
        ensure!(
            layout.fits(&context.homes()[0]),
            InvalidImageSize,
            "the device takes no image of {:?}",
            layout.extent
        );
        let size = layout.host_span([0; 2])?;
        let contents = Contents::import(
            &context,
            Some(layout),
            native,
            0,
            Storage::Image(Image::adopt(&context.raw, native)),
        );
        Ok(Self::wrap(context, size, Backing::Own(contents)))
    }

    /// Returns the address or image handle on `device`, which the caller is about to be given.
    pub(crate) fn mark_exported(this: &Ref<Self>, device: &Device) -> Result<usize> {
        if let Storage::Block(block) = Self::storage_on(this, device)? {
            this.contents().exported.store(true, Relaxed);
            this.context.usm.pool.set_viewed(block, true);
        }
        Self::native_on(this, device)
    }

    /// If the object was made over a borrowed native handle, the device that has that storage.
    pub(crate) fn device_of_borrowed_storage(&self) -> Option<&Ref<Device>> {
        let imported = self.contents().imported.as_ref()?;
        (imported.native.is_borrowed()).then(|| &self.context.homes()[imported.home])
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Backing::Own(contents) = &self.backing else {
            return;
        };
        if let Some(Imported { native, .. }) = contents.imported
            && !native.is_borrowed()
            && contents.layout.is_none()
        {
            report(self.context.free(native.address()));
        }
        for storage in contents
            .storage
            .iter()
            .filter(|_| contents.exported.load(Relaxed))
        {
            if let Some(Storage::Block(block)) = storage.get() {
                self.context.usm.pool.set_viewed(block, false);
            }
        }
    }
}
