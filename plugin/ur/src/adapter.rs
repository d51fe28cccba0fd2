//! UR's entry points for the adapter: its reference count, the last error, and the logger.

use std::ffi::CString;
use std::sync::LazyLock;

use crate::prelude::*;

/// The plugin is torn down when its external reference count reaches zero.
pub struct Adapter;

zepi_handles::object!(Adapter, "adapter");
handles_of!(Abi, Adapter: ur_adapter_handle_t_,);

impl HandleType for Adapter {
    const INVALID: ErrorKind = ErrorKind::InvalidValue;

    fn on_last_release(this: &Ref<Self>) {
        tear_down();
        // Another thread may have retained the adapter meanwhile.
        if this.external_count() > 0 {
            initialise();
        }
    }
}

pub static ADAPTER: LazyLock<Ref<Adapter>> = LazyLock::new(|| Ref::new(Adapter));

#[entry(urAdapterGet)]
fn list(out: HandleArrayOut<ur_adapter_handle_t>) -> Result<()> {
    out.put(std::slice::from_ref(&*ADAPTER))
        .iter()
        .cloned()
        .try_for_each(adapter_retain)
}

#[entry(urAdapterRetain)]
fn adapter_retain(adapter: Ref<Adapter>) -> Result<()> {
    retain(Handle::of(&adapter)).map(|()| initialise())
}

#[entry(urAdapterRelease)]
fn adapter_release(adapter: Handle<Adapter>) -> Result<()> {
    release(adapter)
}

#[entry(urAdapterGetInfo)]
fn info(adapter: Ref<Adapter>, key: ur_adapter_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_ADAPTER_INFO_BACKEND => info.put(UR_BACKEND_LEVEL_ZERO),
        UR_ADAPTER_INFO_REFERENCE_COUNT => info.put(adapter.external_count()),
        UR_ADAPTER_INFO_VERSION => info.put::<u32>(1),
        _ => Err(unknown_query(key)),
    }
}

mod checked {
    use super::*;

    /// Writes the last error's text to `message`, and the status that the failed call returned to
    /// `code`.
    #[entry(urAdapterGetLastError)]
    fn error_text(
        _adapter: Ref<Adapter>,
        message: Out<*const c_char>,
        code: Out<i32>,
    ) -> Result<()> {
        let (status, text) = last_error::<Abi>();
        message.write(text);
        code.write(status.0 as i32);
        Ok(())
    }
}

/// After an adapter-specific error, this returns that status again. The SYCL runtime puts this
/// call's status in its exception, which would otherwise read that the backend failed with
/// `UR_RESULT_SUCCESS`.
#[allow(non_snake_case)]
pub unsafe extern "C" fn urAdapterGetLastError(
    adapter: ur_adapter_handle_t,
    message: *mut *const c_char,
    code: *mut i32,
) -> ur_result_t {
    // SAFETY: the caller follows the C interface.
    match unsafe { checked::urAdapterGetLastError(adapter, message, code) } {
        UR_RESULT_SUCCESS if last_error::<Abi>().0 == UR_RESULT_ERROR_ADAPTER_SPECIFIC => {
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

#[entry(urAdapterSetLoggerCallback)]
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

#[entry(urAdapterSetLoggerCallbackLevel)]
fn set_logger_level(_adapter: Ref<Adapter>, level: ur_logger_level_t) -> Result<()> {
    set_listener_level(lookup(&LEVELS, level).ok_or_else(|| unknown(level))?);
    Ok(())
}
