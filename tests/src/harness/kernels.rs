//! The test kernels: OpenCL C, turned into SPIR-V by the toolchain when first needed.

use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use crate::toolchain::{installed, output_of};

pub struct Source {
    text: &'static str,
    options: &'static [&'static str],
    spirv: OnceLock<Vec<u8>>,
}

macro_rules! sources {
    ($($name:ident = $file:literal $(, $option:literal)*;)*) => {
        $(pub static $name: Source = Source {
            text: include_str!($file),
            options: &[$($option),*],
            spirv: OnceLock::new(),
        };)*
    };
}

sources! {
    BASIC = "kernels/basic.cl";
    BENCH = "../../bench/kernels.cl";
    EXPORTER = "kernels/exporter.cl";
    FEATURES = "kernels/features.cl";
    GLOBALS = "kernels/globals.cl";
    IMAGES = "kernels/images.cl";
    IMPORTER = "kernels/importer.cl";
    // Only a function with this attribute gets an address on the device.
    INDIRECT = "kernels/indirect.cl", "-Xclang=-default-function-attr", "-Xclang=referenced-indirectly";
    SPECIALISED = "kernels/specialised.cl";
}

impl Source {
    pub fn spirv(&self) -> &[u8] {
        self.spirv.get_or_init(|| {
            let folder = tempfile::tempdir().expect("a temporary folder");
            let tool = |name: &str| {
                let mut command = Command::new(installed("bin/compiler").join(name));
                command.current_dir(&folder);
                command
            };
            fs::write(folder.path().join("k.cl"), self.text).expect("the source is written");
            output_of(
                tool("clang")
                    .args(["--target=spir64", "-cl-std=CL2.0", "-O1"])
                    .args(self.options)
                    .args(["-c", "-emit-llvm", "k.cl", "-o", "k.bc"]),
            );
            output_of(
                tool("llvm-spirv")
                    .args(["--spirv-max-version=1.2", "k.bc", "-o", "k.spv"])
                    .arg("--spirv-ext=+SPV_INTEL_function_pointers"),
            );
            fs::read(folder.path().join("k.spv")).expect("llvm-spirv wrote its output")
        })
    }
}

/// Byte strings that are not SPIR-V modules: each truncation of a module, random bytes, and random
/// bytes after a valid header.
pub fn not_spirv() -> Vec<Vec<u8>> {
    let (spirv, mut random) = (BASIC.spirv(), fastrand::Rng::with_seed(1));
    let mut all: Vec<_> = (1..spirv.len())
        .map(|size| spirv[..size].to_vec())
        .collect();
    for kept in [0, 4, 20, spirv.len() / 8 * 4].repeat(50) {
        let noise = (0..4 * random.usize(1..500)).map(|_| random.u8(..));
        all.push(spirv[..kept].iter().copied().chain(noise).collect());
    }
    all
}

/// What the kernel `ramp` writes.
pub fn ramp(count: usize, step: u32, first: u32) -> Vec<u32> {
    (0..count as u32).map(|i| first + step * i).collect()
}

/// What the kernel `fold` computes from `value`, when it is launched with each of these digits.
pub fn folded(value: u32, digits: impl IntoIterator<Item = u32>) -> u32 {
    (digits.into_iter()).fold(value, |sum, digit| sum.wrapping_mul(31).wrapping_add(digit))
}
