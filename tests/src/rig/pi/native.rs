//! Native handles, out of the plugin and into it.

use std::ptr::null_mut;

use pi_sys::*;

use super::{
    Context, Device, Event, Handle, ImageShape, Kernel, Mem, Platform, Program, Queue, Result, list,
};
use crate::rig::driver::Kind;
use crate::rig::{Stage, ze};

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
    ($($name:ident: $function:ident;)*) => {$(
        impl $name {
            pub fn native(self) -> Result<usize> {
                let mut out = 0;
                pi!($function(self.raw(), &mut out))?;
                Ok(out)
            }
        }
    )*};
}

exporters! {
    Platform: piextPlatformGetNativeHandle;
    Device: piextDeviceGetNativeHandle;
    Context: piextContextGetNativeHandle;
    Program: piextProgramGetNativeHandle;
    Kernel: piextKernelGetNativeHandle;
    Event: piextEventGetNativeHandle;
}

impl Queue {
    pub fn native(self) -> Result<NativeQueue> {
        let (mut out, mut is_list) = (0, -1);
        pi!(piextQueueGetNativeHandle(
            self.raw(),
            &mut out,
            &mut is_list
        ))?;
        Ok(NativeQueue(
            [Kind::Queue, Kind::List][is_list as usize],
            out,
        ))
    }
}

impl Mem {
    pub fn native(self, device: Device) -> Result<usize> {
        let mut out = 0;
        pi!(piextMemGetNativeHandle(self.raw(), device.raw(), &mut out))?;
        Ok(out)
    }
}

impl Stage {
    pub fn native(&self) -> Result<ze::Native> {
        Ok(ze::Native {
            context: self.context.native()?,
            device: self.device.native()?,
        })
    }
}

impl Platform {
    pub fn import(native: usize) -> Result<Self> {
        let mut out = null_mut();
        pi!(piextPlatformCreateWithNativeHandle(native, &mut out))?;
        Ok(Self::from_bits(out.expose_provenance()))
    }
}

impl Device {
    pub fn import(native: usize, platform: Option<Platform>) -> Result<Self> {
        let (platform, mut out) = (platform.map_or(null_mut(), Handle::raw), null_mut());
        pi!(piextDeviceCreateWithNativeHandle(
            native, platform, &mut out
        ))?;
        Ok(Self::from_bits(out.expose_provenance()))
    }
}

impl Context {
    pub fn import(native: usize, devices: &[Device], owner: Ownership) -> Result<Self> {
        let (count, devices) = list(devices);
        create!(piextContextCreateWithNativeHandle(
            native,
            count,
            devices,
            owner.flag()
        ))
    }

    pub fn import_queue(self, it: NativeQueue, device: Device, owner: Ownership) -> Result<Queue> {
        let (is_list, mut in_order) = (i32::from(it.0 == Kind::List), [PI_QUEUE_FLAGS, 0, 0, 0, 0]);
        create!(piextQueueCreateWithNativeHandle(
            it.1,
            is_list,
            self.raw(),
            device.raw(),
            owner.flag(),
            in_order.as_mut_ptr(),
        ))
    }

    pub fn import_buffer(self, native: usize, owner: Ownership) -> Result<Mem> {
        create!(piextMemCreateWithNativeHandle(
            native,
            self.raw(),
            owner.flag()
        ))
    }

    pub fn import_image(self, native: usize, shape: ImageShape, owner: Ownership) -> Result<Mem> {
        let ImageShape { format, desc } = &shape;
        create!(piextMemImageCreateWithNativeHandle(
            native,
            self.raw(),
            owner.flag(),
            format,
            desc
        ))
    }

    pub fn import_program(self, native: usize, owner: Ownership) -> Result<Program> {
        create!(piextProgramCreateWithNativeHandle(
            native,
            self.raw(),
            owner.flag()
        ))
    }

    pub fn import_kernel(self, native: usize, of: Program, owner: Ownership) -> Result<Kernel> {
        create!(piextKernelCreateWithNativeHandle(
            native,
            self.raw(),
            of.raw(),
            owner.flag()
        ))
    }

    pub fn import_event(self, native: usize, owner: Ownership) -> Result<Event> {
        create!(piextEventCreateWithNativeHandle(
            native,
            self.raw(),
            owner.flag()
        ))
    }
}
