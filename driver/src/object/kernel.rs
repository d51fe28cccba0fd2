//! Kernels, and the state that a launch takes from them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use level_zero_sys::*;
use smallvec::SmallVec;

use super::image::{IMAGES, Placed, SAMPLERS};
use super::list::Contents;
use super::memory::{self, Region};
use super::module::Module;
use super::queue::Target;
use super::virtual_memory::{self, Mapping};
use super::{context, driver::Device};
use crate::check;
use crate::engine::{Argument, Borrowed, KernelTraits, Launch, Resource};
use crate::error::{Result, failure, misuse, require};
use crate::handle::{self, Boxed, Claim, Entered, Id, Kind, Ref, Shared, Viewed, table};
use crate::schedule::Uses;
use zepi_spirv::{Parameter, Signature};

table!(KERNELS: Kernel, Kernel, _ze_kernel_handle_t);

#[derive(Default)]
pub struct Kernel {
    /// Setters write, and launches read.
    settings: Claim<Settings>,
    /// For the queries, which any thread may make at any time.
    facts: Boxed<Facts>,
    /// Copies of facts, for the query that some callers make at each launch.
    usual_group_size: AtomicU32,
    max_group_depth: AtomicU32,
    /// Zeros if there is none.
    required_group_size: [AtomicU32; 3],
}

/// What never changes about a kernel.
pub struct Facts {
    id: Id,
    module: Shared<Module>,
    resource: Resource,
    pub signature: Arc<Signature>,
    pub traits: KernelTraits,
    max_group_depth: u32,
    /// The local memory that is left for arguments.
    spare_local_memory: usize,
}

impl fmt::Display for Facts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.id, self.signature.name)
    }
}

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

impl Kernel {
    pub fn create(module: Shared<Module>, name: &str) -> Result<Id> {
        let limits = &module.device.traits;
        let signature = module.signature(name)?;
        let mut end = MARGIN;
        let bindings = signature.parameters.iter().map(|&parameter| {
            let start = end;
            if let Parameter::Value(size) = parameter {
                end = end.saturating_add(size);
            }
            Binding {
                parameter,
                range: start..end,
                value: Bound::Unset,
            }
        });
        let bindings = bindings.collect();
        let size = end - MARGIN;
        if size > limits.max_arguments_size as usize {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "the arguments of {name} take {size} bytes, which is too many"
            ));
        }
        let (resource, mut traits) = module.expose()?.kernel(&signature)?;
        traits.max_group_size = traits.max_group_size.min(module.device.max_group_size());

        let mut count = module.kernels.lock();
        module.id.check_live()?;
        let kernel = KERNELS.insert(|kernel| {
            let usual = traits.usual_group_size.min(traits.max_group_size);
            kernel.usual_group_size.store(usual, Relaxed);
            kernel
                .max_group_depth
                .store(limits.max_group_depth, Relaxed);
            let required = signature.required_group_size.unwrap_or_default();
            (kernel.required_group_size.iter().zip(required))
                .for_each(|(place, size)| place.store(size, Relaxed));
        })?;
        *count += 1;
        drop(count);
        let group_size = signature.required_group_size.unwrap_or([1; 3]);
        let spare_local_memory = limits
            .local_memory_size
            .saturating_sub(traits.local_memory_size) as usize;
        let facts = Arc::new(Facts {
            id: kernel.id,
            module,
            resource,
            signature,
            traits,
            max_group_depth: limits.max_group_depth,
            spare_local_memory,
        });
        check::origin::rename(kernel.id, &facts);
        kernel.facts.set(Some(facts.clone()));
        let values = vec![0; end + MARGIN].into();
        kernel.settings.fill(Settings {
            facts,
            bindings,
            values,
            group_size,
            approval: Default::default(),
            offset: [0; 3],
            indirect_access: 0,
        });
        Ok(kernel.id)
    }

    /// The largest group that divides `global`, filled from the first dimension on.
    pub fn suggest_group_size(&self, global: [u32; 3]) -> [u32; 3] {
        let required = (self.required_group_size.each_ref()).map(|size| size.load(Relaxed));
        if required != [0; 3] {
            return required;
        }
        let mut room = self.usual_group_size.load(Relaxed);
        let limits = [room, room, self.max_group_depth.load(Relaxed)];
        [0, 1, 2].map(|axis| {
            let items = global[axis];
            let size = (2..room.min(items).min(limits[axis]) + 1)
                .rev()
                .find(|&size| size == items || items.is_multiple_of(size));
            size.inspect(|size| room /= size).unwrap_or(1)
        })
    }
}

impl Ref<Kernel> {
    pub fn facts(&self) -> Result<Arc<Facts>> {
        self.facts.get(self.id)
    }

    /// For the calls that only one thread at a time may make.
    #[inline(always)]
    pub fn enter(&self) -> Result<Entered<'_, Settings>> {
        self.settings.enter(self.id)
    }

    /// For launching, which many threads may do at once while none changes the kernel.
    #[inline(always)]
    pub fn view(&self) -> Result<Viewed<'_, Settings>> {
        self.settings.view(self.id)
    }

    #[inline(always)]
    pub fn enter_seated(&self) -> Option<Entered<'_, Settings>> {
        self.settings.enter_seated()
    }

    #[inline(always)]
    pub fn view_seated(&self) -> Option<Viewed<'_, Settings>> {
        self.settings.view_seated()
    }

    pub fn destroy(&self) -> Result {
        let facts = self.facts()?;
        self.settings.with_slot(self.id, |settings| {
            KERNELS.remove(self.id, &facts, |kernel| {
                *settings = None;
                kernel.facts.set(None);
            })
        })?;
        *facts.module.kernels.lock() -= 1;
        Ok(())
    }
}

impl Facts {
    pub fn device(&self) -> &Device {
        self.module.device
    }

    /// The same for the same kernel of the same SPIR-V, in any process.
    pub fn uuid(&self) -> ze_kernel_uuid_t {
        let widen = |sum: u32| u128::from(sum).to_le_bytes();
        let name = crc32fast::hash(self.signature.name.as_bytes());
        ze_kernel_uuid_t {
            kid: widen(name),
            mid: widen(self.module.checksum),
        }
    }

    #[inline]
    fn check_group_size(&self, size: [u32; 3]) -> Result {
        let (most, deepest) = (self.traits.max_group_size, self.max_group_depth);
        if size[2] > deepest && size[2] <= most {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "a group of {size:?} is over {deepest} items deep"
            ));
        }
        if !(1..=most).contains(&size.into_iter().fold(1, u32::saturating_mul)) {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "a group of {size:?} is empty or over {most} items"
            ));
        }
        match self.signature.required_group_size {
            Some(required) if required != size => Err(failure!(
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
                "{self} requires a group of {required:?}, not {size:?}"
            )),
            _ => Ok(()),
        }
    }
}

impl Settings {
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
