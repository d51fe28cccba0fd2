//! Fits a module to the runtime, which refuses some mere hints and accepts a GPU's assembly.

use std::collections::BTreeSet;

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

const FIRST_WITH_SUB_GROUP_SIZE: u32 = 0x0001_0100;

/// The instructions that require `size` of the kernels that have no such requirement.
fn sub_group_modes(words: &[u32], size: u32) -> Vec<u32> {
    const MODE: u32 = ExecutionMode::SubgroupSize as u32;
    let mut kernels = BTreeSet::new();
    for instruction in spirv::instructions(words) {
        match (instruction.op(), instruction.operands()) {
            (Some(Op::EntryPoint), &[_, kernel, ..]) => _ = kernels.insert(kernel),
            (Some(Op::ExecutionMode), [kernel, MODE, ..]) => _ = kernels.remove(kernel),
            _ => {}
        }
    }
    let require = |kernel| [4 << 16 | Op::ExecutionMode as u32, kernel, MODE, size];
    kernels.into_iter().flat_map(require).collect()
}

/// Gives the words that the runtime is to see, of a module that has passed [`spirv::read`].
/// `sub_group_size` is given to each kernel that requires none.
pub fn prepare(module: &[u8], sub_group_size: Option<u32>) -> Result<Vec<u32>, String> {
    let words = spirv::words(module);
    let mut kept = words[..spirv::HEADER_WORDS].to_vec();
    // What DPC++ marks as 1.5 uses nothing that 1.4 lacks but for group operations, which the
    // runtime has.
    kept[1] = kept[1].min(NEWEST_VERSION);
    let mut modes = sub_group_size.map_or(Vec::new(), |size| sub_group_modes(&words, size));
    if !modes.is_empty() {
        kept[1] = kept[1].max(FIRST_WITH_SUB_GROUP_SIZE);
        kept.extend([
            2 << 16 | Op::Capability as u32,
            Capability::SubgroupDispatch as u32,
        ]);
    }
    let mut has_seen_entry_point = false;
    for instruction in spirv::instructions(&words) {
        // Execution modes come right after the entry points.
        if instruction.op() == Some(Op::EntryPoint) {
            has_seen_entry_point = true;
        } else if has_seen_entry_point {
            kept.append(&mut modes);
        }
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
