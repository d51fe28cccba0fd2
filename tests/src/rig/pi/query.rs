//! The `*GetInfo` family.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use pi_sys::*;

use super::{
    Context, Device, Event, Handle, Kernel, Mem, Platform, Program, Queue, Result, Sampler,
};
use crate::rig::Ptr;

/// Fills a reply's place beforehand, so that bytes left unwritten show.
const UNWRITTEN: u8 = 0xA5;

#[derive(Clone, Copy, Debug)]
pub enum Query {
    Platform(Platform, pi_platform_info),
    Device(Device, pi_device_info),
    Peer(Device, Device, pi_peer_attr),
    Context(Context, pi_context_info),
    Queue(Queue, pi_queue_info),
    Mem(Mem, pi_mem_info),
    Image(Mem, pi_image_info),
    Sampler(Sampler, pi_sampler_info),
    Usm(Context, Ptr, pi_mem_alloc_info),
    Program(Program, pi_program_info),
    Build(Program, Device, pi_program_build_info),
    Kernel(Kernel, pi_kernel_info),
    Group(Kernel, Device, pi_kernel_group_info),
    SubGroup(Kernel, Device, pi_kernel_sub_group_info),
    Event(Event, pi_event_info),
    Profiling(Event, pi_profiling_info),
}

macro_rules! shorthands {
    ($($name:ident: $key:ty $(, $count:ident)?;)*) => {$(
        impl $name {
            pub fn info(self, key: $key) -> Query {
                Query::$name(self, key)
            }

            $(/// The caller's own count.
            pub fn references(self) -> Result<u32> {
                self.info($count).get()
            })?
        }
    )*};
}

shorthands! {
    Platform: pi_platform_info;
    Device: pi_device_info, PI_DEVICE_INFO_REFERENCE_COUNT;
    Context: pi_context_info, PI_CONTEXT_INFO_REFERENCE_COUNT;
    Queue: pi_queue_info, PI_QUEUE_INFO_REFERENCE_COUNT;
    Mem: pi_mem_info;
    Sampler: pi_sampler_info, PI_SAMPLER_INFO_REFERENCE_COUNT;
    Program: pi_program_info, PI_PROGRAM_INFO_REFERENCE_COUNT;
    Kernel: pi_kernel_info, PI_KERNEL_INFO_REFERENCE_COUNT;
    Event: pi_event_info, PI_EVENT_INFO_REFERENCE_COUNT;
}

impl Query {
    fn ask(self, room: usize, to: *mut c_void, size: *mut usize) -> Result<()> {
        match self {
            Self::Platform(it, key) => pi!(piPlatformGetInfo(it.raw(), key, room, to, size)),
            Self::Device(it, key) => pi!(piDeviceGetInfo(it.raw(), key, room, to, size)),
            Self::Peer(it, peer, key) => {
                pi!(piextPeerAccessGetInfo(
                    it.raw(),
                    peer.raw(),
                    key,
                    room,
                    to,
                    size
                ))
            }
            Self::Context(it, key) => pi!(piContextGetInfo(it.raw(), key, room, to, size)),
            Self::Queue(it, key) => pi!(piQueueGetInfo(it.raw(), key, room, to, size)),
            Self::Mem(it, key) => pi!(piMemGetInfo(it.raw(), key, room, to, size)),
            Self::Image(it, key) => pi!(piMemImageGetInfo(it.raw(), key, room, to, size)),
            Self::Sampler(it, key) => pi!(piSamplerGetInfo(it.raw(), key, room, to, size)),
            Self::Usm(context, at, key) => {
                pi!(piextUSMGetMemAllocInfo(
                    context.raw(),
                    at.raw(),
                    key,
                    room,
                    to,
                    size
                ))
            }
            Self::Program(it, key) => pi!(piProgramGetInfo(it.raw(), key, room, to, size)),
            Self::Build(it, device, key) => {
                pi!(piProgramGetBuildInfo(
                    it.raw(),
                    device.raw(),
                    key,
                    room,
                    to,
                    size
                ))
            }
            Self::Kernel(it, key) => pi!(piKernelGetInfo(it.raw(), key, room, to, size)),
            Self::Group(it, device, key) => {
                pi!(piKernelGetGroupInfo(
                    it.raw(),
                    device.raw(),
                    key,
                    room,
                    to,
                    size
                ))
            }
            Self::SubGroup(it, device, key) => {
                let (it, device) = (it.raw(), device.raw());
                pi!(piKernelGetSubGroupInfo(
                    it,
                    device,
                    key,
                    0,
                    null(),
                    room,
                    to,
                    size
                ))
            }
            Self::Event(it, key) => pi!(piEventGetInfo(it.raw(), key, room, to, size)),
            Self::Profiling(it, key) => pi!(piEventGetProfilingInfo(it.raw(), key, room, to, size)),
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

    /// An answer of type `pi_bool`.
    pub fn flag(self) -> Result<bool> {
        let value = self.get::<pi_bool>()?;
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
