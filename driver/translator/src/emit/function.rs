//! Writes one function: its variables, its branches and its calls.
//!
//! All variables are declared at the top, so that no `goto` crosses a declaration. A phi has a
//! second variable, which each predecessor sets before it branches and the phi then copies.

use std::collections::HashMap;
use std::fmt::Write;

use rspirv::spirv::{Decoration, FunctionParameterAttribute, Op};
use zepi_spirv::Instruction;

use super::ops::{self, Operation};
use super::scope::{ConstantOps, Scope};
use crate::error::{MALFORMED, Result, UNSUPPORTED, malformed, with_context};
use crate::link::{Program, Symbol};
use crate::module::{ASSERT_FAIL, Function, Item, Module};

/// Instructions that are only hints to a compiler, and are left out.
const HINTS: [Op; 7] = [
    Op::Nop,
    Op::LoopMerge,
    Op::SelectionMerge,
    Op::LoopControlINTEL,
    Op::LifetimeStart,
    Op::LifetimeStop,
    Op::SubgroupBlockPrefetchINTEL,
];

#[derive(Default)]
pub struct EmittedFunction {
    pub signature: String,
    pub body: String,
    pub callees: Vec<Symbol>,
    pub calls_printf: bool,
}

struct Writer<'a> {
    scope: Scope<'a>,
    function: &'a Function<'a>,
    /// For each block, the phis that it is a predecessor of, with the value that it gives them.
    phi_inputs: HashMap<u32, Vec<(u32, u32)>>,
    current_block: u32,
    out: EmittedFunction,
}

pub fn emit(program: &Program, symbol: Symbol, constants: &ConstantOps) -> Result<EmittedFunction> {
    let module = &program.modules[symbol.module];
    let function = (module.functions.get(&symbol.id))
        .filter(|it| !it.body.is_empty())
        .ok_or("a function that is called has no body")?;
    let mut writer = Writer {
        scope: Scope::new(program, symbol.module, constants),
        function,
        phi_inputs: HashMap::new(),
        current_block: 0,
        out: EmittedFunction::default(),
    };
    writer.out.signature = with_context("OpFunction", writer.signature(symbol))?;
    let instructions = function.body.iter().filter(|it| !is_skipped(module, it));
    for instruction in instructions.clone() {
        with_context(instruction, writer.declare(instruction))?;
    }
    let mut statements = String::new();
    for instruction in instructions {
        statements += &with_context(instruction, writer.statement(instruction))?;
    }
    let Writer { scope, mut out, .. } = writer;
    for (id, (ty, number)) in scope.built_ins.take() {
        let value = ops::built_in(&ty, number)?;
        _ = writeln!(out.body, "  const {ty} b{id} = {value};");
    }
    out.body += &statements;
    out.calls_printf = scope.calls_printf.get();
    Ok(out)
}

/// Whether the instruction is a hint or debug information.
fn is_skipped(module: &Module, instruction: &Instruction) -> bool {
    match instruction.parts() {
        (Some(Op::ExtInst), &[_, _, set, ..]) => (module.item(set))
            .is_ok_and(|it| matches!(it, Item::InstructionSet { is_opencl: false })),
        (op, _) => op.is_some_and(|op| HINTS.contains(&op)),
    }
}

fn is_by_value(module: &Module, parameter: u32) -> bool {
    let mut attributes = (module.decorations).all(parameter, Decoration::FuncParamAttr as u32);
    attributes.any(|it| it == [FunctionParameterAttribute::ByVal as u32])
}

