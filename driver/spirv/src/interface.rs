//! A module's kernels, globals, specialisation constants, imports and exports.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rspirv::spirv::{Decoration, ExecutionMode, LinkageType, Op, StorageClass};

use crate::form::{Checked, Module, string};
use crate::layout::Layout;

/// Gives a global the name that the host knows it by. DPC++ uses this number, from before the
/// decoration was registered, as well as the registered one.
const EARLY_HOST_ACCESS: u32 = 6147;

/// What one kernel argument must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// Plain data of this many bytes.
    Value(usize),
    Pointer,
    /// Local memory, of a size that the caller chooses.
    Local,
    Image,
    Sampler,
}

#[derive(Debug, Default)]
pub struct Signature {
    pub name: String,
    /// The id of its function.
    pub function: u32,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[u32; 3]>,
    pub group_size_hint: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
}

/// A variable in global memory that the module defines.
#[derive(Debug)]
pub struct Global {
    pub id: u32,
    /// Every name that finds it.
    pub names: Vec<String>,
    pub size: usize,
    pub is_writable: bool,
}

#[derive(Debug, Default)]
pub struct Interface {
    pub kernels: Vec<Arc<Signature>>,
    pub globals: Vec<Global>,
    /// The size in bytes of each specialisation constant, by its id.
    pub constant_sizes: HashMap<u32, usize>,
    /// The functions and variables that another module must define.
    pub imports: Vec<String>,
    pub exports: HashSet<String>,
    /// The functions that are marked as called through pointers. Only these keep an address.
    pub functions: HashSet<String>,
    pub extensions: Vec<String>,
}

#[derive(Clone, Copy)]
enum Type {
    Data(Layout),
    Pointer(Option<StorageClass>, u32),
    Image,
    Sampler,
}

/// What the instructions so far have said about each id.
#[derive(Default)]
struct Reader<'a> {
    interface: Interface,
    entry_points: Vec<Signature>,
    types: HashMap<u32, Type>,
    function_types: HashMap<u32, &'a [u32]>,
    /// The type of each function.
    functions: HashMap<u32, u32>,
    integers: HashMap<u32, usize>,
    names: HashMap<u32, Vec<String>>,
    spec_ids: HashMap<u32, u32>,
    packed: HashSet<u32>,
    constant: HashSet<u32>,
    imported: HashSet<u32>,
    indirect: HashSet<u32>,
}

impl Interface {
    pub(super) fn read(module: &Module) -> Result<Self, String> {
        let mut reader = Reader::default();
        for instruction in &module.instructions {
            reader.visit(instruction, &module.used);
        }
        for mut signature in std::mem::take(&mut reader.entry_points) {
            signature.parameters = reader.parameters(signature.function).ok_or_else(|| {
                format!(
                    "kernel {} has no function, or an argument of no known kind",
                    signature.name
                )
            })?;
            reader.interface.kernels.push(Arc::new(signature));
        }
        Ok(reader.interface)
    }
}

