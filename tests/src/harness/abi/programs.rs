//! Builds and links programs, and creates kernels.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;
use super::handles::track;
use super::{Context, Device, Handle, Kernel, Program, Query, Result, list};
use crate::harness::{Abi, Ptr, current_abi};

/// UR's lists of devices are not `const`, although it only reads them.
fn devices<T>(devices: &[Device]) -> (u32, *mut *mut T) {
    let (count, devices) = list::<_, *mut T>(devices);
    (count, devices.cast_mut())
}

impl Context {
    pub fn program(self, spirv: &[u8]) -> Result<Program> {
        let (bytes, size) = (spirv.as_ptr().cast(), spirv.len());
        create!(
            piProgramCreate(self.raw(), bytes, size),
            urProgramCreateWithIL(self.raw(), bytes, size, null())
        )
    }

    pub fn program_from_binary(self, device: Device, binary: &[u8]) -> Result<Program> {
        let (mut size, mut bytes, mut status) = (binary.len(), binary.as_ptr(), i32::MAX);
        let program = create!(
            piProgramCreateWithBinary(
                self.raw(),
                1,
                &device.raw(),
                &size,
                &mut bytes,
                0,
                null(),
                &mut status
            ),
            urProgramCreateWithBinary(
                self.raw(),
                1,
                &mut device.raw(),
                &mut size,
                &mut bytes,
                null()
            ),
        )?;
        assert!(
            status == 0 || current_abi() != Abi::Pi,
            "the binary's status"
        );
        Ok(program)
    }

    /// A failed link may still give a program, which carries the log.
    #[rustfmt::skip] // One call a line or two.
    pub fn link(self, on: &[Device], inputs: &[Program]) -> (Result<()>, Option<Program>) {
        let ((n, on), (count, inputs)) = (devices::<()>(on), list::<_, usize>(inputs));
        let (options, mut out) = (c"".as_ptr(), 0usize);
        let to = &raw mut out;
        let result = match current_abi() {
            Abi::Pi => pi!(piProgramLink(
                self.raw(), n, on.cast(), options, count, inputs.cast(), None, null_mut(),
                to.cast())),
            Abi::Ur2025_3 => ur_2025_3!(urProgramLinkExp(
                self.raw(), n, on.cast(), count, inputs.cast(), options, to.cast())),
            Abi::Ur2026_2 => ur!(urProgramLinkExp(
                self.raw(), n, on.cast(), 0, count, inputs.cast(), options, to.cast())),
        };
        (result, (out != 0).then(|| track(out)))
    }

    pub fn link_dynamically(self, programs: &[Program]) -> Result<()> {
        let (count, programs) = list(programs);
        ur!(urProgramDynamicLinkExp(self.raw(), count, programs))
    }
}

impl Program {
    pub fn build(self, on: &[Device], options: &CStr) -> Result<()> {
        let ((n, on), options) = (devices::<()>(on), options.as_ptr());
        match current_abi() {
            Abi::Pi => pi!(piProgramBuild(
                self.raw(),
                n,
                on.cast(),
                options,
                None,
                null_mut()
            )),
            Abi::Ur2025_3 => ur_2025_3!(urProgramBuildExp(self.raw(), n, on.cast(), options)),
            Abi::Ur2026_2 => ur!(urProgramBuildExp(self.raw(), n, on.cast(), 0, options)),
        }
    }

    /// Builds, and leaves imports for [`Context::link_dynamically`].
    pub fn build_unresolved(self, on: Device) -> Result<()> {
        let (flags, mut on) = (UR_EXP_PROGRAM_FLAG_ALLOW_UNRESOLVED_SYMBOLS.0, on.raw());
        ur!(urProgramBuildExp(
            self.raw(),
            1,
            &mut on,
            flags,
            c"".as_ptr()
        ))
    }

