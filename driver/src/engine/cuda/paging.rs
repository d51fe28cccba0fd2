//! Virtual memory.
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
use super::gpu::{Entered, Gpu};
use crate::engine::{Access, Paging, Resource, Ticket};

const NO_IPC: &str = "the cuda engine shares no memory between processes";

pub struct CudaPaging {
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
        let _entered = self.gpu.enter();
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

/// Addresses belong to the process, so any context serves.
fn enter_any() -> Result<Entered, Failed> {
    super::get().any_gpu().enter()
}

impl CudaPaging {
    /// `None` unless every GPU has it.
    pub fn of(gpus: &[Gpu]) -> Option<Self> {
        let mut page_size = 0;
        for gpu in gpus {
            // SAFETY: the output is live.
            let size = unsafe { cu_get!(cuMemGetAllocationGranularity(&properties(gpu), 0)) };
            page_size =
                page_size.max(size.ok().filter(|_| {
                    gpu.has(CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED)
                })?);
        }
        Some(Self {
            page_size,
            mapped: Mutex::default(),
        })
    }

    /// Gives every GPU that reaches `owner` the access.
    unsafe fn grant(&self, pages: Range<usize>, owner: &Gpu, access: Access) -> Result<(), Failed> {
        let flags = match access {
            Access::None => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE,
            Access::Read => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ,
            Access::Write => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let users = super::get().gpus.iter().filter(|it| it.reaches(owner));
        let grants = Vec::from_iter(users.map(|it| CUmemAccessDesc {
            location: location(it),
            flags,
        }));
        // SAFETY: the caller gives pages that are mapped.
        unsafe {
            cu!(cuMemSetAccess(
                pages.start,
                pages.len(),
                grants.as_ptr(),
                grants.len()
            ))
        }
    }
}

impl Paging for CudaPaging {
    fn page_size(&self) -> usize {
        self.page_size
    }

    fn reserve(&self, wish: usize, size: usize) -> Option<usize> {
        let _entered = enter_any().ok()?;
        // SAFETY: the output is live, and the address is only a hint.
        let at = |wish| unsafe { cu_get!(cuMemAddressReserve(size, self.page_size, wish, 0)) };
        at(wish).or_else(|_| at(0)).ok()
    }

    unsafe fn unreserve(&self, pages: Range<usize>) {
        let _entered = enter_any();
        // SAFETY: the caller gives up a whole reservation.
        _ = unsafe { cu!(cuMemAddressFree(pages.start, pages.len())) };
    }

    fn create(&self, device: Option<usize>, size: usize) -> Result<Resource, String> {
        let gpu = &super::get().gpus[device.ok_or("the cuda engine maps no host memory")?];
        let _entered = gpu.enter()?;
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
        Ok(Arc::new(gpu.with_room(take).ok_or("the GPU is full")?))
    }

    unsafe fn map(
        &self,
        pages: Range<usize>,
        memory: &Resource,
        offset: usize,
        access: Access,
    ) -> Result<(), String> {
        let physical = memory.clone().downcast::<Physical>();
        let physical = physical.map_err(|_| "memory of another engine")?;
        let _entered = physical.gpu.enter()?;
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
        let _entered = enter_any();
        for address in pages.step_by(self.page_size) {
            let physical = self.mapped.lock().remove(&address);
            if physical.is_some() {
                // SAFETY: the page is one whole mapping, which no work uses.
                _ = unsafe { cu!(cuMemUnmap(address, self.page_size)) };
            }
        }
    }

    unsafe fn protect(&self, pages: Range<usize>, access: Access) -> Result<(), String> {
        let _entered = enter_any()?;
        for (&address, physical) in self.mapped.lock().range(pages) {
            // SAFETY: the page is mapped.
            unsafe { self.grant(address..address + self.page_size, physical.gpu, access) }?;
        }
        Ok(())
    }

    unsafe fn pin(&self, _: Range<usize>) -> Result<(Resource, usize), String> {
        Err(NO_IPC.into())
    }

    fn offer(&self, _: &Resource) -> Result<(Resource, Ticket), String> {
        Err(NO_IPC.into())
    }

    fn open(&self, _: usize, _: &Ticket, _: Range<usize>) -> Result<(Resource, usize), String> {
        Err(NO_IPC.into())
    }
}
