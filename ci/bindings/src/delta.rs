//! Reduces one release's declarations to those that differ from another's.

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

/// Returns `text` without the items that are identical in `base_text`, the source of the sibling
/// module `base`.
pub fn from_base(text: &str, base: &str, base_text: &str) -> String {
    let shared: HashSet<_> = items(base_text).into_iter().collect();
    let mut items = items(text);
    // An `impl` follows its type, and is kept with it.
    let mut kept = false;
    items.retain(|item| {
        kept = !shared.contains(item) || (kept && item.starts_with("impl "));
        kept
    });
    let header = text.lines().next().unwrap_or_default();
    format!("{header}\n\npub use super::{base}::*;\n{}", items.concat())
}
