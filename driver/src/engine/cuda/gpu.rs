//! One GPU: its facts, its context, and what waits for it to be idle.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use level_zero_sys::*;
use parking_lot::{Mutex, RwLock};
use zepi_translator::nvrtc::Architecture;
use zepi_translator::{Grid, LOCAL_UNIT, MAX_GROUP_SIZE, SUB_GROUP_SIZES};

use super::api::{Failed, Handle, cu, cu_get};
use super::stream::Stream;
use crate::engine::{MemoryTraits, Traits};

/// Bytes of arguments that every GPU takes, less our own, and room for padding.
const MAX_ARGUMENTS_SIZE: u32 = 4096 - size_of::<Grid>() as u32 - 220;
/// Local memory that is kept back, for the gaps between 64 arguments.
pub const LOCAL_PADDING: u32 = 64 * LOCAL_UNIT;
/// Past this many bytes, litter is cleared even though that waits for the GPU.
const MOST_LITTER: usize = 1 << 30;

pub struct Gpu {
    /// Its place among the GPUs, which is also CUDA's ordinal.
    pub index: usize,
    pub device: u32,
    pub architecture: Architecture,
    pub traits: Traits,
    /// Made on need, since it takes time and memory.
    context: OnceLock<Handle>,
    /// What was free when the context was made.
    pub first_free: OnceLock<usize>,
    /// Bytes of its own memory and of managed memory that the engine has taken.
    pub taken: AtomicUsize,
    pub idle_streams: Mutex<Vec<Stream>>,
    pub lent_streams: AtomicUsize,
    litter: Mutex<(Vec<Litter>, usize)>,
    /// Shared by the threads that are clearing litter.
    clearing: RwLock<()>,
}

/// Something that CUDA destroys only after waiting for all work on the GPU.
pub enum Litter {
    Memory { base: usize, size: usize },
    HostMemory(usize),
    Module(Handle),
}

/// Keeps a GPU's context current, and then puts back one that the application had.
pub struct Entered(Option<Handle>);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.0 {
            // SAFETY: the context was current on this thread a moment ago.
            _ = unsafe { cu!(cuCtxSetCurrent(previous)) };
        }
    }
}

