//! Virtual memory on a GPU.
//!
//! CUDA maps physical memory only from its start, and unmaps only whole mappings. So each page is
//! an allocation and a mapping of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::*;
use parking_lot::Mutex;

use super::api::{Failed, cu, cu_get};
use super::gpu::{self, Gpu};
use crate::backend::virtual_memory::{Access, IpcHandle, VirtualMemory};
use crate::backend::work::Resource;
use crate::diagnostic::error::Result;

const NO_IPC: &str = "the cuda driver shares no memory between processes";

pub struct CudaVirtualMemory {
    page_size: usize,
    /// What is behind each page that is mapped.
    mapped: Mutex<BTreeMap<usize, Arc<Physical>>>,
}

struct Physical {
    gpu: &'static Gpu,
    pages: Vec<u64>,
    size: usize,
}

impl Drop for Physical {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        for page in &self.pages {
            // SAFETY: this is its one release.
            _ = unsafe { cu!(cuMemRelease(*page)) };
        }
        self.gpu.taken.fetch_sub(self.size, AcqRel);
    }
}

fn location(gpu: &Gpu) -> CUmemLocation {
    CUmemLocation {
        type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        id: gpu.device as i32,
    }
}

fn properties(gpu: &Gpu) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location: location(gpu),
        // SAFETY: zero is valid for every field, and is the default of those that are left.
        ..unsafe { std::mem::zeroed() }
    }
}

impl CudaVirtualMemory {
    /// `None` unless every GPU supports virtual memory.
    pub fn of(gpus: &[Gpu]) -> Option<Self> {
        let mut page_size = 0;
        for gpu in gpus {
            // SAFETY: the output is live.
            let size = unsafe { cu_get!(cuMemGetAllocationGranularity(&properties(gpu), 0)) };
            let is_supported = gpu.has(CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED);
            page_size = page_size.max(size.ok().filter(|_| is_supported)?);
        }
        Some(Self {
            page_size,
            mapped: Mutex::default(),
        })
    }

    /// Grants the access to every GPU that has peer access to `owner`.
    unsafe fn grant(&self, pages: Range<usize>, owner: &Gpu, access: Access) -> Result<(), Failed> {
        let flags = match access {
            Access::None => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE,
            Access::Read => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ,
            Access::Write => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let users = gpu::all().iter().filter(|it| it.can_access(owner));
        let grants = Vec::from_iter(users.map(|it| CUmemAccessDesc {
            location: location(it),
            flags,
        }));
        let (start, size) = (pages.start, pages.len());
        // SAFETY: the caller gives pages that are mapped.
        unsafe { cu!(cuMemSetAccess(start, size, grants.as_ptr(), grants.len())) }
    }
}

impl VirtualMemory for CudaVirtualMemory {
    fn page_size(&self) -> usize {
        self.page_size
    }

    fn reserve(&self, hint: usize, size: usize) -> Option<usize> {
        let _context = gpu::any().enter().ok()?;
        // SAFETY: the output is live, and the address is only a hint.
        let at = |hint| unsafe { cu_get!(cuMemAddressReserve(size, self.page_size, hint, 0)) };
        at(hint).or_else(|_| at(0)).ok()
    }

    unsafe fn unreserve(&self, pages: Range<usize>) {
        let _context = gpu::any().enter();
        // SAFETY: the caller gives up a whole reservation.
        _ = unsafe { cu!(cuMemAddressFree(pages.start, pages.len())) };
    }

    fn create(&self, device: Option<usize>, size: usize) -> Result<Resource, String> {
        let gpu = &gpu::all()[device.ok_or("the cuda driver maps no host memory")?];
        let _context = gpu.enter()?;
        let take = || {
            gpu.count_taken(size)?;
            let mut physical = Physical {
                gpu,
                pages: Vec::new(),
                size,
            };
            for _ in 0..size / self.page_size {
                // SAFETY: the output is live.
                let page = unsafe { cu_get!(cuMemCreate(self.page_size, &properties(gpu), 0)) };
                physical.pages.push(page.ok()?);
            }
            Some(physical)
        };
        Ok(Arc::new(gpu.retry_on_oom(take).ok_or("the GPU is full")?))
    }

    unsafe fn map(
        &self,
        pages: Range<usize>,
        memory: &Resource,
        offset: usize,
        access: Access,
    ) -> Result<(), String> {
        let physical = memory.clone().downcast::<Physical>();
        let physical = physical.map_err(|_| "memory of another backend")?;
        let _context = physical.gpu.enter()?;
        let behind = &physical.pages[offset / self.page_size..];
        // SAFETY: the pages are reserved and free, and after a failure no work knows of them.
        unsafe {
            (pages.clone().step_by(self.page_size).zip(behind))
                .try_for_each(|(address, page)| {
                    cu!(cuMemMap(address, self.page_size, 0, *page, 0))?;
                    self.mapped.lock().insert(address, physical.clone());
                    Ok(())
                })
                .and_then(|()| self.grant(pages.clone(), physical.gpu, access))
                .inspect_err(|_| self.unmap(pages))?;
        }
        Ok(())
    }

    unsafe fn unmap(&self, pages: Range<usize>) {
        let _context = gpu::any().enter();
        for address in pages.step_by(self.page_size) {
            let physical = self.mapped.lock().remove(&address);
            if physical.is_some() {
                // SAFETY: the page is one whole mapping, which no work uses.
                _ = unsafe { cu!(cuMemUnmap(address, self.page_size)) };
            }
        }
    }

    unsafe fn protect(&self, pages: Range<usize>, access: Access) -> Result<(), String> {
        let _context = gpu::any().enter()?;
        for (&address, physical) in self.mapped.lock().range(pages) {
            // SAFETY: the page is mapped.
            unsafe { self.grant(address..address + self.page_size, physical.gpu, access) }?;
        }
        Ok(())
    }

    unsafe fn pin(&self, _: Range<usize>) -> Result<(Resource, usize), String> {
        Err(NO_IPC.into())
    }

    fn export(&self, _: &Resource) -> Result<(Resource, IpcHandle), String> {
        Err(NO_IPC.into())
    }

    fn open(&self, _: usize, _: &IpcHandle, _: Range<usize>) -> Result<(Resource, usize), String> {
        Err(NO_IPC.into())
    }
}