    pub fn compile(self, on: &[Device]) -> Result<()> {
        let ((n, on), options) = (devices::<()>(on), c"".as_ptr());
        match current_abi() {
            Abi::Pi => pi!(piProgramCompile(
                self.raw(),
                n,
                on.cast(),
                options,
                0,
                null(),
                null_mut(),
                None,
                null_mut()
            )),
            Abi::Ur2025_3 => ur_2025_3!(urProgramCompileExp(self.raw(), n, on.cast(), options)),
            Abi::Ur2026_2 => ur!(urProgramCompileExp(self.raw(), n, on.cast(), 0, options)),
        }
    }

    pub fn log(self, device: Device) -> Result<String> {
        Query::Build(self, device, PROGRAM_BUILD_INFO_LOG).text()
    }

    pub fn specialise<T: Pod>(self, id: u32, value: T) -> Result<()> {
        self.specialise_bytes(id, bytemuck::bytes_of(&value))
    }

    pub fn specialise_bytes(self, id: u32, value: &[u8]) -> Result<()> {
        let (size, value) = (value.len(), value.as_ptr().cast());
        let constant = ur_specialization_constant_info_t {
            id,
            size,
            pValue: value,
        };
        call!(
            piextProgramSetSpecializationConstant(self.raw(), id, size, value),
            urProgramSetSpecializationConstants(self.raw(), 1, &constant)
        )
    }

    /// The native binary for each of the program's devices.
    pub fn binaries(self) -> Result<Vec<Vec<u8>>> {
        let sizes = self.info(PROGRAM_INFO_BINARY_SIZES).list::<usize>()?;
        let mut all: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let place = |binary: &mut Vec<u8>| binary.as_mut_ptr().expose_provenance();
        let mut places: Vec<usize> = all.iter_mut().map(place).collect();
        (self.info(PROGRAM_INFO_BINARIES)).fill(bytemuck::cast_slice_mut(&mut places))?;
        Ok(all)
    }

    pub fn function_pointer(self, device: Device, name: &CStr) -> Result<u64> {
        let mut out = 0;
        let (name, to) = (name.as_ptr(), &raw mut out);
        call!(
            piextGetDeviceFunctionPointer(device.raw(), self.raw(), name, to),
            urProgramGetFunctionPointer(device.raw(), self.raw(), name, to.cast())
        )?;
        Ok(out)
    }

    /// The address and the size of a device global.
    pub fn global(self, device: Device, name: &CStr) -> Result<(Ptr, usize)> {
        let (name, mut size, mut out) = (name.as_ptr(), 0, null_mut());
        call!(
            piextGetGlobalVariablePointer(device.raw(), self.raw(), name, &mut size, &mut out),
            urProgramGetGlobalVariablePointer(device.raw(), self.raw(), name, &mut size, &mut out)
        )?;
        Ok((Ptr::from_raw(out), size))
    }

    pub fn kernel(self, name: &CStr) -> Result<Kernel> {
        let name = name.as_ptr();
        create!(
            piKernelCreate(self.raw(), name),
            urKernelCreate(self.raw(), name)
        )
        .map(Kernel::without_arguments)
    }
}

impl Kernel {
    pub fn set_exec_info(self, key: Constant, value: Constant) -> Result<()> {
        // UR's booleans have one byte.
        let size = if key == KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS {
            1
        } else {
            4
        };
        let (key, value) = (key.int(), value.int());
        let value = (&raw const value).cast();
        call!(
            piKernelSetExecInfo(self.raw(), _pi_kernel_exec_info(key), 4, value),
            urKernelSetExecInfo(self.raw(), ur_kernel_exec_info_t(key), size, null(), value)
        )
    }

    pub fn cooperative_groups(self, device: Device, size: usize) -> Result<u32> {
        let mut count = 0;
        call!(
            piextKernelSuggestMaxCooperativeGroupCount(self.raw(), size, 0, &mut count),
            urKernelSuggestMaxCooperativeGroupCount(
                self.raw(),
                device.raw(),
                1,
                &size,
                0,
                &mut count
            )
        )?;
        Ok(count)
    }
}
