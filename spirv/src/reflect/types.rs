//! The types of a module, as far as the host needs them: their sizes, and where pointers point.

use std::collections::HashMap;

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::layout::Layout;
use crate::decorations::Decorations;
use crate::module::Module;

#[derive(Clone, Copy)]
pub enum Type<'a> {
    Data(Layout),
    /// The storage class, and the id of the pointee type.
    Pointer(Option<StorageClass>, u32),
    Image,
    Sampler,
    /// The ids of the parameter types.
    Function(&'a [u32]),
}

/// A type that is not understood is left out, and so are the types that contain it.
#[derive(Default)]
pub struct Types<'a> {
    types: HashMap<u32, Type<'a>>,
    /// The values of constants, which array types refer to for their lengths.
    constants: HashMap<u32, usize>,
}

impl<'a> Types<'a> {
    pub fn new(module: &'a Module, decorations: &Decorations) -> Self {
        let mut table = Self::default();
        for instruction in &module.instructions {
            match instruction.parts() {
                (Some(Op::Constant | Op::SpecConstant), [_, id, words @ ..]) => {
                    let words = words.iter().take(2).rev();
                    let value = words.fold(0, |high, &low| high << 32 | low as usize);
                    table.constants.insert(*id, value);
                }
                (Some(op), [id, operands @ ..]) => {
                    let is_packed = || decorations.has(*id, Decoration::CPacked);
                    let ty = table.declared_by(op, operands, is_packed);
                    table.types.extend(ty.map(|ty| (*id, ty)));
                }
                _ => {}
            }
        }
        table
    }

    pub fn get(&self, id: u32) -> Option<Type<'a>> {
        self.types.get(&id).copied()
    }

    pub fn layout(&self, id: u32) -> Option<Layout> {
        match self.get(id)? {
            Type::Data(layout) => Some(layout),
            Type::Function(_) => None,
            Type::Pointer(..) | Type::Image | Type::Sampler => Layout::natural(size_of::<u64>()),
        }
    }

    fn declared_by(
        &self,
        op: Op,
        operands: &'a [u32],
        is_packed: impl Fn() -> bool,
    ) -> Option<Type<'a>> {
        let layout = match (op, operands) {
            (Op::TypeImage, _) => return Some(Type::Image),
            (Op::TypeSampler, _) => return Some(Type::Sampler),
            (Op::TypeFunction, [_, parameters @ ..]) => return Some(Type::Function(parameters)),
            (Op::TypePointer, &[class, pointee]) => {
                return Some(Type::Pointer(StorageClass::from_u32(class), pointee));
            }
            (Op::TypeBool, _) => Layout::natural(1),
            (Op::TypeForwardPointer, _) => Layout::natural(size_of::<u64>()),
            (Op::TypeInt | Op::TypeFloat, [bits, ..]) => Layout::natural(bits.div_ceil(8) as usize),
            (Op::TypeVector, &[element, count]) => {
                Layout::natural(self.layout(element)?.size.checked_mul(count as usize)?)
            }
            (Op::TypeArray, [element, length]) => self
                .layout(*element)?
                .repeated(*self.constants.get(length)?),
            (Op::TypeStruct, members) => {
                let members: Option<Vec<_>> = members.iter().map(|it| self.layout(*it)).collect();
                Some(Layout::of_members(members?, is_packed())?.0)
            }
            _ => None,
        };
        layout.map(Type::Data)
    }
}
