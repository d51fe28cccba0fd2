//! Removes the `KernelAttributesINTEL` capability and its execution modes, which the CPU runtime
//! refuses. They only promise how a kernel will be launched, or tune it for an FPGA, so the kernel
//! computes the same without them.

use rspirv::spirv::{Capability, ExecutionMode, Op};

use crate::module::Module;

const HINTS: [u32; 4] = [
    ExecutionMode::MaxWorkgroupSizeINTEL as u32,
    ExecutionMode::MaxWorkDimINTEL as u32,
    ExecutionMode::NoGlobalOffsetINTEL as u32,
    ExecutionMode::NumSIMDWorkitemsINTEL as u32,
];

pub fn run(module: &mut Module) {
    module.instructions.retain(|it| match it.parts() {
        (Some(Op::Capability), &[it]) => it != Capability::KernelAttributesINTEL as u32,
        (Some(Op::ExecutionMode), [_, mode, ..]) => !HINTS.contains(mode),
        _ => true,
    });
}
