//! Writes one function: its variables, its jumps and its calls.
//!
//! All variables are declared first, so that a `goto` may go anywhere. A phi has a second variable,
//! which each predecessor sets before it jumps and the phi's block reads as it starts.

use std::collections::HashMap;
use std::fmt::Write;

use rspirv::spirv::{Decoration, FunctionParameterAttribute, Op};
use zepi_spirv::Instruction;

use crate::module::{Function, Item, Module};
use crate::program::{Program, Symbol};
use crate::scope::Scope;
use crate::{Result, blame, malformed, operation, unsupported};

pub struct Written {
    pub head: String,
    pub body: String,
    pub callees: Vec<Symbol>,
    pub prints: bool,
}

struct Writer<'a> {
    scope: Scope<'a>,
    function: &'a Function<'a>,
    /// By the block that they come from: each phi, and the value that it takes.
    incoming: HashMap<u32, Vec<(u32, u32)>>,
    block: u32,
    declarations: String,
    statements: String,
    callees: Vec<Symbol>,
}

pub fn write(program: &Program, symbol: Symbol) -> Result<Written> {
    let scope = Scope::new(program, symbol.module);
    let module = scope.module;
    let function = module
        .functions
        .get(&symbol.id)
        .filter(|it| !it.body.is_empty());
    let mut writer = Writer {
        scope,
        function: function.ok_or("a function that is called has no body")?,
        incoming: HashMap::new(),
        block: 0,
        declarations: String::new(),
        statements: String::new(),
        callees: Vec::new(),
    };
    let head = (writer.head(symbol)).map_err(|problem| format!("OpFunction {problem}"))?;
    let body = || (writer.function.body.iter().copied()).filter(|it| !only_describes(module, *it));
    let body = Vec::from_iter(body());
    for &instruction in &body {
        blame(instruction, writer.declare(instruction))?;
    }
    for &instruction in &body {
        blame(instruction, writer.instruction(instruction))?;
    }
    let mut body = writer.declarations;
    for (id, (kind, which)) in writer.scope.built_ins.take() {
        let value = operation::built_in(&kind, which)?;
        _ = writeln!(body, "  const {kind} b{id} = {value};");
    }
    Ok(Written {
        head,
        body: body + &writer.statements,
        callees: writer.callees,
        prints: writer.scope.prints.get(),
    })
}

/// Whether it is debug information, or a hint that the compiler can do without.
fn only_describes(module: &Module, instruction: Instruction) -> bool {
    match (instruction.op(), instruction.operands()) {
        (Some(Op::ExtInst), &[_, _, set, ..]) => {
            matches!(
                module.item(set),
                Ok(Item::InstructionSet { is_opencl: false })
            )
        }
        (Some(op), _) => matches!(
            op,
            Op::Nop
                | Op::LoopMerge
                | Op::SelectionMerge
                | Op::LoopControlINTEL
                | Op::LifetimeStart
                | Op::LifetimeStop
                | Op::SubgroupBlockPrefetchINTEL
        ),
        _ => false,
    }
}

fn is_by_value(module: &Module, parameter: u32) -> bool {
    let mut attributes = module.decorations(parameter, Decoration::FuncParamAttr);
    attributes.any(|it| it == [FunctionParameterAttribute::ByVal as u32])
}

