//! The state that a launch takes from its kernel: arguments, group size and global offset.

use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use smallvec::SmallVec;
use zepi_spirv::Parameter;

use super::image::{DeviceResource, IMAGES, SAMPLERS};
use super::kernel_properties::KernelProperties;
use crate::backend::work::{Argument, Launch};
use crate::diagnostic::error::{Result, fail, require, violation};
use crate::diagnostic::report::warning;
use crate::driver::QueueScope;
use crate::handle::id::Id;
use crate::memory::region::Region;
use crate::memory::{registry, virtual_memory};
use crate::scheduler::command::Uses;

pub struct KernelState {
    pub properties: Arc<KernelProperties>,
    bindings: Box<[Binding]>,
    /// The bytes of the arguments that are passed by value.
    values: Box<[u8]>,
    group_size: [u32; 3],
    pub offset: [u32; 3],
    pub indirect_access: ze_kernel_indirect_access_flags_t,
}

/// `values` has this many spare bytes at each end, so that two kernels share no cache line.
const MARGIN: usize = 64;

/// One argument. Aligned so that two kernels share no cache line.
#[repr(align(64))]
struct Binding {
    parameter: Parameter,
    /// Its part of `values`.
    range: Range<usize>,
    value: Bound,
}

enum Bound {
    Unset,
    Value,
    /// An address, and the region that it pointed into when it was set.
    Pointer(usize, Option<Region>),
    /// A size of local memory.
    Local(usize),
    /// An image or a sampler, unless it is null.
    Object(Option<(Id, DeviceResource)>),
}

impl KernelState {
    pub(super) fn new(properties: Arc<KernelProperties>) -> Self {
        let mut end = MARGIN;
        let bindings = properties.signature.parameters.iter().map(|&parameter| {
            let start = end;
            if let Parameter::Value(size) = parameter {
                end += size;
            }
            Binding {
                parameter,
                range: start..end,
                value: Bound::Unset,
            }
        });
        Self {
            bindings: bindings.collect(),
            values: vec![0; end + MARGIN].into(),
            group_size: properties.signature.required_group_size.unwrap_or([1; 3]),
            offset: [0; 3],
            indirect_access: 0,
            properties,
        }
    }

    pub fn set_group_size(&mut self, size: [u32; 3]) -> Result {
        self.properties.check_group_size(size)?;
        self.group_size = size;
        Ok(())
    }

    /// A `value` of `None` stands for `size` zero bytes, or for that much local memory.
    pub fn set_argument(&mut self, index: usize, size: usize, value: Option<&[u8]>) -> Result {
        let (properties, count) = (&self.properties, self.bindings.len());
        require!(
            index < count,
            KernelArgument,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            "{properties} has {count} arguments, and so no argument {index}"
        );
        let binding = &mut self.bindings[index];
        let expected = match binding.parameter {
            Parameter::Value(size) => size,
            Parameter::Local => size,
            _ => size_of::<usize>(),
        };
        // oneMKL mixes up integers of 4 and 8 bytes. Intel's driver takes as many bytes as both
        // sizes have (`KernelImp::setArgImmediate`).
        let is_other_width = matches!(
            (binding.parameter, size),
            (Parameter::Value(8), 4) | (Parameter::Value(4), 8)
        );
        if is_other_width && zepi_findings::enabled() {
            warning!(
                "zeKernelSetArgumentValue",
                KernelArgument,
                "argument {index} of {properties} has size {expected}, not {size}"
            );
        }
        require!(
            size == expected || is_other_width,
            KernelArgument,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "argument {index} of {properties} has size {expected}, not {size}"
        );
        let word = value.and_then(<[u8]>::first_chunk);
        let word = word.map_or(0, |bytes| usize::from_ne_bytes(*bytes));
        binding.value = match binding.parameter {
            Parameter::Value(_) => {
                let value_bytes = &mut self.values[binding.range.clone()][..size.min(expected)];
                match value {
                    Some(bytes) => value_bytes.copy_from_slice(&bytes[..value_bytes.len()]),
                    None => value_bytes.fill(0),
                }
                Bound::Value
            }
            Parameter::Pointer => Bound::Pointer(word, registry::near(word)),
            Parameter::Local => {
                require!(
                    value.is_none(),
                    KernelArgument,
                    "argument {index} of {properties} is local memory, which takes no value"
                );
                Bound::Local(size)
            }
            _ if word == 0 => Bound::Object(None),
            Parameter::Image => {
                let image = IMAGES.share(word as u64)?;
                Bound::Object(Some((image.id, image.storage.clone())))
            }
            Parameter::Sampler => {
                let sampler = SAMPLERS.share(word as u64)?;
                Bound::Object(Some((sampler.id, sampler.0.clone())))
            }
        };
        Ok(())
    }

