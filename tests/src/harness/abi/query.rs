//! Calls the `*GetInfo` entry points.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;

use super::{
    Adapter, Context, Device, Event, Graph, Handle, Kernel, Mem, Physical, Platform, Pool, Program,
    Queue, Result, Sampler,
};
use crate::harness::{Abi, Ptr, current_abi};

/// Fills the output buffer before a query, to reveal bytes that the query leaves unwritten.
const UNWRITTEN: u8 = 0xA5;

#[derive(Clone, Copy, Debug)]
pub enum Query {
    Platform(Platform, Constant),
    Device(Device, Constant),
    Peer(Device, Device, Constant),
    Context(Context, Constant),
    Queue(Queue, Constant),
    Mem(Mem, Constant),
    Image(Mem, Constant),
    Sampler(Sampler, Constant),
    Usm(Context, Ptr, Constant),
    Program(Program, Constant),
    Build(Program, Device, Constant),
    Kernel(Kernel, Constant),
    Group(Kernel, Device, Constant),
    SubGroup(Kernel, Device, Constant),
    Event(Event, Constant),
    Profiling(Event, Constant),
    // This and the following queries exist only in UR.
    Adapter(Adapter, Constant),
    Pool(Pool, Constant),
    Physical(Physical, Constant),
    Graph(Graph, Constant),
}

macro_rules! shorthands {
    ($($name:ident $(: $count:ident)?;)*) => {$(
        impl $name {
            pub fn info(self, key: impl Into<Constant>) -> Query {
                Query::$name(self, key.into())
            }

            $(/// The caller's own count.
            pub fn references(self) -> Result<u32> {
                self.info($count).get()
            })?
        }
    )*};
}

shorthands! {
    Platform;
    Device: DEVICE_INFO_REFERENCE_COUNT;
    Context: CONTEXT_INFO_REFERENCE_COUNT;
    Queue: QUEUE_INFO_REFERENCE_COUNT;
    Mem: UR_MEM_INFO_REFERENCE_COUNT;
    Sampler: SAMPLER_INFO_REFERENCE_COUNT;
    Program: PROGRAM_INFO_REFERENCE_COUNT;
    Kernel: KERNEL_INFO_REFERENCE_COUNT;
    Event: EVENT_INFO_REFERENCE_COUNT;
    Adapter: UR_ADAPTER_INFO_REFERENCE_COUNT;
    Pool: UR_USM_POOL_INFO_REFERENCE_COUNT;
    Physical: UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT;
    Graph: UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT;
}

