//! PI's entry points that create, compile, link, build and query programs.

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
    out.put_new(Program::from_spirv(context, code.0)?)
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
    let binaries = unsafe { device_binaries::<Abi>(devices, lengths, binaries) }?;
    let program = Program::from_binaries(context, &binaries);
    let status = program
        .as_ref()
        .map_or_else(|error| Abi::status(error.kind()), |_| PI_SUCCESS);
    for index in (0..count).filter(|_| !statuses.is_null()) {
        // SAFETY: there is a status for each device.
        unsafe { statuses.add(index).write(status.0) };
    }
    out.put_new(program?)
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
    // SAFETY: the caller gave `callback` to be called with `data`.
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
    let result = program.build(&devices, options.unwrap_or_default(), Imports::Resolve);
    // SAFETY: the caller gave `callback` to be called with `data`.
    unsafe { notify(callback, program.handle(), data) };
    result
}

/// A link that fails still returns a program, from which the caller reads the log.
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
    let (program, result) = Program::link(
        context,
        &devices,
        options.unwrap_or_default(),
        Imports::Resolve,
        &inputs,
    )?;
    let handle = program.handle();
    out.put_new(program)?;
    // SAFETY: the caller gave `callback` to be called with `data`.
    unsafe { notify(callback, handle, data) };
    result
}

#[entry(piProgramGetInfo)]
fn info(program: Ref<Program>, key: pi_program_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_PROGRAM_INFO_REFERENCE_COUNT => info.put(program.external_count()),
        PI_PROGRAM_INFO_CONTEXT => info.put_handle(program.context()),
        PI_PROGRAM_INFO_NUM_DEVICES => info.put(program.devices().len() as u32),
        PI_PROGRAM_INFO_DEVICES => info.put_handles(&program.devices()),
        PI_PROGRAM_INFO_SOURCE => info.put_text(""),
        PI_PROGRAM_INFO_BINARY_SIZES => {
            info.put_all(&program.binaries()?.iter().map(Vec::len).collect::<Vec<_>>())
        }
        PI_PROGRAM_INFO_BINARIES => info.put_blobs(&program.binaries()?),
        PI_PROGRAM_INFO_NUM_KERNELS => info.put(program.kernel_names()?.len()),
        PI_PROGRAM_INFO_KERNEL_NAMES => info.put_names(&program.kernel_names()?),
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
    // PI requires the output to be zero on failure.
    out.write(*found.as_ref().unwrap_or(&0));
    found.map(drop)
}

#[entry(piextProgramCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    transferred: bool,
    out: Out<pi_program>,
) -> Result<()> {
    out.put_new(Program::import(context, native(handle, transferred)))
}