/// Whether an import is one that a device provides by itself.
fn is_built_in(name: &str) -> bool {
    name.contains("__spirv_")
        || ["llvm.", "__builtin_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || ["printf", "__devicelib_assert_fail"].contains(&name)
}

impl<'a> Reader<'a> {
    /// Takes in one instruction. One that makes no sense is left out, and so is what builds on it.
    fn visit(&mut self, instruction: &Checked<'a>, used: &HashSet<u32>) -> Option<()> {
        match (instruction.op, instruction.operands) {
            (Op::Extension, name) => self.interface.extensions.push(string(name)?.0),
            (Op::EntryPoint, &[_, function, ref name @ ..]) => {
                let name = string(name)?.0;
                self.entry_points.push(Signature {
                    name,
                    function,
                    ..Signature::default()
                });
            }
            (Op::ExecutionMode, &[function, mode, ref values @ ..]) => {
                let signature =
                    (self.entry_points.iter_mut()).find(|it| it.function == function)?;
                let sizes = values
                    .try_into()
                    .ok()
                    .filter(|it: &[u32; 3]| !it.contains(&0));
                match ExecutionMode::from_u32(mode)? {
                    ExecutionMode::LocalSize => signature.required_group_size = sizes,
                    ExecutionMode::LocalSizeHint => signature.group_size_hint = sizes,
                    ExecutionMode::SubgroupSize => {
                        signature.required_sub_group_size =
                            values.first().copied().filter(|&it| it != 0);
                    }
                    _ => {}
                }
            }
            (Op::Decorate, &[id, decoration, ref values @ ..]) => {
                self.decorate(id, decoration, values, used.contains(&id))?;
            }
            (Op::TypeFunction, &[id, _, ref parameters @ ..]) => {
                self.function_types.insert(id, parameters);
            }
            (
                Op::Constant | Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse,
                &[kind, id, ref value @ ..],
            ) => {
                let number = value
                    .iter()
                    .take(2)
                    .rev()
                    .fold(0, |high, &low| high << 32 | low as usize);
                self.integers.insert(id, number);
                let size = self.layout(kind)?.size;
                self.interface
                    .constant_sizes
                    .insert(*self.spec_ids.get(&id)?, size);
            }
            (Op::Variable, &[kind, id, class, ..]) => self.variable(kind, id, class)?,
            (Op::Function, &[_, id, _, kind]) => {
                self.functions.insert(id, kind);
                if self.indirect.contains(&id) {
                    self.interface.functions.extend(self.names.remove(&id)?);
                }
            }
            (op, &[id, ref operands @ ..]) => {
                let kind = self.new_type(op, id, operands)?;
                self.types.insert(id, kind);
            }
            _ => {}
        }
        Some(())
    }

    fn decorate(&mut self, id: u32, decoration: u32, values: &[u32], is_used: bool) -> Option<()> {
        let decoration = match decoration {
            EARLY_HOST_ACCESS => Decoration::HostAccessINTEL,
            _ => Decoration::from_u32(decoration)?,
        };
        match decoration {
            Decoration::CPacked => _ = self.packed.insert(id),
            Decoration::Constant => _ = self.constant.insert(id),
            Decoration::ReferencedIndirectlyINTEL => _ = self.indirect.insert(id),
            Decoration::SpecId => _ = self.spec_ids.insert(id, *values.first()?),
            Decoration::HostAccessINTEL => {
                self.names
                    .entry(id)
                    .or_default()
                    .push(string(values.get(1..)?)?.0);
            }
            Decoration::LinkageAttributes => {
                let (name, linkage) = string(values)?;
                if linkage != [LinkageType::Import as u32] {
                    self.interface.exports.insert(name.clone());
                    self.names.entry(id).or_default().push(name);
                } else {
                    self.imported.insert(id);
                    if is_used && !is_built_in(&name) {
                        self.interface.imports.push(name);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    fn variable(&mut self, kind: u32, id: u32, class: u32) -> Option<()> {
        let is_writable = match StorageClass::from_u32(class)? {
            _ if self.imported.contains(&id) => return None,
            StorageClass::CrossWorkgroup => !self.constant.contains(&id),
            StorageClass::UniformConstant => false,
            _ => return None,
        };
        let Type::Pointer(_, pointee) = *self.types.get(&kind)? else {
            return None;
        };
        let size = self.layout(pointee)?.size;
        let names = self.names.remove(&id).unwrap_or_default();
        self.interface.globals.push(Global {
            id,
            names,
            size,
            is_writable,
        });
        Some(())
    }

    /// Lays a type out as OpenCL C does.
    fn new_type(&self, op: Op, id: u32, operands: &[u32]) -> Option<Type> {
        let layout = match (op, operands) {
            (Op::TypeImage, _) => return Some(Type::Image),
            (Op::TypeSampler, _) => return Some(Type::Sampler),
            (Op::TypePointer, &[class, pointee]) => {
                return Some(Type::Pointer(StorageClass::from_u32(class), pointee));
            }
            (Op::TypeBool, _) => Layout::natural(1)?,
            (Op::TypeForwardPointer, _) => Layout::natural(size_of::<usize>())?,
            (Op::TypeInt | Op::TypeFloat, &[bits, ..]) => {
                Layout::natural(bits.div_ceil(8) as usize)?
            }
            (Op::TypeVector, &[element, count]) => {
                Layout::natural(self.layout(element)?.size.checked_mul(count as usize)?)?
            }
            (Op::TypeArray, &[element, length]) => self
                .layout(element)?
                .repeated(*self.integers.get(&length)?)?,
            (Op::TypeStruct, members) => {
                let members: Option<Vec<_>> = members.iter().map(|it| self.layout(*it)).collect();
                Layout::of_members(members?, self.packed.contains(&id))?.0
            }
            _ => return None,
        };
        Some(Type::Data(layout))
    }

    fn layout(&self, kind: u32) -> Option<Layout> {
        match self.types.get(&kind)? {
            Type::Data(layout) => Some(*layout),
            _ => Layout::natural(size_of::<usize>()),
        }
    }

    fn parameters(&self, function: u32) -> Option<Vec<Parameter>> {
        let kinds = self.function_types.get(self.functions.get(&function)?)?;
        kinds.iter().map(|kind| self.parameter(*kind)).collect()
    }

    fn parameter(&self, kind: u32) -> Option<Parameter> {
        Some(match *self.types.get(&kind)? {
            Type::Data(layout) => Parameter::Value(layout.size),
            // A structure passed by value.
            Type::Pointer(Some(StorageClass::Function), pointee) => {
                Parameter::Value(self.layout(pointee)?.size)
            }
            Type::Pointer(Some(StorageClass::Workgroup), _) => Parameter::Local,
            Type::Pointer(..) => Parameter::Pointer,
            Type::Image => Parameter::Image,
            Type::Sampler => Parameter::Sampler,
        })
    }
}
