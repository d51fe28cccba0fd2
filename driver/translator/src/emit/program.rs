//! Writes the whole translation unit: the prelude, the module-scope variables, the functions that
//! kernels call, and a `__global__` function for each kernel.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rspirv::spirv::{Decoration, StorageClass};
use zepi_spirv::{Parameter, Signature};

use super::{constant_ops, function};
use crate::abi::{DEFAULT_SUB_GROUP_SIZE, LOCAL_UNIT, MAX_GROUP_SIZE, SUB_GROUP_SIZES};
use crate::error::{MALFORMED, Result, malformed, with_context};
use crate::link::{Program, Symbol};
use crate::module::Module;
use crate::types::Structs;

/// The CUDA C++ that every translation starts with.
pub const PRELUDE: &str = concat!(
    include_str!("prelude/base.cuh"),
    include_str!("prelude/assertion.cuh"),
    include_str!("prelude/conversions.cuh"),
    include_str!("prelude/integers.cuh"),
    include_str!("prelude/maths.cuh"),
    include_str!("prelude/groups.cuh"),
    include_str!("prelude/atomics.cuh"),
);

/// A pointer in the initial value of a variable. Whoever loads the compiled code must store it.
#[derive(Debug)]
pub struct Relocation {
    /// The symbol of the variable that holds the pointer, and the byte offset in it.
    pub location: (String, usize),
    /// The symbol that the pointer points into, and the byte offset from it.
    pub target: (String, u64),
}

#[derive(Default)]
pub struct Translation {
    pub source: String,
    /// The CUDA symbol of each kernel, by the kernel's name.
    pub kernels: HashMap<String, String>,
    /// The CUDA symbol of each global, under each of the global's names.
    pub globals: HashMap<String, String>,
    pub relocations: Vec<Relocation>,
    /// Whether any kernel calls `printf`.
    pub prints: bool,
}

pub fn emit(program: &Program, structs: &Structs) -> Result<Translation> {
    let mut out = Translation {
        source: PRELUDE.to_owned() + &structs.definitions,
        ..Translation::default()
    };
    let (mut kernels, mut pending, mut constants) = (String::new(), Vec::new(), Vec::new());
    for (index, module) in program.modules.iter().enumerate() {
        with_context("OpVariable", emit_variables(program, index, &mut out))?;
        constants.push(constant_ops::emit(program, index));
        for signature in &module.interface.kernels {
            let name = &signature.name;
            if out.kernels.contains_key(name) {
                continue;
            }
            let symbol = kernel_symbol(name, out.kernels.len());
            let entry = Symbol {
                module: index,
                id: signature.function,
            };
            let kernel = emit_kernel(module, entry, signature, &symbol);
            kernels += &with_context(format_args!("kernel {name}"), kernel)?;
            pending.push((entry, name));
            out.kernels.insert(name.clone(), symbol);
        }
    }

    let (mut emitted, mut bodies) = (HashSet::new(), String::new());
    while let Some((symbol, kernel)) = pending.pop() {
        if emitted.insert(symbol) {
            let function = function::emit(program, symbol, &constants[symbol.module]);
            let function = with_context(format_args!("in kernel {kernel}:"), function)?;
            _ = writeln!(out.source, "{};", function.signature);
            _ = writeln!(bodies, "{} {{\n{}}}", function.signature, function.body);
            out.prints |= function.calls_printf;
            pending.extend(function.callees.into_iter().map(|callee| (callee, kernel)));
        }
    }
    out.source.extend([bodies, kernels]);
    Ok(out)
}

