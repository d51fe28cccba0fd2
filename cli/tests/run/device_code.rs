//! What `zepi run` and `zepi doctor` say about kernels that the driver cannot run.

use crate::harness::{Installation, ended};

#[test]
fn code_that_needs_an_intel_gpu_is_named_with_a_remedy() {
    let zepi = Installation::new();
    for (target, code, remedy) in [
        (
            "spir64_gen",
            "",
            "build it with -fsycl-targets=spir64_gen,spir64",
        ),
        (
            "spir64",
            "SPV_INTEL_vector_compute",
            "ESIMD kernels, which only Intel's GPUs run",
        ),
    ] {
        let source = format!(
            r#"__attribute__((section("__CLANG_OFFLOAD_BUNDLE__sycl-{target}")))
               const char code[] = "{code}"; int main(void) {{ return 0; }}"#
        );
        let program = zepi.compile("app", &source, &[]);
        let (_, said) = ended(zepi.run("--driver null").arg(&program), 0);
        assert!(said.contains(remedy) && said.lines().count() == 1, "{said}");
        let (report, _) = ended(zepi.command("doctor --driver null").arg(&program), 1);
        assert!(report.contains(remedy), "{report}");
    }
}
