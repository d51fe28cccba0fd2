//! Launches that carry their arguments and parameters.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call};

const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

fn at<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

/// Launches one group of `size` items.
pub fn launch_with(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    [x, y]: [u32; 2],
    arguments: &[*mut c_void],
) -> ze_result_t {
    let size = ze_group_size_t {
        groupSizeX: x,
        groupSizeY: y,
        groupSizeZ: 1,
    };
    let arguments = match arguments {
        [] => null_mut(),
        _ => arguments.as_ptr().cast_mut(),
    };
    call!(zeCommandListAppendLaunchKernelWithArguments(
        list,
        kernel,
        ONE_GROUP,
        size,
        arguments,
        null(),
        NO_EVENT,
        0,
        null_mut()
    ))
}

#[test]
fn each_launch_has_its_own_arguments_and_leaves_them_on_the_kernel() {
    on_cpu(|rig| {
        let (list, kernel, ints) = (rig.list(), rig.kernel(c"digit"), rig.ints(2));
        ze::pause();
        for (index, digit) in [(0, 1), (0, 2), (1, 3)] {
            let result = launch_with(list, kernel, [1, 1], &[at(&ints.at(index)), at(&digit)]);
            assert_eq!(result, ZE_RESULT_SUCCESS);
        }
        launch(list, kernel, NO_EVENT, &[]);
        ze::resume();
        finish(list);
        assert_eq!(ints.first(2), [12, 33]);
    });
}

#[test]
fn the_group_size_structures_and_local_memory_are_passed() {
    on_cpu(|rig| {
        let (list, ids, out) = (rig.list(), rig.ints(5), rig.ints(1));
        let record = [at(&[1_u64, 77]), at(&4_usize), at(&out)];
        let results = [
            launch_with(list, rig.kernel(c"ids"), [4, 1], &[at(&ids)]),
            launch_with(list, rig.kernel(c"record"), [1, 1], &record),
            launch_with(list, rig.kernel(c"shaped"), [16, 2], &[]),
        ];
        finish(list);
        assert_eq!(results, [ZE_RESULT_SUCCESS; 3]);
        assert_eq!((ids.first(5), out.get()), (vec![0, 1, 2, 3, 0], 77));
    });
}

#[test]
fn such_a_launch_is_checked_like_any_other() {
    with(NULL_ENGINE, |rig| {
        let (list, kernel, out) = (rig.list(), rig.kernel(c"record"), rig.ints(1));
        let with_local = |size: usize| {
            launch_with(
                list,
                kernel,
                [1, 1],
                &[at(&[0_u64; 2]), at(&size), at(&out)],
            )
        };
        assert_eq!(with_local(4), ZE_RESULT_SUCCESS);
        assert_eq!(with_local(1 << 30), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_eq!(
            launch_with(list, rig.kernel(c"shaped"), [1, 1], &[]),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );
        let no_pointer = ZE_RESULT_ERROR_INVALID_NULL_POINTER;
        refused(
            launch_with(list, kernel, [1, 1], &[]),
            no_pointer,
            &["null"],
        );
        let nulls = launch_with(list, kernel, [1, 1], &[null_mut(); 3]);
        refused(nulls, no_pointer, &["argument 0"]);
        ze::pause();
        assert_eq!(with_local(4), ZE_RESULT_SUCCESS);
        let freed = call!(zeMemFree(rig.context, out.0));
        refused(freed, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, &["pending"]);
        ze::resume();
    });
}

#[test]
fn a_parameter_makes_a_launch_cooperative() {
    with(NULL_ENGINE, |rig| {
        let (list, kernel) = (rig.list(), rig.kernel(c"shaped"));
        let launch = |stype, is_cooperative, groups| {
            let desc = ze_command_list_append_launch_kernel_param_cooperative_desc_t {
                stype,
                pNext: null(),
                isCooperative: is_cooperative,
            };
            let groups = ze_group_count_t {
                groupCountX: groups,
                ..ONE_GROUP
            };
            call!(zeCommandListAppendLaunchKernelWithParameters(
                list,
                kernel,
                &groups,
                at(&desc),
                NO_EVENT,
                0,
                null_mut()
            ))
        };
        let known = ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC;
        assert_eq!(
            [
                launch(known, 1, 1),
                launch(known, 0, 2),
                launch(known, 1, 2)
            ],
            [ZE_RESULT_SUCCESS, ZE_RESULT_SUCCESS, INVALID]
        );
        let unknown = launch(ZE_STRUCTURE_TYPE_EVENT_DESC, 0, 1);
        refused(unknown, INVALID, &["no parameter"]);
    });
}
