//! Writes one function: its variables, its loops and its branches.
//!
//! All variables are declared at the top, so that no `goto` crosses a declaration. A phi has a
//! second variable, which each predecessor sets before it branches and the phi then copies.

use std::collections::HashMap;
use std::fmt::Write;

use rspirv::spirv::{LoopControl, Op};
use zepi_spirv::Instruction;

use super::call;
use super::ops::{self, Operation};
use super::scope::{Analysis, ConstantOps, Needs, Scope};
use super::turns::{Point, Turns};
use crate::collectives::Collective;
use crate::error::{Result, UNSUPPORTED, with_context};
use crate::flow::{self, Block, Region};
use crate::link::{Program, Symbol};
use crate::module::Function;

/// The size in bytes above which a variable is sure to stay in memory.
const MOST_IN_REGISTERS: usize = 4096;

pub struct EmittedFunction {
    pub signature: String,
    pub body: String,
    pub needs: Needs,
}

struct Writer<'a> {
    scope: Scope<'a>,
    symbol: Symbol,
    /// For each block, the phis that it is a predecessor of, with the value that it gives them.
    phi_inputs: HashMap<u32, Vec<(u32, u32)>>,
    /// The first block of each loop around the block that is being written.
    loops: Vec<u32>,
    turns: Turns,
    declarations: String,
    statements: String,
}

pub fn emit(
    program: &Program,
    analysis: &Analysis,
    symbol: Symbol,
    constants: &ConstantOps,
) -> Result<EmittedFunction> {
    let module = &program.modules[symbol.module];
    let function = (module.functions.get(&symbol.id))
        .filter(|it| !it.body.is_empty())
        .ok_or("a function that is called has no body")?;
    let mut writer = Writer {
        scope: Scope::new(program, analysis, symbol.module, constants),
        symbol,
        phi_inputs: HashMap::new(),
        loops: Vec::new(),
        turns: Turns::default(),
        declarations: String::new(),
        statements: String::new(),
    };
    writer.scope.by_value = analysis.by_value.get(&symbol);
    let signature = with_context("OpFunction", writer.signature(function))?;
    for instruction in function.body.iter().filter(|it| !module.is_hint(it)) {
        with_context(instruction, writer.declare(instruction))?;
    }
    let regions = flow::regions(&function.body, |id| Ok(writer.scope.value(id)?.ty.size()));
    let regions = with_context("OpFunction", regions)?;
    writer.turns = Turns::plan(&regions, |it| writer.collective(it));
    writer.regions(&regions)?;

    let (needs, mut body) = (writer.scope.needs.take(), writer.declarations);
    for (id, (ty, number)) in &needs.built_ins {
        _ = writeln!(
            body,
            "  const {ty} b{id} = {};",
            ops::built_in(ty, *number)?
        );
    }
    body.extend([writer.statements, writer.turns.epilogue()]);
    Ok(EmittedFunction {
        signature,
        body,
        needs,
    })
}

/// DPC++ leaves the unrolling that the source asks for to the device's compiler.
fn unrolling(instruction: &Instruction) -> Option<String> {
    let ((Some(Op::LoopMerge), [_, _, control, parameters @ ..])
    | (Some(Op::LoopControlINTEL), [control, parameters @ ..])) = instruction.parts()
    else {
        return None;
    };
    let has = |flag: LoopControl| control & flag.bits() != 0;
    // Each flag from `DEPENDENCY_LENGTH` on has one parameter.
    let earlier =
        control & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
    let count = parameters.get(earlier.count_ones() as usize);
    match count.filter(|_| has(LoopControl::PARTIAL_COUNT)) {
        _ if has(LoopControl::DONT_UNROLL) => Some("#pragma unroll 1\n".into()),
        Some(count) => Some(format!("#pragma unroll {count}\n")),
        None => has(LoopControl::UNROLL).then(|| "#pragma unroll\n".into()),
    }
}

