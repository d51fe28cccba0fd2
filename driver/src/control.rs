//! Controls for tests, exported as plain C symbols. All of them work before `zeInit`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use level_zero_sys::ze_result_t;
use parking_lot::Mutex;

use crate::diagnostic::report::take_findings;
use crate::fault::{Fault, MEMORY_LIMIT};
use crate::{allocator, object, scheduler};

/// An entry point's name, the handle or pointer that it acted on, and its result.
type Call = (&'static str, u64, ze_result_t);

struct Hooks {
    recording: bool,
    call_log: Vec<Call>,
    faults: Vec<Fault>,
}

static HOOKS: Mutex<Hooks> = Mutex::new(Hooks {
    recording: false,
    call_log: Vec::new(),
    faults: Vec::new(),
});
/// Whether any hook has work to do, so that calls need not lock [`HOOKS`] to learn that none has.
static HOOKED: AtomicBool = AtomicBool::new(false);

fn with_hooks<T>(change: impl FnOnce(&mut Hooks) -> T) -> T {
    let mut hooks = HOOKS.lock();
    let value = change(&mut hooks);
    HOOKED.store(hooks.recording || !hooks.faults.is_empty(), SeqCst);
    value
}

pub fn is_hooked() -> bool {
    HOOKED.load(SeqCst)
}

pub fn inject(fault: Fault) {
    with_hooks(|hooks| hooks.faults.push(fault));
}

/// Counts a call of `function`, and gives the result that it is to fail with, if any.
pub fn injected_fault(function: &str) -> Option<ze_result_t> {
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

/// Adds a call that is about to return to the call log, if that is on.
pub fn record_call(call: Call) {
    let mut hooks = HOOKS.lock();
    if hooks.recording {
        hooks.call_log.push(call);
    }
}

/// No further command starts.
#[unsafe(no_mangle)]
extern "C" fn zepiControlPause() {
    scheduler::set_paused(true);
}

#[unsafe(no_mangle)]
extern "C" fn zepiControlResume() {
    scheduler::set_paused(false);
}

/// Every later submission, query and wait reports a lost device, and blocked waiters wake.
#[unsafe(no_mangle)]
extern "C" fn zepiControlLoseDevice() {
    scheduler::lose_device();
}

/// Switches the call log on or off.
#[unsafe(no_mangle)]
extern "C" fn zepiControlRecord(on: bool) {
    with_hooks(|hooks| hooks.recording = on);
}

/// Drains the call log, in the order that the calls returned.
#[unsafe(no_mangle)]
extern "C" fn zepiControlTakeCalls(
    each: Option<extern "C" fn(*mut c_void, *const c_char, u64, u32)>,
    user: *mut c_void,
) {
    let call_log = std::mem::take(&mut HOOKS.lock().call_log);
    let Some(each) = each else { return };
    for (function, handle, result) in call_log {
        let function = CString::new(function).unwrap_or_default();
        each(user, function.as_ptr(), handle, result.0);
    }
}

/// Drains the findings, oldest first.
#[unsafe(no_mangle)]
extern "C" fn zepiControlTakeFindings(
    each: Option<extern "C" fn(*mut c_void, *const c_char)>,
    user: *mut c_void,
) {
    let findings = take_findings();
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
    allocator::free_deferred();
    let counts = object::live_counts();
    let found = counts.iter().find(|it| it.0.name().as_bytes() == name);
    found.map_or(u64::MAX, |it| it.1 as u64)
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
    let function = unsafe { CStr::from_ptr(function) }.to_string_lossy().into();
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
    MEMORY_LIMIT.store(bytes, SeqCst);
}

/// The most bytes that any root device has had allocated.
#[unsafe(no_mangle)]
extern "C" fn zepiControlPeakMemory() -> u64 {
    crate::driver::PEAK_MEMORY.load(SeqCst)
}
