//! Finds the specialisation constants of a module.

use std::collections::{BTreeMap, HashMap};

use rspirv::spirv::{Decoration, Op};

use crate::decorations::Decorations;
use crate::module::Module;

/// Returns the size in bytes of each specialisation constant, by its `SpecId`. The module need not
/// have been validated: instructions that are not understood are skipped.
pub fn spec_constant_sizes(module: &Module) -> BTreeMap<u32, usize> {
    let decorations = Decorations::new(module);
    let (mut type_sizes, mut sizes) = (HashMap::new(), BTreeMap::new());
    for instruction in &module.instructions {
        match instruction.parts() {
            (Some(Op::TypeBool), &[id]) => _ = type_sizes.insert(id, 1),
            (Some(Op::TypeInt | Op::TypeFloat), &[id, bits, ..]) => {
                type_sizes.insert(id, bits.div_ceil(8) as usize);
            }
            (
                Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse),
                [ty, id, ..],
            ) => {
                let spec_id = decorations.value(*id, Decoration::SpecId);
                sizes.extend(spec_id.zip(type_sizes.get(ty).copied()));
            }
            _ => {}
        }
    }
    sizes
}
