//! Controls for tests, exported as plain C symbols. All work before `zeInit`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use level_zero_sys::ze_result_t;
use parking_lot::Mutex;

use crate::fault::{self, Fault};
use crate::{object, schedule};

/// Findings past this many are printed but not kept, until some are taken.
const MAX_FINDINGS: usize = 10_000;

struct Call {
    function: &'static CStr,
    first_handle: u64,
    result: ze_result_t,
}

struct Hooks {
    recording: bool,
    journal: Vec<Call>,
    faults: Vec<Fault>,
}

static HOOKS: Mutex<Hooks> = Mutex::new(Hooks {
    recording: false,
    journal: Vec::new(),
    faults: Vec::new(),
});
/// Whether any hook has work to do, so that calls need not lock [`HOOKS`] to learn that none has.
static HOOKED: AtomicBool = AtomicBool::new(false);
static FINDINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn with_hooks<T>(change: impl FnOnce(&mut Hooks) -> T) -> T {
    let mut hooks = HOOKS.lock();
    let value = change(&mut hooks);
    HOOKED.store(hooks.recording || !hooks.faults.is_empty(), SeqCst);
    value
}

#[inline]
pub fn is_hooked() -> bool {
    HOOKED.load(SeqCst)
}

pub fn inject(fault: Fault) {
    with_hooks(|hooks| hooks.faults.push(fault));
}

/// Counts a call of `function`, and gives the result that it is to fail with, if any.
pub fn injected_fault(function: &CStr) -> Option<ze_result_t> {
    with_hooks(|hooks| {
        let mut due = None;
        hooks.faults.retain_mut(|fault| {
            let is_due = fault.is_due_at(function);
            if is_due {
                due.get_or_insert(fault.result);
            }
            !is_due
        });
        due
    })
}

/// Notes a call that is about to return.
pub fn record_call(function: &'static CStr, first_handle: u64, result: ze_result_t) {
    let mut hooks = HOOKS.lock();
    if hooks.recording {
        hooks.journal.push(Call {
            function,
            first_handle,
            result,
        });
    }
}

/// Keeps a finding for [`zepiControlTakeFindings`].
pub fn keep_finding(text: String) {
    let mut findings = FINDINGS.lock();
    if findings.len() < MAX_FINDINGS {
        findings.push(text);
    }
}

/// No further command starts, on any engine.
#[unsafe(no_mangle)]
extern "C" fn zepiControlPause() {
    schedule::pause();
}

#[unsafe(no_mangle)]
extern "C" fn zepiControlResume() {
    schedule::resume();
}

/// Every later submission, query and wait reports a lost device, and blocked waiters wake.
#[unsafe(no_mangle)]
extern "C" fn zepiControlLoseDevice() {
    schedule::lose_device();
}

/// Switches the journal of calls on or off.
#[unsafe(no_mangle)]
extern "C" fn zepiControlRecord(on: bool) {
    with_hooks(|hooks| hooks.recording = on);
}

/// Drains the journal, in the order that the calls returned.
#[unsafe(no_mangle)]
extern "C" fn zepiControlTakeCalls(
    each: Option<extern "C" fn(*mut c_void, *const c_char, u64, u32)>,
    user: *mut c_void,
) {
    let journal = std::mem::take(&mut HOOKS.lock().journal);
    let Some(each) = each else { return };
    for call in journal {
        each(
            user,
            call.function.as_ptr(),
            call.first_handle,
            call.result.0,
        );
    }
}

/// Drains the findings, oldest first.
#[unsafe(no_mangle)]
extern "C" fn zepiControlTakeFindings(
    each: Option<extern "C" fn(*mut c_void, *const c_char)>,
    user: *mut c_void,
) {
    let findings = std::mem::take(&mut *FINDINGS.lock());
    let Some(each) = each else { return };
    for text in findings {
        let text = CString::new(text).unwrap_or_default();
        each(user, text.as_ptr());
    }
}

/// How many objects of a kind live, or `u64::MAX` for an unknown kind.
///
/// # Safety
/// `kind` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zepiControlLive(kind: *const c_char) -> u64 {
    if kind.is_null() {
        return u64::MAX;
    }
    // SAFETY: not null, so a C string.
    let name = unsafe { CStr::from_ptr(kind) }.to_bytes();
    let found = object::census()
        .into_iter()
        .find(|(kind, _)| kind.name().as_bytes() == name);
    found.map_or(u64::MAX, |(_, count)| count as u64)
}

/// The `nth` call of `function` from now (1 is the next) returns `result` and does nothing.
/// `*` stands for any function.
///
/// # Safety
/// `function` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zepiControlFail(function: *const c_char, nth: u64, result: u32) {
    if function.is_null() || nth == 0 {
        return;
    }
    // SAFETY: not null, so a C string.
    let function = unsafe { CStr::from_ptr(function) }.to_owned();
    let fault = Fault {
        function,
        calls_left: nth,
        result: ze_result_t(result),
    };
    inject(fault);
}

/// Caps the bytes allocated on each root device. `u64::MAX` lifts the cap.
#[unsafe(no_mangle)]
extern "C" fn zepiControlLimitMemory(bytes: u64) {
    fault::limit_memory(bytes);
}