fn enter(context: Handle) -> Result<Entered, Failed> {
    // SAFETY: the context is retained for good.
    unsafe {
        let current = cu_get!(cuCtxGetCurrent())?;
        if current == context {
            return Ok(Entered(None));
        }
        cu!(cuCtxSetCurrent(context))?;
        Ok(Entered((current != 0).then_some(current)))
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
        let fact = |key| attribute(device, key);
        let floats = ZE_DEVICE_FP_FLAG_DENORM.0
            | ZE_DEVICE_FP_FLAG_INF_NAN.0
            | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST.0
            | ZE_DEVICE_FP_FLAG_FMA.0;
        let traits = Traits {
            name: format!("zepi cuda engine ({})", name.to_string_lossy()),
            // Its native binaries hold only SPIR-V, so any GPU can load them.
            compiler: "cuda".into(),
            compute_units: fact(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).max(1),
            clock_mhz: (fact(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000).max(1),
            memory: MemoryTraits {
                name: "GPU memory",
                size: memory_size as u64,
                clock_mhz: (fact(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000).max(1),
                bus_width: fact(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).max(8),
                has_host_atomics: fact(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0,
            },
            pci_address: Some(
                [
                    CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
                    CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
                    CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
                ]
                .map(fact),
            ),
            cache_size: fact(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).max(1) as usize,
            local_memory_size: fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
                .saturating_sub(LOCAL_PADDING),
            max_group_size: MAX_GROUP_SIZE,
            max_group_depth: fact(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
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
            architecture: fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10
                + fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            traits,
            context: OnceLock::new(),
            first_free: OnceLock::new(),
            taken: AtomicUsize::new(0),
            idle_streams: Mutex::default(),
            lent_streams: AtomicUsize::new(0),
            litter: Mutex::default(),
            clearing: RwLock::default(),
        })
    }

    pub fn has(&self, key: CUdevice_attribute) -> bool {
        attribute(self.device, key) != 0
    }

    pub fn reaches(&self, owner: &Self) -> bool {
        // SAFETY: the output is live.
        let answer = || unsafe { cu_get!(cuDeviceCanAccessPeer(self.device, owner.device)) };
        self.index == owner.index || answer().is_ok_and(|it| it != 0)
    }

    pub fn is_open(&self) -> bool {
        self.context.get().is_some()
    }

    #[inline]
    pub fn enter(&self) -> Result<Entered, Failed> {
        enter(match self.context.get() {
            Some(context) => *context,
            None => self.open()?,
        })
    }

    /// Takes the primary context, which is shared with any CUDA code in the process.
    #[cold]
    fn open(&self) -> Result<Handle, Failed> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        if let Some(context) = self.context.get() {
            return Ok(*context);
        }
        // SAFETY: the output is live.
        let context = unsafe { cu_get!(cuDevicePrimaryCtxRetain(self.device)) }?;
        for other in &super::get().gpus {
            let Some(&its) = other.context.get() else {
                continue;
            };
            for (is_able, user, owner) in [
                (self.reaches(other), context, its),
                (other.reaches(self), its, context),
            ] {
                let _entered = enter(user)?;
                if is_able {
                    // SAFETY: both contexts are retained. The application may have done this already.
                    _ = unsafe { cu!(cuCtxEnablePeerAccess(owner, 0)) };
                }
            }
        }
        let _entered = enter(context)?;
        let free = free_memory()?;
        self.first_free.get_or_init(|| free);
        Ok(*self.context.get_or_init(|| context))
    }

    /// Destroys something now if the GPU is idle, and otherwise when it next is seen to be.
    pub fn discard(&self, item: Litter, size: usize) {
        let mut litter = self.litter.lock();
        litter.0.push(item);
        litter.1 += size;
        let is_much = litter.1 > MOST_LITTER;
        drop(litter);
        if is_much {
            self.clear_litter();
        } else {
            self.clear_litter_if_idle();
        }
    }

    pub fn clear_litter_if_idle(&self) {
        if self.lent_streams.load(Acquire) == 0 {
            self.clear_litter();
        }
    }

    /// Counts `size` bytes as taken, if the GPU had room for them too when its context was made.
    pub fn count_taken(&self, size: usize) -> Option<()> {
        let room = *self.first_free.get()?;
        let fits = |taken: usize| taken.checked_add(size).filter(|sum| *sum <= room);
        self.taken
            .fetch_update(AcqRel, Acquire, fits)
            .ok()
            .map(drop)
    }

    /// Tries to take memory, and if that fails, once more with no litter left.
    pub fn with_room<T>(&self, take: impl Fn() -> Option<T>) -> Option<T> {
        self.clear_litter_if_idle();
        take().or_else(|| {
            self.clear_litter();
            // Other threads may be in the middle of clearing some.
            drop(self.clearing.write());
            take()
        })
    }

    /// May wait for all work on the GPU.
    fn clear_litter(&self) {
        let _clearing = self.clearing.read();
        let (litter, _) = std::mem::take(&mut *self.litter.lock());
        if litter.is_empty() {
            return;
        }
        let _entered = self.enter();
        for item in litter {
            // SAFETY: each was given up once. After a fault, or at exit, these only fail.
            _ = unsafe {
                match item {
                    Litter::Memory { base, size } => {
                        let outcome = cu!(cuMemFree_v2(base));
                        self.taken.fetch_sub(size, AcqRel);
                        outcome
                    }
                    Litter::HostMemory(base) => cu!(cuMemFreeHost(base)),
                    Litter::Module(module) => cu!(cuModuleUnload(module)),
                }
            };
        }
    }
}

/// Zero for one that this release of CUDA does not have.
fn attribute(device: u32, key: CUdevice_attribute) -> u32 {
    // SAFETY: the output is live.
    unsafe { cu_get!(cuDeviceGetAttribute(key, device)) }.unwrap_or(0)
}

/// Of the GPU that is entered.
pub fn free_memory() -> Result<usize, Failed> {
    // SAFETY: the outputs are live.
    unsafe { cu_get!(cuMemGetInfo_v2(&mut 0)) }
}