/// Writes each variable that the module defines as an array of bytes.
fn emit_variables(program: &Program, index: usize, out: &mut Translation) -> Result {
    let module = &program.modules[index];
    for (&id, variable) in &module.variables {
        let symbol = Symbol { module: index, id };
        if program.resolve(index, id) != Ok(symbol) {
            continue;
        }
        let align = module.alignment(id, variable.ty.layout);
        let size = variable.ty.size().max(1);
        let declarator = format!("__align__({align}) u8 {symbol}[{size}]");
        if variable.class == StorageClass::Workgroup {
            _ = writeln!(out.source, "__shared__ {declarator};");
            continue;
        }
        let (bytes, addresses) = match variable.initializer {
            Some(id) => match module.require_constant(id)? {
                value if value.ty.size() > size => return malformed(),
                value => (&value.bytes[..], &value.addresses[..]),
            },
            None => Default::default(),
        };
        for (offset, address) in addresses {
            let (target, pointee) = program.variable(index, address.variable)?;
            if pointee.class == StorageClass::Workgroup {
                return Err("that starts as a pointer to local memory is not supported".into());
            }
            out.relocations.push(Relocation {
                location: (symbol.to_string(), *offset),
                target: (target.to_string(), address.offset),
            });
        }
        // NVRTC folds reads of a `const` variable, so only one that the host never writes may be
        // `const`. The host writes relocations, and can reach any variable with a linkage name.
        let is_const = addresses.is_empty()
            && module.decorations.linkage(id).is_none()
            && (variable.class == StorageClass::UniformConstant
                || module.decorations.has(id, Decoration::Constant));
        let qualifier = if is_const { "const " } else { "" };
        out.source += &format!("extern \"C\" __device__ {qualifier}{declarator} = {{");
        for byte in bytes {
            _ = write!(out.source, "{byte},");
        }
        out.source += "};\n";
    }
    for global in &module.interface.globals {
        if let Ok((symbol, _)) = program.variable(index, global.id) {
            for name in &global.names {
                (out.globals.entry(name.clone())).or_insert(symbol.to_string());
            }
        }
    }
    Ok(())
}

/// Returns the `__global__` function that calls an entry point with its sub-group size.
fn emit_kernel(
    module: &Module,
    entry: Symbol,
    signature: &Signature,
    name: &str,
) -> Result<String> {
    let function = (module.functions.get(&entry.id))
        .filter(|it| it.parameters.len() == signature.parameters.len())
        .ok_or(MALFORMED)?;
    let (mut parameters, mut arguments) = (String::new(), String::new());
    for (&(ty, id), parameter) in function.parameters.iter().zip(&signature.parameters) {
        let ty = module.get_type(ty)?;
        let (declared, passed) = match (parameter, module.pointee(&ty)) {
            (Parameter::Local, _) => (
                "u32".into(),
                format!("local_memory + a{id} * {LOCAL_UNIT}u"),
            ),
            // The entry point takes a structure as a pointer to its private copy.
            (Parameter::Value(_), Ok(pointee)) => (pointee.to_string(), format!("ptr(&a{id})")),
            _ => (ty.to_string(), format!("a{id}")),
        };
        _ = write!(parameters, ", {declared} a{id}");
        _ = write!(arguments, ", {passed}");
    }
    let width = (signature.required_sub_group_size).unwrap_or(DEFAULT_SUB_GROUP_SIZE);
    if !SUB_GROUP_SIZES.contains(&width) {
        return Err(format!(
            "requires sub-groups of {width} items, which is none of {SUB_GROUP_SIZES:?}"
        ));
    }
    let sizes = signature.required_group_size.unwrap_or([MAX_GROUP_SIZE; 3]);
    let items = MAX_GROUP_SIZE.min(sizes.into_iter().fold(1, u32::saturating_mul));
    Ok(format!(
        "extern \"C\" __global__ void __launch_bounds__({items}) {name}(Grid grid{parameters}) {{\n  \
         {entry}<{width}>(grid{arguments});\n}}\n"
    ))
}

/// Keeps a name that DPC++ mangled, so that NVIDIA's profilers show it; it cannot clash with a name
/// of CUDA or of the prelude. Any other kernel is named by its number.
fn kernel_symbol(name: &str, number: usize) -> String {
    let is_identifier = (name.bytes()).all(|it| it.is_ascii_alphanumeric() || it == b'_');
    match is_identifier && name.starts_with("_ZTS") {
        true => name.to_owned(),
        false => format!("kernel{number}"),
    }
}
