//! The state that a launch takes from its kernel: arguments, group size and offset.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use smallvec::SmallVec;
use zepi_spirv::Parameter;

use super::context;
use super::image::{IMAGES, Placed, SAMPLERS};
use super::kernel::Facts;
use super::list::Contents;
use super::memory::{self, Region};
use super::queue::Target;
use super::virtual_memory::{self, Mapping};
use crate::check;
use crate::engine::{Argument, Borrowed, Launch};
use crate::error::{Result, failure, misuse, require};
use crate::handle::{self, Id, Kind};
use crate::profile;
use crate::schedule::Uses;

pub struct Settings {
    facts: Arc<Facts>,
    bindings: Box<[Binding]>,
    /// The bytes of the arguments that are plain data.
    values: Box<[u8]>,
    group_size: [u32; 3],
    /// The [`Target::key`], and the [`handle::argument_epoch`], of the last launch that passed its checks.
    /// Each vouches for checks that do not depend on the other, so they need not change together.
    approval: [AtomicU64; 2],
    pub offset: [u32; 3],
    pub indirect_access: ze_kernel_indirect_access_flags_t,
}

/// [`Settings::values`] has so many spare bytes at each end, to share no cache line.
const MARGIN: usize = 64;

/// One argument. Aligned so that two kernels' arguments share no cache line.
#[repr(align(64))]
struct Binding {
    parameter: Parameter,
    /// Its part of [`Settings::values`].
    range: Range<usize>,
    value: Bound,
}

enum Bound {
    Unset,
    Value,
    Pointer(usize, Option<Region>),
    Local(usize),
    Object(Option<(Id, Placed)>),
}

/// What is mapped now at a pointer argument, which may have been set before that was.
fn mapping_under(address: usize, region: &Region) -> Option<Mapping> {
    (region.is_reservation()).then(|| virtual_memory::mapping_at(address))?
}

