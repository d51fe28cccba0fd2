//! An index of a module's decorations, by the id that they decorate.

use std::collections::HashMap;

use rspirv::spirv::{Decoration, LinkageType, Op};

use crate::instruction::literal_string;
use crate::module::Module;

/// Only this many decorations of a group are applied, so that the index stays linear in size.
const MAX_GROUP_DECORATIONS: usize = 16;

/// The decorations of each id. Each is stored as its words: its kind, and then its operands.
pub struct Decorations<'a>(HashMap<u32, Vec<&'a [u32]>>);

/// The name under which a function or variable is linked with other modules.
pub struct Linkage {
    pub name: String,
    /// Whether another module must provide the definition.
    pub is_import: bool,
}

impl<'a> Decorations<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut by_id = HashMap::<u32, Vec<&[u32]>>::new();
        for instruction in &module.instructions {
            match instruction.parts() {
                (Some(Op::Decorate), [id, words @ ..]) => by_id.entry(*id).or_default().push(words),
                (Some(Op::GroupDecorate), [group, targets @ ..]) => {
                    let shared = by_id.get(group).into_iter().flatten().copied();
                    let shared = Vec::from_iter(shared.take(MAX_GROUP_DECORATIONS));
                    for id in targets {
                        by_id.entry(*id).or_default().extend(&shared);
                    }
                }
                _ => {}
            }
        }
        Self(by_id)
    }

    /// Returns the operands of each decoration of `id` whose kind has the number `kind`.
    pub fn all(&self, id: u32, kind: u32) -> impl Iterator<Item = &'a [u32]> {
        let all = self.0.get(&id).into_iter().flatten();
        all.filter_map(move |words| words.strip_prefix(&[kind]))
    }

    pub fn has(&self, id: u32, kind: Decoration) -> bool {
        self.all(id, kind as u32).next().is_some()
    }

    /// Returns the operand of a decoration that takes one number, such as `Alignment`.
    pub fn value(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.all(id, kind as u32).next()?.first().copied()
    }

    pub fn linkage(&self, id: u32) -> Option<Linkage> {
        let operands = self.all(id, Decoration::LinkageAttributes as u32).next()?;
        let (name, linkage) = literal_string(operands)?;
        let is_import = linkage == [LinkageType::Import as u32];
        Some(Linkage { name, is_import })
    }
}
