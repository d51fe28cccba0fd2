//! Nothing can be destroyed while it is needed, and everything can once it is not.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::spirv;
use crate::ze::{self, call, make, ok};

#[track_caller]
fn in_use(result: ze_result_t, function: &str, kind: &str) {
    refused(
        result,
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        &[function, kind, "pending command"],
    );
}

#[test]
fn a_pending_launch_protects_all_that_it_uses() {
    on_both_engines(|rig| {
        let module = rig.module(&spirv::kernels());
        let kernel = kernel_of(module, c"sample").unwrap();
        let (image, sampler, memory) = (rig.try_image().unwrap(), rig.sampler(), rig.ints(8));
        let (list, signal, wait) = (rig.list(), rig.event(), rig.event());
        set(kernel, 0, image);
        set(kernel, 1, sampler);
        set(kernel, 2, memory.at(4));
        launch(list, kernel, signal, &[wait]);

        in_use(
            call!(zeKernelDestroy(kernel)),
            "zeKernelDestroy",
            "(sample)",
        );
        in_use(call!(zeImageDestroy(image)), "zeImageDestroy", "image");
        in_use(
            call!(zeSamplerDestroy(sampler)),
            "zeSamplerDestroy",
            "sampler",
        );
        in_use(
            call!(zeMemFree(rig.context, memory.0)),
            "zeMemFree",
            "shared memory",
        );
        for event in [signal, wait] {
            in_use(call!(zeEventDestroy(event)), "zeEventDestroy", "event");
            in_use(call!(zeEventHostReset(event)), "zeEventHostReset", "event");
        }
        in_use(
            call!(zeCommandListReset(list)),
            "zeCommandListReset",
            "list",
        );
        in_use(
            call!(zeCommandListDestroy(list)),
            "zeCommandListDestroy",
            "list",
        );
        in_use(
            call!(zeContextDestroy(rig.context)),
            "zeContextDestroy",
            "context",
        );

        ok!(zeEventHostSignal(wait));
        ok!(zeEventHostSynchronize(signal, PATIENCE));
        ok!(zeKernelDestroy(kernel));
        ok!(zeModuleDestroy(module));
        ok!(zeImageDestroy(image));
        ok!(zeSamplerDestroy(sampler));
        ok!(zeMemFree(rig.context, memory.0));
        ok!(zeEventDestroy(signal));
        ok!(zeEventDestroy(wait));
        ok!(zeCommandListDestroy(list));
        ok!(zeContextDestroy(rig.context));
        for kind in [
            c"kernel",
            c"module",
            c"build log",
            c"image",
            c"sampler",
            c"memory",
            c"event",
            c"list",
            c"context",
        ] {
            assert_eq!(ze::live(kind), 0, "{kind:?}");
        }
        assert_eq!(
            [ze::live(c"event pool"), ze::live(c"teapot")],
            [2, u64::MAX]
        );
    });
}

#[test]
fn a_pending_execution_protects_its_list_queue_and_fence() {
    on_both_engines(|rig| {
        let (queue, list, kernel) = (rig.queue(), rig.regular_list(), rig.kernel(c"shaped"));
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        ze::pause();
        assert_eq!(try_execute(queue, list, fence), ZE_RESULT_SUCCESS);
        in_use(call!(zeKernelDestroy(kernel)), "zeKernelDestroy", "kernel");
        in_use(
            call!(zeCommandListReset(list)),
            "zeCommandListReset",
            "list",
        );
        in_use(call!(zeFenceReset(fence)), "zeFenceReset", "fence");
        in_use(call!(zeFenceDestroy(fence)), "zeFenceDestroy", "fence");
        in_use(
            call!(zeCommandQueueDestroy(queue)),
            "zeCommandQueueDestroy",
            "queue",
        );
        ze::resume();
        ok!(zeCommandQueueSynchronize(queue, PATIENCE));

        // To be recorded is not to be pending, but the list can no longer run.
        ok!(zeKernelDestroy(kernel));
        refused(
            try_execute(queue, list, null_mut()),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            &["kernel", "destroyed"],
        );
    });
}

