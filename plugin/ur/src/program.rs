//! UR's entry points for programs. Program metadata is for backends that compile to PTX, and is
//! ignored.

use crate::prelude::*;

/// A list of at least one device.
pub struct Devices(pub Vec<Ref<Device>>);

impl Array<Abi> for Devices {
    type Raw = *mut ur_device_handle_t;

    unsafe fn convert(list: Self::Raw, length: usize, name: &str) -> Result<Self> {
        ensure!(length > 0, InvalidSize, "{name} is empty");
        // SAFETY: the caller's promise.
        unsafe { Array::<Abi>::convert(list.cast_const(), length, name) }.map(Self)
    }
}

#[entry(urProgramCreateWithIL)]
fn create(
    context: Ref<Context>,
    #[len(_length)] code: Bytes,
    _length: usize,
    _properties: *const ur_program_properties_t,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    out.put_new(Program::from_spirv(context, code.0)?)
}

#[entry(urProgramCreateWithBinary)]
pub unsafe fn create_from_binaries(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Devices,
    lengths: *mut usize,
    binaries: *mut *const u8,
    _properties: *const ur_program_properties_t,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    // SAFETY: there is a length and a binary for each device.
    let binaries = unsafe { device_binaries::<Abi>(devices.0, lengths, binaries) }?;
    out.put_new(Program::from_binaries(context, &binaries)?)
}

/// All constants are checked before any is set.
#[entry(urProgramSetSpecializationConstants)]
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

/// A link that fails still writes a program to `out`, from which the caller reads the log. Any
/// other failure writes null.
pub fn link_for(
    context: Ref<Context>,
    devices: &[Ref<Device>],
    inputs: &[Ref<Program>],
    (options, imports): (Option<&CStr>, Imports),
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    let linked = match inputs {
        [only] if only.status() != BuildStatus::Compiled => Err(error!(
            InvalidOperation,
            "a program that is not compiled can be built, but not linked alone"
        )),
        _ => Program::link(
            context,
            devices,
            options.unwrap_or_default(),
            imports,
            inputs,
        ),
    };
    match linked {
        Ok((program, result)) => {
            out.put_new(program)?;
            result
        }
        Err(error) => {
            out.write(std::ptr::null_mut());
            Err(error)
        }
    }
}

#[entry(urProgramCompile)]
fn compile(context: Ref<Context>, program: Ref<Program>, options: Option<&CStr>) -> Result<()> {
    check_context(&program, &context)?;
    compile_for(&program, &[], options)
}

#[entry(urProgramBuild)]
fn build(context: Ref<Context>, program: Ref<Program>, options: Option<&CStr>) -> Result<()> {
    check_context(&program, &context)?;
    program.build(
        &program.possible_devices(),
        options.unwrap_or_default(),
        Imports::Resolve,
    )
}

#[entry(urProgramLink)]
fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] inputs: Vec<Ref<Program>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    link_for(context, &[], &inputs, (options, Imports::Resolve), out)
}

#[entry(urProgramDynamicLinkExp)]
fn link_dynamically(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] programs: Vec<Ref<Program>>,
) -> Result<()> {
    ensure!(!programs.is_empty(), InvalidSize, "the list is empty");
    Program::link_dynamically(&context, &programs)
}

#[entry(urProgramGetInfo)]
fn info(program: Ref<Program>, key: ur_program_info_t, info: InfoWriter) -> Result<Written> {
    let devices = program.possible_devices();
    let binaries = || {
        devices
            .iter()
            .map(|device| program.binary(device))
            .collect::<Result<Vec<_>>>()
    };
    match key {
        UR_PROGRAM_INFO_REFERENCE_COUNT => info.put(program.external_count()),
        UR_PROGRAM_INFO_CONTEXT => info.put_handle(program.context()),
        UR_PROGRAM_INFO_NUM_DEVICES => info.put(devices.len() as u32),
        UR_PROGRAM_INFO_DEVICES => info.put_handles(&devices),
        UR_PROGRAM_INFO_IL => info.put_all(&program.spirv()),
        UR_PROGRAM_INFO_BINARY_SIZES => {
            info.put_all(&binaries()?.iter().map(Vec::len).collect::<Vec<_>>())
        }
        UR_PROGRAM_INFO_BINARIES => info.put_blobs(&binaries()?),
        UR_PROGRAM_INFO_NUM_KERNELS => info.put(program.kernel_names()?.len()),
        UR_PROGRAM_INFO_KERNEL_NAMES => info.put_names(&program.kernel_names()?),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urProgramGetFunctionPointer)]
fn function_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.put(program.function(&device, name)? as _)
}

#[entry(urProgramCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    properties: Option<&ur_program_native_properties_t>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    out.put_new(Program::import(context, adopted!(handle, properties)))
}

#[entry(urEnqueueDeviceGlobalVariableWrite)]
fn write_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    from: SrcPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Operand::Global(&program, name), offset),
        (Operand::Pointer(from.0), 0),
        size,
    );
    events.submit(&queue, CommandKind::GlobalWrite, blocking, copy)
}
