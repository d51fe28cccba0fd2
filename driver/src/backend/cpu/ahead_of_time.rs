//! Finds the kernels of a binary that the OpenCL runtime compiled from OpenCL C, or DPC++ for
//! `spir64_x86_64`.
//!
//! Such a binary has no SPIR-V, and the runtime does not describe its kernels' parameters. So this
//! learns the kind and size of each from which arguments the runtime accepts.

use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;

use memchr::memmem;
use opencl_sys::*;
use zepi_spirv::{Interface, Parameter, Signature};

use super::program::reload;
use super::runtime::{self, Owned, as_number, as_text, cl};

/// No argument is larger than this.
const ZEROS: [u8; 4096] = [0; 4096];

fn parameter(kernel: &Owned, index: u32) -> Option<Parameter> {
    // SAFETY: no other thread has the kernel, and the value is null or has that size.
    let set = |size, value: *const u8| unsafe {
        cl!(raw clSetKernelArg(kernel.raw, index, size, value.cast()))
    };
    if set(ZEROS.len() - 1, null()) == CL_SUCCESS {
        return Some(Parameter::Local);
    }
    // SAFETY: as above. The address is only stored.
    if unsafe { (runtime::get().set_pointer)(kernel.raw, index, null()) } == CL_SUCCESS {
        return Some(Parameter::Pointer);
    }
    (1..=ZEROS.len()).find_map(|size| match set(size, ZEROS.as_ptr()) {
        CL_SUCCESS => Some(Parameter::Value(size)),
        CL_INVALID_MEM_OBJECT => Some(Parameter::Image),
        CL_INVALID_SAMPLER => Some(Parameter::Sampler),
        _ => None,
    })
}

fn signature(program: &Owned, name: &str) -> Option<Signature> {
    let (device, text) = (runtime::get().device, CString::new(name).ok()?);
    // SAFETY: the program and the kernel are live, and the name is a C string.
    let (kernel, count, group, sub_group) = unsafe {
        let kernel =
            cl!(create clCreateKernel(program.raw, text.as_ptr()), clReleaseKernel).ok()?;
        let raw = kernel.raw;
        let sub_group = CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL;
        (
            kernel,
            cl!(query clGetKernelInfo(raw, CL_KERNEL_NUM_ARGS)),
            cl!(query clGetKernelWorkGroupInfo(raw, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)),
            cl!(query clGetKernelSubGroupInfo(raw, device, sub_group, 0, null())),
        )
    };
    let required = |it: &[u8]| Some(as_number(it) as u32).filter(|it| *it != 0);
    let group = Option::<Vec<_>>::from_iter(group.chunks(size_of::<usize>()).map(required));
    let parameters = (0..as_number(&count) as u32).map(|index| parameter(&kernel, index));
    Some(Signature {
        name: name.into(),
        parameters: parameters.collect::<Option<_>>()?,
        required_group_size: group.and_then(|it| it.try_into().ok()),
        required_sub_group_size: required(&sub_group),
        ..Signature::default()
    })
}

/// Returns `None` unless `binary` is such a binary.
pub fn interface(binary: &[u8]) -> Option<Interface> {
    memmem::find(binary.strip_prefix(b"\x7fELF")?, b".ocl.obj")?;
    let program = reload(binary).ok()?;
    // SAFETY: the program is live.
    let names = unsafe { cl!(query clGetProgramInfo(program.raw, CL_PROGRAM_KERNEL_NAMES)) };
    let names = as_text(&names);
    let kernels = names
        .split_terminator(';')
        .map(|it| signature(&program, it).map(Arc::new));
    Some(Interface {
        kernels: kernels.collect::<Option<_>>()?,
        ..Interface::default()
    })
}
