//! `cargo xtask imports`: checks that the modules of a crate import each other in one direction.
//!
//! Two things fail the check:
//! - A circle among the members of one folder. The members are the folder's files, including its
//!   `mod.rs` or `lib.rs`, and its subfolders, each of which counts as one module. Any circle
//!   between files shows up as such a circle in the nearest folder that holds them all.
//! - A path that reaches an item through a re-export of the crate root, which hides from the
//!   reader which module the code depends on.
//!
//! A `mod` declaration or a `pub use` is not an import by itself, and `#[cfg(test)]` modules are
//! exempt. The check reads paths, so it does not see a dependency that is only a method call.

mod circles;
mod resolve;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::circles::{Import, find_circles};
use self::resolve::resolve;
use self::tree::Tree;
use crate::workspace;

const DEFAULT_FOLDERS: [&str; 6] = ["ci", "cli", "driver", "loader", "plugin", "spirv"];

/// Checks every crate in or below the given folders.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let mut folders: Vec<PathBuf> = arguments.iter().map(PathBuf::from).collect();
    if folders.is_empty() {
        std::env::set_current_dir(workspace::root())?;
        folders.extend(DEFAULT_FOLDERS.map(PathBuf::from));
    }
    let mut count = 0;
    for folder in &folders {
        let roots = crate_roots(folder)?;
        ensure!(!roots.is_empty(), "{} holds no crate", folder.display());
        for root in roots {
            let problems = check(&root)?;
            problems.iter().for_each(|problem| println!("{problem}"));
            println!("{}: {} problems", root.display(), problems.len());
            count += problems.len();
        }
    }
    ensure!(count == 0, "the imports have {count} problems");
    Ok(())
}

/// Finds the `lib.rs` and `main.rs` of each crate in or below `folder`.
fn crate_roots(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut roots = BTreeSet::new();
    if folder.join("Cargo.toml").is_file() {
        let candidates = ["src/lib.rs", "src/main.rs"].map(|name| folder.join(name));
        roots.extend(candidates.into_iter().filter(|file| file.is_file()));
    }
    let entries = fs::read_dir(folder);
    for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_dir() && entry.file_name() != "target" {
            roots.extend(crate_roots(&entry.path())?);
        }
    }
    Ok(roots)
}

/// Returns a description of each problem in the crate whose root file is `root`.
fn check(root: &Path) -> Result<Vec<String>> {
    let tree = Tree::load(root)?;
    let (mut problems, mut imports) = (Vec::new(), Vec::new());
    for (index, module) in tree.modules.iter().enumerate() {
        for reference in &module.references {
            let Some(target) = resolve(&tree, index, reference) else {
                continue;
            };
            let (file, path) = (module.file.display(), reference.path.join("::"));
            let source = format!("{file}:{}: `{path}`", reference.line);
            if target.is_through_root {
                problems.push(format!(
                    "{source} goes through a re-export of the crate root; write the item's own path"
                ));
            }
            if let Some(definer) = target.defined_in.map(|index| &tree.modules[index]) {
                imports.push(Import {
                    from: &module.file_module,
                    to: &definer.file_module,
                    text: format!("{source} is defined in {}", definer.file.display()),
                });
            }
        }
    }
    problems.extend(find_circles(&imports));
    Ok(problems)
}
