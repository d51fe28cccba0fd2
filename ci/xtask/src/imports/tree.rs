//! Parses a crate into its modules, with the names that each defines and the paths that it uses.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, ItemMod, UseTree, Visibility};

/// The index of the crate root in [`Tree::modules`].
pub const ROOT: usize = 0;

#[derive(Default)]
pub struct Tree {
    pub modules: Vec<Module>,
    /// The modules that define a `macro_rules!` macro of each name.
    pub macros: HashMap<String, Vec<usize>>,
}

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// The module path of `file`. An inline module has that of the file that it stands in.
    pub file_module: Vec<String>,
    pub parent: Option<usize>,
    pub children: HashMap<String, usize>,
    pub items: HashSet<String>,
    /// Whether a macro call may define items that `items` lacks.
    pub has_generated_items: bool,
    /// The path behind each name that a `use` brings into scope.
    pub aliases: HashMap<String, Vec<String>>,
    /// The paths of `use path::*` items.
    pub globs: Vec<Vec<String>>,
    pub references: Vec<Reference>,
}

pub struct Reference {
    pub path: Vec<String>,
    pub line: usize,
    pub kind: ReferenceKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReferenceKind {
    Use,
    Code,
    MacroCall,
}

impl Tree {
    pub fn load(root: &Path) -> Result<Self> {
        let mut tree = Self::default();
        let module = Module {
            file: root.into(),
            ..Module::default()
        };
        let folder = root.parent().context("the crate root has no folder")?;
        tree.add(module, &parse(root)?, folder, &[])?;
        Ok(tree)
    }

    /// Adds the module at `path` and its descendants, whose files are in `folder`.
    fn add(
        &mut self,
        mut module: Module,
        items: &[Item],
        folder: &Path,
        path: &[String],
    ) -> Result<usize> {
        let index = self.modules.len();
        let mut children = Vec::new();
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(child) => continue,
                Item::Mod(child) => {
                    children.push(child);
                    continue;
                }
                Item::Macro(item) => match &item.ident {
                    Some(name) => self.macros.entry(name.to_string()).or_default().push(index),
                    None => module.has_generated_items = true,
                },
                _ => module.items.extend(name_of(item).map(Ident::to_string)),
            }
            module.visit_item(item);
        }
        self.modules.push(module);

        for child in children {
            let name = child.ident.to_string();
            let path = [path, std::slice::from_ref(&name)].concat();
            let named = path_attribute(child).and_then(|it| Some(folder.join(it).parent()?.into()));
            let folder = named.unwrap_or_else(|| folder.join(&name));
            let parent = &self.modules[index];
            let (file, file_module, items) = if let Some((_, items)) = &child.content {
                let file = parent.file.clone();
                (file, parent.file_module.clone(), items.clone())
            } else {
                let flat = Some(folder.with_extension("rs")).filter(|file| file.is_file());
                let file = flat.unwrap_or_else(|| folder.join("mod.rs"));
                let items = parse(&file)?;
                (file, path.clone(), items)
            };
            let module = Module {
                file,
                file_module,
                parent: Some(index),
                ..Module::default()
            };
            let child = self.add(module, &items, &folder, &path)?;
            self.modules[index].children.insert(name, child);
        }
        Ok(index)
    }
}

fn parse(file: &Path) -> Result<Vec<Item>> {
    let context = || format!("cannot parse {}", file.display());
    let text = fs::read_to_string(file).with_context(context)?;
    Ok(syn::parse_file(&text).with_context(context)?.items)
}

/// Returns the value of `#[path]`, which is taken to name a `mod.rs`.
fn path_attribute(module: &ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Str(path),
            ..
        }) => Some(path.value()),
        _ => None,
    }
}

fn is_for_tests(module: &ItemMod) -> bool {
    let lists = (module.attrs.iter()).filter_map(|it| it.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

fn name_of(item: &Item) -> Option<&Ident> {
    Some(match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        Item::Union(it) => &it.ident,
        _ => return None,
    })
}

impl Module {
    fn refer(&mut self, path: Vec<String>, at: &Ident, kind: ReferenceKind) {
        let line = at.span().start().line;
        self.references.push(Reference { path, line, kind });
    }

    fn refer_to_path(&mut self, path: &syn::Path, kind: ReferenceKind) {
        if let (None, Some(first)) = (path.leading_colon, path.segments.first()) {
            let names = path.segments.iter().map(|it| it.ident.to_string());
            self.refer(names.collect(), &first.ident, kind);
        }
    }

    fn add_use(&mut self, tree: &UseTree, mut path: Vec<String>, is_re_export: bool) {
        let (name, rename) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_use(&it.tree, path, is_re_export);
            }
            UseTree::Group(group) => {
                return (group.items.iter())
                    .for_each(|it| self.add_use(it, path.clone(), is_re_export));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if let Some(alias) = rename.or_else(|| path.last().cloned()) {
            self.aliases.insert(alias, path.clone());
        }
        if !is_re_export {
            self.refer(path, name, ReferenceKind::Use);
        }
    }

    /// Finds what looks like a path among the tokens of a macro, whose grammar is unknown.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |at: usize, character| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == character);
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = at.wrapping_sub(1);
            at += 1;
            let first = match token {
                TokenTree::Ident(first) => first,
                TokenTree::Group(group) => {
                    self.scan(group.stream());
                    continue;
                }
                _ => continue,
            };
            // A leading `$` or `.` stays in the name, so that a macro variable, field or method
            // matches no item.
            let prefix = ['$', '.'].into_iter().find(|it| is(before, *it));
            let mut path = vec![prefix.into_iter().collect::<String>() + &first.to_string()];
            while is(at, ':')
                && is(at + 1, ':')
                && let Some(TokenTree::Ident(next)) = tokens.get(at + 2)
            {
                path.push(next.to_string());
                at += 3;
            }
            let is_field_name = is(at, ':') && !is(at + 1, ':');
            if is(at, '!') && !is(at + 1, '=') {
                self.refer(path, first, ReferenceKind::MacroCall);
            } else if !is_field_name {
                self.refer(path, first, ReferenceKind::Code);
            }
        }
    }
}

impl Visit<'_> for Module {
    /// A `use` inside a function is treated as if it stood at the top of the module.
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_re_export = !matches!(item.vis, Visibility::Inherited);
        self.add_use(&item.tree, Vec::new(), is_re_export);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.refer_to_path(path, ReferenceKind::Code);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.refer_to_path(&call.path, ReferenceKind::MacroCall);
        self.scan(call.tokens.clone());
    }

    // The paths in `pub(in path)` and in attributes import nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}