impl Writer<'_> {
    fn head(&mut self, symbol: Symbol) -> Result<String> {
        let result = self.scope.module.kind(self.function.result)?;
        let mut head = format!("template <u32 W> {result} {symbol}(Grid grid");
        for &(kind, id) in &self.function.parameters {
            let kind = self.scope.module.kind(kind)?;
            _ = write!(head, ", {kind} v{id}");
            self.scope.locals.insert(id, kind);
        }
        Ok(head + ")")
    }

    fn declare(&mut self, instruction: Instruction) -> Result {
        let (Some(op), Some((kind, id, operands))) = (instruction.op(), instruction.typed_result())
        else {
            return Ok(());
        };
        let module = self.scope.module;
        let kind = module.kind(kind)?;
        if kind.is_void() {
            return Ok(());
        }
        _ = writeln!(self.declarations, "  {kind} v{id};");
        match op {
            Op::Phi => {
                _ = writeln!(self.declarations, "  {kind} p{id};");
                for &[value, block] in operands.as_chunks().0 {
                    self.incoming.entry(block).or_default().push((id, value));
                }
            }
            Op::Variable => {
                let held = module.pointee(&kind)?.1;
                let asked = module.number(id, Decoration::Alignment).unwrap_or(1);
                let align = held.layout.align.max(asked as usize);
                _ = writeln!(self.declarations, "  alignas({align}) {held} m{id};");
            }
            _ => {
                let known = module.fold(&kind, op, operands, &|id| self.scope.constant(id));
                self.scope.known.extend(known.map(|known| (id, known)));
            }
        }
        self.scope.locals.insert(id, kind);
        Ok(())
    }

    fn instruction(&mut self, instruction: Instruction) -> Result {
        let scope = &self.scope;
        let op = instruction.op().map_or_else(unsupported, Ok)?;
        let statement = match (op, instruction.operands()) {
            (Op::Label, &[id]) => {
                self.block = id;
                _ = writeln!(self.statements, "L{id}:");
                return Ok(());
            }
            (Op::Branch, &[to]) => self.jump(format!("goto L{to};"))?,
            (Op::BranchConditional, &[condition, yes, no, ..]) => {
                let condition = scope.value(condition)?;
                self.jump(format!("if ({condition}) goto L{yes}; else goto L{no};"))?
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = scope.value(selector)?;
                let mut text = format!("switch ({selector}) {{");
                for case in cases.chunks(1 + selector.kind.layout.size.div_ceil(4).max(1)) {
                    let (literal, to) = match *case {
                        [low, to] => (u64::from(low), to),
                        [low, high, to] => (u64::from(high) << 32 | u64::from(low), to),
                        _ => return malformed(),
                    };
                    let literal = selector.kind.cast(format_args!("{literal}ull"));
                    _ = write!(text, " case {literal}: goto L{to};");
                }
                self.jump(format!("{text} default: goto L{default}; }}"))?
            }
            (Op::Return, _) => "return;".into(),
            (Op::ReturnValue, &[value]) => format!("return {};", scope.value(value)?),
            (Op::Unreachable, _) => "__trap(); __builtin_unreachable();".into(),
            (Op::Phi, &[_, id, ..]) => format!("v{id} = p{id};"),
            (Op::Variable, &[_, id, _]) => format!("v{id} = ptr(&m{id});"),
            (Op::Variable, &[_, id, _, initial]) => {
                format!("v{id} = ptr(&m{id}); m{id} = {};", scope.value(initial)?)
            }
            (Op::FunctionCall, &[_, id, callee, ref arguments @ ..]) => {
                self.call(id, callee, arguments)?
            }
            (_, operands) => match instruction.typed_result() {
                Some((kind, id, operands)) => {
                    let kind = scope.module.kind(kind)?;
                    self.assign(id, &operation::expression(scope, op, &kind, id, operands)?)
                }
                None => operation::effect(scope, op, operands)? + ";",
            },
        };
        _ = writeln!(self.statements, "  {statement}");
        Ok(())
    }

    fn assign(&self, id: u32, expression: &str) -> String {
        match self.scope.locals.contains_key(&id) {
            true => format!("v{id} = {expression};"),
            false => format!("{expression};"),
        }
    }

    fn jump(&self, statement: String) -> Result<String> {
        let mut text = String::new();
        for (phi, value) in self.incoming.get(&self.block).into_iter().flatten() {
            _ = write!(text, "p{phi} = {}; ", self.scope.value(*value)?);
        }
        Ok(text + &statement)
    }

    fn call(&mut self, id: u32, callee: u32, arguments: &[u32]) -> Result<String> {
        let scope = &self.scope;
        let mut values = scope.values(arguments)?;
        let symbol = Symbol {
            module: scope.index,
            id: callee,
        };
        let module = &scope.program.modules[scope.index];
        let is_assertion = module.assertion == Some(callee)
            || module
                .linkage(callee)
                .is_some_and(|it| it.0 == operation::ASSERT);
        let found = match is_assertion {
            // DPC++'s own only leaves a note, which the runtime never reads.
            true => Err(operation::ASSERT.into()),
            false => scope.program.resolve(symbol),
        };
        let symbol = match found {
            Ok(symbol) => symbol,
            Err(name) => {
                let call = operation::provided(&name, scope.locals.get(&id), &values)?;
                return Ok(self.assign(id, &call));
            }
        };
        let home = &scope.program.modules[symbol.module];
        let function = home.functions.get(&symbol.id);
        let function = function.filter(|it| it.parameters.len() == values.len());
        let parameters = &function.map_or_else(malformed, Ok)?.parameters;
        let mut copies = String::new();
        for (index, (value, &(kind, parameter))) in values.iter_mut().zip(parameters).enumerate() {
            if is_by_value(home, parameter) && !self.hands_on(arguments[index]) {
                let kind = home.pointee(&*home.kind(kind)?)?.1;
                let align = kind.layout.align;
                _ = write!(copies, "{kind} c{index} = load<{kind}, {align}>({value}); ");
                value.text = format!("ptr(&c{index})");
            }
        }
        let passed = String::from_iter(values.iter().map(|value| format!(", {value}")));
        let call = self.assign(id, &format!("{symbol}<W>(grid{passed})"));
        self.callees.push(symbol);
        Ok(format!("{{ {copies}{call} }}"))
    }

    /// Whether the function has a copy of its own at `argument`, and only passes it to one call.
    /// So it is with the entry points of DPC++, which then copy nothing.
    fn hands_on(&self, argument: u32) -> bool {
        let [_label, call, _return] = self.function.body[..] else {
            return false;
        };
        let uses = call.operands().iter().filter(|it| **it == argument);
        is_by_value(self.scope.module, argument) && uses.count() == 1
    }
}
