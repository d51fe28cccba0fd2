//! The Level Zero kernel for one device. It caches the group size, offset and options that were
//! last set, so that a launch sends only those that have changed.

use std::ffi::CStr;
use std::sync::{Arc, LazyLock, Weak};

use dashmap::DashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zepi_handles::Ref;
use zepi_loader::sys::*;
use zepi_loader::{Kernel, KernelProperties, Native};

use super::nd_range::{LaunchConfig, narrow};
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::Result;
use crate::kernel::nd_range::NdRange;
use crate::program::device_program::DeviceProgram;

/// The number of ND-ranges for which a kernel remembers the group size.
const REMEMBERED_RANGES: usize = 4;

/// One lock for each Level Zero kernel that was exported or imported, by its native handle.
static NATIVE_LOCKS: LazyLock<DashMap<usize, Weak<Mutex<()>>>> = LazyLock::new(DashMap::new);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CacheConfig {
    #[default]
    Default,
    LargeLocalMemory,
    LargeData,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct KernelOptions {
    pub indirect_access: bool,
    pub cache: CacheConfig,
}

pub(super) struct DeviceKernel {
    pub raw: Kernel,
    pub properties: KernelProperties,
    pub device: Ref<Device>,
    /// Stands for this kernel in `CachedArg::sent_to`. From the 65th device on it is 0, so every
    /// argument is always sent.
    pub bit: u64,
    is_imported: bool,
    /// This is present once the native handle was exported or imported. All wrappers of that handle
    /// share the lock.
    pub native_lock: Option<Arc<Mutex<()>>>,
    /// The same function as a second Level Zero kernel, for launches that were deferred.
    for_deferred_launches: Option<Arc<Mutex<DeviceKernel>>>,
    /// Recent ND-ranges with their division into groups. The newest is first.
    ranges: SmallVec<[(NdRange, LaunchConfig); REMEMBERED_RANGES]>,
    // The values that the driver's kernel currently has. `None` means unknown.
    group_size: Option<[u32; 3]>,
    offset: Option<[usize; 3]>,
    options: Option<KernelOptions>,
    /// The range for which the driver has the group size, offset and options, or else an empty one.
    last_range: NdRange,
    /// The number of groups in that range.
    pub groups: [u32; 3],
}

impl DeviceKernel {
    fn wrap(raw: Kernel, properties: KernelProperties, device: &Ref<Device>) -> Self {
        Self {
            raw,
            properties,
            device: device.clone(),
            bit: 1,
            is_imported: false,
            native_lock: None,
            for_deferred_launches: None,
            ranges: SmallVec::new(),
            last_range: NdRange::default(),
            groups: [0; 3],
            group_size: None,
            offset: Some([0; 3]),
            options: Some(KernelOptions::default()),
        }
    }

    pub fn new(device_program: &DeviceProgram, device: &Ref<Device>, name: &CStr) -> Result<Self> {
        // The search goes on to the next module only for an unknown name. Any other failure is
        // returned.
        let raw = device_program.search(|module| match Kernel::new(module, name) {
            Err(error) if error.result() != ZE_RESULT_ERROR_INVALID_KERNEL_NAME => Ok(Err(error)),
            found => found.map(Ok),
        })?;
        let raw =
            raw.ok_or_else(|| error!(InvalidKernelName, "the program has no kernel {name:?}"))??;
        let properties = raw.properties(device.platform().has(Features::KERNEL_MAX_GROUP_SIZE))?;
        Ok(Self::wrap(raw, properties, device))
    }

    /// Wraps a caller's Level Zero kernel, and also returns its name.
    pub fn import(program: &DeviceProgram, native: Native<Kernel>) -> Result<(Self, String)> {
        let (raw, device) = (Kernel::adopt(&program.modules[0], native), &program.device);
        let has_limit = device.platform().has(Features::KERNEL_MAX_GROUP_SIZE);
        let described = raw
            .name()
            .and_then(|it| Ok((it, raw.properties(has_limit)?)));
        let (name, properties) = match described {
            Ok(described) => described,
            Err(error) => {
                raw.return_to_owner();
                return Err(error.into());
            }
        };
        let mut kernel = Self::wrap(raw, properties, device);
        kernel.is_imported = true;
        kernel.export();
        Ok((kernel, name))
    }

    pub fn export(&mut self) -> usize {
        let handle = self.raw.native();
        let mut entry = NATIVE_LOCKS.entry(handle).or_default();
        let lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&lock);
        self.native_lock = Some(lock);
        handle
    }

    /// Returns a second Level Zero kernel for the same function, and creates it on first use.
    ///
    /// A deferred launch is appended later, by any thread, while a queue is locked. It cannot use
    /// this kernel then: the lock order forbids it, and a caller may be using the native handle.
    pub fn for_deferred_launches(&mut self, name: &CStr) -> Result<Arc<Mutex<Self>>> {
        if let Some(kernel) = &self.for_deferred_launches {
            return Ok(kernel.clone());
        }
        let kernel = Self::wrap(self.raw.duplicate(name)?, self.properties, &self.device);
        Ok((self.for_deferred_launches.insert(Arc::new(kernel.into()))).clone())
    }

    /// Whether this kernel can be launched on `device`. Level Zero does not say which device an
    /// imported kernel is for, so that is used on any device.
    #[inline]
    pub fn serves(&self, device: &Ref<Device>) -> bool {
        self.device == *device || self.is_imported
    }

    /// Marks the group size, offset and options as unknown, so that the next launch sends them.
    #[cold]
    pub fn invalidate(&mut self) {
        (self.group_size, self.offset, self.options) = (None, None, None);
        self.forget_range();
    }

    /// Has the next launch compare its group size, offset and options with the driver's.
    pub fn forget_range(&mut self) {
        self.last_range = NdRange::default();
    }

    pub fn max_cooperative_groups(&mut self, group_size: [usize; 3]) -> Result<u32> {
        let size = match self.properties.required_group_size {
            [0, ..] => narrow(group_size).filter(|size| !size.contains(&0)),
            required => Some(required),
        };
        (self.group_size, self.last_range) = (None, NdRange::default());
        self.raw.set_group_size(size.ok_or_else(|| {
            error!(InvalidGroupSize, "a group cannot have {group_size:?} items")
        })?)?;
        Ok(self.raw.max_cooperative_groups()?)
    }

    /// Fails if the launch has too many groups to be cooperative. Call this after the group size
    /// and the arguments were sent, since the limit depends on both.
    #[cold]
    pub fn check_cooperative(&mut self) -> Result<()> {
        let group_size = self.group_size.unwrap_or_default();
        let count: u128 = self.groups.map(u128::from).iter().product();
        let most = self.raw.max_cooperative_groups()?;
        ensure!(
            count <= most.into(),
            InvalidGlobalSize,
            "a cooperative launch of this kernel can have {most} groups of {group_size:?}, not {count}"
        );
        Ok(())
    }

    /// Divides `range` into groups.
    pub fn launch_config(&mut self, range: &NdRange, device: &Device) -> Result<LaunchConfig> {
        match self
            .ranges
            .iter()
            .find(|(known, _)| known.has_groups_of(range))
        {
            Some((_, config)) => Ok(*config),
            None => self.choose_launch_config(*range, device),
        }
    }

    #[cold]
    fn choose_launch_config(&mut self, range: NdRange, device: &Device) -> Result<LaunchConfig> {
        let config = LaunchConfig::choose(&range, device, &self.properties, |global| {
            Ok(self.raw.suggest_group_size(global)?)
        })?;
        self.ranges.truncate(REMEMBERED_RANGES - 1);
        self.ranges.insert(0, (range, config));
        Ok(config)
    }

    /// Divides `range` into groups, and sends the driver the group size, offset and options, each only
    /// if it has changed. After an error, call [`Self::invalidate`].
    #[inline(always)]
    pub fn configure(
        &mut self,
        range: &NdRange,
        options: &KernelOptions,
        device: &Ref<Device>,
    ) -> Result<()> {
        match self.last_range.is_same(range) {
            true => Ok(()),
            false => self.reconfigure(range, *options, device),
        }
    }

    #[inline(never)]
    fn reconfigure(
        &mut self,
        range: &NdRange,
        options: KernelOptions,
        device: &Device,
    ) -> Result<()> {
        let LaunchConfig { group_size, groups } = self.launch_config(range, device)?;
        if self.group_size != Some(group_size) {
            self.raw.set_group_size(group_size)?;
            self.group_size = Some(group_size);
        }
        if self.offset != Some(range.offset) {
            self.send_offset(range.offset)?;
        }
        if self.options != Some(options) {
            self.send_options(options)?;
        }
        (self.last_range, self.groups) = (*range, groups);
        Ok(())
    }

    fn send_offset(&mut self, offset: [usize; 3]) -> Result<()> {
        if self.device.platform().has(Features::GLOBAL_OFFSET) {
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

    fn send_options(&mut self, options: KernelOptions) -> Result<()> {
        if options.indirect_access {
            self.raw.allow_indirect_access()?;
        }
        // The program may have set a cache configuration through the native handle. So such a
        // kernel counts as having the default already, and only another choice overwrites it.
        let native_default = self.native_lock.as_ref().map(|_| CacheConfig::Default);
        if self.options.map(|had| had.cache).or(native_default) != Some(options.cache) {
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

impl Drop for DeviceKernel {
    fn drop(&mut self) {
        if self.native_lock.take().is_some() {
            NATIVE_LOCKS.remove_if(&self.raw.native(), |_, lock| lock.strong_count() == 0);
        }
    }
}
