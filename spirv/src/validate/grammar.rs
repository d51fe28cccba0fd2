//! The strict check, which zepi's own driver makes before it compiles a module.
//!
//! Beyond the module's structure, it checks each core instruction against the grammar, that each
//! id is defined, that type declarations are sane, and that blocks are terminated.

use std::collections::HashSet;
use std::mem::replace;

use rspirv::spirv::{AddressingModel, Capability, MemoryModel, Op, StorageClass};

use super::structure::{check_header_and_functions, defines_something};
use crate::instruction::{FIRST_VENDOR_VALUE, IdRole, Instruction, literal_string};
use crate::module::Module;

/// The newest SPIR-V that [`validate`] accepts, as major and minor version.
pub const MAX_VERSION: (u32, u32) = (1, 5);

/// The extended instruction sets that a kernel may import, besides the `NonSemantic.*` sets.
const INSTRUCTION_SETS: [&str; 4] = [
    "OpenCL.std",
    "OpenCL.DebugInfo.100",
    "DebugInfo",
    "SPIRV.debug",
];
const MEMORY_MODEL: [u32; 2] = [
    AddressingModel::Physical64 as u32,
    MemoryModel::OpenCL as u32,
];

pub fn validate(module: &Module) -> Result<(), String> {
    check_header_and_functions(module)?;
    let (major, minor) = (module.version >> 16, module.version >> 8 & 0xFF);
    if (major, minor) > MAX_VERSION {
        return Err(format!("its version, {major}.{minor}, is not supported"));
    }
    let mut checker = Checker::default();
    for (index, instruction) in module.instructions.iter().enumerate() {
        (checker.check(instruction, module.bound))
            .map_err(|problem| format!("{instruction} (instruction {index}) {problem}"))?;
    }
    // A module without definitions is complete only if it accounts for every id below its bound.
    let id_count = checker.defined.len() + checker.vendor_ids.len();
    if !defines_something(module) && id_count + 1 < module.bound as usize {
        return Err("it is truncated".into());
    }
    let is_defined = |id| checker.defined.contains(id) || checker.vendor_ids.contains(id);
    match checker.referenced.iter().find(|id| !is_defined(*id)) {
        Some(id) => Err(format!(
            "id {id} is used but never defined; the module may be truncated"
        )),
        None => Ok(()),
    }
}

/// What the instructions so far have defined and referenced.
#[derive(Default)]
struct Checker {
    defined: HashSet<u32>,
    types: HashSet<u32>,
    /// The ids that a vendor instruction may have defined, as a type or as a value.
    vendor_ids: HashSet<u32>,
    referenced: Vec<u32>,
    in_function: bool,
    in_block: bool,
}

impl Checker {
    fn check(&mut self, instruction: &Instruction, bound: u32) -> Result<(), String> {
        let operands = &instruction.operands[..];
        if instruction.is_vendor() {
            // A result id is always the first or the second operand.
            self.vendor_ids.extend(operands.iter().take(2));
            return Ok(());
        }
        let op = instruction.op().ok_or("is unknown")?;
        instruction.for_each_id(|role, id| self.check_id(op, role, id, bound))?;
        if op == Op::MemoryModel && operands != MEMORY_MODEL {
            return Err("is not Physical64 OpenCL".into());
        }
        if !self.has_valid_values(op, operands) {
            return Err("has an invalid operand".into());
        }
        if !self.track_blocks(op) {
            return Err("is out of place".into());
        }
        if op.is_type() || op == Op::TypeForwardPointer {
            self.types.extend(operands.first());
        }
        Ok(())
    }

    fn check_id(&mut self, op: Op, role: IdRole, id: u32, bound: u32) -> Result<(), String> {
        match role {
            IdRole::Result => {
                // DPC++ repeats some of its debug information, with the same result ids.
                let is_new = self.defined.insert(id) || op == Op::ExtInst;
                if id == 0 || id >= bound || !is_new {
                    return Err(format!("defines id {id}, which is out of range or taken"));
                }
            }
            IdRole::ResultType if !self.is_type(id) => {
                return Err("has a result type that is not a type".into());
            }
            _ => self.referenced.push(id),
        }
        Ok(())
    }

    fn is_type(&self, id: u32) -> bool {
        self.types.contains(&id) || self.vendor_ids.contains(&id)
    }

    /// Checks the operands of the declarations that compilers use without checking them.
    fn has_valid_values(&self, op: Op, operands: &[u32]) -> bool {
        let is_class = |class| StorageClass::from_u32(class).is_some();
        match (op, operands) {
            (Op::Capability, &[it]) => {
                it >= FIRST_VENDOR_VALUE || Capability::from_u32(it).is_some()
            }
            (Op::ExtInstImport, [_, name @ ..]) => literal_string(name).is_some_and(|(name, _)| {
                INSTRUCTION_SETS.contains(&name.as_str()) || name.starts_with("NonSemantic.")
            }),
            (Op::TypeInt, &[_, bits, _]) => bits != 0,
            (Op::TypeFloat, &[_, bits, ..]) => [16, 32, 64].contains(&bits),
            (Op::TypeVector, &[_, element, count]) => {
                self.is_type(element) && (1..=1024).contains(&count)
            }
            (Op::TypeArray, &[_, element, _]) => self.is_type(element),
            (Op::TypePointer, &[_, class, pointee]) => is_class(class) && self.is_type(pointee),
            (Op::TypeStruct | Op::TypeFunction, [_, members @ ..]) => {
                members.iter().all(|it| self.is_type(*it))
            }
            (Op::Variable, &[_, _, class, ..]) => is_class(class),
            _ => true,
        }
    }

    /// Tracks the start and end of functions and blocks. Returns false if `op` is not allowed here.
    fn track_blocks(&mut self, op: Op) -> bool {
        match op {
            Op::Function => !replace(&mut self.in_function, true),
            Op::FunctionParameter => self.in_function && !self.in_block,
            Op::FunctionEnd => replace(&mut self.in_function, false) && !self.in_block,
            Op::Label => self.in_function && !replace(&mut self.in_block, true),
            Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable => replace(&mut self.in_block, false),
            _ => true,
        }
    }
}
