//! Programs and kernels.

use std::ffi::CStr;
use std::ptr::{self, null, null_mut};

use bytemuck::Pod;
use pi_sys::*;

use super::handles::hold;
use super::{Context, Device, Handle, Kernel, Mem, Program, Query, Result, Sampler, list};
use crate::rig::Ptr;

impl Context {
    pub fn program(self, spirv: &[u8]) -> Result<Program> {
        create!(piProgramCreate(
            self.raw(),
            spirv.as_ptr().cast(),
            spirv.len()
        ))
    }

    pub fn program_from_binary(self, device: Device, binary: &[u8]) -> Result<Program> {
        let (context, device) = (self.raw(), device.raw());
        let (size, mut bytes, mut status) = (binary.len(), binary.as_ptr(), i32::MAX);
        let program = create!(piProgramCreateWithBinary(
            context,
            1,
            &device,
            &size,
            &mut bytes,
            0,
            null(),
            &mut status,
        ))?;
        assert_eq!(status, 0, "the binary's status");
        Ok(program)
    }

    /// A failed link may still give a program, which carries the log.
    pub fn link(self, devices: &[Device], inputs: &[Program]) -> (Result<()>, Option<Program>) {
        let ((count, devices), (input_count, inputs)) = (list(devices), list(inputs));
        let (options, mut out) = (c"".as_ptr(), null_mut());
        let result = pi!(piProgramLink(
            self.raw(),
            count,
            devices,
            options,
            input_count,
            inputs,
            None,
            null_mut(),
            &mut out,
        ));
        (result, (!out.is_null()).then(|| hold(out)))
    }
}

impl Program {
    pub fn build(self, devices: &[Device], options: &CStr) -> Result<()> {
        let (count, devices) = list(devices);
        pi!(piProgramBuild(
            self.raw(),
            count,
            devices,
            options.as_ptr(),
            None,
            null_mut()
        ))
    }

    pub fn compile(self, devices: &[Device]) -> Result<()> {
        let ((count, devices), options) = (list(devices), c"".as_ptr());
        pi!(piProgramCompile(
            self.raw(),
            count,
            devices,
            options,
            0,
            null(),
            null_mut(),
            None,
            null_mut(),
        ))
    }

    pub fn log(self, device: Device) -> Result<String> {
        Query::Build(self, device, PI_PROGRAM_BUILD_INFO_LOG).text()
    }

    pub fn specialise<T: Pod>(self, id: u32, value: T) -> Result<()> {
        self.specialise_bytes(id, bytemuck::bytes_of(&value))
    }

    pub fn specialise_bytes(self, id: u32, value: &[u8]) -> Result<()> {
        let (size, value) = (value.len(), value.as_ptr().cast());
        pi!(piextProgramSetSpecializationConstant(
            self.raw(),
            id,
            size,
            value
        ))
    }

    /// The native binary for each of the program's devices.
    pub fn binaries(self) -> Result<Vec<Vec<u8>>> {
        let sizes = self.info(PI_PROGRAM_INFO_BINARY_SIZES).list::<usize>()?;
        let mut all: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let place = |binary: &mut Vec<u8>| binary.as_mut_ptr().expose_provenance();
        let mut places: Vec<usize> = all.iter_mut().map(place).collect();
        (self.info(PI_PROGRAM_INFO_BINARIES)).fill(bytemuck::cast_slice_mut(&mut places))?;
        Ok(all)
    }

    pub fn function_pointer(self, device: Device, name: &CStr) -> Result<u64> {
        let mut out = 0;
        pi!(piextGetDeviceFunctionPointer(
            device.raw(),
            self.raw(),
            name.as_ptr(),
            &mut out
        ))?;
        Ok(out)
    }

    /// The address and the size of a device global.
    pub fn global(self, device: Device, name: &CStr) -> Result<(Ptr, usize)> {
        let (device, name, mut size, mut out) = (device.raw(), name.as_ptr(), 0, null_mut());
        pi!(piextGetGlobalVariablePointer(
            device,
            self.raw(),
            name,
            &mut size,
            &mut out
        ))?;
        Ok((Ptr::from_raw(out), size))
    }

    pub fn kernel(self, name: &CStr) -> Result<Kernel> {
        create!(piKernelCreate(self.raw(), name.as_ptr()))
    }
}

/// A value that a kernel takes, and the entry point that sets it.
pub trait Argument {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()>;
}

impl Argument for u32 {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        [*self].set(kernel, index)
    }
}

impl<const N: usize> Argument for [u32; N] {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        pi!(piKernelSetArg(
            kernel.raw(),
            index,
            4 * N,
            self.as_ptr().cast()
        ))
    }
}

impl Argument for &[u8] {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        pi!(piKernelSetArg(
            kernel.raw(),
            index,
            self.len(),
            self.as_ptr().cast()
        ))
    }
}

impl Argument for Ptr {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        pi!(piextKernelSetArgPointer(
            kernel.raw(),
            index,
            8,
            ptr::from_ref(&self.raw()).cast()
        ))
    }
}

impl Argument for Mem {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        kernel.set_buffer(index, *self, PI_ACCESS_READ_WRITE)
    }
}

impl Argument for Sampler {
    fn set(&self, kernel: Kernel, index: u32) -> Result<()> {
        pi!(piextKernelSetArgSampler(kernel.raw(), index, &self.raw()))
    }
}

impl Kernel {
    pub fn set(self, index: u32, value: impl Argument) -> Result<()> {
        value.set(self, index)
    }

    /// Sets the first arguments, in order.
    pub fn with(self, values: &[&dyn Argument]) -> Result<Self> {
        for (index, value) in (0..).zip(values) {
            value.set(self, index)?;
        }
        Ok(self)
    }

    pub fn set_buffer(self, index: u32, buffer: Mem, access: pi_mem_obj_access) -> Result<()> {
        let property = pi_mem_obj_property {
            type_: PI_KERNEL_ARG_MEM_OBJ_ACCESS,
            pNext: null_mut(),
            mem_access: access.0,
        };
        pi!(piextKernelSetArgMemObj(
            self.raw(),
            index,
            &property,
            &buffer.raw()
        ))
    }

    pub fn set_local(self, index: u32, bytes: usize) -> Result<()> {
        pi!(piKernelSetArg(self.raw(), index, bytes, null()))
    }

    pub fn set_exec_info(self, key: pi_kernel_exec_info, value: u32) -> Result<()> {
        pi!(piKernelSetExecInfo(
            self.raw(),
            key,
            4,
            (&raw const value).cast()
        ))
    }

    pub fn cooperative_groups(self, group_size: usize) -> Result<u32> {
        let mut count = 0;
        pi!(piextKernelSuggestMaxCooperativeGroupCount(
            self.raw(),
            group_size,
            0,
            &mut count
        ))?;
        Ok(count)
    }
}
