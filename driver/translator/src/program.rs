//! Links modules, and writes what stands outside functions: globals and kernels.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Write};

use rspirv::spirv::{Decoration, StorageClass};
use zepi_spirv::{Parameter, Signature};

use crate::module::{Module, Variable};
use crate::types::Definitions;
use crate::{
    LOCAL_UNIT, MAX_GROUP_SIZE, Relocation, Result, SUB_GROUP_SIZES, Translation, function,
    malformed,
};

const PRELUDE: [&str; 7] = [
    include_str!("prelude/base.cuh"),
    include_str!("prelude/assertion.cuh"),
    include_str!("prelude/conversions.cuh"),
    include_str!("prelude/integers.cuh"),
    include_str!("prelude/maths.cuh"),
    include_str!("prelude/groups.cuh"),
    include_str!("prelude/atomics.cuh"),
];

/// A function or a global. Shows as its name in C++.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub module: usize,
    pub id: u32,
}

impl fmt::Display for Symbol {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "s{}_{}", self.module, self.id)
    }
}

pub struct Program<'a> {
    pub modules: Vec<Module<'a>>,
    /// The first definition of each name.
    exports: HashMap<String, Symbol>,
}

impl<'a> Program<'a> {
    pub fn link(modules: Vec<Module<'a>>) -> Self {
        let mut exports = HashMap::new();
        for (index, module) in modules.iter().enumerate() {
            for &id in module.variables.keys().chain(module.functions.keys()) {
                if let Some((name, false)) = module.linkage(id) {
                    exports.entry(name).or_insert(Symbol { module: index, id });
                }
            }
        }
        Self { modules, exports }
    }

    /// The definition that a module's id leads to. The error is the name that has none.
    pub fn resolve(&self, symbol: Symbol) -> Result<Symbol> {
        match self.modules[symbol.module].linkage(symbol.id) {
            Some((name, _)) => self.exports.get(&name).copied().ok_or(name),
            None => Ok(symbol),
        }
    }

    /// As [`Program::resolve`], for a global.
    pub fn variable(&self, module: usize, id: u32) -> Result<(Symbol, &Variable)> {
        let symbol = (self.resolve(Symbol { module, id }))
            .map_err(|name| format!("uses {name}, which no module defines"))?;
        let variable = self.modules[symbol.module].variables.get(&symbol.id);
        variable.map_or_else(malformed, |variable| Ok((symbol, variable)))
    }

    pub fn write(&self, definitions: &Definitions) -> Result<Translation> {
        let mut out = Translation {
            source: PRELUDE.concat() + &definitions.text,
            ..Translation::default()
        };
        let (mut kernels, mut wanted) = (String::new(), Vec::new());
        for (index, module) in self.modules.iter().enumerate() {
            self.write_globals(index, &mut out)
                .map_err(|problem| format!("OpVariable {problem}"))?;
            for signature in &module.interface.kernels {
                if out.kernels.contains_key(&signature.name) {
                    continue;
                }
                let name = kernel_symbol(&signature.name, out.kernels.len());
                let entry = Symbol {
                    module: index,
                    id: signature.function,
                };
                let kernel = self.kernel(entry, signature, &name);
                kernels += &kernel.map_err(|it| format!("kernel {} {it}", signature.name))?;
                wanted.push((entry, &signature.name));
                out.kernels.insert(signature.name.clone(), name);
            }
        }

        let (mut written, mut bodies) = (BTreeSet::new(), String::new());
        while let Some((symbol, kernel)) = wanted.pop() {
            if written.insert(symbol) {
                let function = function::write(self, symbol)
                    .map_err(|problem| format!("in kernel {kernel}: {problem}"))?;
                _ = writeln!(out.source, "{};", function.head);
                _ = writeln!(bodies, "{} {{\n{}}}", function.head, function.body);
                out.prints |= function.prints;
                wanted.extend(function.callees.into_iter().map(|callee| (callee, kernel)));
            }
        }
        out.source.extend([bodies, kernels]);
        Ok(out)
    }