    /// Checks that a list for `target` may launch the kernel as it is now, and adds the objects
    /// that the launch needs to `uses`.
    pub fn check_launch(&self, target: &QueueScope, uses: &mut Uses) -> Result {
        let (properties, context, device) = (&self.properties, target.context, target.device);
        require!(
            target.group.runs_kernels,
            Device,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "a copy-only list cannot launch {properties}"
        );
        (properties.id).check_context(properties.module.context.handle(), context)?;
        let own = properties.device();
        require!(
            own.contains(device),
            Device,
            "{properties} is for {own}, and the list for {device}"
        );
        properties.check_group_size(self.group_size)?;

        uses.push(properties.id);
        let mut local_memory = 0_usize;
        for (index, binding) in self.bindings.iter().enumerate() {
            match &binding.value {
                Bound::Unset => {
                    return Err(violation!(
                        KernelArgument,
                        "argument {index} of {properties} is unset"
                    ));
                }
                Bound::Pointer(address, Some(region)) => {
                    require!(
                        region.owner.is_live(),
                        UseAfterFree,
                        "argument {index} of {properties} points into {region}, \
                         freed since it was set"
                    );
                    region.check_reachable(context, device)?;
                    uses.push(region.owner);
                    // The mapping may have been made after the argument was set.
                    if region.is_reservation()
                        && let Some(mapping) = virtual_memory::mapping_at(*address)
                    {
                        mapping.check_usable(target)?;
                        uses.extend(mapping.owners());
                    }
                }
                Bound::Object(Some((id, object))) => {
                    id.check_live()?;
                    object.check_reachable(*id, context, device)?;
                    uses.push(*id);
                }
                Bound::Local(size) => local_memory = local_memory.saturating_add(*size),
                _ => {}
            }
        }
        let left = (own.properties.local_memory_size)
            .saturating_sub(properties.attributes.local_memory_size);
        if local_memory > left as usize {
            fail!(
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                "{properties} asks for {local_memory} bytes of local memory, and {left} are left"
            );
        }
        Ok(())
    }

    /// The regions that the pointer arguments point into.
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.bindings.iter().filter_map(|it| match &it.value {
            Bound::Pointer(_, region) => region.as_ref(),
            _ => None,
        })
    }

    /// Reports a pointer, inside an argument that is passed by value, to a block that the kernel's
    /// indirect-access flags do not cover.
    pub fn check_indirect_access(&self) {
        let is_uncovered = |block: &Region| {
            block.indirect_access_flag() & !self.indirect_access != 0
                && !self.regions().any(|it| it.owner == block.owner)
        };
        let words =
            (self.bindings.iter()).flat_map(|it| self.values[it.range.clone()].as_chunks().0);
        let mut blocks = words.filter_map(|word| registry::near(usize::from_ne_bytes(*word)));
        if let Some(block) = blocks.find(is_uncovered) {
            let properties = &self.properties;
            warning!(
                "zeCommandListAppendLaunchKernel",
                IndirectAccess,
                "a plain argument of {properties} points into {block}, and the kernel lacks the \
                 indirect-access flag for it"
            );
        }
    }

    /// Copies the present state, which has passed [`KernelState::check_launch`], for the backend.
    pub fn launch(&self, group_count: [u32; 3]) -> Launch {
        let arguments = self.bindings.iter().map(|binding| match &binding.value {
            Bound::Unset | Bound::Value => {
                Argument::Value(binding.range.start - MARGIN..binding.range.end - MARGIN)
            }
            Bound::Local(size) => Argument::Local(*size),
            Bound::Pointer(address, _) => Argument::Pointer(*address),
            Bound::Object(it) => Argument::Object(it.as_ref().map(|it| it.1.resource.clone())),
        });
        Launch {
            kernel: self.properties.resource.clone(),
            arguments: arguments.collect(),
            values: SmallVec::from_slice(&self.values[MARGIN..self.values.len() - MARGIN]),
            group_count,
            group_size: self.group_size,
            offset: self.offset,
        }
    }
}
