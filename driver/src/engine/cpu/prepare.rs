//! Fits a module to the runtime, which refuses some mere hints and accepts a GPU's assembly.

use rspirv::spirv::{Capability, ExecutionMode, Op};

use crate::spirv;

/// The execution modes that `KernelAttributesINTEL` allows. They only promise how a kernel will be
/// launched, or tune it for an FPGA.
const HINTS: [u32; 4] = [
    ExecutionMode::MaxWorkgroupSizeINTEL as u32,
    ExecutionMode::MaxWorkDimINTEL as u32,
    ExecutionMode::NoGlobalOffsetINTEL as u32,
    ExecutionMode::NumSIMDWorkitemsINTEL as u32,
];

/// Gives the words that the runtime is to see, of a module that has passed [`spirv::read`].
pub fn prepare(module: &[u8]) -> Result<Vec<u32>, String> {
    let words = spirv::words(module);
    let (header, mut rest) = words.split_at(spirv::HEADER_WORDS);
    let mut kept = header.to_vec();
    while let Some(first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16) as usize);
        match (Op::from_u32(first & 0xFFFF), &instruction[1..]) {
            (Some(Op::Capability), &[it]) if it == Capability::KernelAttributesINTEL as u32 => {}
            (Some(Op::ExecutionMode), [_, mode, ..]) if HINTS.contains(mode) => {}
            // Empty assembly is only a barrier to the compiler.
            (Some(Op::AsmINTEL), [_, _, _, _, text, ..]) if text & 0xFF != 0 => {
                return Err("the module has inline assembly, which a CPU cannot run".into());
            }
            _ => kept.extend(instruction),
        }
    }
    Ok(kept)
}
