//! Fits a module to the runtime, which refuses some mere hints and accepts a GPU's assembly.

use rspirv::spirv::{Capability, ExecutionMode, Op};

use zepi_spirv as spirv;

/// The execution modes that `KernelAttributesINTEL` allows. They only promise how a kernel will be
/// launched, or tune it for an FPGA.
const HINTS: [u32; 4] = [
    ExecutionMode::MaxWorkgroupSizeINTEL as u32,
    ExecutionMode::MaxWorkDimINTEL as u32,
    ExecutionMode::NoGlobalOffsetINTEL as u32,
    ExecutionMode::NumSIMDWorkitemsINTEL as u32,
];

/// The runtime refuses SPIR-V past 1.4.
const NEWEST_VERSION: u32 = 0x0001_0400;

/// Gives the words that the runtime is to see, of a module that has passed [`spirv::read`].
pub fn prepare(module: &[u8]) -> Result<Vec<u32>, String> {
    let words = spirv::words(module);
    let mut kept = words[..spirv::HEADER_WORDS].to_vec();
    // What DPC++ marks as 1.5 uses nothing that 1.4 lacks but for group operations, which the
    // runtime has.
    kept[1] = kept[1].min(NEWEST_VERSION);
    for instruction in spirv::instructions(&words) {
        match (instruction.op(), instruction.operands()) {
            (Some(Op::Capability), &[it]) if it == Capability::KernelAttributesINTEL as u32 => {}
            (Some(Op::ExecutionMode), [_, mode, ..]) if HINTS.contains(mode) => {}
            // Empty assembly is only a barrier to the compiler.
            (Some(Op::AsmINTEL), [_, _, _, _, text, ..]) if text & 0xFF != 0 => {
                return Err("the module has inline assembly, which a CPU cannot run".into());
            }
            _ => kept.extend(instruction.words),
        }
    }
    Ok(kept)
}
