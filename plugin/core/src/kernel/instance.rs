//! One Level Zero kernel, and what it is known to have been sent.

use std::ffi::CStr;
use std::sync::{Arc, LazyLock, Weak};

use dashmap::DashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zepi_handles::Ref;
use zepi_loader::sys::*;
use zepi_loader::{Kernel, KernelProperties, Native};

use super::arguments::{LAST_BIT, Mask, Sent, Slot, Slots};
use super::geometry::{Geometry, Launch, narrow};
use super::{CacheConfig, Options};
use crate::command::Plan;
use crate::program::Executable;
use crate::{Context, Device, Result, usm};

/// How many launch shapes a kernel remembers the groups of.
const SHAPES: usize = 4;

/// The locks of native kernels that callers have seen, by handle.
static SHARED: LazyLock<DashMap<usize, Weak<Mutex<()>>>> = LazyLock::new(DashMap::new);

pub(super) struct Instance {
    raw: Kernel,
    pub properties: KernelProperties,
    pub device: Ref<Device>,
    imported: bool,
    /// Present once others can change the kernel behind our back.
    shared: Option<Arc<Mutex<()>>>,
    shapes: SmallVec<[(Launch, Geometry); SHAPES]>,
    // What the driver has. `None` is unknown.
    arguments: Vec<Sent>,
    /// The launch for which it has the group size and offset, with its number of groups.
    shape: Option<(Launch, [u32; 3])>,
    group_size: Option<[u32; 3]>,
    offset: Option<[usize; 3]>,
    options: Option<Options>,
    /// [`usm::epoch`] when the arguments were sent.
    epoch: u64,
}

impl Instance {
    fn wrap(raw: Kernel, properties: KernelProperties, device: &Ref<Device>) -> Self {
        Self {
            raw,
            properties,
            device: device.clone(),
            imported: false,
            shared: None,
            shapes: SmallVec::new(),
            arguments: vec![Sent::default(); properties.arguments as usize],
            shape: None,
            group_size: None,
            offset: Some([0; 3]),
            options: Some(Options::default()),
            epoch: 0,
        }
    }

    pub fn new(executable: &Executable, device: &Ref<Device>, name: &CStr) -> Result<Self> {
        // Only an unknown name goes on to the next module. Any other failure is the answer.
        let raw = executable.search(|module| match Kernel::new(module, name) {
            Err(error) if error.result() != ZE_RESULT_ERROR_INVALID_KERNEL_NAME => Ok(Err(error)),
            found => found.map(Ok),
        })?;
        let raw =
            raw.ok_or_else(|| error!(InvalidKernelName, "the program has no kernel {name:?}"))??;
        let properties = raw.properties(device.platform().features.kernel_group_limit)?;
        Ok(Self::wrap(raw, properties, device))
    }

    /// Gives the kernel's name too.
    pub fn import(executable: &Executable, native: Native) -> Result<(Self, String)> {
        let (module, device) = (&executable.modules[0], &executable.device);
        let view = Kernel::adopt(module, native.borrowed());
        let (name, properties) = (
            view.name()?,
            view.properties(device.platform().features.kernel_group_limit)?,
        );
        let mut instance = Self::wrap(Kernel::adopt(module, native), properties, device);
        instance.imported = true;
        instance.expose();
        Ok((instance, name))
    }

