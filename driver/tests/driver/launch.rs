//! Launches that carry their arguments and parameters.

use crate::harness::*;

fn at<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

/// Launches one group of `x` by `y` items.
pub fn launch_with(
    list: List,
    kernel: Kernel,
    [x, y]: [u32; 2],
    arguments: &[*mut c_void],
) -> ze_result_t {
    let size = ze_group_size_t {
        groupSizeX: x,
        groupSizeY: y,
        groupSizeZ: 1,
    };
    let arguments = (arguments.first()).map_or(null_mut(), |_| arguments.as_ptr().cast_mut());
    try_append!(zeCommandListAppendLaunchKernelWithArguments(
        list,
        kernel,
        groups(1, 1, 1),
        size,
        arguments,
        null()
    ))
}

#[test]
fn each_launch_has_its_own_arguments_and_leaves_them_on_the_kernel() {
    on_cpu(|h| {
        let (list, kernel, ints) = (h.list(), h.kernel(c"digit"), h.ints(2));
        ze::pause();
        for (index, digit) in [(0, 1), (0, 2), (1, 3)] {
            let result = launch_with(list, kernel, [1, 1], &[at(&ints.at(index)), at(&digit)]);
            assert_eq!(result, OK);
        }
        launch(list, kernel, NO_EVENT, &[]);
        ze::resume();
        finish(list);
        assert_eq!(ints.first(2), [12, 33]);
    });
}

#[test]
fn the_group_size_structures_and_local_memory_are_passed() {
    on_cpu(|h| {
        let (list, ids, out) = (h.list(), h.ints(5), h.ints(1));
        let record = [at(&[1_u64, 77]), at(&4_usize), at(&out)];
        let results = [
            launch_with(list, h.kernel(c"ids"), [4, 1], &[at(&ids)]),
            launch_with(list, h.kernel(c"record"), [1, 1], &record),
            launch_with(list, h.kernel(c"shaped"), [16, 2], &[]),
        ];
        finish(list);
        assert_eq!(results, [OK; 3]);
        assert_eq!((ids.first(5), out.get()), (vec![0, 1, 2, 3, 0], 77));
    });
}

#[test]
fn such_a_launch_is_checked_like_any_other() {
    on_null(|h| {
        let (list, kernel, out) = (h.list(), h.kernel(c"record"), h.ints(1));
        let with_local = |size: usize| {
            let arguments = [at(&[0_u64; 2]), at(&size), at(&out)];
            launch_with(list, kernel, [1, 1], &arguments)
        };
        assert_eq!(with_local(4), OK);
        assert_eq!(with_local(1 << 30), NO_MEMORY);
        assert_eq!(
            launch_with(list, h.kernel(c"shaped"), [1, 1], &[]),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );
        let no_pointer = ZE_RESULT_ERROR_INVALID_NULL_POINTER;
        refused(launch_with(list, kernel, [1, 1], &[]), no_pointer, "null");
        let nulls = launch_with(list, kernel, [1, 1], &[null_mut(); 3]);
        refused(nulls, no_pointer, "argument 0");
        ze::pause();
        assert_eq!(with_local(4), OK);
        let freed = h.free(out.0);
        in_use(freed, "pending");
        ze::resume();
    });
}

#[test]
fn a_parameter_makes_a_launch_cooperative() {
    on_null(|h| {
        let (list, kernel) = (h.list(), h.kernel(c"shaped"));
        let launch = |stype, is_cooperative, count| {
            let desc = ze_command_list_append_launch_kernel_param_cooperative_desc_t {
                stype,
                pNext: null(),
                isCooperative: is_cooperative,
            };
            let (groups, desc) = (&groups(count, 1, 1), at(&desc));
            try_append!(zeCommandListAppendLaunchKernelWithParameters(
                list, kernel, groups, desc
            ))
        };
        let known = ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC;
        for (is_cooperative, count, result) in [(1, 1, OK), (0, 2, OK), (1, 2, INVALID)] {
            assert_eq!(launch(known, is_cooperative, count), result);
        }
        let unknown = launch(ZE_STRUCTURE_TYPE_EVENT_DESC, 0, 1);
        invalid(unknown, "no parameter");
    });
}
