//! Reduces one release's declarations to those that differ from another's.

use std::collections::HashSet;

/// The top-level items of formatted Rust, each with its attributes.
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

/// `text` without the items that `base`, a sibling module with the text `base_text`, has too.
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
