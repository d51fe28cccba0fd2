//! Samplers. Each has a Level Zero sampler for every root device of its context that has images.

use zepi_handles::{Ref, object};
use zepi_loader::{Native, SamplerDesc as SamplerOptions};

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::native_handle_map::NativeHandleMap;

pub struct Sampler {
    /// One entry for each root device of the context. It is `None` if that device has no sampler.
    raw: Vec<Option<zepi_loader::Sampler>>,
    /// Level Zero has no query for a sampler's options, so those of an imported one may be unknown.
    options: Option<SamplerOptions>,
    borrowed: bool,
    context: Ref<Context>,
}

object!(Sampler, "sampler");

static NATIVE_HANDLES: NativeHandleMap<Sampler> = NativeHandleMap::new();

fn no_images() -> crate::error::Error {
    error!(Unsupported, "no device of the context has images")
}

impl Sampler {
    pub fn new(context: Ref<Context>, options: SamplerOptions) -> Result<Ref<Self>> {
        let create = |device: &Ref<Device>| {
            let make = || zepi_loader::Sampler::new(&context.raw, device.raw, options);
            device.has_images().then(make).transpose()
        };
        let raw: Vec<_> = context
            .root_devices()
            .iter()
            .map(create)
            .collect::<Result<_, _>>()?;
        if raw.iter().all(Option::is_none) {
            return Err(no_images());
        }
        Ok(Ref::new(Self {
            raw,
            options: Some(options),
            borrowed: false,
            context,
        }))
    }

    /// Wraps `native`, which is assumed to be on the context's first device that has images.
    pub fn import(
        context: Ref<Context>,
        native: Native<zepi_loader::Sampler>,
    ) -> Result<Ref<Self>> {
        let root_devices = context.root_devices();
        let root = root_devices
            .iter()
            .position(|device| device.has_images())
            .ok_or_else(no_images)?;
        let (borrowed, ours) = (native.is_borrowed(), NATIVE_HANDLES.find(native.handle()));
        let mut raw = Vec::from_iter(root_devices.iter().map(|_| None));
        raw[root] = Some(zepi_loader::Sampler::adopt(&context.raw, native));
        Ok(Ref::new(Self {
            raw,
            options: ours.and_then(|ours| ours.options),
            borrowed,
            context,
        }))
    }

    /// Returns the native handle on the context's first device that has images.
    pub fn export(this: &Ref<Self>) -> Result<usize> {
        let raw = this.raw.iter().flatten().next().ok_or_else(no_images)?;
        Ok(NATIVE_HANDLES.insert(raw.native(), this))
    }

    /// If the native handle is borrowed, this waits for the commands that use the sampler, since
    /// its owner may destroy it next.
    pub fn on_last_release(this: &Ref<Self>) {
        (this.context).on_last_release_of(this, this.borrowed);
    }

    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    pub fn options(&self) -> Result<SamplerOptions> {
        self.options.ok_or_else(|| {
            error!(
                UnknownQuery,
                "Level Zero does not describe an imported sampler"
            )
        })
    }

    pub(crate) fn native_on(&self, device: &Device) -> Result<usize> {
        let raw = self.raw[self.context.root_index(device)?].as_ref();
        raw.map(zepi_loader::Sampler::native)
            .ok_or_else(|| error!(Unsupported, "the sampler is not on this device"))
    }
}
