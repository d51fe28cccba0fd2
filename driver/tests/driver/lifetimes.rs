//! Nothing can be destroyed while it is needed, and everything can once it is not.

use std::ffi::CString;

use crate::harness::*;
use crate::spirv;

/// Checks that a call is refused, with a finding that names the function and the pending object.
macro_rules! is_pending {
    ($name:ident $arguments:tt, $object:literal) => {
        let words = concat!(stringify!($name), " ... ", $object, " ... pending command");
        in_use(call!($name $arguments), words)
    };
}

#[test]
fn a_pending_launch_protects_all_that_it_uses() {
    on_cpu_and_null(|h| {
        let module = h.module(&spirv::kernels());
        let kernel = kernel_of(module, c"sample").unwrap();
        let (image, sampler, memory) = (h.try_image().unwrap(), h.sampler(), h.ints(8));
        let (list, signal, wait) = (h.list(), h.event(), h.event());
        set(kernel, 0, image);
        set(kernel, 1, sampler);
        set(kernel, 2, memory.at(4));
        launch(list, kernel, signal, &[wait]);

        is_pending!(zeKernelDestroy(kernel), "(sample)");
        is_pending!(zeImageDestroy(image), "image");
        is_pending!(zeSamplerDestroy(sampler), "sampler");
        is_pending!(zeMemFree(h.context, memory.0), "shared memory");
        for event in [signal, wait] {
            is_pending!(zeEventDestroy(event), "event");
            is_pending!(zeEventHostReset(event), "event");
        }
        is_pending!(zeCommandListReset(list), "list");
        is_pending!(zeCommandListDestroy(list), "list");
        is_pending!(zeContextDestroy(h.context), "context");

        ok!(zeEventHostSignal(wait));
        ok!(zeEventHostSynchronize(signal, TIMEOUT));
        ok!(zeKernelDestroy(kernel));
        ok!(zeModuleDestroy(module));
        ok!(zeImageDestroy(image));
        ok!(zeSamplerDestroy(sampler));
        ok!(zeMemFree(h.context, memory.0));
        ok!(zeEventDestroy(signal));
        ok!(zeEventDestroy(wait));
        ok!(zeCommandListDestroy(list));
        ok!(zeContextDestroy(h.context));
        let kinds = "kernel,module,build log,image,sampler,memory,event,list,context";
        for kind in kinds.split(',') {
            assert_eq!(ze::live(&CString::new(kind).unwrap()), 0, "{kind:?}");
        }
        assert_eq!(ze::live(c"event pool"), 2);
        assert_eq!(ze::live(c"teapot"), u64::MAX);
    });
}

#[test]
fn a_pending_execution_protects_its_list_queue_and_fence() {
    on_cpu_and_null(|h| {
        let (queue, list, kernel) = (h.queue(), h.regular_list(), h.kernel(c"shaped"));
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        ze::pause();
        assert_eq!(try_execute(queue, list, fence), OK);
        is_pending!(zeKernelDestroy(kernel), "kernel");
        is_pending!(zeCommandListReset(list), "list");
        is_pending!(zeFenceReset(fence), "fence");
        is_pending!(zeFenceDestroy(fence), "fence");
        is_pending!(zeCommandQueueDestroy(queue), "queue");
        ze::resume();
        ok!(zeCommandQueueSynchronize(queue, TIMEOUT));

        // A recorded command is not pending, so its kernel can be destroyed. The list then cannot
        // run.
        ok!(zeKernelDestroy(kernel));
        invalid(try_execute(queue, list, null_mut()), "kernel ... destroyed");
    });
}

#[test]
fn parents_outlive_their_children() {
    on_null(|h| {
        let module = h.module(&spirv::kernels());
        let pool = h.try_pool(false, true).unwrap();
        let queue = h.queue();
        let kernel = kernel_of(module, c"digit").unwrap();
        let event = make!(zeEventCreate(pool, &Default::default()));
        let fence = make!(zeFenceCreate(queue, &Default::default()));

        in_use(
            call!(zeModuleDestroy(module)),
            "zeModuleDestroy ... 1 live kernel",
        );
        in_use(
            call!(zeEventPoolDestroy(pool)),
            "zeEventPoolDestroy ... 1 live event",
        );
        in_use(
            call!(zeCommandQueueDestroy(queue)),
            "zeCommandQueueDestroy ... 1 live fence",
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
    on_cpu_and_null(|h| {
        let list = h.list();
        let module = h.module(&spirv::exporter());
        let block = h.device_memory(4);
        let (global, _) = global(module, c"counter").unwrap();
        ze::pause();
        copy(list, block, global, 4);
        is_pending!(zeModuleDestroy(module), "module");
        is_pending!(zeMemFree(h.context, block), "device memory");
        ze::resume();
        finish(list);
        ok!(zeModuleDestroy(module));
        ok!(zeMemFree(h.context, block));
    });
}

#[test]
fn seeing_the_signal_is_enough_to_destroy() {
    on_cpu(|h| {
        let module = h.module(&spirv::kernels());
        for _ in 0..2000 {
            let list = h.list();
            let event = h.event();
            let kernel = kernel_of(module, c"shaped").unwrap();
            launch(list, kernel, event, &[]);
            while !is_signalled(event) {}
            ok!(zeEventDestroy(event));
            ok!(zeKernelDestroy(kernel));
            ok!(zeCommandListDestroy(list));
        }
    });
}

#[test]
fn the_call_log_and_injected_faults_follow_calls() {
    on_null(|h| {
        let blocks = [(); 2].map(|()| h.device_memory(8));
        assert_eq!(ze::calls(), []);
        ze::record(true);
        ze::fail(c"zeMemFree", 2, ZE_RESULT_ERROR_UNKNOWN);
        ok!(zeMemFree(h.context, blocks[0]));
        assert_eq!(h.free(blocks[1]), ZE_RESULT_ERROR_UNKNOWN);
        assert_eq!(ze::live(c"memory"), 1);
        ok!(zeMemFree(h.context, blocks[1]));
        ok!(zeContextDestroy(h.context));
        let expected = [
            ("zeMemFree", blocks[0] as u64, OK),
            ("zeMemFree", blocks[1] as u64, ZE_RESULT_ERROR_UNKNOWN),
            ("zeMemFree", blocks[1] as u64, OK),
            ("zeContextDestroy", h.context as u64, OK),
        ];
        assert_eq!(
            ze::calls(),
            expected.map(|(name, handle, result)| (name.to_owned(), handle, result))
        );
    });
}
