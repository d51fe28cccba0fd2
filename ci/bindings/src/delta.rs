//! Finds the declarations of one release that differ from another's.

use std::collections::HashSet;

/// Splits formatted Rust into its top-level items, each with its attributes.
fn items(text: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("//"))
    {
        item.push_str(line);
        item.push('\n');
        let depth: isize = (item.chars())
            .map(|c| isize::from("{([".contains(c)) - isize::from("})]".contains(c)))
            .sum();
        if depth == 0 && line.ends_with([';', '}']) {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

fn words(item: &str) -> impl Iterator<Item = &str> {
    item.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The name of the item, if it is declared with one of `keywords`.
fn name<'a>(item: &'a str, keywords: &[&str]) -> Option<&'a str> {
    words(item).skip_while(|it| !keywords.contains(it)).nth(1)
}

/// The items of `text` that `base` does not have, and those that use such a type.
fn differing(text: &str, base: &str) -> Vec<String> {
    let (all, shared): (_, HashSet<_>) = (items(text), items(base).into_iter().collect());
    let mut types = HashSet::new();
    loop {
        let differs = |it: &&String| !shared.contains(*it) || words(it).any(|w| types.contains(w));
        let found = Vec::from_iter(all.iter().filter(differs));
        let known = types.len();
        types.extend((found.iter()).filter_map(|it| name(it, &["struct", "union", "type"])));
        if types.len() == known {
            return found.into_iter().cloned().collect();
        }
    }
}

/// Returns a module with what differs from the sibling module `base`. It re-exports the rest.
pub fn module(text: &str, base: &str, base_text: &str) -> String {
    let header = text.lines().next().unwrap_or_default();
    let items = differing(text, base_text).concat();
    format!("{header}\n\npub use super::{base}::*;\n{items}")
}

/// The names of the functions that `base` lacks, or declares with other types.
pub fn functions(text: &str, base: &str) -> Vec<String> {
    let items = differing(text, base);
    let declarations = items.iter().filter(|it| it.starts_with("unsafe extern"));
    (declarations.filter_map(|it| name(it, &["fn"])))
        .map(String::from)
        .collect()
}
