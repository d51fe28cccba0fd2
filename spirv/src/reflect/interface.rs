//! Finds the kernels, globals, imports and exports of a module.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rspirv::spirv::{Decoration, ExecutionMode, Op, StorageClass};

use super::built_ins::is_built_in;
use super::constants::spec_constant_sizes;
use super::types::{Type, Types};
use crate::decorations::Decorations;
use crate::instruction::{IdRole, literal_string};
use crate::module::Module;

/// The decoration that gives a `device_global` the name by which the host finds it. DPC++ uses the
/// registered number, and also 6147, from before the decoration was registered.
const HOST_ACCESS: [u32; 2] = [Decoration::HostAccessINTEL as u32, 6147];

/// The kind of argument that a kernel parameter takes.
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
    /// The id of the kernel's `OpFunction`.
    pub function: u32,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[u32; 3]>,
    pub group_size_hint: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
}

/// A variable in global or constant memory that the module defines.
#[derive(Debug)]
pub struct Global {
    pub id: u32,
    /// The names by which the host can look it up: its linkage name and its host access name.
    pub names: Vec<String>,
    pub size: usize,
    pub is_writable: bool,
}

#[derive(Debug, Default)]
pub struct Interface {
    pub kernels: Vec<Arc<Signature>>,
    pub globals: Vec<Global>,
    /// The size in bytes of each specialisation constant, by its `SpecId`.
    pub constant_sizes: BTreeMap<u32, usize>,
    /// The functions and variables that the code uses and that another module must define.
    pub imports: Vec<String>,
    pub exports: HashSet<String>,
    /// The functions that are decorated as called through pointers. Only these have an address.
    pub functions: HashSet<String>,
    pub extensions: Vec<String>,
}

/// Returns the interface of a module. Fails if a kernel has a parameter of an unknown kind.
pub fn reflect(module: &Module) -> Result<Interface, String> {
    let decorations = Decorations::new(module);
    let mut reflector = Reflector {
        types: Types::new(module, &decorations),
        decorations,
        used_ids: used_ids(module),
        function_types: HashMap::new(),
        execution_modes: HashMap::new(),
        entry_points: Vec::new(),
        interface: Interface::default(),
    };
    for instruction in &module.instructions {
        reflector.visit(instruction.parts());
    }
    for (name, function) in &reflector.entry_points {
        let signature = reflector.signature(name, *function).ok_or_else(|| {
            format!("kernel {name} has no function, or a parameter of an unknown kind")
        })?;
        reflector.interface.kernels.push(Arc::new(signature));
    }
    reflector.interface.constant_sizes = spec_constant_sizes(module);
    Ok(reflector.interface)
}

/// Returns the ids that core instructions take as operands. Names and decorations do not count.
fn used_ids(module: &Module) -> HashSet<u32> {
    let mut used = HashSet::new();
    for instruction in module.instructions.iter().filter(|it| !it.is_vendor()) {
        // Reporting operands that do not fit the grammar is left to validation.
        _ = instruction.for_each_id(|role, id| {
            used.extend((role == IdRole::Operand).then_some(id));
            Ok(())
        });
    }
    used
}

struct Reflector<'a> {
    decorations: Decorations<'a>,
    types: Types<'a>,
    used_ids: HashSet<u32>,
    /// The id of each function's type, by the function's id.
    function_types: HashMap<u32, u32>,
    /// The operands of each execution mode, by the function's id and the mode.
    execution_modes: HashMap<(u32, u32), &'a [u32]>,
    entry_points: Vec<(String, u32)>,
    interface: Interface,
}

impl<'a> Reflector<'a> {
    /// Records one instruction. The result only serves to return early with `?`.
    fn visit(&mut self, (op, operands): (Option<Op>, &'a [u32])) -> Option<()> {
        match (op?, operands) {
            (Op::Extension, name) => self.interface.extensions.push(literal_string(name)?.0),
            (Op::EntryPoint, [_, function, name @ ..]) => {
                self.entry_points.push((literal_string(name)?.0, *function));
            }
            (Op::ExecutionMode, [function, mode, values @ ..]) => {
                self.execution_modes.insert((*function, *mode), values);
            }
            (Op::Variable, &[ty, id, class, ..]) => {
                let names = self.add_symbol(id)?;
                let is_writable = match StorageClass::from_u32(class)? {
                    StorageClass::CrossWorkgroup => !self.decorations.has(id, Decoration::Constant),
                    StorageClass::UniformConstant => false,
                    _ => return None,
                };
                let Type::Pointer(_, pointee) = self.types.get(ty)? else {
                    return None;
                };
                self.interface.globals.push(Global {
                    id,
                    names,
                    size: self.types.layout(pointee)?.size,
                    is_writable,
                });
            }
            (Op::Function, &[_, id, _, ty]) => {
                self.function_types.insert(id, ty);
                let names = self.add_symbol(id)?;
                if (self.decorations).has(id, Decoration::ReferencedIndirectlyINTEL) {
                    self.interface.functions.extend(names);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Records a function or variable as an import or export. Returns the names by which the host
    /// can look it up, or `None` for an import.
    fn add_symbol(&mut self, id: u32) -> Option<Vec<String>> {
        let mut names = Vec::new();
        match self.decorations.linkage(id) {
            Some(linkage) if linkage.is_import => {
                if self.used_ids.contains(&id) && !is_built_in(&linkage.name) {
                    self.interface.imports.push(linkage.name);
                }
                return None;
            }
            Some(linkage) => {
                self.interface.exports.insert(linkage.name.clone());
                names.push(linkage.name);
            }
            None => {}
        }
        let host_access = (HOST_ACCESS.iter()).flat_map(|kind| self.decorations.all(id, *kind));
        names.extend(host_access.filter_map(|it| Some(literal_string(it.get(1..)?)?.0)));
        Some(names)
    }

    fn signature(&self, name: &str, function: u32) -> Option<Signature> {
        let Type::Function(types) = self.types.get(*self.function_types.get(&function)?)? else {
            return None;
        };
        let parameters = types.iter().map(|ty| self.parameter(*ty));
        let sizes = |mode: ExecutionMode| {
            let values = self.execution_modes.get(&(function, mode as u32)).copied();
            values.filter(|it| !it.contains(&0)).unwrap_or_default()
        };
        Some(Signature {
            name: name.into(),
            function,
            parameters: parameters.collect::<Option<_>>()?,
            required_group_size: sizes(ExecutionMode::LocalSize).try_into().ok(),
            group_size_hint: sizes(ExecutionMode::LocalSizeHint).try_into().ok(),
            required_sub_group_size: sizes(ExecutionMode::SubgroupSize).first().copied(),
        })
    }

    fn parameter(&self, ty: u32) -> Option<Parameter> {
        Some(match self.types.get(ty)? {
            Type::Data(layout) => Parameter::Value(layout.size),
            // A structure that is passed by value arrives as a pointer to private memory.
            Type::Pointer(Some(StorageClass::Function), pointee) => {
                Parameter::Value(self.types.layout(pointee)?.size)
            }
            Type::Pointer(Some(StorageClass::Workgroup), _) => Parameter::Local,
            Type::Pointer(..) => Parameter::Pointer,
            Type::Image => Parameter::Image,
            Type::Sampler => Parameter::Sampler,
            Type::Function(_) => return None,
        })
    }
}
