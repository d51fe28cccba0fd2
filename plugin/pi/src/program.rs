//! Programs.

use crate::Front;
use crate::prelude::*;

#[allow(
    non_camel_case_types,
    reason = "so that `#[entry]` passes it unchanged"
)]
type build_callback = Option<unsafe extern "C" fn(pi_program, *mut c_void)>;

/// Builds are synchronous, so the callback runs before the call returns.
///
/// # Safety
/// The caller of the entry point gave `callback` to be called with `data`.
unsafe fn notify(callback: build_callback, program: usize, data: *mut c_void) {
    if let Some(callback) = callback {
        // SAFETY: the caller's promise.
        unsafe { callback(program as _, data) };
    }
}

#[entry(piProgramCreate)]
fn create(
    context: Ref<Context>,
    #[len(_length)] code: Bytes,
    _length: usize,
    out: Out<pi_program>,
) -> Result<()> {
    out.give(Program::from_spirv(context, code.0)?);
    Ok(())
}

#[entry(piProgramCreateWithBinary)]
unsafe fn create_from_binaries(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    lengths: *const usize,
    binaries: *mut *const u8,
    _metadata_count: usize,
    _metadata: *const pi_device_binary_property,
    statuses: *mut i32,
    out: Out<pi_program>,
) -> Result<()> {
    let count = devices.len();
    // SAFETY: there is a binary for each device, as long as `lengths` says.
    let binaries = unsafe { device_binaries::<Front>(devices, lengths, binaries) }?;
    let program = Program::from_binaries(context, &binaries);
    let status = program
        .as_ref()
        .map_or_else(|error| Front::status(error.kind()), |_| PI_SUCCESS);
    for index in (0..count).filter(|_| !statuses.is_null()) {
        // SAFETY: there is a status for each device.
        unsafe { statuses.add(index).write(status.0) };
    }
    out.give(program?);
    Ok(())
}

#[entry(piextProgramSetSpecializationConstant)]
fn set_constant(
    program: Ref<Program>,
    id: u32,
    _size: usize,
    #[len(_size)] value: Bytes,
) -> Result<()> {
    program.set_constant(id, value.0)
}

#[entry(piProgramCompile)]
unsafe fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    options: Option<&CStr>,
    header_count: u32,
    _headers: *const pi_program,
    _header_names: *mut *const c_char,
    callback: build_callback,
    data: *mut c_void,
) -> Result<()> {
    ensure!(
        header_count == 0,
        InvalidValue,
        "SPIR-V includes no headers"
    );
    let result = program.compile(&devices, options.unwrap_or_default());
    // SAFETY: both are the caller's.
    unsafe { notify(callback, program.handle(), data) };
    result
}

#[entry(piProgramBuild)]
unsafe fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    options: Option<&CStr>,
    callback: build_callback,
    data: *mut c_void,
) -> Result<()> {
    let result = program.build(&devices, options.unwrap_or_default());
    // SAFETY: both are the caller's.
    unsafe { notify(callback, program.handle(), data) };
    result
}

/// A link that fails still gives a program, from which the caller reads the log.
#[entry(piProgramLink)]
unsafe fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    options: Option<&CStr>,
    _input_count: u32,
    #[len(_input_count)] inputs: Vec<Ref<Program>>,
    callback: build_callback,
    data: *mut c_void,
    out: Out<pi_program>,
) -> Result<()> {
    let (program, result) = Program::link(context, &devices, options.unwrap_or_default(), &inputs)?;
    let handle = program.handle();
    out.give(program);
    // SAFETY: both are the caller's.
    unsafe { notify(callback, handle, data) };
    result
}

#[entry(piProgramGetInfo)]
fn info(program: Ref<Program>, key: pi_program_info, reply: Reply) -> Result<Answered> {
    match key {
        PI_PROGRAM_INFO_REFERENCE_COUNT => reply.put(program.callers()),
        PI_PROGRAM_INFO_CONTEXT => reply.put_handle(program.context()),
        PI_PROGRAM_INFO_NUM_DEVICES => reply.put(program.devices().len() as u32),
        PI_PROGRAM_INFO_DEVICES => reply.put_handles(&program.devices()),
        PI_PROGRAM_INFO_SOURCE => reply.put_text(""),
        PI_PROGRAM_INFO_BINARY_SIZES => {
            reply.put_all(&program.binaries()?.iter().map(Vec::len).collect::<Vec<_>>())
        }
        PI_PROGRAM_INFO_BINARIES => reply.put_blobs(&program.binaries()?),
        PI_PROGRAM_INFO_NUM_KERNELS => reply.put(program.kernel_names()?.len()),
        PI_PROGRAM_INFO_KERNEL_NAMES => reply.put_names(&program.kernel_names()?),
        _ => Err(unknown(key)),
    }
}

#[entry(piProgramGetBuildInfo)]
fn build_info(
    program: Ref<Program>,
    _device: Ref<Device>,
    key: pi_program_build_info,
    reply: Reply,
) -> Result<Answered> {
    match key {
        PI_PROGRAM_BUILD_INFO_LOG => reply.put_text(program.log()),
        PI_PROGRAM_BUILD_INFO_OPTIONS => reply.put_text(program.options().as_bytes()),
        PI_PROGRAM_BUILD_INFO_STATUS => reply.put(match program.stage() {
            Stage::Created => PI_PROGRAM_BUILD_STATUS_NONE,
            Stage::Compiled | Stage::Built => PI_PROGRAM_BUILD_STATUS_SUCCESS,
            Stage::Failed => PI_PROGRAM_BUILD_STATUS_ERROR,
        }),
        PI_PROGRAM_BUILD_INFO_BINARY_TYPE => reply.put(match program.stage() {
            Stage::Created | Stage::Failed => PI_PROGRAM_BINARY_TYPE_NONE,
            Stage::Compiled => PI_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Stage::Built => PI_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        _ => Err(unknown(key)),
    }
}

#[entry(piextGetDeviceFunctionPointer)]
fn function_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    out: Out<u64>,
) -> Result<()> {
    let found = program.function(&device, name);
    // PI asks for a zero on failure.
    out.write(*found.as_ref().unwrap_or(&0));
    found.map(drop)
}

#[entry(piextGetGlobalVariablePointer)]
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

#[entry(piProgramRetain)]
fn program_retain(program: Lent<Program>) -> Result<()> {
    retain(&program)
}

#[entry(piProgramRelease)]
fn program_release(program: Handle<Program>) -> Result<()> {
    release(program)
}

#[entry(piextProgramGetNativeHandle)]
fn export(program: Ref<Program>, out: Out<pi_native_handle>) -> Result<()> {
    out.write(program.native()?);
    Ok(())
}

#[entry(piextProgramCreateWithNativeHandle)]
fn import(
    handle: Foreign,
    context: Ref<Context>,
    transferred: bool,
    out: Out<pi_program>,
) -> Result<()> {
    out.give(Program::import(context, native(handle, transferred)));
    Ok(())
}
