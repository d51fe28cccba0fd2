//! Gives each id that a function can use its type and its C++ expression.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::rc::Rc;

use crate::constant::{Address, Constant};
use crate::error::{MALFORMED, Result, malformed};
use crate::link::Program;
use crate::module::{Item, Module};
use crate::types::{Type, TypeKind};

/// A typed C++ expression. It has no side effect and needs no parentheses, so it can be pasted
/// into another expression any number of times. It displays as its text.
#[derive(Clone)]
pub struct Value {
    pub ty: Rc<Type>,
    pub text: String,
}

impl Value {
    /// Returns one element of a vector. A scalar is returned as it is, for any index.
    pub fn element(&self, index: usize) -> Result<Self> {
        match self.ty.is_vector() {
            true => self.member(index),
            false => Ok(self.clone()),
        }
    }

    /// Returns the elements of a vector, or a scalar as the only element.
    pub fn elements(&self) -> impl Iterator<Item = Self> {
        (0..self.ty.element_count()).flat_map(|index| self.element(index))
    }

    pub fn member(&self, index: usize) -> Result<Self> {
        let ty = self.ty.member(index).ok_or(MALFORMED)?.0.clone();
        let text = match self.ty.kind {
            TypeKind::Structure(_) => format!("{self}.m{index}"),
            _ => format!("{self}.e[{index}]"),
        };
        Ok(Self { ty, text })
    }

    /// Returns an expression that reads this integer as signed.
    pub fn signed(&self) -> String {
        let signed = self.ty.signed();
        match self.ty.narrow_width() {
            Some(bits) => format!("{signed}(sign_extend<{bits}>({self}))"),
            None => format!("{signed}({self})"),
        }
    }

    /// Returns an expression that stays unsigned in arithmetic. C++ would promote an 8-bit or
    /// 16-bit integer to `int`, whose overflow is undefined.
    pub fn unsigned(&self) -> String {
        match self.ty.size() {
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

/// The type and the `BuiltIn` number of built-in variables, by id.
pub type BuiltIns = BTreeMap<u32, (Rc<Type>, u32)>;
/// The expression for each `OpSpecConstantOp` of a module, with the built-in variables that it
/// uses.
pub type ConstantOps = HashMap<u32, Result<(Value, BuiltIns)>>;

pub struct Scope<'a> {
    pub program: &'a Program<'a>,
    pub module_index: usize,
    pub module: &'a Module<'a>,
    constant_ops: &'a ConstantOps,
    /// The type of each parameter and result of the function.
    pub locals: HashMap<u32, Rc<Type>>,
    /// The results that are known to be constant addresses.
    pub folded: HashMap<u32, Constant>,
    /// The built-in variables that were used, which the function must therefore declare.
    pub built_ins: RefCell<BuiltIns>,
    pub calls_printf: Cell<bool>,
}

impl<'a> Scope<'a> {
    pub fn new(program: &'a Program, module_index: usize, constant_ops: &'a ConstantOps) -> Self {
        Self {
            program,
            module_index,
            module: &program.modules[module_index],
            constant_ops,
            locals: HashMap::new(),
            folded: HashMap::new(),
            built_ins: RefCell::default(),
            calls_printf: Cell::new(false),
        }
    }

    pub fn constant(&self, id: u32) -> Option<&Constant> {
        self.folded.get(&id).or_else(|| self.module.constant(id))
    }

    pub fn integer(&self, id: u32) -> Option<i64> {
        self.constant(id)?.integer()
    }

    pub fn values(&self, ids: &[u32]) -> Result<Vec<Value>> {
        ids.iter().map(|id| self.value(*id)).collect()
    }

    /// Like [`Scope::values`], but fails unless there are exactly `N` ids.
    pub fn exactly<const N: usize>(&self, ids: &[u32]) -> Result<[Value; N]> {
        self.values(ids)?.try_into().or_else(|_| malformed())
    }

    pub fn value(&self, id: u32) -> Result<Value> {
        let (ty, text) = match self.locals.get(&id) {
            Some(ty) => (ty, format!("v{id}")),
            None => match self.module.item(id)? {
                Item::Constant(it) => (&it.ty, it.expression(&|address| self.address(address))?),
                Item::BuiltIn(pointer, number) => {
                    let ty = self.module.pointee(pointer)?;
                    self.built_ins.borrow_mut().insert(id, (ty, *number));
                    (pointer, format!("ptr(&b{id})"))
                }
                Item::ConstantOp(_) => {
                    let (value, built_ins) =
                        self.constant_ops.get(&id).ok_or(MALFORMED)?.clone()?;
                    self.built_ins.borrow_mut().extend(built_ins);
                    return Ok(value);
                }
                Item::Type(_) | Item::InstructionSet { .. } => return malformed(),
            },
        };
        let ty = ty.clone();
        Ok(Value { ty, text })
    }

    fn address(&self, Address { variable, offset }: Address) -> Result<String> {
        let (symbol, _) = self.program.variable(self.module_index, variable)?;
        Ok(format!("ptr({symbol}) + i64({offset}ull)"))
    }
}
