//! Short ways to set arguments, append commands and wait. A `try_` function returns the result, and
//! the others assert success.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use level_zero_sys::*;

use crate::assertions::{NOT_READY, OK, TIMEOUT};
use crate::ze::{append, call, ok, try_append};

pub type List = ze_command_list_handle_t;
pub type Event = ze_event_handle_t;
pub type Kernel = ze_kernel_handle_t;
pub type Module = ze_module_handle_t;
pub type ZeResult<T> = Result<T, ze_result_t>;

/// `int`s in shared memory, which the device may change at any time.
#[derive(Clone, Copy)]
pub struct Ints(pub *mut c_void);

impl Ints {
    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_byte_add(index * 4))
    }

    pub fn get(self) -> u32 {
        // SAFETY: tests stay inside their live allocations.
        unsafe { self.0.cast::<u32>().read_volatile() }
    }

    pub fn set(self, value: u32) {
        // SAFETY: as above.
        unsafe { self.0.cast::<u32>().write_volatile(value) }
    }

    pub fn first(self, count: usize) -> Vec<u32> {
        (0..count).map(|index| self.at(index).get()).collect()
    }
}

pub fn try_set<T>(kernel: Kernel, index: u32, value: T) -> ze_result_t {
    let (size, value) = (size_of::<T>(), from_ref(&value).cast());
    call!(zeKernelSetArgumentValue(kernel, index, size, value))
}

#[track_caller]
pub fn set<T>(kernel: Kernel, index: u32, value: T) {
    assert_eq!(try_set(kernel, index, value), OK);
}

pub fn try_launch(list: List, kernel: Kernel) -> ze_result_t {
    let one = &groups(1, 1, 1);
    try_append!(zeCommandListAppendLaunchKernel(list, kernel, one))
}

/// Launches one group.
#[track_caller]
pub fn launch(list: List, kernel: Kernel, signal: Event, waits: &[Event]) {
    let one = &groups(1, 1, 1);
    append!(
        zeCommandListAppendLaunchKernel(list, kernel, one),
        signal,
        *waits
    );
}

/// Appends a launch of the kernel `digit`, which adds a decimal digit to `number`.
pub fn digit(list: List, kernel: Kernel, number: Ints, digit: u32, signal: Event, waits: &[Event]) {
    set(kernel, 0, number);
    set(kernel, 1, digit);
    launch(list, kernel, signal, waits);
}

#[track_caller]
pub fn barrier(list: List, signal: Event, waits: &[Event]) {
    append!(zeCommandListAppendBarrier(list), signal, *waits);
}

pub fn try_wait_on(list: List, mut event: Event) -> ze_result_t {
    call!(zeCommandListAppendWaitOnEvents(list, 1, &mut event))
}

#[track_caller]
pub fn wait_on(list: List, event: Event) {
    assert_eq!(try_wait_on(list, event), OK);
}

pub fn try_signal(list: List, event: Event) -> ze_result_t {
    call!(zeCommandListAppendSignalEvent(list, event))
}

pub fn try_append_list(
    list: List,
    mut regular: List,
    signal: Event,
    waits: &[Event],
) -> ze_result_t {
    try_append!(
        zeCommandListImmediateAppendCommandListsExp(list, 1, &mut regular),
        signal,
        *waits
    )
}

pub fn sync_list(list: List, timeout: u64) -> ze_result_t {
    call!(zeCommandListHostSynchronize(list, timeout))
}

pub fn sync_event(event: Event, timeout: u64) -> ze_result_t {
    call!(zeEventHostSynchronize(event, timeout))
}

#[track_caller]
pub fn launch_groups(list: List, kernel: Kernel, groups: &ze_group_count_t) {
    append!(zeCommandListAppendLaunchKernel(list, kernel, groups));
}

pub fn try_copy(list: List, to: *mut c_void, from: *const c_void, size: usize) -> ze_result_t {
    try_append!(zeCommandListAppendMemoryCopy(list, to, from, size))
}

#[track_caller]
pub fn copy(list: List, to: *mut c_void, from: *const c_void, size: usize) {
    assert_eq!(try_copy(list, to, from, size), OK);
}

pub fn try_fill(list: List, to: *mut c_void, pattern: &[u8], size: usize) -> ze_result_t {
    let (at, length) = (pattern.as_ptr().cast(), pattern.len());
    try_append!(zeCommandListAppendMemoryFill(list, to, at, length, size))
}

pub fn try_execute(
    queue: ze_command_queue_handle_t,
    mut list: List,
    fence: ze_fence_handle_t,
) -> ze_result_t {
    let list = &mut list;
    call!(zeCommandQueueExecuteCommandLists(queue, 1, list, fence))
}

#[track_caller]
pub fn finish(list: List) {
    ok!(zeCommandListHostSynchronize(list, TIMEOUT));
}

#[track_caller]
pub fn is_signalled(event: Event) -> bool {
    let status = call!(zeEventQueryStatus(event));
    assert!([OK, NOT_READY].contains(&status), "{status:x?}");
    status == OK
}

pub const NO_EVENT: Event = null_mut();

pub fn groups(x: u32, y: u32, z: u32) -> ze_group_count_t {
    ze_group_count_t {
        groupCountX: x,
        groupCountY: y,
        groupCountZ: z,
    }
}
