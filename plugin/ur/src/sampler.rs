//! UR's entry points that create, query, import and export samplers.

use zepi_core::ze::*;

use crate::prelude::*;

const ADDRESSING: [(ur_sampler_addressing_mode_t, ze_sampler_address_mode_t); 5] = [
    (
        UR_SAMPLER_ADDRESSING_MODE_NONE,
        ZE_SAMPLER_ADDRESS_MODE_NONE,
    ),
    (
        UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP,
    ),
    (
        UR_SAMPLER_ADDRESSING_MODE_CLAMP,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
    ),
    (
        UR_SAMPLER_ADDRESSING_MODE_REPEAT,
        ZE_SAMPLER_ADDRESS_MODE_REPEAT,
    ),
    (
        UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR,
    ),
];

const FILTERS: [(ur_sampler_filter_mode_t, ze_sampler_filter_mode_t); 2] = [
    (
        UR_SAMPLER_FILTER_MODE_NEAREST,
        ZE_SAMPLER_FILTER_MODE_NEAREST,
    ),
    (UR_SAMPLER_FILTER_MODE_LINEAR, ZE_SAMPLER_FILTER_MODE_LINEAR),
];

pub fn options(desc: &ur_sampler_desc_t) -> Result<SamplerOptions> {
    Ok(SamplerOptions {
        normalized: desc.normalizedCoords,
        addressing: lookup(&ADDRESSING, desc.addressingMode)
            .ok_or_else(|| unknown(desc.addressingMode))?,
        filter: lookup(&FILTERS, desc.filterMode).ok_or_else(|| unknown(desc.filterMode))?,
    })
}

#[entry(urSamplerCreate)]
fn create(
    context: Ref<Context>,
    desc: &ur_sampler_desc_t,
    out: Out<ur_sampler_handle_t>,
) -> Result<()> {
    out.put_new(Sampler::new(context, options(desc)?)?)
}

#[entry(urSamplerGetInfo)]
fn info(sampler: Ref<Sampler>, key: ur_sampler_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_SAMPLER_INFO_REFERENCE_COUNT => info.put(sampler.external_count()),
        UR_SAMPLER_INFO_CONTEXT => info.put_handle(sampler.context()),
        UR_SAMPLER_INFO_NORMALIZED_COORDS => put_bool(info, sampler.options()?.normalized),
        UR_SAMPLER_INFO_ADDRESSING_MODE => {
            info.put(reverse_lookup(&ADDRESSING, sampler.options()?.addressing)?)
        }
        UR_SAMPLER_INFO_FILTER_MODE => {
            info.put(reverse_lookup(&FILTERS, sampler.options()?.filter)?)
        }
        _ => Err(unknown_query(key)),
    }
}

#[entry(urSamplerGetNativeHandle)]
fn export(sampler: Ref<Sampler>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.put(Sampler::export(&sampler)?)
}

#[entry(urSamplerCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    properties: Option<&ur_sampler_native_properties_t>,
    out: Out<ur_sampler_handle_t>,
) -> Result<()> {
    out.put_new(Sampler::import(context, adopted!(handle, properties))?)
}
