//! Samplers.

use zepi_handles::{Ref, object};
use zepi_loader::sys::{ze_sampler_address_mode_t, ze_sampler_filter_mode_t};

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
    options: SamplerOptions,
    context: Ref<Context>,
}

object!(Sampler, "sampler", |this: &Ref<Sampler>| this
    .context
    .see_out(this, false));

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
        ensure!(
            raw.iter().any(Option::is_some),
            Unsupported,
            "no device of the context has images"
        );
        Ok(Ref::new(Self {
            raw,
            options,
            context,
        }))
    }

    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    pub fn options(&self) -> SamplerOptions {
        self.options
    }

    pub(crate) fn native_on(&self, device: &Device) -> Result<usize> {
        let raw = self.raw[self.context.home_of(device)?].as_ref();
        raw.map(zepi_loader::Sampler::native)
            .ok_or_else(|| error!(Unsupported, "the device has no images"))
    }
}
