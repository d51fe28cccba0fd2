//! Follows a path, through any re-exports, to the module that defines the item.

use super::tree::{ROOT, Reference, ReferenceKind, Tree};

pub struct Target {
    /// `None` if the path names a module, or an item of another crate.
    pub defined_in: Option<usize>,
    /// Whether the path, as it is written, depends on a re-export of the crate root.
    pub is_through_root: bool,
}

#[derive(Clone, Copy)]
enum Found {
    Module(usize),
    ItemOf(usize),
    OtherCrate,
}

/// Resolves a reference that stands in the module `from`. Returns `None` for a name that no module
/// provides, such as a local variable.
pub fn resolve(tree: &Tree, from: usize, reference: &Reference) -> Option<Target> {
    if reference.kind == ReferenceKind::MacroCall {
        // `macro_rules!` macros are scoped by text and not by path, so only a unique name is sure.
        let definers = tree.macros.get(reference.path.last()?)?;
        return (definers.len() == 1).then(|| Target {
            defined_in: Some(definers[0]),
            is_through_root: false,
        });
    }
    let mut resolver = Resolver {
        tree,
        in_progress: Vec::new(),
    };
    let may_be_module = reference.kind == ReferenceKind::Use;
    let (found, is_through_root) = resolver.path(from, &reference.path, may_be_module)?;
    Some(Target {
        defined_in: match found {
            Found::ItemOf(module) => Some(module),
            _ => None,
        },
        // An exported macro expands in other crates, where only public paths work.
        is_through_root: is_through_root
            && tree.modules[from].file != tree.modules[ROOT].file
            && reference.path[0] != "$crate",
    })
}

struct Resolver<'a> {
    tree: &'a Tree,
    /// The look-ups under way. Globs and aliases can lead back to one of them.
    in_progress: Vec<(usize, &'a str)>,
}

impl<'a> Resolver<'a> {
    /// Returns what `path` names, and whether it goes through a re-export of the crate root.
    fn path(
        &mut self,
        from: usize,
        path: &'a [String],
        may_be_module: bool,
    ) -> Option<(Found, bool)> {
        let (mut found, mut is_through_root) = (Found::Module(from), false);
        for (position, name) in path.iter().enumerate() {
            let Found::Module(index) = found else { break };
            let module = &self.tree.modules[index];
            found = match name.as_str() {
                "crate" | "$crate" => Found::Module(ROOT),
                "super" => Found::Module(module.parent?),
                "self" => found,
                _ => match self.name(index, name, may_be_module || position + 1 < path.len()) {
                    Some((found, through_root)) => {
                        is_through_root |= through_root;
                        found
                    }
                    None if position > 0 && module.has_generated_items => Found::ItemOf(index),
                    None => return None,
                },
            };
        }
        Some((found, is_through_root))
    }

    /// Looks one name up in the scope of a module.
    fn name(&mut self, index: usize, name: &'a str, may_be_module: bool) -> Option<(Found, bool)> {
        let module = &self.tree.modules[index];
        if may_be_module && let Some(&child) = module.children.get(name) {
            return Some((Found::Module(child), false));
        }
        if module.items.contains(name) {
            return Some((Found::ItemOf(index), false));
        }
        if self.in_progress.contains(&(index, name)) {
            return None;
        }
        let alias = module.aliases.get(name);
        self.in_progress.push((index, name));
        let found = if let Some(path) = alias {
            // The `use` item is reported itself, so what depends on it is not reported again.
            let found = self.path(index, path, may_be_module);
            Some((found.map_or(Found::OtherCrate, |it| it.0), false))
        } else {
            module
                .globs
                .iter()
                .find_map(|path| match self.path(index, path, true)? {
                    (Found::Module(source), _) => self.name(source, name, may_be_module),
                    _ => None,
                })
        };
        self.in_progress.pop();
        found.map(|(found, through_root)| (found, through_root || index == ROOT))
    }
}