#[test]
fn parents_outlive_their_children() {
    with(NULL_ENGINE, |rig| {
        let (module, pool, queue) = (
            rig.module(&spirv::kernels()),
            rig.try_pool(false).unwrap(),
            rig.queue(),
        );
        let kernel = kernel_of(module, c"digit").unwrap();
        let event = make!(zeEventCreate(pool, &Default::default()));
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        let code = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        refused(
            call!(zeModuleDestroy(module)),
            code,
            &["zeModuleDestroy", "1 live kernel"],
        );
        refused(
            call!(zeEventPoolDestroy(pool)),
            code,
            &["zeEventPoolDestroy", "1 live event"],
        );
        refused(
            call!(zeCommandQueueDestroy(queue)),
            code,
            &["zeCommandQueueDestroy", "1 live fence"],
        );
        ok!(zeKernelDestroy(kernel));
        ok!(zeEventDestroy(event));
        ok!(zeFenceDestroy(fence));
        ok!(zeModuleDestroy(module));
        ok!(zeEventPoolDestroy(pool));
        ok!(zeCommandQueueDestroy(queue));
    });
}

#[test]
fn a_pending_copy_protects_blocks_and_the_module_of_a_global() {
    on_both_engines(|rig| {
        let (list, module, block) = (
            rig.list(),
            rig.module(&spirv::exporter()),
            rig.device_memory(4),
        );
        let global = make!(zeModuleGetGlobalPointer(
            module,
            c"counter".as_ptr(),
            null_mut()
        ));
        ze::pause();
        copy(list, block, global, 4);
        in_use(call!(zeModuleDestroy(module)), "zeModuleDestroy", "module");
        in_use(
            call!(zeMemFree(rig.context, block)),
            "zeMemFree",
            "device memory",
        );
        ze::resume();
        finish(list);
        ok!(zeModuleDestroy(module));
        ok!(zeMemFree(rig.context, block));
    });
}

#[test]
fn seeing_the_signal_is_enough_to_destroy() {
    on_cpu(|rig| {
        let module = rig.module(&spirv::kernels());
        for _ in 0..2000 {
            let (list, event, kernel) = (
                rig.list(),
                rig.event(),
                kernel_of(module, c"shaped").unwrap(),
            );
            launch(list, kernel, event, &[]);
            while !is_signalled(event) {}
            ok!(zeEventDestroy(event));
            ok!(zeKernelDestroy(kernel));
            ok!(zeCommandListDestroy(list));
        }
    });
}

#[test]
fn the_journal_and_injected_faults_follow_calls() {
    with(NULL_ENGINE, |rig| {
        let blocks = [(); 2].map(|()| rig.device_memory(8));
        assert_eq!(ze::calls(), []);
        ze::record(true);
        ze::fail(c"zeMemFree", 2, ZE_RESULT_ERROR_UNKNOWN);
        ok!(zeMemFree(rig.context, blocks[0]));
        assert_eq!(
            call!(zeMemFree(rig.context, blocks[1])),
            ZE_RESULT_ERROR_UNKNOWN
        );
        assert_eq!(ze::live(c"memory"), 1);
        ok!(zeMemFree(rig.context, blocks[1]));
        ok!(zeContextDestroy(rig.context));
        let expected = [
            ("zeMemFree", blocks[0] as u64, ZE_RESULT_SUCCESS),
            ("zeMemFree", blocks[1] as u64, ZE_RESULT_ERROR_UNKNOWN),
            ("zeMemFree", blocks[1] as u64, ZE_RESULT_SUCCESS),
            ("zeContextDestroy", rig.context as u64, ZE_RESULT_SUCCESS),
        ];
        assert_eq!(
            ze::calls(),
            expected.map(|(name, handle, result)| (name.to_owned(), handle, result))
        );
    });
}
