//! What a SYCL program sees when the driver refuses a call.

use crate::program::{Run, Runtime};

/// The null driver builds the many modules quickly, and the program looks at no kernel's results.
fn each_failure_is_an_exception_that_names_its_cause(runtime: Runtime) {
    Run::on_driver("null", runtime, "driver_errors").passes();
}

through_both!(each_failure_is_an_exception_that_names_its_cause);

#[test]
fn each_failure_is_such_an_exception_in_runtime_2026_2() {
    each_failure_is_an_exception_that_names_its_cause(Runtime::Ur2026);
}
