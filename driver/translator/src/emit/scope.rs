//! Gives each id that a function can use its type and its C++ expression.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::rc::Rc;

use rspirv::spirv::StorageClass;

use crate::by_value::ByValue;
use crate::collectives::Collectives;
use crate::constant::{Address, Constant};
use crate::error::{MALFORMED, Result, malformed};
use crate::link::{Program, Symbol};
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

/// What the code that was written relies on.
#[derive(Clone, Default)]
pub struct Needs {
    /// The type and the `BuiltIn` number of the built-in variables that must be declared, by id.
    pub built_ins: BTreeMap<u32, (Rc<Type>, u32)>,
    pub local_variables: BTreeSet<Symbol>,
    pub callees: Vec<Symbol>,
    pub calls_printf: bool,
}

/// The expression for each `OpSpecConstantOp` of a module.
pub type ConstantOps = HashMap<u32, Result<(Value, Needs)>>;

/// What must be known of all functions before one is written.
pub struct Analysis {
    pub collectives: Collectives,
    pub by_value: HashMap<Symbol, ByValue>,
}

impl Analysis {
    pub fn of(program: &Program) -> Self {
        let by_value = |(symbol, function)| (symbol, ByValue::find(program, symbol, function));
        Self {
            collectives: Collectives::find(program),
            by_value: program.functions().map(by_value).collect(),
        }
    }
}

pub struct Scope<'a> {
    pub program: &'a Program<'a>,
    pub analysis: &'a Analysis,
    /// `None` outside a function.
    pub by_value: Option<&'a ByValue>,
    pub module_index: usize,
    pub module: &'a Module<'a>,
    constant_ops: &'a ConstantOps,
    /// The type of each parameter and result of the function.
    pub locals: HashMap<u32, Rc<Type>>,
    /// The results that are known to be constant addresses.
    pub folded: HashMap<u32, Constant>,
    pub needs: RefCell<Needs>,
}

impl<'a> Scope<'a> {
    pub fn new(
        program: &'a Program,
        analysis: &'a Analysis,
        module_index: usize,
        constant_ops: &'a ConstantOps,
    ) -> Self {
        Self {
            program,
            analysis,
            by_value: None,
            module_index,
            module: &program.modules[module_index],
            constant_ops,
            locals: HashMap::new(),
            folded: HashMap::new(),
            needs: RefCell::default(),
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
                    self.needs.borrow_mut().built_ins.insert(id, (ty, *number));
                    (pointer, format!("ptr(&b{id})"))
                }
                Item::ConstantOp(_) => {
                    let (value, needs) = self.constant_ops.get(&id).ok_or(MALFORMED)?.clone()?;
                    let mut own = self.needs.borrow_mut();
                    own.built_ins.extend(needs.built_ins);
                    own.local_variables.extend(needs.local_variables);
                    return Ok(value);
                }
                Item::Type(_) | Item::InstructionSet { .. } => return malformed(),
            },
        };
        let ty = ty.clone();
        Ok(Value { ty, text })
    }

    /// Assigns the expression to the result `id`, or only evaluates it if the result is void.
    pub fn assign(&self, id: u32, expression: &str) -> String {
        match self.locals.contains_key(&id) {
            true => format!("v{id} = {expression};"),
            false => format!("{expression};"),
        }
    }

    fn address(&self, Address { variable, offset }: Address) -> Result<String> {
        let (symbol, variable) = self.program.variable(self.module_index, variable)?;
        if variable.class == StorageClass::Workgroup {
            self.needs.borrow_mut().local_variables.insert(symbol);
        }
        Ok(format!("ptr({symbol}) + i64({offset}ull)"))
    }
}
