//! Fails for a module with inline assembly. The CPU runtime would accept it, although it is written
//! for a GPU. Empty assembly is allowed, since it only serves as a compiler barrier.

use rspirv::spirv::Op;

use crate::module::Module;

pub fn run(module: &Module) -> Result<(), String> {
    for instruction in &module.instructions {
        if let (Some(Op::AsmINTEL), [_, _, _, _, text, ..]) = instruction.parts()
            && text & 0xFF != 0
        {
            return Err("the module has inline assembly, which a CPU cannot run".into());
        }
    }
    Ok(())
}
