//! Writes the whole translation unit: the prelude, the module-scope variables, the functions that
//! kernels call, and a `__global__` function for each kernel.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rspirv::spirv::{Decoration, StorageClass};
use zepi_spirv::{Parameter, Signature};

use super::local_memory::{self, LocalSizes};
use super::scope::{Analysis, ConstantOps, Needs};
use super::{constant_ops, function};
use crate::abi::{DEFAULT_SUB_GROUP_SIZE, LOCAL_UNIT, MAX_GROUP_SIZE, SUB_GROUP_SIZES};
use crate::by_value;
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
    include_str!("prelude/halves.cuh"),
    include_str!("prelude/ids.cuh"),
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

#[derive(Debug)]
pub struct Kernel {
    pub symbol: String,
    pub local_sizes: LocalSizes,
    pub calls_printf: bool,
}

#[derive(Default)]
pub struct Translation {
    pub source: String,
    /// By name.
    pub kernels: HashMap<String, Kernel>,
    /// The CUDA symbol of each global, under each of the global's names.
    pub globals: HashMap<String, String>,
    /// The CUDA symbols of the module-scope variables that may be written.
    pub variables: Vec<String>,
    pub relocations: Vec<Relocation>,
}

/// Writes each function once, when a kernel first needs it.
struct Functions<'a> {
    program: &'a Program<'a>,
    analysis: &'a Analysis,
    constants: Vec<ConstantOps>,
    needs: HashMap<Symbol, Needs>,
    declarations: String,
    definitions: String,
}

impl Functions<'_> {
    /// Writes `entry` and all that it calls. Returns what they need in all.
    fn emit(&mut self, entry: Symbol) -> Result<Needs> {
        let (mut total, mut seen) = (Needs::default(), HashSet::from([entry]));
        total.callees.push(entry);
        while let Some(symbol) = total.callees.pop() {
            let needs = match self.needs.entry(symbol) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let constants = &self.constants[symbol.module];
                    let function = function::emit(self.program, self.analysis, symbol, constants)?;
                    _ = writeln!(self.declarations, "{};", function.signature);
                    _ = writeln!(
                        self.definitions,
                        "{} {{\n{}}}",
                        function.signature, function.body
                    );
                    place.insert(function.needs)
                }
            };
            total.calls_printf |= needs.calls_printf;
            total.local_variables.extend(&needs.local_variables);
            (total.callees).extend(needs.callees.iter().filter(|it| seen.insert(**it)));
        }
        Ok(total)
    }
}

/// `for_any_range` is as for `translate_for_any_range`.
pub fn emit(
    program: &Program,
    structs: &Structs,
    for_any_range: Option<&str>,
) -> Result<Translation> {
    let (analysis, is_for_any_range) = (&Analysis::of(program), for_any_range.is_some());
    let mut out = Translation {
        source: format!(
            "{PRELUDE}constexpr bool is_for_any_range() {{ return {is_for_any_range}; }}\n{}",
            structs.definitions
        ),
        ..Translation::default()
    };
    let indices = 0..program.modules.len();
    let mut functions = Functions {
        program,
        analysis,
        constants: Vec::from_iter(indices.map(|it| constant_ops::emit(program, analysis, it))),
        needs: HashMap::new(),
        declarations: String::new(),
        definitions: String::new(),
    };
    let (mut kernels, mut names, mut local_variables) = (String::new(), Vec::new(), Vec::new());
    for (index, module) in program.modules.iter().enumerate() {
        with_context(
            "OpVariable",
            emit_variables(program, index, is_for_any_range, &mut out),
        )?;
        for signature in &module.interface.kernels {
            let name = &signature.name;
            if out.kernels.contains_key(name) || for_any_range.is_some_and(|it| it != name) {
                continue;
            }
            let symbol = kernel_symbol(name, out.kernels.len());
            let entry = Symbol {
                module: index,
                id: signature.function,
            };
            let kernel = emit_kernel(
                module,
                analysis,
                entry,
                signature,
                &symbol,
                is_for_any_range,
            );
            kernels += &with_context(format_args!("kernel {name}"), kernel)?;
            let needs = with_context(format_args!("in kernel {name}:"), functions.emit(entry))?;
            let kernel = Kernel {
                symbol,
                local_sizes: LocalSizes::default(),
                calls_printf: needs.calls_printf,
            };
            out.kernels.insert(name.clone(), kernel);
            names.push(name.clone());
            local_variables.push(needs.local_variables);
        }
    }
    let sizes = local_memory::place(program, &local_variables, &mut out.source);
    for (name, sizes) in names.into_iter().zip(sizes) {
        out.kernels
            .entry(name)
            .and_modify(|it| it.local_sizes = sizes);
    }
    (out.source).extend([functions.declarations, functions.definitions, kernels]);
    Ok(out)
}

/// Writes each variable that the module defines in global memory as an array of bytes. With
/// `are_shared`, one that may be written is only a pointer.
fn emit_variables(
    program: &Program,
    index: usize,
    are_shared: bool,
    out: &mut Translation,
) -> Result {
    let module = &program.modules[index];
    for (&id, variable) in &module.variables {
        let symbol = Symbol { module: index, id };
        if program.resolve(index, id) != Ok(symbol) || variable.class == StorageClass::Workgroup {
            continue;
        }
        let align = module.alignment(id, variable.ty.layout);
        let size = variable.ty.size().max(1);
        let declarator = format!("__align__({align}) u8 {symbol}[{size}]");
        let (bytes, addresses) = match variable.initializer {
            Some(id) => match module.require_constant(id)? {
                value if value.ty.size() > size => return malformed(),
                value => (&value.bytes[..], &value.addresses[..]),
            },
            None => Default::default(),
        };
        // NVRTC folds reads of a `const` variable, so only one that the host never writes may be
        // `const`. The host writes relocations, and can reach any variable with a linkage name.
        let is_const = addresses.is_empty()
            && module.decorations.linkage(id).is_none()
            && (variable.class == StorageClass::UniformConstant
                || module.decorations.has(id, Decoration::Constant));
        if !is_const {
            out.variables.push(symbol.to_string());
            if are_shared {
                _ = writeln!(out.source, "extern \"C\" __device__ u8 *{symbol} = 0;");
                continue;
            }
        }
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
    analysis: &Analysis,
    entry: Symbol,
    signature: &Signature,
    name: &str,
    is_for_any_range: bool,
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
            (Parameter::Value(_), Ok(pointee)) => {
                let is_read_only = analysis.by_value[&entry].read_only.contains_key(&id);
                let qualifier = if is_read_only {
                    "__grid_constant__ const "
                } else {
                    ""
                };
                let align = by_value::alignment(&pointee);
                (
                    format!("{qualifier}Aligned<{pointee}, {align}>"),
                    format!("ptr(&a{id})"),
                )
            }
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
    if analysis.collectives.needs_lanes(entry) {
        arguments.insert_str(0, &format!(", SubGroup<{width}>::existing_lanes()"));
    }
    // With no bounds, a kernel gets as many registers as it can use.
    let required =
        (signature.required_group_size).map(|it| it.into_iter().fold(1, u32::saturating_mul));
    let bounds = required.or(is_for_any_range.then_some(MAX_GROUP_SIZE));
    let bounds = bounds.map(|items| format!("__launch_bounds__({}) ", items.min(MAX_GROUP_SIZE)));
    Ok(format!(
        "extern \"C\" __global__ void {}{name}(Grid grid{parameters}) {{\n  \
         {entry}<{width}>(grid{arguments});\n}}\n",
        bounds.unwrap_or_default()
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