    pub fn expose(&mut self) -> usize {
        let handle = self.raw.native();
        let mut entry = SHARED.entry(handle).or_default();
        let lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&lock);
        self.shared = Some(lock);
        handle
    }

    #[inline]
    pub fn shared_lock(&self) -> Option<Arc<Mutex<()>>> {
        self.shared.clone()
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    #[inline]
    pub fn raw(&self) -> &Kernel {
        &self.raw
    }

    #[inline]
    pub fn serves(&self, device: &Ref<Device>) -> bool {
        self.device == *device || self.imported
    }

    pub fn attributes(&self) -> Result<String> {
        Ok(self.raw.attributes()?)
    }

    #[cold]
    pub fn forget(&mut self, slots: &mut Slots) {
        slots.unsettled = Mask::MAX;
        self.shape = None;
        self.arguments.fill(Sent::default());
        (self.group_size, self.offset, self.options) = (None, None, None);
    }

    pub fn max_cooperative_groups(&mut self, group_size: [usize; 3]) -> Result<u32> {
        let size = match self.properties.required_group_size {
            [0, ..] => narrow(group_size).filter(|size| !size.contains(&0)),
            required => Some(required),
        };
        (self.shape, self.group_size) = (None, None);
        self.raw.set_group_size(size.ok_or_else(|| {
            error!(InvalidGroupSize, "a group cannot have {group_size:?} items")
        })?)?;
        Ok(self.raw.max_cooperative_groups()?)
    }

    /// Sends what has changed, and gives the number of groups. After an error, call [`Self::forget`].
    ///
    /// A kernel with objects among its arguments needs a `plan`.
    #[inline(never)]
    pub fn prepare(
        &mut self,
        slots: &mut Slots,
        options: Options,
        launch: &Launch,
        (context, device): (&Context, &Device),
        plan: Option<&mut Plan>,
    ) -> Result<[u32; 3]> {
        let geometry = self.geometry(launch, device)?;
        let epoch = usm::epoch();
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            slots.unsettled = Mask::MAX;
            (slots.all.iter().zip(&mut self.arguments))
                .for_each(|(slot, sent)| sent.forget_addresses(slot));
        }
        self.send_arguments(slots, context, plan)?;
        if self.group_size != Some(geometry.group_size) {
            self.raw.set_group_size(geometry.group_size)?;
            self.group_size = Some(geometry.group_size);
        }
        if self.offset != Some(launch.offset) {
            self.send_offset(launch.offset)?;
        }
        if self.options != Some(options) {
            self.send_options(options)?;
        }
        if launch.cooperative {
            self.check_cooperative(geometry)?;
        }
        self.shape = Some((*launch, geometry.groups));
        Ok(geometry.groups)
    }

    /// Call once the group size and the arguments are sent: the limit depends on both.
    fn check_cooperative(&mut self, Geometry { group_size, groups }: Geometry) -> Result<()> {
        let count: u128 = groups.map(u128::from).iter().product();
        let most = self.raw.max_cooperative_groups()?;
        ensure!(
            count <= most.into(),
            InvalidGlobalSize,
            "a cooperative launch of this kernel can have {most} groups of {group_size:?}, not {count}"
        );
        Ok(())
    }

    /// [`Self::prepare`] with no plan, and quick if only arguments differ from the last launch.
    /// An empty launch gives `None`.
    #[inline(always)]
    pub fn prepare_again(
        &mut self,
        slots: &mut Slots,
        options: Options,
        launch: &Launch,
        place: (&Context, &Device),
    ) -> Result<Option<[u32; 3]>> {
        match &self.shape {
            Some((known, groups))
                if known.has_shape_of(launch)
                    && self.epoch == usm::epoch()
                    && self.options == Some(options) =>
            {
                let groups = *groups;
                if slots.unsettled != 0 {
                    self.send_values(slots, place.0)?;
                }
                Ok(Some(groups))
            }
            _ if launch.is_empty() => Ok(None),
            // A copy, so that the original can stay in registers.
            _ => self
                .prepare(slots, options, &{ *launch }, place, None)
                .map(Some),
        }
    }

    #[inline(never)]
    fn send_values(&mut self, slots: &mut Slots, context: &Context) -> Result<()> {
        self.send_arguments(slots, context, None)
    }

    #[inline(always)]
    fn send_arguments(
        &mut self,
        slots: &mut Slots,
        context: &Context,
        mut plan: Option<&mut Plan>,
    ) -> Result<()> {
        let mut pending = std::mem::take(&mut slots.unsettled);
        while pending != 0 {
            let bit = pending.trailing_zeros() as usize;
            pending &= pending - 1;
            let settled = match slots.all.get(bit) {
                None => break,
                Some(_) if bit == LAST_BIT => {
                    self.send_rest(&slots.all, context, plan.as_deref_mut())?
                }
                Some(slot) => self.send_argument(bit, slot, context, plan.as_deref_mut())?,
            };
            if !settled {
                slots.unsettled |= 1 << bit;
            }
        }
        Ok(())
    }

    /// Says whether later launches can pass it over.
    #[inline(always)]
    fn send_argument(
        &mut self,
        index: usize,
        slot: &Slot,
        context: &Context,
        plan: Option<&mut Plan>,
    ) -> Result<bool> {
        let sent = &mut self.arguments[index];
        if let Some(plan) = plan.filter(|_| slot.is_object()) {
            return slot
                .send_object(&mut self.raw, index as u32, sent, plan)
                .map(|()| false);
        }
        if !slot.is_sent(sent) {
            ensure!(
                !slot.is_unset() || self.shared.is_some(),
                UnsetArgument,
                "argument {index} is not set"
            );
            slot.send(&mut self.raw, index as u32, sent, context)?;
        }
        Ok(slot.is_sent(sent))
    }

    #[inline(never)]
    fn send_rest(
        &mut self,
        slots: &[Slot],
        context: &Context,
        mut plan: Option<&mut Plan>,
    ) -> Result<bool> {
        (slots.iter().enumerate().skip(LAST_BIT)).try_fold(true, |settled, (index, slot)| {
            Ok(self.send_argument(index, slot, context, plan.as_deref_mut())? && settled)
        })
    }

    pub fn geometry(&mut self, launch: &Launch, device: &Device) -> Result<Geometry> {
        let same = |known: &Launch| known.global == launch.global && known.local == launch.local;
        if let Some((_, geometry)) = self.shapes.iter().find(|(known, _)| same(known)) {
            return Ok(*geometry);
        }
        let geometry = Geometry::choose(launch, device, &self.properties, |global| {
            Ok(self.raw.suggest_group_size(global)?)
        })?;
        self.shapes.truncate(SHAPES - 1);
        self.shapes.insert(0, (*launch, geometry));
        Ok(geometry)
    }

    fn send_offset(&mut self, offset: [usize; 3]) -> Result<()> {
        if self.device.platform().features.global_offset {
            self.raw.set_offset(narrow(offset).ok_or_else(|| {
                error!(InvalidOffset, "the offset {offset:?} has more than 32 bits")
            })?)?;
        } else {
            ensure!(
                offset == [0; 3],
                Unsupported,
                "the driver has no global offsets"
            );
        }
        self.offset = Some(offset);
        Ok(())
    }

    #[inline(never)]
    fn send_options(&mut self, options: Options) -> Result<()> {
        if options.indirect_access {
            self.raw.allow_indirect_access()?;
        }
        // A shared kernel keeps what its owner configured, unless we were told otherwise.
        let had = self
            .options
            .map(|had| had.cache)
            .or(self.shared.as_ref().map(|_| CacheConfig::Default));
        if had != Some(options.cache) {
            self.raw.set_cache_config(match options.cache {
                CacheConfig::Default => 0,
                CacheConfig::LargeLocalMemory => ZE_CACHE_CONFIG_FLAG_LARGE_SLM.0,
                CacheConfig::LargeData => ZE_CACHE_CONFIG_FLAG_LARGE_DATA.0,
            })?;
        }
        self.options = Some(options);
        Ok(())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.shared.take().is_some() {
            SHARED.remove_if(&self.raw.native(), |_, lock| lock.strong_count() == 0);
        }
    }
}
