//! Failures that a test asks for: a call that fails, memory that runs out, a device that is lost.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;

use crate::diagnostic::error::Result;

macro_rules! results {
    ($($name:ident),* $(,)?) => { [$((stringify!($name), $name)),*] };
}

const RESULTS: [(&str, ze_result_t); 16] = results![
    ZE_RESULT_NOT_READY,
    ZE_RESULT_ERROR_DEVICE_LOST,
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
    ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET,
    ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS,
    ZE_RESULT_ERROR_NOT_AVAILABLE,
    ZE_RESULT_ERROR_UNINITIALIZED,
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    ZE_RESULT_ERROR_INVALID_ARGUMENT,
    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
    ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
    ZE_RESULT_ERROR_UNKNOWN,
];

/// Caps the bytes allocated on each root device. Lowering it frees nothing.
pub static MEMORY_LIMIT: AtomicU64 = AtomicU64::new(u64::MAX);

/// Counts down to the submission after which the device is lost. Zero means never.
pub static SUBMISSIONS_LEFT: AtomicU64 = AtomicU64::new(0);

/// Counts a submission, and returns whether the device is to be lost now.
pub fn is_last_submission() -> bool {
    SUBMISSIONS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1)
}

/// A call that is going to fail.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The name of an entry point in any letter case, or `*` for all of them.
    pub function: String,
    /// Counts down to the call that fails.
    pub calls_left: u64,
    pub result: ze_result_t,
}

impl Fault {
    /// Parses `function:N:RESULT`. The error says which part is wrong.
    pub fn parse(text: &str, entry_points: &[&str]) -> Result<Self, String> {
        let [function, nth, result] = Vec::from_iter(text.split(':').map(str::trim))[..] else {
            return Err("it is not of the form function:N:RESULT".into());
        };
        if !(entry_points.iter().chain(&["*"])).any(|it| it.eq_ignore_ascii_case(function)) {
            return Err(format!("the driver has no function {function:?}"));
        }
        let count = nth.parse().ok().filter(|count| *count != 0);
        let upper = result.to_ascii_uppercase();
        let named = RESULTS
            .iter()
            .find(|it| [it.0, short(it.0)].contains(&&*upper));
        Ok(Self {
            function: function.into(),
            calls_left: count.ok_or_else(|| format!("{nth:?} is no number from 1 up"))?,
            result: named.map(|it| it.1).ok_or_else(|| {
                let names = RESULTS.map(|(name, _)| short(name)).join(", ");
                format!("{result:?} is none of: {names}")
            })?,
        })
    }

    /// Counts a call, and returns whether it is the one to fail.
    pub fn is_due_at(&mut self, function: &str) -> bool {
        if self.function == "*" || self.function.eq_ignore_ascii_case(function) {
            self.calls_left -= 1;
        }
        self.calls_left == 0
    }
}

fn short(result: &str) -> &str {
    result
        .trim_start_matches("ZE_RESULT_")
        .trim_start_matches("ERROR_")
}
