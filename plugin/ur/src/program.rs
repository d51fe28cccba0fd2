//! Programs. Their metadata is for backends that compile to PTX, and is not read.

use crate::Front;
use crate::front::adopted;
use crate::prelude::*;

/// Devices, of which there must be one.
pub struct Devices(pub Vec<Ref<Device>>);

impl Array<Front> for Devices {
    type Abi = *mut ur_device_handle_t;

    unsafe fn convert(list: Self::Abi, length: usize, name: &str) -> Result<Self> {
        ensure!(length > 0, InvalidSize, "{name} is empty");
        // SAFETY: the caller's promise.
        unsafe { Array::<Front>::convert(list.cast_const(), length, name) }.map(Self)
    }
}

#[slot(urProgramCreateWithIL)]
fn create(
    context: Ref<Context>,
    #[len(_length)] code: Bytes,
    _length: usize,
    _properties: *const ur_program_properties_t,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    out.give(Program::from_spirv(context, code.0)?);
    Ok(())
}

#[slot(urProgramCreateWithBinary)]
unsafe fn create_from_binaries(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Devices,
    lengths: *mut usize,
    binaries: *mut *const u8,
    _properties: *const ur_program_properties_t,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    // SAFETY: there is a length and a binary for each device.
    let binaries = unsafe { device_binaries::<Front>(devices.0, lengths, binaries) }?;
    out.give(Program::from_binaries(context, &binaries)?);
    Ok(())
}

/// All are checked before any is set.
#[slot(urProgramSetSpecializationConstants)]
unsafe fn set_constants(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] constants: &[ur_specialization_constant_info_t],
) -> Result<()> {
    let declared = program.constants();
    let checked =
        constants
            .iter()
            .map(|&ur_specialization_constant_info_t { id, size, pValue }| {
                let wanted = declared.get(&id).ok_or_else(|| {
                    error!(
                        InvalidConstantId,
                        "the program has no specialisation constant {id}"
                    )
                })?;
                ensure!(
                    size == *wanted && !pValue.is_null(),
                    InvalidValue,
                    "specialisation constant {id} needs a value of {wanted} bytes"
                );
                // SAFETY: the value is as long as its size says.
                Ok((id, unsafe {
                    std::slice::from_raw_parts(pValue.cast(), size)
                }))
            });
    (checked.collect::<Result<Vec<_>>>()?.into_iter())
        .try_for_each(|(id, value)| program.set_constant(id, value))
}

fn check_context(program: &Program, context: &Ref<Context>) -> Result<()> {
    ensure!(
        program.context() == context,
        InvalidContext,
        "the program belongs to another context"
    );
    Ok(())
}

pub fn compile_for(
    program: &Program,
    devices: &[Ref<Device>],
    options: Option<&CStr>,
) -> Result<()> {
    ensure!(
        !program.spirv().is_empty(),
        InvalidOperation,
        "only SPIR-V can be compiled"
    );
    program.compile(devices, options.unwrap_or_default())
}

/// A link that fails still gives a program, from which the caller reads the log. Any other failure gives null.
pub fn link_for(
    context: Ref<Context>,
    devices: &[Ref<Device>],
    inputs: &[Ref<Program>],
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    let linked = match inputs {
        [only] if only.stage() != Stage::Compiled => Err(error!(
            InvalidOperation,
            "a program that is not compiled can be built, but not linked alone"
        )),
        _ => Program::link(context, devices, options.unwrap_or_default(), inputs),
    };
    match linked {
        Ok((program, result)) => {
            out.give(program);
            result
        }
        Err(error) => {
            out.write(std::ptr::null_mut());
            Err(error)
        }
    }
}

#[slot(urProgramCompile)]
fn compile(context: Ref<Context>, program: Ref<Program>, options: Option<&CStr>) -> Result<()> {
    check_context(&program, &context)?;
    compile_for(&program, &[], options)
}

#[slot(urProgramBuild)]
fn build(context: Ref<Context>, program: Ref<Program>, options: Option<&CStr>) -> Result<()> {
    check_context(&program, &context)?;
    program.build(&program.possible_devices(), options.unwrap_or_default())
}

