//! The GPUs: their properties, contexts and streams.
//!
//! CUDA waits for all work on a GPU before it frees memory or unloads a module, so those are
//! deferred until the GPU is idle.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use level_zero_sys::*;
use parking_lot::{Mutex, RwLock};
use zepi_translator::nvrtc::Architecture;
use zepi_translator::{Grid, LOCAL_UNIT, MAX_GROUP_SIZE, SUB_GROUP_SIZES};

use super::api::{self, Failed, Handle, cu, cu_get};
use super::stream::Stream;
use crate::backend::properties::{DeviceProperties, MemoryProperties};
use crate::diagnostic::error::Result;

/// The bytes of kernel arguments that every GPU takes, less the hidden argument and room for
/// padding.
const MAX_ARGUMENTS_SIZE: u32 = 4096 - size_of::<Grid>() as u32 - 192;
/// Local memory that is reserved for work-group operations, and for the padding between variables
/// and up to 64 local arguments.
pub const LOCAL_RESERVE: u32 = 1024 + 64 * LOCAL_UNIT;
/// Past this many bytes, deferred frees are carried out even though that waits for the GPU.
const MAX_DEFERRED_BYTES: usize = 1 << 30;

/// They are never dropped, since CUDA may be gone before the last static destructor has run.
static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();

pub fn all() -> &'static [Gpu] {
    GPUS.get().expect("`find_all` has succeeded")
}

/// For what belongs to no GPU: one whose context already exists, if there is one.
pub fn any() -> &'static Gpu {
    all().iter().find(|it| it.is_open()).unwrap_or(&all()[0])
}

/// Finds the GPUs. Returns the major version of CUDA that their driver supports.
pub fn find_all() -> Result<u32, String> {
    api::load()?;
    // SAFETY: the outputs are live.
    let (version, count) = unsafe {
        cu!(cuInit(0))?;
        (cu_get!(cuDriverGetVersion())?, cu_get!(cuDeviceGetCount())?)
    };
    let gpus = (0..count).map(Gpu::find).collect::<Result<Vec<_>, _>>()?;
    match gpus.iter().find(|gpu| gpu.architecture < OLDEST_GPU) {
        _ if version < 12_000 => Err(format!(
            "NVIDIA's driver is for CUDA {}, and 12 is the oldest that serves",
            version / 1000
        )),
        Some(old) => Err(format!(
            "GPU {} has a compute capability below 7.0; CUDA_VISIBLE_DEVICES can hide it",
            old.index
        )),
        None if gpus.is_empty() => Err("NVIDIA's driver shows none".into()),
        None => {
            GPUS.get_or_init(|| gpus);
            Ok(version / 1000)
        }
    }
}

/// The oldest GPUs whose threads are scheduled independently, which the translator's output needs.
const OLDEST_GPU: u32 = 70;

pub struct Gpu {
    /// Its place among the GPUs, which is also CUDA's ordinal.
    pub index: usize,
    pub device: u32,
    pub architecture: Architecture,
    pub properties: DeviceProperties,
    /// Created on first use, since that takes time and memory.
    context: OnceLock<Handle>,
    /// The free memory when the context was created.
    pub first_free: OnceLock<usize>,
    /// The bytes of device and managed memory that this backend has allocated.
    pub taken: AtomicUsize,
    #[expect(clippy::vec_box, reason = "a lease moves its stream, which is large")]
    idle_streams: Mutex<Vec<Box<Stream>>>,
    leased_streams: AtomicUsize,
    /// The deferred frees, and their total size.
    deferred: Mutex<(Vec<DeferredFree>, usize)>,
    /// Read-locked by each thread that is carrying out deferred frees.
    clearing: RwLock<()>,
}

/// Something that CUDA destroys only after waiting for all work on the GPU.
pub enum DeferredFree {
    Memory { base: usize, size: usize },
    HostMemory(usize),
    Module(Handle),
}

/// Keeps a GPU's context current. On drop, restores the context that the application had made
/// current.
pub struct ContextGuard(Option<Handle>);

impl Drop for ContextGuard {
    fn drop(&mut self) {
        if let Some(previous) = self.0 {
            // SAFETY: the context was current on this thread a moment ago.
            _ = unsafe { cu!(cuCtxSetCurrent(previous)) };
        }
    }
}

