//! Finds what a program's kernels were compiled for, and says so if the driver cannot run them.

use std::fs::File;
use std::path::Path;

use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};

use crate::environment::Environment;
use crate::options::{DeviceType, Driver, Options};
use crate::problem::Problem;

/// DPC++ puts the code for each target in a section whose name is this and the target's.
const SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";
/// The SPIR-V extension that ESIMD kernels need.
const ESIMD: &str = "SPV_INTEL_vector_compute";
const SPIRV: &str = "spir64";
const X86: &str = "spir64_x86_64";
const INTEL_GPU: &str = "spir64_gen";

/// Only the program's own file is examined, and not the libraries that it loads.
#[derive(Default)]
pub struct DeviceCode {
    program: String,
    targets: Vec<String>,
    has_esimd: bool,
    /// It was built with one of Intel's device sanitizers.
    is_instrumented: bool,
    /// It links runtime 2024.2. Later ones give x86 code only to their OpenCL backend.
    takes_x86: bool,
}

impl DeviceCode {
    pub fn of(program: &Path) -> Self {
        let mut this = Self {
            program: program.display().to_string(),
            ..Self::default()
        };
        let data = File::open(program).map(ReadCache::new);
        let file = data
            .as_ref()
            .ok()
            .and_then(|it| ElfFile64::<Endianness, _>::parse(it).ok());
        for section in file.iter().flat_map(|it| it.sections()) {
            let has = |text: &str| {
                memmem::find(section.data().unwrap_or_default(), text.as_bytes()).is_some()
            };
            this.takes_x86 |= section.name() == Ok(".dynstr") && has("libsycl.so.7");
            let Some(target) = section.name().ok().and_then(|it| it.strip_prefix(SECTION)) else {
                continue;
            };
            this.has_esimd |= target == SPIRV && has(ESIMD);
            this.is_instrumented |= target == SPIRV && has("sanKernelMetadata");
            this.targets.push(target.to_owned());
        }
        this
    }

    fn has(&self, target: &str) -> bool {
        self.targets.iter().any(|it| it == target)
    }

    /// Makes a CPU-type device the default for a program that needs one. The SYCL runtime gives x86
    /// code to no other, and on a GPU Intel's sanitizers use one context's memory in another.
    pub fn adapt(&self, options: &mut Options) {
        let has_only_x86 = self.takes_x86 && self.has(X86) && !self.has(SPIRV);
        let is_cpu = match options.driver {
            Driver::Auto => has_only_x86 && !self.has(INTEL_GPU),
            driver => driver == Driver::Cpu,
        };
        if is_cpu && options.profile.is_none() && (has_only_x86 || self.is_instrumented) {
            options.driver = Driver::Cpu;
            options.device_type.get_or_insert(DeviceType::Cpu);
        }
    }

    pub fn problem(&self, environment: &Environment) -> Option<Problem> {
        let is = |name, value: &str| environment.get(name).is_some_and(|it| it == value);
        let is_system = is("ZEPI_DRIVER", "system");
        let runs = self.has(SPIRV)
            || self.has(INTEL_GPU) && is_system
            || self.has(X86)
                && self.takes_x86
                && is("ZEPI_DRIVER", "cpu")
                && is("ZEPI_DEVICE_TYPE", "cpu");
        let (program, targets) = (
            &self.program,
            zepi_findings::printable(&self.targets.join(",")),
        );
        if !runs && !targets.is_empty() {
            return Some(Problem::new(
                format!("{program} has kernels only for {targets}, which this driver cannot run"),
                format!("build it with -fsycl-targets={targets},{SPIRV}"),
            ));
        }
        if self.is_instrumented && !is_system && !is("ZEPI_DEVICE_TYPE", "cpu") {
            return Some(Problem::new(
                format!("{program} is built with a device sanitizer, which fails on this device"),
                "use `--driver cpu --device-type cpu`",
            ));
        }
        (self.has_esimd && !is_system).then(|| {
            Problem::new(
                format!("{program} has ESIMD kernels, which only Intel's GPUs run"),
                "use `--driver system` on one; other kernels run here if it is built with \
                 -fsycl-device-code-split=per_kernel",
            )
        })
    }
}