impl Query {
    fn ask(self, capacity: usize, to: *mut c_void, size: *mut usize) -> Result<()> {
        macro_rules! ask {
            ($($of:ident),+; $key:ident; $ur:ident $ur_key:ident) => {
                ur!($ur($($of.raw(),)+ $ur_key($key.int()), capacity, to, size))
            };
            ($($of:ident),+; $key:ident; $pi:ident $pi_key:ident, $ur:ident $ur_key:ident) => {
                match current_abi() {
                    Abi::Pi => pi!($pi($($of.raw(),)+ $pi_key($key.int()), capacity, to, size)),
                    _ => ask!($($of),+; $key; $ur $ur_key),
                }
            };
        }
        match self {
            Self::Platform(it, key) => {
                ask!(it; key;
                    piPlatformGetInfo _pi_platform_info, urPlatformGetInfo ur_platform_info_t)
            }
            Self::Device(it, key) => {
                ask!(it; key; piDeviceGetInfo _pi_device_info, urDeviceGetInfo ur_device_info_t)
            }
            Self::Peer(it, peer, key) => {
                ask!(it, peer; key;
                    piextPeerAccessGetInfo _pi_peer_attr, urUsmP2PPeerAccessGetInfoExp ur_exp_peer_info_t)
            }
            Self::Context(it, key) => {
                ask!(it; key; piContextGetInfo _pi_context_info, urContextGetInfo ur_context_info_t)
            }
            Self::Queue(it, key) => {
                ask!(it; key; piQueueGetInfo _pi_queue_info, urQueueGetInfo ur_queue_info_t)
            }
            Self::Mem(it, key) => {
                ask!(it; key; piMemGetInfo _pi_mem_info, urMemGetInfo ur_mem_info_t)
            }
            Self::Sampler(it, key) => {
                ask!(it; key; piSamplerGetInfo _pi_sampler_info, urSamplerGetInfo ur_sampler_info_t)
            }
            Self::Program(it, key) => {
                ask!(it; key; piProgramGetInfo _pi_program_info, urProgramGetInfo ur_program_info_t)
            }
            Self::Kernel(it, key) => {
                ask!(it; key; piKernelGetInfo _pi_kernel_info, urKernelGetInfo ur_kernel_info_t)
            }
            Self::Event(it, key) => {
                ask!(it; key; piEventGetInfo _pi_event_info, urEventGetInfo ur_event_info_t)
            }
            Self::Image(it, key) => {
                ask!(it; key; piMemImageGetInfo _pi_image_info, urMemImageGetInfo ur_image_info_t)
            }
            Self::Usm(it, at, key) => {
                ask!(it, at; key;
                    piextUSMGetMemAllocInfo _pi_mem_alloc_info, urUSMGetMemAllocInfo ur_usm_alloc_info_t)
            }
            Self::Build(it, device, key) => {
                ask!(it, device; key;
                    piProgramGetBuildInfo _pi_program_build_info, urProgramGetBuildInfo ur_program_build_info_t)
            }
            Self::Group(it, device, key) => {
                ask!(it, device; key;
                    piKernelGetGroupInfo _pi_kernel_group_info, urKernelGetGroupInfo ur_kernel_group_info_t)
            }
            Self::Profiling(it, key) => {
                ask!(it; key;
                    piEventGetProfilingInfo _pi_profiling_info, urEventGetProfilingInfo ur_profiling_info_t)
            }
            Self::Adapter(it, key) => ask!(it; key; urAdapterGetInfo ur_adapter_info_t),
            Self::Pool(it, key) => ask!(it; key; urUSMPoolGetInfo ur_usm_pool_info_t),
            Self::Physical(it, key) => ask!(it; key; urPhysicalMemGetInfo ur_physical_mem_info_t),
            Self::Graph(it, key) => {
                ask!(it; key; urCommandBufferGetInfoExp ur_exp_command_buffer_info_t)
            }
            Self::SubGroup(it, device, key) => call!(
                piKernelGetSubGroupInfo(
                    it.raw(),
                    device.raw(),
                    _pi_kernel_sub_group_info(key.int()),
                    0,
                    null(),
                    capacity,
                    to,
                    size
                ),
                urKernelGetSubGroupInfo(
                    it.raw(),
                    device.raw(),
                    ur_kernel_sub_group_info_t(key.int()),
                    capacity,
                    to,
                    size
                ),
            ),
        }
    }

    /// Asks for the size of the answer alone.
    pub fn size(self) -> Result<usize> {
        let mut size = usize::MAX;
        self.ask(0, null_mut(), &mut size)?;
        Ok(size)
    }

    /// Asks for the answer alone, as the runtime does when it knows the size.
    pub fn fill(self, reply: &mut [u8]) -> Result<()> {
        match reply {
            [] => self.ask(0, null_mut(), null_mut()),
            _ => self.ask(reply.len(), reply.as_mut_ptr().cast(), null_mut()),
        }
    }

    pub fn get<T: Pod>(self) -> Result<T> {
        let mut reply = vec![UNWRITTEN; size_of::<T>()];
        self.fill(&mut reply)?;
        Ok(bytemuck::pod_read_unaligned(&reply))
    }

    /// An answer that is a set of flags.
    pub fn flags(self) -> Result<u64> {
        match current_abi() {
            Abi::Pi => self.get(),
            _ => self.get::<u32>().map(u64::from),
        }
    }

    /// An answer that is a boolean.
    pub fn flag(self) -> Result<bool> {
        let value = match current_abi() {
            Abi::Pi => self.get::<pi_bool>()?,
            _ => self.get::<u8>()?.into(),
        };
        assert!(value <= 1, "{self:?} gave {value:#x}");
        Ok(value == 1)
    }

    pub fn list<T: Pod>(self) -> Result<Vec<T>> {
        let size = self.size()?;
        assert_eq!(size % size_of::<T>(), 0, "{self:?} has {size} bytes");
        let mut reply = vec![UNWRITTEN; size + 8];
        if size > 0 {
            self.fill(&mut reply[..size])?;
        }
        assert_eq!(reply[size..], [UNWRITTEN; 8], "{self:?} wrote too much");
        let items = reply[..size].chunks(size_of::<T>());
        Ok(items.map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn text(self) -> Result<String> {
        let mut bytes = self.list::<u8>()?;
        assert_eq!(bytes.pop(), Some(0), "{self:?} is no C string");
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
