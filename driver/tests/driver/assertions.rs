//! Short names for results, and assertions on findings and output.

use std::process::Output;
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::ze;

/// Long enough for a loaded machine. A test that passes never waits this long.
pub const TIMEOUT: u64 = 60_000_000_000;
pub const OK: ze_result_t = ZE_RESULT_SUCCESS;
pub const NOT_READY: ze_result_t = ZE_RESULT_NOT_READY;
pub const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
pub const IN_USE: ze_result_t = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
pub const NO_MEMORY: ze_result_t = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
pub const LOST: ze_result_t = ZE_RESULT_ERROR_DEVICE_LOST;

/// Waits, with no call to the driver, until something is true.
#[track_caller]
pub fn eventually(is_true: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_true() {
        assert!(start.elapsed() < Duration::from_nanos(TIMEOUT));
        thread::yield_now();
    }
}

/// Checks that a call returned `code`, and caused one finding that matches `words`, as in
/// [`has_in_order`].
#[track_caller]
pub fn refused(result: ze_result_t, code: ze_result_t, words: &str) {
    let findings = ze::findings();
    assert_eq!((result, findings.len()), (code, 1), "{findings:?}");
    has_in_order(&findings[0], words);
}

#[track_caller]
pub fn invalid(result: ze_result_t, words: &str) {
    refused(result, INVALID, words);
}

#[track_caller]
pub fn in_use(result: ze_result_t, words: &str) {
    refused(result, IN_USE, words);
}

/// Checks that `text` contains the parts of `words`, which ` ... ` separates, in their order.
#[track_caller]
pub fn has_in_order(text: &str, words: &str) {
    let rest = (words.split(" ... ")).try_fold(text, |rest, word| Some(rest.split_once(word)?.1));
    assert!(rest.is_some(), "{words:?} are not in:\n{text}");
}

pub fn stderr(output: Output) -> String {
    String::from_utf8(output.stderr).unwrap()
}
