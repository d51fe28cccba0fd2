//! Follows the edges of a graph of ids, such as the calls between functions.

use std::collections::{HashMap, HashSet};

/// Returns `start` and all ids that `edges` lead to from there.
pub fn reachable(
    start: impl IntoIterator<Item = u32>,
    edges: &HashMap<u32, Vec<u32>>,
) -> HashSet<u32> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(start));
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(edges.get(&function).into_iter().flatten());
        }
    }
    found
}