impl Writer<'_> {
    fn signature(&mut self, symbol: Symbol) -> Result<String> {
        let result = self.scope.module.get_type(self.function.return_type)?;
        let mut text = format!("template <u32 W> {result} {symbol}(Grid grid");
        for &(ty, id) in &self.function.parameters {
            let ty = self.scope.module.get_type(ty)?;
            _ = write!(text, ", {ty} v{id}");
            self.scope.locals.insert(id, ty);
        }
        Ok(text + ")")
    }

    /// Declares the variables for the instruction's result, if it has one.
    fn declare(&mut self, instruction: &Instruction) -> Result {
        let Some((op, (ty, id, operands))) = instruction.op().zip(instruction.typed_result())
        else {
            return Ok(());
        };
        let (module, out) = (self.scope.module, &mut self.out.body);
        let ty = module.get_type(ty)?;
        if ty.is_void() {
            return Ok(());
        }
        _ = writeln!(out, "  {ty} v{id};");
        match op {
            Op::Phi => {
                _ = writeln!(out, "  {ty} p{id};");
                for &[value, block] in operands.as_chunks().0 {
                    self.phi_inputs.entry(block).or_default().push((id, value));
                }
            }
            Op::Variable => {
                let pointee = module.pointee(&ty)?;
                let align = module.alignment(id, pointee.layout);
                _ = writeln!(out, "  alignas({align}) {pointee} m{id};");
            }
            _ => {
                let folded = module.fold(&ty, op, operands, &|id| self.scope.constant(id));
                self.scope.folded.extend(folded.map(|value| (id, value)));
            }
        }
        self.scope.locals.insert(id, ty);
        Ok(())
    }

    /// Returns the line of C++ for an instruction.
    fn statement(&mut self, instruction: &Instruction) -> Result<String> {
        let scope = &self.scope;
        let opcode = instruction.op().ok_or(UNSUPPORTED)?;
        let statement = match (opcode, &instruction.operands[..]) {
            (Op::Label, &[id]) => {
                self.current_block = id;
                return Ok(format!("L{id}:\n"));
            }
            (Op::Branch, &[to]) => self.branch(format!("goto L{to};"))?,
            (Op::BranchConditional, &[condition, yes, no, ..]) => {
                let condition = scope.value(condition)?;
                self.branch(format!("if ({condition}) goto L{yes}; else goto L{no};"))?
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = scope.value(selector)?;
                let mut text = format!("switch ({selector}) {{");
                for case in cases.chunks(1 + selector.ty.size().div_ceil(4).max(1)) {
                    let (literal, to) = match *case {
                        [low, to] => (u64::from(low), to),
                        [low, high, to] => (u64::from(high) << 32 | u64::from(low), to),
                        _ => return malformed(),
                    };
                    let literal = selector.ty.cast(format_args!("{literal}ull"));
                    _ = write!(text, " case {literal}: goto L{to};");
                }
                self.branch(format!("{text} default: goto L{default}; }}"))?
            }
            (Op::Return, _) => "return;".into(),
            (Op::ReturnValue, &[value]) => format!("return {};", scope.value(value)?),
            (Op::Unreachable, _) => "__trap(); __builtin_unreachable();".into(),
            (Op::Phi, &[_, id, ..]) => format!("v{id} = p{id};"),
            (Op::Variable, &[_, id, _]) => format!("v{id} = ptr(&m{id});"),
            (Op::Variable, &[_, id, _, initializer]) => {
                format!(
                    "v{id} = ptr(&m{id}); m{id} = {};",
                    scope.value(initializer)?
                )
            }
            (Op::FunctionCall, &[_, id, callee, ref arguments @ ..]) => {
                self.call(id, callee, arguments)?
            }
            (_, operands) => match instruction.typed_result() {
                Some((ty, id, operands)) => {
                    let operation = Operation {
                        scope,
                        opcode,
                        ty: &scope.module.get_type(ty)?,
                        id,
                        operands,
                    };
                    self.assign(id, &ops::expression(&operation)?)
                }
                None => ops::statement(scope, opcode, operands)? + ";",
            },
        };
        Ok(format!("  {statement}\n"))
    }

    /// Assigns the expression to the result `id`, or only evaluates it if the result is void.
    fn assign(&self, id: u32, expression: &str) -> String {
        match self.scope.locals.contains_key(&id) {
            true => format!("v{id} = {expression};"),
            false => format!("{expression};"),
        }
    }

    /// Puts the assignments to the phis of the successor blocks before a branch.
    fn branch(&self, statement: String) -> Result<String> {
        let mut text = String::new();
        for (phi, value) in self.phi_inputs.get(&self.current_block).unwrap_or(&vec![]) {
            _ = write!(text, "p{phi} = {}; ", self.scope.value(*value)?);
        }
        Ok(text + &statement)
    }

    fn call(&mut self, id: u32, callee: u32, arguments: &[u32]) -> Result<String> {
        let scope = &self.scope;
        let mut values = scope.values(arguments)?;
        let linkage = scope.module.decorations.linkage(callee);
        // DPC++'s own definition only records a failed assertion in a variable that the runtime
        // does not read here, so the prelude's is called even if a module defines the function.
        let is_assert_fail = scope.module.assert_fail == Some(callee)
            || linkage.is_some_and(|it| it.name == ASSERT_FAIL);
        let definition = match is_assert_fail {
            true => Err(ASSERT_FAIL.into()),
            false => scope.program.resolve(scope.module_index, callee),
        };
        let symbol = match definition {
            Ok(symbol) => symbol,
            Err(name) => {
                let call = ops::intrinsic(&name, scope.locals.get(&id), &values)?;
                return Ok(self.assign(id, &call));
            }
        };
        let module = &scope.program.modules[symbol.module];
        let function = (module.functions.get(&symbol.id))
            .filter(|it| it.parameters.len() == values.len())
            .ok_or(MALFORMED)?;
        let (mut copies, mut passed) = (String::new(), String::new());
        for (index, &(ty, parameter)) in function.parameters.iter().enumerate() {
            let value = &mut values[index].text;
            if is_by_value(module, parameter) && !self.only_forwards(arguments[index]) {
                let ty = module.pointee(&*module.get_type(ty)?)?;
                let align = ty.layout.align;
                _ = write!(copies, "{ty} c{index} = load<{ty}, {align}>({value}); ");
                *value = format!("ptr(&c{index})");
            }
            _ = write!(passed, ", {value}");
        }
        let call = self.assign(id, &format!("{symbol}<W>(grid{passed})"));
        self.out.callees.push(symbol);
        Ok(format!("{{ {copies}{call} }}"))
    }

    /// Whether `argument` is a by-value parameter that this function does nothing with but pass to
    /// one call. It then needs no second copy. DPC++'s entry points are such wrappers.
    fn only_forwards(&self, argument: u32) -> bool {
        let [_label, call, _return] = self.function.body[..] else {
            return false;
        };
        let uses = call.operands.iter().filter(|it| **it == argument);
        is_by_value(self.scope.module, argument) && uses.count() == 1
    }
}
