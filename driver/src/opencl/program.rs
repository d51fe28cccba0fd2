//! OpenCL programs, whose binaries `zeModuleCreate` takes as native binaries.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::slice;
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;

use super::platform::{Dispatch, OBJECT, handle, reply, store};
use crate::diagnostic::report::say;
use crate::driver;

/// A handle is the pointer of an `Arc` to this, whose count is OpenCL's reference count.
#[repr(C)]
struct Program {
    dispatch: Dispatch,
    source: CString,
    /// The binary or the build log, once it has been built.
    built: Mutex<Option<Result<Vec<u8>, String>>>,
}

fn compile(source: &CStr, options: &CStr) -> Result<Vec<u8>, String> {
    let driver = driver::get().map_err(|_| "the driver has not started")?;
    (driver.backend).compile_opencl_c(source, &options.to_string_lossy())
}

pub unsafe extern "C" fn create(
    _: cl_context,
    count: cl_uint,
    texts: *mut *const c_char,
    lengths: *const usize,
    status: *mut cl_int,
) -> cl_program {
    let mut source = Vec::new();
    // SAFETY: OpenCL requires `count` texts. Each has its length, or else ends with a zero.
    unsafe {
        if count == 0 || texts.is_null() {
            store(status, CL_INVALID_VALUE);
            return null_mut();
        }
        for (index, &text) in slice::from_raw_parts(texts, count as usize)
            .iter()
            .enumerate()
        {
            source.extend(match lengths.as_ref().map(|_| *lengths.add(index)) {
                None | Some(0) => CStr::from_ptr(text).to_bytes(),
                Some(length) => slice::from_raw_parts(text.cast(), length),
            });
        }
        store(status, CL_SUCCESS);
    }
    source.retain(|byte| *byte != 0);
    let program = Program {
        dispatch: OBJECT.wait(),
        source: CString::new(source).unwrap_or_default(),
        built: Mutex::new(None),
    };
    Arc::into_raw(Arc::new(program)).cast_mut().cast()
}

pub unsafe extern "C" fn retain(program: cl_program) -> cl_int {
    // SAFETY: the handle is of a live program.
    unsafe { Arc::increment_strong_count(program.cast::<Program>()) };
    CL_SUCCESS
}

pub unsafe extern "C" fn release(program: cl_program) -> cl_int {
    // SAFETY: the caller gives up one of its references.
    unsafe { Arc::decrement_strong_count(program.cast::<Program>()) };
    CL_SUCCESS
}

pub unsafe extern "C" fn build(
    raw: cl_program,
    _: cl_uint,
    _: *const cl_device_id,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)>,
    user_data: *mut c_void,
) -> cl_int {
    // SAFETY: the handle is of a live program, and the options are null or a C string.
    unsafe {
        let program = &*raw.cast::<Program>();
        let options = options.as_ref().map_or(c"", |_| CStr::from_ptr(options));
        let outcome = compile(&program.source, options);
        if let Err(log) = &outcome {
            // oneMKL shows only the status.
            let error = log.lines().find(|it| it.contains("error")).unwrap_or(log);
            let error = zepi_findings::printable(error);
            say(&format!(
                "OpenCL C does not compile ({error}); `--device-type cpu` makes oneMKL use its code for CPUs"
            ));
        }
        let status = (outcome.as_ref()).map_or(CL_BUILD_PROGRAM_FAILURE, |_| CL_SUCCESS);
        *program.built.lock() = Some(outcome);
        notify.inspect(|notify| notify(raw, user_data));
        status
    }
}

pub unsafe extern "C" fn info(
    program: cl_program,
    key: cl_program_info,
    room: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    // SAFETY: the handle is of a live program, and the outputs are those of an OpenCL query. For
    // the binaries, `out` holds the address of a buffer of the size that was reported.
    unsafe {
        let built = (*program.cast::<Program>()).built.lock();
        let binary = built.iter().flatten().next().map_or(&[][..], |it| it);
        let answer: &[u8] = match key {
            CL_PROGRAM_NUM_DEVICES => &1_u32.to_ne_bytes(),
            CL_PROGRAM_DEVICES | CL_PROGRAM_CONTEXT => &(handle() as usize).to_ne_bytes(),
            CL_PROGRAM_BINARY_SIZES => &binary.len().to_ne_bytes(),
            CL_PROGRAM_BINARIES if !out.is_null() => {
                store(needed, size_of::<usize>());
                return reply(binary, binary.len(), *out.cast(), null_mut());
            }
            CL_PROGRAM_BINARIES => &0_usize.to_ne_bytes(),
            _ => return CL_INVALID_VALUE,
        };
        reply(answer, room, out, needed)
    }
}

pub unsafe extern "C" fn build_info(
    program: cl_program,
    _: cl_device_id,
    key: cl_program_build_info,
    room: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    // SAFETY: the handle is of a live program.
    let built = unsafe { &*program.cast::<Program>() }.built.lock();
    let (status, log) = match &*built {
        None => (CL_BUILD_NONE, ""),
        Some(Ok(_)) => (CL_BUILD_SUCCESS, ""),
        Some(Err(log)) => (CL_BUILD_ERROR, &log[..]),
    };
    let answer = match key {
        CL_PROGRAM_BUILD_STATUS => status.to_ne_bytes().to_vec(),
        CL_PROGRAM_BUILD_LOG => [log.as_bytes(), &[0]].concat(),
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: these are the outputs of an OpenCL query.
    unsafe { reply(&answer, room, out, needed) }
}
