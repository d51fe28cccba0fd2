//! Links modules: finds the definition of each function and variable that one of them imports.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use crate::error::{MALFORMED, Result};
use crate::module::{Function, Module, Variable};

/// A function or a module-scope variable. It displays as its C++ name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// An index into [`Program::modules`].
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
    /// The functions whose address is taken, by the value of a pointer to them.
    pub function_pointers: BTreeMap<u64, Symbol>,
    /// If several modules export a name, all use the first definition.
    exports: HashMap<String, Symbol>,
}

impl<'a> Program<'a> {
    pub fn link(modules: Vec<Module<'a>>) -> Self {
        let mut exports = HashMap::new();
        for (index, module) in modules.iter().enumerate() {
            for &id in module.variables.keys().chain(module.functions.keys()) {
                if let Some(export) = module.decorations.linkage(id).filter(|it| !it.is_import) {
                    let symbol = Symbol { module: index, id };
                    exports.entry(export.name).or_insert(symbol);
                }
            }
        }
        let mut program = Self {
            modules,
            function_pointers: BTreeMap::new(),
            exports,
        };
        for (index, module) in program.modules.iter().enumerate() {
            for &(value, id) in &module.function_pointers {
                let definition = program.resolve(index, id).ok();
                (program.function_pointers).extend(definition.map(|it| (value, it)));
            }
        }
        program
    }

    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Function<'a>)> {
        self.modules.iter().enumerate().flat_map(|(module, it)| {
            (it.functions.iter()).map(move |(&id, function)| (Symbol { module, id }, function))
        })
    }

    /// Returns the definition of an id of a module. If there is none, the error is the linkage
    /// name.
    pub fn resolve(&self, module: usize, id: u32) -> Result<Symbol> {
        match self.modules[module].decorations.linkage(id) {
            Some(linkage) => self.exports.get(&linkage.name).copied().ok_or(linkage.name),
            None => Ok(Symbol { module, id }),
        }
    }

    /// Returns the definition of a variable. The error is for a build log.
    pub fn variable(&self, module: usize, id: u32) -> Result<(Symbol, &Variable)> {
        let symbol = (self.resolve(module, id))
            .map_err(|name| format!("uses {name}, which no module defines"))?;
        let variable = self.modules[symbol.module].variables.get(&symbol.id);
        Ok((symbol, variable.ok_or(MALFORMED)?))
    }
}
