//! Finds circles among the members of each folder of a crate.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A file or folder, as its module path.
type Member<'a> = &'a [String];
type Edge<'a> = (Member<'a>, Member<'a>);

pub struct Import<'a> {
    pub from: Member<'a>,
    pub to: Member<'a>,
    /// Says where the import stands and what it names.
    pub text: String,
}

/// Describes circles, shortest first, such that no edge appears in two of them.
pub fn find_circles(imports: &[Import]) -> Vec<String> {
    // Each import is an edge in the nearest folder that holds both of its files.
    let mut folders = BTreeMap::<Member, BTreeMap<Edge, Vec<&str>>>::new();
    for Import { from, to, text } in imports.iter().filter(|it| it.from != it.to) {
        let depth = from.iter().zip(*to).take_while(|(a, b)| a == b).count();
        let [source, target] = [from, to].map(|path| &path[..path.len().min(depth + 1)]);
        let edges = folders.entry(&from[..depth]).or_default();
        edges.entry((source, target)).or_default().push(text);
    }

    let mut reports = Vec::new();
    for edges in folders.values() {
        let all: Vec<Edge> = edges.keys().copied().collect();
        let mut circles: Vec<_> = (all.iter())
            .filter_map(|&edge| shortest_circle(&all, edge))
            .collect();
        circles.sort_by_key(Vec::len);
        let mut reported = BTreeSet::new();
        for circle in circles {
            if circle.iter().any(|edge| reported.contains(edge)) {
                continue;
            }
            let mut report = String::from("circle of imports:");
            for edge in &circle {
                let (from, to, texts) = (name(edge.0), name(edge.1), &edges[edge]);
                report += &format!("\n  {from} -> {to} ({}x): {}", texts.len(), texts[0]);
            }
            reports.push(report);
            reported.extend(circle);
        }
    }
    reports
}

fn name(member: Member) -> String {
    match member {
        [] => "crate".into(),
        path => path.join("::"),
    }
}

/// Searches breadth first for the shortest circle that starts with the edge `first`.
fn shortest_circle<'a>(edges: &[Edge<'a>], first: Edge<'a>) -> Option<Vec<Edge<'a>>> {
    let mut visited = BTreeSet::from([first.1]);
    let mut walks = VecDeque::from([vec![first]]);
    while let Some(walk) = walks.pop_front() {
        let end = walk.last()?.1;
        if end == first.0 {
            return Some(walk);
        }
        for &edge in edges {
            if edge.0 == end && visited.insert(edge.1) {
                walks.push_back([&walk[..], &[edge]].concat());
            }
        }
    }
    None
}
