//! Exports and imports native Level Zero handles.

use std::ptr::{null, null_mut};

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::ur::adapter;
use super::{
    Context, Device, Event, Handle, ImageShape, Kernel, Mem, Platform, Program, Queue, Result, list,
};
use crate::harness::driver::Kind;
use crate::harness::{Fixture, ze};

/// Who destroys a native object that the plugin is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Borrowed,
    Transferred,
}

impl Ownership {
    pub const BOTH: [Self; 2] = [Self::Borrowed, Self::Transferred];

    fn flag(self) -> bool {
        self == Self::Transferred
    }
}

/// An immediate list ([`Kind::List`]) or a command queue ([`Kind::Queue`]).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NativeQueue(pub Kind, pub usize);

macro_rules! exporters {
    ($($name:ident: $pi:ident, $ur:ident;)*) => {$(
        impl $name {
            pub fn native(self) -> Result<usize> {
                let mut out = 0;
                call!($pi(self.raw(), &mut out), $ur(self.raw(), &mut out))?;
                Ok(out)
            }
        }
    )*};
}

exporters! {
    Platform: piextPlatformGetNativeHandle, urPlatformGetNativeHandle;
    Device: piextDeviceGetNativeHandle, urDeviceGetNativeHandle;
    Context: piextContextGetNativeHandle, urContextGetNativeHandle;
    Program: piextProgramGetNativeHandle, urProgramGetNativeHandle;
    Kernel: piextKernelGetNativeHandle, urKernelGetNativeHandle;
    Event: piextEventGetNativeHandle, urEventGetNativeHandle;
}

impl Queue {
    pub fn native(self) -> Result<NativeQueue> {
        let (mut out, mut is_list) = (0, -1i32);
        let flag = &raw mut is_list;
        let mut desc = desc!(
            UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC,
            ur_queue_native_desc_t {
                pNativeData: flag.cast()
            }
        );
        call!(
            piextQueueGetNativeHandle(self.raw(), &mut out, flag),
            urQueueGetNativeHandle(self.raw(), &mut desc, &mut out)
        )?;
        Ok(NativeQueue(
            [Kind::Queue, Kind::List][is_list as usize],
            out,
        ))
    }
}

impl Mem {
    pub fn native(self, device: Device) -> Result<usize> {
        let mut out = 0;
        call!(
            piextMemGetNativeHandle(self.raw(), device.raw(), &mut out),
            urMemGetNativeHandle(self.raw(), device.raw(), &mut out)
        )?;
        Ok(out)
    }
}

impl Fixture {
    pub fn native(&self) -> Result<ze::Native> {
        Ok(ze::Native {
            context: self.context.native()?,
            device: self.device.native()?,
        })
    }
}

impl Platform {
    pub fn import(native: usize) -> Result<Self> {
        let mut out = Self::from_bits(0);
        let to = &raw mut out;
        call!(
            piextPlatformCreateWithNativeHandle(native, to.cast()),
            urPlatformCreateWithNativeHandle(native, adapter().raw(), null(), to.cast())
        )?;
        Ok(out)
    }
}

impl Device {
    /// UR takes no platform.
    pub fn import(native: usize, platform: Option<Platform>) -> Result<Self> {
        let (platform, mut out) = (platform.map_or(null_mut(), Handle::raw), Self::from_bits(0));
        let to = &raw mut out;
        call!(
            piextDeviceCreateWithNativeHandle(native, platform, to.cast()),
            urDeviceCreateWithNativeHandle(native, adapter().raw(), null(), to.cast())
        )?;
        Ok(out)
    }
}

impl Context {
    pub fn import(native: usize, devices: &[Device], owner: Ownership) -> Result<Self> {
        let (count, devices) = list::<_, usize>(devices);
        let properties = desc!(
            UR_STRUCTURE_TYPE_CONTEXT_NATIVE_PROPERTIES,
            ur_context_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        create!(
            piextContextCreateWithNativeHandle(native, count, devices.cast(), owner.flag()),
            urContextCreateWithNativeHandle(
                native,
                adapter().raw(),
                count,
                devices.cast(),
                &properties
            )
        )
    }

    pub fn import_queue(self, it: NativeQueue, device: Device, owner: Ownership) -> Result<Queue> {
        let (mut is_list, mut in_order) =
            (i32::from(it.0 == Kind::List), [PI_QUEUE_FLAGS, 0, 0, 0, 0]);
        // The structs are chained in the same order as the SYCL runtime chains them.
        let mut kind = desc!(
            UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC,
            ur_queue_native_desc_t {
                pNativeData: (&raw mut is_list).cast()
            }
        );
        let mut flags = desc!(
            UR_STRUCTURE_TYPE_QUEUE_PROPERTIES,
            ur_queue_properties_t {
                pNext: (&raw mut kind).cast()
            }
        );
        let properties = ur_queue_native_properties_t {
            stype: UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES,
            pNext: (&raw mut flags).cast(),
            isNativeHandleOwned: owner.flag(),
        };
        create!(
            piextQueueCreateWithNativeHandle(
                it.1,
                is_list,
                self.raw(),
                device.raw(),
                owner.flag(),
                in_order.as_mut_ptr()
            ),
            urQueueCreateWithNativeHandle(it.1, self.raw(), device.raw(), &properties)
        )
    }

    pub fn import_buffer(self, native: usize, owner: Ownership) -> Result<Mem> {
        let properties = desc!(
            UR_STRUCTURE_TYPE_MEM_NATIVE_PROPERTIES,
            ur_mem_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        create!(
            piextMemCreateWithNativeHandle(native, self.raw(), owner.flag()),
            urMemBufferCreateWithNativeHandle(native, self.raw(), &properties)
        )
    }

    pub fn import_image(self, native: usize, shape: ImageShape, owner: Ownership) -> Result<Mem> {
        let (pi, ur) = (shape.in_pi(), shape.in_ur());
        let properties = desc!(
            UR_STRUCTURE_TYPE_MEM_NATIVE_PROPERTIES,
            ur_mem_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        create!(
            piextMemImageCreateWithNativeHandle(native, self.raw(), owner.flag(), &pi.0, &pi.1),
            urMemImageCreateWithNativeHandle(native, self.raw(), &ur.0, &ur.1, &properties)
        )
    }

    pub fn import_program(self, native: usize, owner: Ownership) -> Result<Program> {
        let properties = desc!(
            UR_STRUCTURE_TYPE_PROGRAM_NATIVE_PROPERTIES,
            ur_program_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        create!(
            piextProgramCreateWithNativeHandle(native, self.raw(), owner.flag()),
            urProgramCreateWithNativeHandle(native, self.raw(), &properties)
        )
    }

    pub fn import_kernel(self, native: usize, of: Program, owner: Ownership) -> Result<Kernel> {
        let properties = desc!(
            UR_STRUCTURE_TYPE_KERNEL_NATIVE_PROPERTIES,
            ur_kernel_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        let kernel = create!(
            piextKernelCreateWithNativeHandle(native, self.raw(), of.raw(), owner.flag()),
            urKernelCreateWithNativeHandle(native, self.raw(), of.raw(), &properties)
        );
        kernel.map(Kernel::without_arguments)
    }

    pub fn import_event(self, native: usize, owner: Ownership) -> Result<Event> {
        let properties = desc!(
            UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES,
            ur_event_native_properties_t {
                isNativeHandleOwned: owner.flag()
            }
        );
        create!(
            piextEventCreateWithNativeHandle(native, self.raw(), owner.flag()),
            urEventCreateWithNativeHandle(native, self.raw(), &properties)
        )
    }
}