    fn write_globals(&self, index: usize, out: &mut Translation) -> Result {
        let module = &self.modules[index];
        for (&id, variable) in &module.variables {
            let symbol = Symbol { module: index, id };
            if self.resolve(symbol) != Ok(symbol) {
                continue;
            }
            let asked = module.number(id, Decoration::Alignment).unwrap_or(1);
            let align = variable.kind.layout.align.max(asked as usize);
            let size = variable.kind.layout.size.max(1);
            let declarator = format!("__align__({align}) u8 {symbol}[{size}]");
            if variable.class == StorageClass::Workgroup {
                _ = writeln!(out.source, "__shared__ {declarator};");
                continue;
            }
            let initial = variable.initial.map(|it| module.known(it)).transpose()?;
            let (bytes, addresses) =
                initial.map_or((&[][..], &[][..]), |it| (&it.bytes, &it.addresses));
            if initial.is_some_and(|it| it.kind.layout.size > size) {
                return malformed();
            }
            for (at, address) in addresses {
                let (target, pointee) = self.variable(index, address.variable)?;
                if pointee.class == StorageClass::Workgroup {
                    return Err("that starts as a pointer to local memory is not supported".into());
                }
                out.relocations.push(Relocation {
                    place: (symbol.to_string(), *at),
                    target: (target.to_string(), address.offset),
                });
            }
            // The compiler folds reads of these, so the host must have no name to write them by.
            let is_fixed = addresses.is_empty()
                && module.linkage(id).is_none()
                && (variable.class == StorageClass::UniformConstant
                    || module.decoration(id, Decoration::Constant).is_some());
            let constness = if is_fixed { "const " } else { "" };
            _ = write!(
                out.source,
                "extern \"C\" __device__ {constness}{declarator} = {{"
            );
            bytes
                .iter()
                .for_each(|byte| _ = write!(out.source, "{byte},"));
            out.source += "};\n";
        }
        for global in &module.interface.globals {
            if let Ok((symbol, _)) = self.variable(index, global.id) {
                for name in &global.names {
                    out.globals
                        .entry(name.clone())
                        .or_insert(symbol.to_string());
                }
            }
        }
        Ok(())
    }

    /// The CUDA kernel that calls an entry point.
    fn kernel(&self, entry: Symbol, signature: &Signature, name: &str) -> Result<String> {
        let module = &self.modules[entry.module];
        let function = module.functions.get(&entry.id);
        let function = function.filter(|it| it.parameters.len() == signature.parameters.len());
        let function = function.map_or_else(malformed, Ok)?;
        let (mut parameters, mut arguments) = (String::new(), String::new());
        for (&(kind, id), parameter) in function.parameters.iter().zip(&signature.parameters) {
            let kind = module.kind(kind)?;
            let (declared, passed) = match (parameter, module.pointee(&kind)) {
                (Parameter::Local, _) => (
                    "u32".into(),
                    format!("local_memory + a{id} * {LOCAL_UNIT}u"),
                ),
                (Parameter::Value(_), Ok((Some(StorageClass::Function), pointee))) => {
                    (pointee.to_string(), format!("ptr(&a{id})"))
                }
                _ => (kind.to_string(), format!("a{id}")),
            };
            _ = write!(parameters, ", {declared} a{id}");
            _ = write!(arguments, ", {passed}");
        }
        let [.., usual] = SUB_GROUP_SIZES;
        let width = signature.required_sub_group_size.unwrap_or(usual);
        if !SUB_GROUP_SIZES.contains(&width) {
            return Err(format!(
                "requires sub-groups of {width} items, which is none of {SUB_GROUP_SIZES:?}"
            ));
        }
        let items = (signature.required_group_size)
            .map_or(MAX_GROUP_SIZE, |it| {
                it.into_iter().fold(1, u32::saturating_mul)
            })
            .min(MAX_GROUP_SIZE);
        Ok(format!(
            "extern \"C\" __global__ void __launch_bounds__({items}) {name}(Grid grid{parameters}) {{\n  \
             {entry}<{width}>(grid{arguments});\n}}\n"
        ))
    }
}

/// DPC++'s mangled names are kept, for profilers. They cannot clash with anything of CUDA or ours.
fn kernel_symbol(name: &str, number: usize) -> String {
    let is_plain = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    match is_plain && name.starts_with("_ZTS") {
        true => name.to_owned(),
        false => format!("kernel{number}"),
    }
}