impl Settings {
    pub(super) fn new(facts: Arc<Facts>) -> Self {
        let mut end = MARGIN;
        let bindings = facts.signature.parameters.iter().map(|&parameter| {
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
        let bindings = bindings.collect();
        Self {
            bindings,
            values: vec![0; end + MARGIN].into(),
            group_size: facts.signature.required_group_size.unwrap_or([1; 3]),
            approval: Default::default(),
            offset: [0; 3],
            indirect_access: 0,
            facts,
        }
    }

    #[inline(always)]
    pub fn set_group_size(&mut self, size: [u32; 3]) -> Result {
        self.facts.check_group_size(size)?;
        self.group_size = size;
        Ok(())
    }

    /// Sets an argument of `N` bytes, if that changes nothing that a launch checks: new plain data
    /// in place of old, or the same pointer again. Returns whether it did.
    #[inline(always)]
    pub fn renew<const N: usize>(&mut self, index: usize, bytes: &[u8; N]) -> bool {
        let Some(Binding { value, range, .. }) = self.bindings.get(index) else {
            return false;
        };
        match value {
            Bound::Value => (self.values.get_mut(range.clone()))
                .and_then(|place| <&mut [u8; N]>::try_from(place).ok())
                .map(|place| *place = *bytes)
                .is_some(),
            Bound::Pointer(old, Some(it)) => bytes[..] == old.to_ne_bytes() && it.owner.is_live(),
            _ => false,
        }
    }

    /// The same for the usual sizes, which are copied with no call.
    #[inline(always)]
    pub fn renew_if_usual(&mut self, index: usize, bytes: &[u8]) -> bool {
        match (bytes.try_into(), bytes.try_into()) {
            (Ok(bytes), _) => self.renew::<8>(index, bytes),
            (_, Ok(bytes)) => self.renew::<4>(index, bytes),
            _ => false,
        }
    }

    /// A `value` of `None` is a null of `size` bytes, or that much local memory.
    #[inline(always)]
    pub fn set_argument(&mut self, index: u32, size: usize, value: Option<&[u8]>) -> Result {
        match value {
            Some(bytes) if self.renew_if_usual(index as usize, bytes) => Ok(()),
            Some(bytes) if self.replace(index as usize, bytes) => Ok(()),
            _ => self.bind(index, size, value),
        }
    }

    /// As [`Settings::renew`], for plain data of any size, and for a pointer that moves from one
    /// block into another which a launch would check alike.
    #[inline(never)]
    fn replace(&mut self, index: usize, bytes: &[u8]) -> bool {
        let Some(Binding { value, range, .. }) = self.bindings.get_mut(index) else {
            return false;
        };
        let place = |it: &Region| (it.kind, it.context, it.device.map(|device| device.index));
        match (value, bytes.try_into().map(usize::from_ne_bytes)) {
            (Bound::Value, _) if range.len() == bytes.len() => {
                self.values[range.clone()].copy_from_slice(bytes);
                true
            }
            (Bound::Pointer(address, Some(old)), Ok(to)) if old.owner.is(Kind::Memory) => {
                let block = memory::block_at(to).filter(|block| place(block) == place(old));
                block.map(|block| (*address, *old) = (to, block)).is_some()
            }
            _ => false,
        }
    }

    pub fn argument_count(&self) -> usize {
        self.bindings.len()
    }

    /// Sets an argument from as many bytes as it takes, which for local memory are its size.
    #[inline(always)]
    pub fn pass_argument<'a>(
        &mut self,
        index: usize,
        read: impl FnOnce(usize) -> Result<&'a [u8]>,
    ) -> Result {
        let binding = &self.bindings[index];
        if let Parameter::Value(size) = binding.parameter {
            return self.set_argument(index as u32, size, Some(read(size)?));
        }
        let bytes = read(size_of::<usize>())?;
        let word = bytes.try_into().map_or(0, usize::from_ne_bytes);
        match (&binding.value, binding.parameter) {
            // What is unchanged keeps the approval of the last launch.
            (Bound::Local(old), _) if *old == word => Ok(()),
            (_, Parameter::Local) => self.bind(index as u32, word, None),
            _ => self.set_argument(index as u32, bytes.len(), Some(bytes)),
        }
    }

    #[inline(never)]
    fn bind(&mut self, index: u32, size: usize, value: Option<&[u8]>) -> Result {
        self.approval = Default::default();
        let (facts, count) = (&self.facts, self.bindings.len());
        let binding = self.bindings.get_mut(index as usize).ok_or_else(|| {
            misuse!(
                KernelArgument,
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                "{facts} has {count} arguments, and so no argument {index}"
            )
        })?;
        let wanted = match binding.parameter {
            Parameter::Value(size) => size,
            Parameter::Local => size,
            _ => size_of::<usize>(),
        };
        require!(
            size == wanted,
            KernelArgument,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "argument {index} of {facts} has size {wanted}, not {size}"
        );
        let word = || {
            value
                .and_then(|bytes| bytes.try_into().ok())
                .map_or(0, u64::from_ne_bytes)
        };
        binding.value = match binding.parameter {
            Parameter::Value(_) => {
                let place = &mut self.values[binding.range.clone()];
                match value {
                    Some(bytes) => place.copy_from_slice(bytes),
                    None => place.fill(0),
                }
                Bound::Value
            }
            Parameter::Pointer => Bound::Pointer(word() as usize, memory::near(word() as usize)),
            Parameter::Local => {
                require!(
                    value.is_none(),
                    KernelArgument,
                    ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "argument {index} of {facts} is local memory, which takes no value"
                );
                Bound::Local(size)
            }
            _ if word() == 0 => Bound::Object(None),
            Parameter::Image => IMAGES
                .share(word())
                .map(|it| Bound::Object(Some((it.id, it.placed.clone()))))?,
            Parameter::Sampler => SAMPLERS
                .share(word())
                .map(|it| Bound::Object(Some((it.id, it.0.clone()))))?,
        };
        Ok(())
    }

    /// Whether [`Settings::check_launch`] has passed for a list like this, and nothing has changed.
    #[inline(always)]
    pub fn is_approved_for(&self, list: &Contents) -> bool {
        let [target, epoch] = &self.approval;
        target.load(Relaxed) == list.target_key && epoch.load(Relaxed) == handle::argument_epoch()
    }

    /// Checks that `list` may launch the kernel as it is now.
    #[inline(always)]
    pub fn check_launch(&self, list: &Contents) -> Result {
        if !self.is_approved_for(list) {
            let epoch = handle::argument_epoch();
            self.check_afresh(&list.setup.target)?;
            self.approval[0].store(list.target_key, Relaxed);
            self.approval[1].store(epoch, Relaxed);
        }
        Ok(())
    }

    #[inline(never)]
    fn check_afresh(&self, target: &Target) -> Result {
        let facts = &self.facts;
        require!(
            target.group.runs_kernels,
            Device,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "a copy-only list cannot launch {facts}"
        );
        context::check_same(target.context, facts.id, facts.module.context.handle())?;
        let own = facts.module.device;
        require!(
            own.covers(target.device),
            Device,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{facts} is for {own}, and the list for {}",
            target.device
        );
        facts.check_group_size(self.group_size)?;

        let mut local_memory = 0_usize;
        for (index, binding) in self.bindings.iter().enumerate() {
            match &binding.value {
                Bound::Unset => {
                    return Err(misuse!(
                        KernelArgument,
                        ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        "argument {index} of {facts} is unset"
                    ));
                }
                Bound::Pointer(address, Some(region)) => {
                    require!(
                        region.owner.is_live(),
                        UseAfterFree,
                        ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        "argument {index} of {facts} points into {region}, freed since it was set"
                    );
                    region.check_reachable(target.context, target.device)?;
                    profile::append::check_argument(&facts.module, region);
                    if let Some(mapping) = mapping_under(*address, region) {
                        mapping.check_usable(target)?;
                    }
                }
                Bound::Object(Some((id, placed))) => {
                    id.check_live()?;
                    placed.check_reachable(*id, target)?;
                }
                Bound::Local(size) => local_memory = local_memory.saturating_add(*size),
                _ => {}
            }
        }
        let spare = facts.spare_local_memory;
        if local_memory > spare {
            return Err(failure!(
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                "{facts} asks for {local_memory} bytes of local memory, and {spare} are left"
            ));
        }
        Ok(())
    }

    /// Looks in the plain data for a pointer to a block that the flags do not allow for.
    fn warn_of_indirect_access(&self) {
        let is_passed = |block: &Region| {
            let mut values = self.bindings.iter().map(|binding| &binding.value);
            values.any(|it| matches!(it, Bound::Pointer(_, Some(it)) if it.owner == block.owner))
        };
        let data = self
            .bindings
            .iter()
            .map(|it| &self.values[it.range.clone()]);
        let found = (data.flat_map(|bytes| bytes.as_chunks().0))
            .filter_map(|word| memory::near(usize::from_ne_bytes(*word)))
            .find(|block| {
                block.indirect_access_flag() & !self.indirect_access != 0 && !is_passed(block)
            });
        if let Some(block) = found {
            let facts = &self.facts;
            let error = misuse!(
                IndirectAccess,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "a plain argument of {facts} points into {block}, and the kernel lacks the indirect-access flag for it"
            );
            check::warn("zeCommandListAppendLaunchKernel", error);
        }
    }

    /// Adds what a launch with the present state must hold.
    pub fn list_uses(&self, uses: &mut Uses) {
        if check::enabled() {
            self.warn_of_indirect_access();
        }
        uses.push(self.facts.id);
        for binding in &self.bindings {
            match &binding.value {
                Bound::Pointer(address, Some(region)) => {
                    uses.push(region.owner);
                    if let Some(mapping) = mapping_under(*address, region) {
                        uses.extend(mapping.owners());
                    }
                }
                Bound::Object(Some((id, _))) => uses.push(*id),
                _ => {}
            }
        }
    }

    fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.bindings.iter().map(|binding| match &binding.value {
            Bound::Unset | Bound::Value => Argument::Value(binding.range.clone()),
            Bound::Local(size) => Argument::Local(*size),
            Bound::Pointer(address, _) => Argument::Pointer(*address),
            Bound::Object(object) => {
                Argument::Object(object.as_ref().map(|(_, placed)| placed.resource.clone()))
            }
        })
    }

    /// A launch with the present state, which has passed [`Settings::check_launch`].
    pub fn launch(&self, group_count: [u32; 3]) -> Launch {
        Launch {
            kernel: self.facts.resource.clone(),
            arguments: self.arguments().collect(),
            values: self.values.clone(),
            group_count,
            group_size: self.group_size,
            offset: self.offset,
        }
    }

    /// Shows the same to `act`, with no allocation.
    #[inline]
    pub fn lend_launch<T>(&self, group_count: [u32; 3], act: impl FnOnce(&Borrowed) -> T) -> T {
        let mut arguments = SmallVec::<[Argument; 23]>::new();
        arguments.extend(self.arguments());
        act(&Launch {
            kernel: &self.facts.resource,
            arguments: &arguments,
            values: &self.values,
            group_count,
            group_size: self.group_size,
            offset: self.offset,
        })
    }
}
