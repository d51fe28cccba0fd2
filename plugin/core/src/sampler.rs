//! Samplers.

use zepi_handles::{Ref, object};
use zepi_loader::Native;
use zepi_loader::sys::{ze_sampler_address_mode_t, ze_sampler_filter_mode_t};

use crate::exported::Exported;
use crate::{Context, Device, Result};

#[derive(Debug, Clone, Copy)]
pub struct SamplerOptions {
    pub normalized: bool,
    pub addressing: ze_sampler_address_mode_t,
    pub filter: ze_sampler_filter_mode_t,
}

pub struct Sampler {
    /// One for each home of the context that has images.
    raw: Vec<Option<zepi_loader::Sampler>>,
    /// Level Zero does not describe a sampler, so those of an imported one may be unknown.
    options: Option<SamplerOptions>,
    borrowed: bool,
    context: Ref<Context>,
}

object!(Sampler, "sampler", |this: &Ref<Sampler>| this
    .context
    .on_last_release_of(this, this.borrowed));

static EXPORTED: Exported<Sampler> = Exported::new();

fn no_images() -> crate::Error {
    error!(Unsupported, "no device of the context has images")
}

impl Sampler {
    pub fn new(context: Ref<Context>, options: SamplerOptions) -> Result<Ref<Self>> {
        let create = |device: &Ref<Device>| {
            let make = || {
                zepi_loader::Sampler::new(
                    &context.raw,
                    device.raw,
                    options.addressing,
                    options.filter,
                    options.normalized,
                )
            };
            device.has_images().then(make).transpose()
        };
        let raw: Vec<_> = context
            .homes()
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

    /// `native` is taken to be on the context's first device that has images.
    pub fn import(context: Ref<Context>, native: Native) -> Result<Ref<Self>> {
        let homes = context.homes();
        let home = homes
            .iter()
            .position(|device| device.has_images())
            .ok_or_else(no_images)?;
        let adopt =
            |index| (index == home).then(|| zepi_loader::Sampler::adopt(&context.raw, native));
        Ok(Ref::new(Self {
            raw: (0..homes.len()).map(adopt).collect(),
            options: EXPORTED.find(native.handle()).and_then(|ours| ours.options),
            borrowed: native.is_borrowed(),
            context,
        }))
    }

    /// The sampler of the context's first device that has images.
    pub fn export(this: &Ref<Self>) -> Result<usize> {
        let raw = this.raw.iter().flatten().next().ok_or_else(no_images)?;
        Ok(EXPORTED.note(raw.native(), this))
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
        let raw = self.raw[self.context.home_of(device)?].as_ref();
        raw.map(zepi_loader::Sampler::native)
            .ok_or_else(|| error!(Unsupported, "the sampler is not on this device"))
    }
}
