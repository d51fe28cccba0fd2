//! PI's entry points that create and query samplers.

use zepi_core::ze::*;

use crate::prelude::*;

const ADDRESSING: [(u64, ze_sampler_address_mode_t); 5] = [
    (
        PI_SAMPLER_ADDRESSING_MODE_NONE.0 as u64,
        ZE_SAMPLER_ADDRESS_MODE_NONE,
    ),
    (
        PI_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE.0 as u64,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP,
    ),
    (
        PI_SAMPLER_ADDRESSING_MODE_CLAMP.0 as u64,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
    ),
    (
        PI_SAMPLER_ADDRESSING_MODE_REPEAT.0 as u64,
        ZE_SAMPLER_ADDRESS_MODE_REPEAT,
    ),
    (
        PI_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT.0 as u64,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR,
    ),
];

const FILTERS: [(u64, ze_sampler_filter_mode_t); 2] = [
    (
        PI_SAMPLER_FILTER_MODE_NEAREST.0 as u64,
        ZE_SAMPLER_FILTER_MODE_NEAREST,
    ),
    (
        PI_SAMPLER_FILTER_MODE_LINEAR.0 as u64,
        ZE_SAMPLER_FILTER_MODE_LINEAR,
    ),
];

#[entry(piSamplerCreate)]
fn create(
    context: Ref<Context>,
    properties: Pairs<*const u64>,
    out: Out<pi_sampler>,
) -> Result<()> {
    // These are OpenCL's defaults.
    let mut options = SamplerOptions {
        normalized: true,
        addressing: ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
        filter: ZE_SAMPLER_FILTER_MODE_NEAREST,
    };
    for (key, value) in properties.0 {
        match key {
            PI_SAMPLER_PROPERTIES_NORMALIZED_COORDS if value <= 1 => {
                options.normalized = value == 1
            }
            PI_SAMPLER_PROPERTIES_ADDRESSING_MODE => {
                options.addressing = lookup(&ADDRESSING, value).ok_or_else(|| unknown(value))?
            }
            PI_SAMPLER_PROPERTIES_FILTER_MODE => {
                options.filter = lookup(&FILTERS, value).ok_or_else(|| unknown(value))?
            }
            _ => return Err(unknown((key, value))),
        }
    }
    out.put_new(Sampler::new(context, options)?)
}

#[entry(piSamplerGetInfo)]
fn info(sampler: Ref<Sampler>, key: pi_sampler_info, info: InfoWriter) -> Result<Written> {
    let options = sampler.options()?;
    match key {
        PI_SAMPLER_INFO_REFERENCE_COUNT => info.put(sampler.external_count()),
        PI_SAMPLER_INFO_CONTEXT => info.put_handle(sampler.context()),
        PI_SAMPLER_INFO_NORMALIZED_COORDS => info.put::<pi_bool>(options.normalized.into()),
        PI_SAMPLER_INFO_ADDRESSING_MODE => {
            info.put(reverse_lookup(&ADDRESSING, options.addressing)? as u32)
        }
        PI_SAMPLER_INFO_FILTER_MODE => info.put(reverse_lookup(&FILTERS, options.filter)? as u32),
        _ => Err(unknown(key)),
    }
}
