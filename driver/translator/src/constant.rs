//! Values that are known before a kernel runs, stored as the bytes that they occupy in memory.

use std::rc::Rc;

use crate::error::{MALFORMED, Result};
use crate::types::{Type, TypeKind};

/// The composite constants of one module may take this many bytes, not counting trailing zeros.
/// Without a limit, a few nested composites could ask for terabytes.
pub const MAX_COMPOSITE_BYTES: usize = 256 << 20;
/// A constant that is written out as a C++ expression may have this many members in all.
const MAX_MEMBERS: usize = 1 << 16;

/// A pointer into a module-scope variable.
#[derive(Clone, Copy)]
pub struct Address {
    pub variable: u32,
    pub offset: u64,
}

pub struct Constant {
    pub ty: Rc<Type>,
    /// The start of the value. If the type is larger, the remaining bytes are zero.
    pub bytes: Vec<u8>,
    /// The pointers in the value, each with its byte offset, in order. Their bytes are not known
    /// until the code is loaded.
    pub addresses: Vec<(usize, Address)>,
}

impl Constant {
    pub fn new(ty: Rc<Type>, mut bytes: Vec<u8>) -> Self {
        bytes.truncate(ty.size());
        Self {
            ty,
            bytes,
            addresses: Vec::new(),
        }
    }

    pub fn pointer(ty: Rc<Type>, address: Address) -> Self {
        Self {
            addresses: vec![(0, address)],
            ..Self::new(ty, Vec::new())
        }
    }

    /// Builds a composite, and subtracts the bytes that it takes from `budget`.
    pub fn composite(ty: Rc<Type>, members: &[&Self], budget: &mut usize) -> Result<Self> {
        let mut whole = Self::new(ty.clone(), Vec::new());
        for (index, member) in members.iter().enumerate() {
            let declared = ty.member(index);
            let (_, offset) =
                (declared.filter(|it| it.0.size() == member.ty.size())).ok_or(MALFORMED)?;
            let end = match member.bytes.len() {
                0 => whole.bytes.len(),
                length => offset + length,
            };
            let cost = end - whole.bytes.len() + size_of_val(&member.addresses[..]);
            *budget = budget.checked_sub(cost).ok_or_else(|| {
                format!("makes the module's constants exceed {MAX_COMPOSITE_BYTES} bytes")
            })?;
            whole.bytes.resize(end - member.bytes.len(), 0);
            whole.bytes.extend(&member.bytes);
            let moved = member.addresses.iter().map(|(at, to)| (offset + at, *to));
            whole.addresses.extend(moved);
        }
        Ok(whole)
    }

    /// Returns the address, if the constant is a single pointer into a variable.
    pub fn address(&self) -> Option<Address> {
        match self.addresses[..] {
            [(0, address)] if self.ty.size() == size_of::<u64>() => Some(address),
            _ => None,
        }
    }

    fn bits_at(&self, offset: usize, size: usize) -> u64 {
        let bytes = self.bytes.iter().skip(offset).take(size).rev();
        bytes.fold(0, |high, &low| high << 8 | u64::from(low))
    }

    /// Returns the sign-extended value, if the constant is an integer.
    pub fn integer(&self) -> Option<i64> {
        let TypeKind::Integer(bits) = self.ty.kind else {
            return None;
        };
        let spare = 64 - bits;
        (self.addresses.is_empty()).then(|| (self.bits_at(0, 8) << spare) as i64 >> spare)
    }

    /// Returns a C++ expression for the value. `pointer` supplies the expression for an address.
    pub fn expression(&self, pointer: &dyn Fn(Address) -> Result<String>) -> Result<String> {
        self.expression_at(&self.ty, 0, pointer, &mut { MAX_MEMBERS })
    }

    fn expression_at(
        &self,
        ty: &Type,
        offset: usize,
        pointer: &dyn Fn(Address) -> Result<String>,
        budget: &mut usize,
    ) -> Result<String> {
        use TypeKind::{Bool, Float, Integer, Pointer};
        *budget = budget.checked_sub(1).ok_or("has too large a constant")?;
        let next = self.addresses.partition_point(|it| it.0 < offset);
        let address = (self.addresses.get(next)).filter(|it| it.0 < offset + ty.size());
        let bits = || self.bits_at(offset, ty.size());
        Ok(match (&ty.kind, address) {
            (Pointer(..) | Integer(64), Some((_, to))) => ty.cast(pointer(*to)?),
            (Bool | Integer(_) | Pointer(..), _) => ty.cast(format_args!("{}ull", bits())),
            (Float(width), _) => format!("float{width}_from({:#x}ull)", bits()),
            (_, None) if offset >= self.bytes.len() => format!("{ty}{{}}"),
            _ => {
                let members = (0..MAX_MEMBERS).map_while(|index| ty.member(index));
                let members = (members.filter(|it| it.0.size() != 0))
                    .map(|(ty, at)| self.expression_at(ty, offset + at, pointer, budget));
                ty.construct(members)?
            }
        })
    }
}
