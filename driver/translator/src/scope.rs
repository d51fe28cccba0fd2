//! What the ids inside one function stand for.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::rc::Rc;

use crate::constant::{Address, Constant};
use crate::module::{Item, Module};
use crate::program::Program;
use crate::types::{Shape, Type};
use crate::{Result, malformed, operation};

/// The most operations on constants that one operand may stand for.
const MAX_OPERATIONS: u32 = 100;

/// Shows as an expression that needs no parentheses, and has no effect.
#[derive(Clone)]
pub struct Value {
    pub kind: Rc<Type>,
    pub text: String,
}

impl Value {
    /// One element of a vector. A scalar stands for itself in each.
    pub fn lane(&self, index: usize) -> Result<Self> {
        match self.kind.lanes() {
            Some(_) => self.part(index),
            None => Ok(self.clone()),
        }
    }

    pub fn part(&self, index: usize) -> Result<Self> {
        let kind = self.kind.part(index).map_or_else(malformed, Ok)?.0.clone();
        let text = match self.kind.shape {
            Shape::Structure(_) => format!("{self}.m{index}"),
            _ => format!("{self}.e[{index}]"),
        };
        Ok(Self { kind, text })
    }

    /// An integer, read as signed.
    pub fn signed(&self) -> String {
        let signed = self.kind.signed();
        match self.kind.odd_bits() {
            Some(bits) => format!("{signed}(extended<{bits}>({self}))"),
            None => format!("{signed}({self})"),
        }
    }

    /// An integer that C++ does not promote to a signed one.
    pub fn unsigned(&self) -> String {
        match self.kind.layout.size {
            ..4 => format!("u32({self})"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

pub struct Scope<'a> {
    pub program: &'a Program<'a>,
    /// The number of `module`.
    pub index: usize,
    pub module: &'a Module<'a>,
    /// The type of each parameter and result. Its variable is `v` and its id.
    pub locals: BTreeMap<u32, Rc<Type>>,
    /// The locals that are plain addresses of globals.
    pub known: HashMap<u32, Constant>,
    /// The built-in variables that were used, with their types. The variable is `b` and the id.
    pub built_ins: RefCell<BTreeMap<u32, (Rc<Type>, u32)>>,
    pub prints: Cell<bool>,
    /// The operations on constants that are being written, and how many this operand has had.
    operations: Cell<(u32, u32)>,
}

impl<'a> Scope<'a> {
    pub fn new(program: &'a Program<'a>, index: usize) -> Self {
        Self {
            program,
            index,
            module: &program.modules[index],
            locals: BTreeMap::new(),
            known: HashMap::new(),
            built_ins: RefCell::default(),
            prints: Cell::new(false),
            operations: Cell::default(),
        }
    }

    pub fn constant(&self, id: u32) -> Option<&Constant> {
        self.known.get(&id).or_else(|| self.module.constant(id))
    }

    pub fn integer(&self, id: u32) -> Option<i64> {
        self.constant(id)?.integer()
    }

    pub fn values(&self, ids: &[u32]) -> Result<Vec<Value>> {
        ids.iter().map(|id| self.value(*id)).collect()
    }

    pub fn value(&self, id: u32) -> Result<Value> {
        let (kind, text) = match self.locals.get(&id) {
            Some(kind) => (kind, format!("v{id}")),
            None => match self.module.item(id)? {
                Item::Constant(it) => (&it.kind, it.text(&|address| self.address(address))?),
                Item::BuiltIn(pointer, which) => {
                    let kind = self.module.pointee(pointer)?.1;
                    self.built_ins.borrow_mut().insert(id, (kind, *which));
                    (pointer, format!("ptr(&b{id})"))
                }
                Item::Operation(kind, op, operands) => {
                    let (depth, count) = self.operations.get();
                    let count = if depth == 0 { 1 } else { count + 1 };
                    if count > MAX_OPERATIONS {
                        return Err("has a constant made of too many operations".into());
                    }
                    self.operations.set((depth + 1, count));
                    let text = operation::of_constants(self, *op, kind, id, operands);
                    self.operations.set((depth, self.operations.get().1));
                    (kind, format!("({})", text?))
                }
                Item::Type(_) | Item::InstructionSet { .. } => return malformed(),
            },
        };
        let kind = kind.clone();
        Ok(Value { kind, text })
    }

    fn address(&self, Address { variable, offset }: Address) -> Result<String> {
        let symbol = self.program.variable(self.index, variable)?.0;
        Ok(format!("ptr({symbol}) + i64({offset}ull)"))
    }
}
