//! The adapter: starting and ending, the last error, and the logger.

use std::ffi::CString;
use std::sync::LazyLock;

use crate::Front;
use crate::prelude::*;

/// A period of use lasts while any caller counts it.
pub struct Adapter;

zepi_handles::object!(Adapter, "adapter", end);

fn end(adapter: &Ref<Adapter>) {
    tear_down();
    // Another thread may have begun the next period meanwhile.
    if adapter.callers() > 0 {
        initialise();
    }
}

impl HandleType for Adapter {
    const INVALID: Kind = Kind::InvalidValue;
}

pub static ADAPTER: LazyLock<Ref<Adapter>> = LazyLock::new(|| Ref::new(Adapter));

#[slot(urAdapterGet)]
fn list(out: Listing<ur_adapter_handle_t>) -> Result<()> {
    out.put(std::slice::from_ref(&*ADAPTER))
        .iter()
        .cloned()
        .try_for_each(adapter_retain)
}

#[slot(urAdapterRetain)]
fn adapter_retain(adapter: Ref<Adapter>) -> Result<()> {
    retain(&adapter).map(|()| initialise())
}

#[slot(urAdapterRelease)]
fn adapter_release(adapter: Handle<Adapter>) -> Result<()> {
    release(adapter)
}

#[slot(urAdapterGetInfo)]
fn info(adapter: Ref<Adapter>, key: ur_adapter_info_t, reply: Reply) -> Result<Answered> {
    match key {
        UR_ADAPTER_INFO_BACKEND => reply.put(UR_BACKEND_LEVEL_ZERO),
        UR_ADAPTER_INFO_REFERENCE_COUNT => reply.put(adapter.callers()),
        UR_ADAPTER_INFO_VERSION => reply.put::<u32>(1),
        _ => Err(unanswered(key)),
    }
}

mod checked {
    use super::*;

    /// The code is the status that the failed call returned.
    #[slot(urAdapterGetLastError)]
    fn error_text(
        _adapter: Ref<Adapter>,
        message: Out<*const c_char>,
        code: Out<i32>,
    ) -> Result<()> {
        let (status, text) = last_error::<Front>();
        message.write(text);
        code.write(status.0 as i32);
        Ok(())
    }
}

/// After an adapter-specific error, this returns that status again. The SYCL runtime names this
/// call's status in its exception, which would otherwise say that the backend failed with success.
#[allow(non_snake_case)]
pub unsafe extern "C" fn urAdapterGetLastError(
    adapter: ur_adapter_handle_t,
    message: *mut *const c_char,
    code: *mut i32,
) -> ur_result_t {
    // SAFETY: the caller follows the C interface.
    match unsafe { checked::urAdapterGetLastError(adapter, message, code) } {
        UR_RESULT_SUCCESS if last_error::<Front>().0 == UR_RESULT_ERROR_ADAPTER_SPECIFIC => {
            UR_RESULT_ERROR_ADAPTER_SPECIFIC
        }
        status => status,
    }
}

const LEVELS: [(ur_logger_level_t, Option<LogLevel>); 5] = [
    (UR_LOGGER_LEVEL_DEBUG, Some(LogLevel::TRACE)),
    (UR_LOGGER_LEVEL_INFO, Some(LogLevel::INFO)),
    (UR_LOGGER_LEVEL_WARN, Some(LogLevel::WARN)),
    (UR_LOGGER_LEVEL_ERROR, Some(LogLevel::ERROR)),
    (UR_LOGGER_LEVEL_QUIET, None),
];

#[slot(urAdapterSetLoggerCallback)]
unsafe fn set_logger(
    adapter: Ref<Adapter>,
    callback: ur_logger_callback_t,
    data: *mut c_void,
    level: ur_logger_level_t,
) -> Result<()> {
    let callback = callback.ok_or_else(|| error!(NullPointer, "callback is null"))?;
    set_logger_level(adapter, level)?;
    let data = data as usize;
    set_log_listener(move |level, line| {
        let level = reverse_lookup(&LEVELS, Some(level)).unwrap_or(UR_LOGGER_LEVEL_DEBUG);
        let line = CString::new(line).unwrap_or_default();
        // SAFETY: the caller gave this function to be called with this data.
        unsafe { callback(level, line.as_ptr(), data as _) }
    });
    Ok(())
}

#[slot(urAdapterSetLoggerCallbackLevel)]
fn set_logger_level(_adapter: Ref<Adapter>, level: ur_logger_level_t) -> Result<()> {
    set_listener_level(lookup(&LEVELS, level).ok_or_else(|| unknown(level))?);
    Ok(())
}