fn enter(context: Handle) -> Result<ContextGuard, Failed> {
    // SAFETY: the context is retained for good.
    unsafe {
        let current = cu_get!(cuCtxGetCurrent())?;
        if current == context {
            return Ok(ContextGuard(None));
        }
        cu!(cuCtxSetCurrent(context))?;
        Ok(ContextGuard((current != 0).then_some(current)))
    }
}

impl Gpu {
    pub fn find(index: u32) -> Result<Self, Failed> {
        let mut name = [0; 256];
        // SAFETY: the outputs are live, and the name's length is passed.
        let (device, memory_size) = unsafe {
            let device = cu_get!(cuDeviceGet(index))?;
            cu!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            (device, cu_get!(cuDeviceTotalMem_v2(device))?)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let attribute_of = |key| attribute(device, key);
        let floats = ZE_DEVICE_FP_FLAG_DENORM.0
            | ZE_DEVICE_FP_FLAG_INF_NAN.0
            | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST.0
            | ZE_DEVICE_FP_FLAG_FMA.0;
        let properties = DeviceProperties {
            name: format!("zepi cuda engine ({})", name.to_string_lossy()),
            // Its native binaries hold only SPIR-V, so any GPU can load them.
            compiler: "cuda".into(),
            compute_units: attribute_of(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).max(1),
            clock_mhz: (attribute_of(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000).max(1),
            memory: MemoryProperties {
                name: "GPU memory",
                size: memory_size as u64,
                clock_mhz: (attribute_of(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000).max(1),
                bus_width: attribute_of(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).max(8),
                has_host_atomics: attribute_of(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)
                    != 0,
            },
            pci_address: Some(
                [
                    CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
                    CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
                    CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
                ]
                .map(attribute_of),
            ),
            cache_size: attribute_of(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).max(1) as usize,
            local_memory_size: attribute_of(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
                .saturating_sub(LOCAL_RESERVE),
            max_group_size: MAX_GROUP_SIZE,
            // The translator has no barrier across groups.
            concurrent_groups: 1,
            sub_group_sizes: SUB_GROUP_SIZES.into(),
            max_arguments_size: MAX_ARGUMENTS_SIZE,
            printf_buffer_size: 1 << 20,
            float_flags: [
                floats,
                floats | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT.0,
                floats,
            ],
            image_limits: Default::default(),
        };
        Ok(Self {
            index: index as usize,
            device,
            architecture: attribute_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10
                + attribute_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            properties,
            context: OnceLock::new(),
            first_free: OnceLock::new(),
            taken: AtomicUsize::new(0),
            idle_streams: Mutex::default(),
            leased_streams: AtomicUsize::new(0),
            deferred: Mutex::default(),
            clearing: RwLock::default(),
        })
    }

    pub fn has(&self, key: CUdevice_attribute) -> bool {
        attribute(self.device, key) != 0
    }

    pub fn can_access(&self, owner: &Self) -> bool {
        // SAFETY: the output is live.
        let answer = || unsafe { cu_get!(cuDeviceCanAccessPeer(self.device, owner.device)) };
        self.index == owner.index || answer().is_ok_and(|it| it != 0)
    }

    pub fn is_open(&self) -> bool {
        self.context.get().is_some()
    }

    pub fn enter(&self) -> Result<ContextGuard, Failed> {
        enter(match self.context.get() {
            Some(context) => *context,
            None => self.open()?,
        })
    }

    /// Takes the primary context, which is shared with any CUDA code in the process.
    #[cold]
    fn open(&self) -> Result<Handle, Failed> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _guard = OPENING.lock();
        if let Some(context) = self.context.get() {
            return Ok(*context);
        }
        // SAFETY: the output is live.
        let context = unsafe { cu_get!(cuDevicePrimaryCtxRetain(self.device)) }?;
        for other in all() {
            let Some(&its) = other.context.get() else {
                continue;
            };
            for (is_able, user, owner) in [
                (self.can_access(other), context, its),
                (other.can_access(self), its, context),
            ] {
                let _context = enter(user)?;
                if is_able {
                    // SAFETY: both contexts are retained. The application may have done this
                    // already.
                    _ = unsafe { cu!(cuCtxEnablePeerAccess(owner, 0)) };
                }
            }
        }
        let _context = enter(context)?;
        let free = free_memory()?;
        self.first_free.get_or_init(|| free);
        Ok(*self.context.get_or_init(|| context))
    }

    /// Frees something now if the GPU is idle, and otherwise when it is next seen to be idle.
    pub fn discard(&self, item: DeferredFree, size: usize) {
        let mut deferred = self.deferred.lock();
        deferred.0.push(item);
        deferred.1 += size;
        let is_much = deferred.1 > MAX_DEFERRED_BYTES;
        drop(deferred);
        if is_much {
            self.free_deferred();
        } else {
            self.free_deferred_if_idle();
        }
    }

    pub fn free_deferred_if_idle(&self) {
        if self.leased_streams.load(Acquire) == 0 {
            self.free_deferred();
        }
    }

    /// Counts `size` bytes as allocated, unless the total would exceed what was free at first.
    pub fn count_taken(&self, size: usize) -> Option<()> {
        let limit = *self.first_free.get()?;
        let fits = |taken: usize| taken.checked_add(size).filter(|sum| *sum <= limit);
        self.taken.fetch_update(AcqRel, Acquire, fits).ok()?;
        Some(())
    }

    /// Calls `take`. If that fails, carries out all deferred frees and calls it again.
    pub fn retry_on_oom<T>(&self, take: impl Fn() -> Option<T>) -> Option<T> {
        self.free_deferred_if_idle();
        take().or_else(|| {
            self.free_deferred();
            // Waits for the frees that other threads have begun.
            drop(self.clearing.write());
            take()
        })
    }

    /// Carries out the deferred frees, which may wait for all work on the GPU.
    fn free_deferred(&self) {
        let _clearing = self.clearing.read();
        let (deferred, _) = std::mem::take(&mut *self.deferred.lock());
        if deferred.is_empty() {
            return;
        }
        let _context = self.enter();
        for item in deferred {
            // SAFETY: each was given up once. After a fault, or at exit, these only fail.
            _ = unsafe {
                match item {
                    DeferredFree::Memory { base, size } => {
                        let outcome = cu!(cuMemFree_v2(base));
                        self.taken.fetch_sub(size, AcqRel);
                        outcome
                    }
                    DeferredFree::HostMemory(base) => cu!(cuMemFreeHost(base)),
                    DeferredFree::Module(module) => cu!(cuModuleUnload(module)),
                }
            };
        }
    }
}

/// Zero for an attribute that this release of CUDA does not have.
fn attribute(device: u32, key: CUdevice_attribute) -> u32 {
    // SAFETY: the output is live.
    unsafe { cu_get!(cuDeviceGetAttribute(key, device)) }.unwrap_or(0)
}

/// The free memory of the GPU whose context is current.
pub fn free_memory() -> Result<usize, Failed> {
    // SAFETY: the outputs are live.
    unsafe { cu_get!(cuMemGetInfo_v2(&mut 0)) }
}

/// A stream that one user has until all its work has completed.
pub struct StreamLease {
    pub gpu: &'static Gpu,
    pub stream: ManuallyDrop<Box<Stream>>,
}

impl StreamLease {
    /// Takes the stream that was used last, so that few are in use: CUDA maps them onto eight
    /// queues.
    pub fn by(gpu: &'static Gpu) -> Result<Self, Failed> {
        let idle = gpu.idle_streams.lock().pop();
        let create = || gpu.enter().and_then(|_context| Stream::new()).map(Box::new);
        let stream = ManuallyDrop::new(idle.map_or_else(create, Ok)?);
        gpu.leased_streams.fetch_add(1, AcqRel);
        Ok(Self { gpu, stream })
    }
}

impl Drop for StreamLease {
    fn drop(&mut self) {
        self.stream.reset();
        // SAFETY: the field is not used again.
        let stream = unsafe { ManuallyDrop::take(&mut self.stream) };
        self.gpu.idle_streams.lock().push(stream);
        self.gpu.leased_streams.fetch_sub(1, AcqRel);
    }
}
