//! The programs on the releases before 2025.3 that use Unified Runtime.

use crate::checking::{checked, on};
use crate::program::Runtime;

fn passes_alone_and_beside_opencl(runtime: Runtime, program: &'static str) {
    checked(on(runtime, "late", program)).passes();
    // The loader then wraps each of the adapter's handles in one of its own.
    checked(on(runtime, "eager", program))
        .beside_opencl()
        .passes();
}

#[test]
fn the_oldest_runs_kernels_and_graphs() {
    for program in ["buffers", "graphs"] {
        passes_alone_and_beside_opencl(Runtime::Ur2025_0, program);
    }
}

macro_rules! tests {
    ($($module:ident $runtime:ident)*) => {$(
        mod $module {
            tests!($runtime:
                buffers demo device_global devices fire_and_forget graphs images interop
                kernel_outlives_handles kernels programs queries queues separate_globals
                shared_context_queues threads_one_queue usm
            );
        }
    )*};
    ($runtime:ident: $($program:ident)*) => {$(
        #[test]
        #[ignore = "`cargo xtask releases` runs it"]
        fn $program() {
            super::passes_alone_and_beside_opencl(crate::Runtime::$runtime, stringify!($program));
        }
    )*};
}

#[test]
#[ignore = "`cargo xtask releases` runs it"]
fn virtual_memory_and_other_extensions_work_on_2025_2() {
    checked(on(Runtime::Ur2025_2, "late", "extensions")).passes();
}

tests!(ur_2025_0 Ur2025_0 ur_2025_1 Ur2025_1 ur_2025_2 Ur2025_2);
