//! Compiles OpenCL C to a binary of the OpenCL runtime.

use std::ffi::CStr;
use std::ptr::null;

use super::program::{binary_of, with_log};
use super::runtime::{self, cl};

/// Declares the block reads and writes of `cl_intel_subgroups_long`. Before 2026 the runtime has
/// them, but its header does not.
fn declarations() -> String {
    let declare = |width| {
        format!(
            "ulong{width} __attribute__((overloadable, convergent)) \
             intel_sub_group_block_read_ul{width}(const global ulong *);\n\
             void __attribute__((overloadable, convergent)) \
             intel_sub_group_block_write_ul{width}(global ulong *, ulong{width});\n"
        )
    };
    ["", "2", "4", "8"].map(declare).concat() + "#line 1\n\0"
}

/// The error is the build log.
pub fn compile(source: &CStr, options: &str) -> Result<Vec<u8>, String> {
    // The options for Intel's GPUs, such as the number of registers, mean nothing to a CPU.
    let options = options
        .split(' ')
        .filter(|it| !it.starts_with("-cl-intel-"));
    // With optimisation, the runtimes before 2026.0 give wrong values for some of oneMKL's FFTs.
    // Without it the kernels take three times as long to run, and a third as long to compile.
    let options = Vec::from_iter(options).join(" ") + " -cl-opt-disable\0";
    let (context, declarations) = (runtime::get().context, declarations());
    let mut texts = [declarations.as_ptr().cast(), source.as_ptr()];
    let (texts, options) = (texts.as_mut_ptr(), options.as_ptr().cast());
    // SAFETY: the two texts and the options are C strings.
    let (program, outcome) = unsafe {
        let program =
            cl!(create clCreateProgramWithSource(context, 2, texts, null()), clReleaseProgram)?;
        let raw = program.raw;
        (
            program,
            cl!(check clBuildProgram(raw, 0, null(), options, None, std::ptr::null_mut())),
        )
    };
    with_log(program, outcome).map(|it| binary_of(&it))
}
