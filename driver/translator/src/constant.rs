//! Values that are known before a kernel runs, kept as the bytes that they take in memory.

use std::rc::Rc;

use crate::types::{Shape, Type};
use crate::{Result, malformed};

/// A pointer into a global.
#[derive(Clone, Copy)]
pub struct Address {
    pub variable: u32,
    pub offset: u64,
}

#[derive(Clone)]
pub struct Constant {
    pub kind: Rc<Type>,
    /// Those past the end are zero.
    pub bytes: Vec<u8>,
    /// Each with the offset that holds it.
    pub addresses: Vec<(usize, Address)>,
}

/// The most bytes, trailing zeros apart, that the composite constants of one module may take.
pub const BUDGET: usize = 256 << 20;
/// The most scalars in a constant that is an instruction's operand.
const MAX_SCALARS: usize = 1 << 16;

impl Constant {
    pub fn new(kind: Rc<Type>, mut bytes: Vec<u8>) -> Self {
        bytes.truncate(kind.layout.size);
        Self {
            kind,
            bytes,
            addresses: Vec::new(),
        }
    }

    pub fn pointing(kind: Rc<Type>, address: Address) -> Self {
        Self {
            kind,
            bytes: Vec::new(),
            addresses: vec![(0, address)],
        }
    }

    /// Takes what it needs from `budget`.
    pub fn composite(kind: Rc<Type>, parts: &[&Self], budget: &mut usize) -> Result<Self> {
        let mut whole = Self::new(kind.clone(), Vec::new());
        for (index, part) in parts.iter().enumerate() {
            let place = kind.part(index);
            let Some((_, offset)) = place.filter(|it| it.0.layout.size == part.kind.layout.size)
            else {
                return malformed();
            };
            let end = match part.bytes.len() {
                0 => whole.bytes.len(),
                length => offset + length,
            };
            let cost = end - whole.bytes.len() + size_of_val(&part.addresses[..]);
            *budget = (budget.checked_sub(cost)).ok_or(format!(
                "makes the module's constants exceed {BUDGET} bytes"
            ))?;
            whole.bytes.resize(end - part.bytes.len(), 0);
            whole.bytes.extend(&part.bytes);
            let moved = part.addresses.iter().map(|(at, to)| (offset + at, *to));
            whole.addresses.extend(moved);
        }
        Ok(whole)
    }

    pub fn address(&self) -> Option<Address> {
        match self.addresses[..] {
            [(0, address)] if self.kind.layout.size == size_of::<u64>() => Some(address),
            _ => None,
        }
    }

    fn word(&self, at: usize, size: usize) -> u64 {
        let bytes = self.bytes.iter().skip(at).take(size).rev();
        bytes.fold(0, |high, &low| high << 8 | u64::from(low))
    }

    /// An integer, with its sign extended.
    pub fn integer(&self) -> Option<i64> {
        let Shape::Integer(bits) = self.kind.shape else {
            return None;
        };
        let spare = 64 - bits;
        (self.addresses.is_empty()).then(|| (self.word(0, 8) << spare) as i64 >> spare)
    }

    /// As a C++ expression. `name` gives the same for an address.
    pub fn text(&self, name: &dyn Fn(Address) -> Result<String>) -> Result<String> {
        self.text_of(&self.kind, 0, name, &mut { MAX_SCALARS })
    }

    fn text_of(
        &self,
        kind: &Type,
        at: usize,
        name: &dyn Fn(Address) -> Result<String>,
        room: &mut usize,
    ) -> Result<String> {
        *room = room.checked_sub(1).ok_or("has too large a constant")?;
        let size = kind.layout.size;
        let next = self.addresses.partition_point(|it| it.0 < at);
        let address = self.addresses.get(next).filter(|it| it.0 < at + size);
        let word = || self.word(at, size);
        Ok(match (&kind.shape, address) {
            (Shape::Pointer(..) | Shape::Integer(64), Some((_, to))) => kind.cast(name(*to)?),
            (Shape::Bool | Shape::Integer(_) | Shape::Pointer(..), _) => {
                kind.cast(format_args!("{}ull", word()))
            }
            (Shape::Float(bits), _) => format!("float{bits}_from({:#x}ull)", word()),
            (_, None) if at >= self.bytes.len() => format!("{kind}{{}}"),
            _ => {
                let parts = (0..).map_while(|index| kind.part(index));
                let parts = (parts.take(MAX_SCALARS).filter(|it| it.0.layout.size != 0))
                    .map(|(part, offset)| self.text_of(part, at + offset, name, room));
                kind.compose(parts.collect::<Result<Vec<_>>>()?)
            }
        })
    }
}