impl Writer<'_> {
    fn collective(&self, instruction: &Instruction) -> Collective {
        (self.scope.analysis.collectives).of(self.scope.program, self.symbol, instruction)
    }

    fn signature(&mut self, function: &Function) -> Result<String> {
        let result = self.scope.module.get_type(function.return_type)?;
        let mut text = format!("template <u32 W> {result} {}(Grid grid", self.symbol);
        if self.scope.analysis.collectives.needs_lanes(self.symbol) {
            text += ", u32 lanes";
            self.declarations += "  u32 together = lanes, turn;\n";
        }
        for &(ty, id) in &function.parameters {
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
        let (module, out) = (self.scope.module, &mut self.declarations);
        let ty = module.get_type(ty)?;
        if ty.is_void() {
            return Ok(());
        }
        // The jump through `wait_for_turn` makes it seem that a variable can be read before it is
        // set. NVRTC then gives two such variables one register, unless they start with a value.
        let may_wait = self.scope.analysis.collectives.needs_lanes(self.symbol);
        let start = |size| {
            if may_wait && size <= MOST_IN_REGISTERS {
                "{}"
            } else {
                ""
            }
        };
        _ = writeln!(out, "  {ty} v{id}{};", start(ty.size()));
        match op {
            Op::Phi => {
                _ = writeln!(out, "  {ty} p{id}{};", start(ty.size()));
                for &[value, block] in operands.as_chunks().0 {
                    self.phi_inputs.entry(block).or_default().push((id, value));
                }
            }
            Op::Variable => {
                let pointee = module.pointee(&ty)?;
                // An array that stays in memory can then be accessed 16 bytes at a time.
                let align = module
                    .alignment(id, pointee.layout)
                    .max(if pointee.size() < 32 { 1 } else { 16 });
                let start = start(pointee.size());
                _ = writeln!(out, "  alignas({align}) {pointee} m{id}{start};");
            }
            _ => {
                let folded = module.fold(&ty, op, operands, &|id| self.scope.constant(id));
                self.scope.folded.extend(folded.map(|value| (id, value)));
            }
        }
        self.scope.locals.insert(id, ty);
        Ok(())
    }

    fn regions(&mut self, regions: &[Region]) -> Result {
        for region in regions {
            match region {
                Region::Block(block) => self.block(block)?,
                Region::Loop(first, parts) => {
                    let own = parts.iter().flat_map(|it| match it {
                        Region::Block(block) => block.instructions,
                        Region::Loop(..) => &[],
                    });
                    let pragma = own
                        .into_iter()
                        .find_map(|it| unrolling(it))
                        .unwrap_or_default();
                    _ = write!(self.statements, "L{first}:;\n{pragma}for (;;) {{\n");
                    self.loops.push(*first);
                    self.regions(parts)?;
                    self.loops.pop();
                    let wait = self.turns.wait_at(Point::Repeat(*first));
                    _ = writeln!(self.statements, "R{first}: {wait};\n}}");
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result {
        let (label, module) = (block.label, self.scope.module);
        if self.loops.last() != Some(&label) {
            _ = writeln!(self.statements, "L{label}:");
        }
        let mut wait = self.turns.wait_at(Point::Collective(label));
        for instruction in block.instructions.iter().filter(|it| !module.is_hint(it)) {
            let mut statement = with_context(instruction, self.statement(label, instruction))?;
            if self.collective(instruction) != Collective::No {
                statement.insert_str(0, &std::mem::take(&mut wait));
            }
            _ = writeln!(self.statements, "  {statement}");
        }
        Ok(())
    }

    fn goto(&self, label: u32) -> String {
        let letter = if self.loops.contains(&label) {
            'R'
        } else {
            'L'
        };
        format!("goto {letter}{label};")
    }

    /// Returns the C++ for an instruction of `block`.
    fn statement(&self, block: u32, instruction: &Instruction) -> Result<String> {
        let scope = &self.scope;
        let opcode = instruction.op().ok_or(UNSUPPORTED)?;
        let leave = || self.turns.wait_at(Point::Return(block));
        Ok(match (opcode, &instruction.operands[..]) {
            (Op::Branch, &[to]) => self.set_phis(block)? + &self.goto(to),
            (Op::BranchConditional, &[condition, yes, no, ..]) => {
                let (condition, [yes, no]) =
                    (scope.value(condition)?, [yes, no].map(|it| self.goto(it)));
                self.set_phis(block)? + &format!("if ({condition}) {yes} else {no}")
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = scope.value(selector)?;
                let mut text = self.set_phis(block)? + &format!("switch ({selector}) {{");
                for (literal, to) in flow::switch_cases(selector.ty.size(), cases)? {
                    let literal = selector.ty.cast(format_args!("{literal}ull"));
                    _ = write!(text, " case {literal}: {}", self.goto(to));
                }
                format!("{text} default: {} }}", self.goto(default))
            }
            (Op::Return, _) => leave() + "return;",
            (Op::ReturnValue, &[value]) => format!("{}return {};", leave(), scope.value(value)?),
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
                call::direct(scope, id, callee, arguments)?
            }
            (Op::FunctionPointerCallINTEL, &[_, id, pointer, ref arguments @ ..]) => {
                call::indirect(scope, id, pointer, arguments)?
            }
            (Op::MemoryBarrier, operands) if self.collective(instruction) != Collective::No => {
                let [memory, semantics] = scope.exactly(operands)?;
                format!("partial_barrier(together, {memory}, {semantics});")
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
                    scope.assign(id, &ops::expression(&operation)?)
                }
                None => ops::statement(scope, opcode, operands)? + ";",
            },
        })
    }

    /// Returns the assignments to the phis of the block's successors.
    fn set_phis(&self, block: u32) -> Result<String> {
        let inputs = self.phi_inputs.get(&block).into_iter().flatten();
        (inputs.map(|(phi, value)| Ok(format!("p{phi} = {}; ", self.scope.value(*value)?))))
            .collect()
    }
}