#[slot(urProgramLink)]
fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] inputs: Vec<Ref<Program>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    link_for(context, &[], &inputs, options, out)
}

#[slot(urProgramGetInfo)]
fn info(program: Ref<Program>, key: ur_program_info_t, reply: Reply) -> Result<Answered> {
    let devices = program.possible_devices();
    let binaries = || {
        devices
            .iter()
            .map(|device| program.binary(device))
            .collect::<Result<Vec<_>>>()
    };
    match key {
        UR_PROGRAM_INFO_REFERENCE_COUNT => reply.put(program.callers()),
        UR_PROGRAM_INFO_CONTEXT => reply.put_handle(program.context()),
        UR_PROGRAM_INFO_NUM_DEVICES => reply.put(devices.len() as u32),
        UR_PROGRAM_INFO_DEVICES => reply.put_handles(&devices),
        UR_PROGRAM_INFO_IL => reply.put_all(&program.spirv()),
        UR_PROGRAM_INFO_BINARY_SIZES => {
            reply.put_all(&binaries()?.iter().map(Vec::len).collect::<Vec<_>>())
        }
        UR_PROGRAM_INFO_BINARIES => reply.put_blobs(&binaries()?),
        UR_PROGRAM_INFO_NUM_KERNELS => reply.put(program.kernel_names()?.len()),
        UR_PROGRAM_INFO_KERNEL_NAMES => reply.put_names(&program.kernel_names()?),
        _ => Err(unanswered(key)),
    }
}

#[slot(urProgramGetBuildInfo)]
fn build_info(
    program: Ref<Program>,
    _device: Ref<Device>,
    key: ur_program_build_info_t,
    reply: Reply,
) -> Result<Answered> {
    let (status, binary_type) = match program.stage() {
        Stage::Created => (UR_PROGRAM_BUILD_STATUS_NONE, UR_PROGRAM_BINARY_TYPE_NONE),
        Stage::Compiled => (
            UR_PROGRAM_BUILD_STATUS_SUCCESS,
            UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
        ),
        Stage::Built => (
            UR_PROGRAM_BUILD_STATUS_SUCCESS,
            UR_PROGRAM_BINARY_TYPE_EXECUTABLE,
        ),
        Stage::Failed => (UR_PROGRAM_BUILD_STATUS_ERROR, UR_PROGRAM_BINARY_TYPE_NONE),
    };
    match key {
        UR_PROGRAM_BUILD_INFO_STATUS => reply.put(status),
        UR_PROGRAM_BUILD_INFO_BINARY_TYPE => reply.put(binary_type),
        UR_PROGRAM_BUILD_INFO_OPTIONS => reply.put_text(program.options().as_bytes()),
        UR_PROGRAM_BUILD_INFO_LOG => reply.put_text(program.log()),
        _ => Err(unanswered(key)),
    }
}

#[slot(urProgramGetFunctionPointer)]
fn function_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.write(program.function(&device, name)? as _);
    Ok(())
}

#[slot(urProgramGetGlobalVariablePointer)]
fn global_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    size: Option<Out<usize>>,
    out: Out<*mut c_void>,
) -> Result<()> {
    let (address, bytes) = program.global(&device, name)?;
    size.into_iter().for_each(|size| size.write(bytes));
    out.write(address.as_ptr());
    Ok(())
}

#[slot(urProgramRetain)]
fn program_retain(program: Lent<Program>) -> Result<()> {
    retain(&program)
}

#[slot(urProgramRelease)]
fn program_release(program: Handle<Program>) -> Result<()> {
    release(program)
}

#[slot(urProgramGetNativeHandle)]
fn export(program: Ref<Program>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.write(program.native()?);
    Ok(())
}

#[slot(urProgramCreateWithNativeHandle)]
fn import(
    handle: Foreign,
    context: Ref<Context>,
    properties: Option<&ur_program_native_properties_t>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    out.give(Program::import(context, adopted!(handle, properties)));
    Ok(())
}
