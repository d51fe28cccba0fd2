//! Imports and exports the native handles of memory objects, and frees imported storage.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{Allocation, Image, MemoryKind, Native};

use super::format::ImageLayout;
use super::{Backing, Imported, Memory, RootMemory, Storage};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, report};

impl Memory {
    /// Creates a buffer over USM, from `native` to the end of its allocation.
    pub fn import_buffer(context: Ref<Context>, native: Native<Allocation>) -> Result<Ref<Self>> {
        let (address, is_borrowed) = (native.address(), native.is_borrowed());
        let found = context.usm_info(address)?.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} is in no allocation of the context",
                address.get()
            )
        })?;
        ensure!(
            is_borrowed || found.base == address,
            InvalidValue,
            "only a whole allocation can be transferred"
        );
        let size = found.size - (address.get() - found.base.get());
        let owner = found.device.filter(|_| found.kind == MemoryKind::Device);
        let root = owner.map_or(Ok(0), |owner| context.root_index(owner))?;
        let mut root_memory = RootMemory::new(&context, None, None);
        root_memory.imported = Some(Imported {
            is_borrowed,
            root: root.into(),
            unused_image: Mutex::new(None),
        });
        root_memory.storage[root] = Storage::Native(address).into();
        root_memory.coherence.get_mut().note_write(root, None);
        if owner.is_none() {
            // Every device can access host and shared memory, so the buffer never migrates.
            root_memory
                .storage
                .iter_mut()
                .for_each(|storage| *storage = Storage::Native(address).into());
            *root_memory.needs_no_migration.get_mut() = true;
        }
        Ok(Self::wrap(context, size, Backing::Own(root_memory)))
    }

    /// Level Zero does not say which device has an image, so it is taken to be the one that first
    /// uses it.
    pub fn import_image(
        context: Ref<Context>,
        layout: ImageLayout,
        native: Native<Image>,
    ) -> Result<Ref<Self>> {
        ensure!(
            context.root_devices().iter().any(|it| layout.fits(it)),
            InvalidImageSize,
            "no device takes an image of {:?}",
            layout.extent
        );
        let size = layout.host_span([0; 2])?;
        let mut root_memory = RootMemory::new(&context, Some(layout), None);
        root_memory.imported = Some(Imported {
            is_borrowed: native.is_borrowed(),
            root: OnceLock::new(),
            unused_image: Mutex::new(Some(Image::adopt(&context.raw, native))),
        });
        Ok(Self::wrap(context, size, Backing::Own(root_memory)))
    }

    /// Marks the storage on `device` as exported, and returns its address or image handle.
    pub(crate) fn mark_exported(this: &Ref<Self>, device: &Device) -> Result<usize> {
        if let Storage::Block(block) = Self::storage_on(this, device)? {
            this.root_memory().exported.store(true, Relaxed);
            this.context.memory.set_exported(block, true);
        }
        Self::native_on(this, device)
    }

    /// If the object was created from a borrowed native handle, returns the device that has that
    /// storage.
    pub(crate) fn device_of_borrowed_storage(&self) -> Option<&Ref<Device>> {
        let imported = (self.root_memory().imported.as_ref()).filter(|it| it.is_borrowed)?;
        Some(&self.context.root_devices()[*imported.root.get()?])
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Backing::Own(root_memory) = &self.backing else {
            return;
        };
        if let Some(imported) = root_memory.imported.as_ref().filter(|it| !it.is_borrowed)
            && let Some(root) = imported.root.get()
            && let Some(Storage::Native(address)) = root_memory.storage[*root].get()
        {
            report(self.context.free(*address));
        }
        for storage in root_memory
            .storage
            .iter()
            .filter(|_| root_memory.exported.load(Relaxed))
        {
            if let Some(Storage::Block(block)) = storage.get() {
                self.context.memory.set_exported(block, false);
            }
        }
    }
}
