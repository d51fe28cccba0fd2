//! Splits a function into its blocks, and orders them by loop.
//!
//! In that order every branch leads forwards, except one to the first block of a loop. A loop's
//! blocks stand together, before all that can follow the loop.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rspirv::spirv::Op;
use zepi_spirv::Instruction;

use crate::error::{MALFORMED, Result, malformed};

/// Each level of loops takes another pass over its blocks, and a level of recursion.
const MAX_LOOP_DEPTH: usize = 100;

pub struct Block<'a> {
    pub label: u32,
    /// All that follows the label.
    pub instructions: &'a [&'a Instruction],
    pub successors: Vec<u32>,
}

pub enum Region<'a> {
    Block(Block<'a>),
    /// The label of its first block, and its parts in order.
    Loop(u32, Vec<Region<'a>>),
}

/// Returns the value and the label of each case of an `OpSwitch` on an integer of `size` bytes.
pub fn switch_cases(size: usize, words: &[u32]) -> Result<Vec<(u64, u32)>> {
    let cases = words.chunks(if size > 4 { 3 } else { 2 });
    let parse = |case: &[u32]| match *case {
        [low, to] => Ok((u64::from(low), to)),
        [low, high, to] => Ok((u64::from(high) << 32 | u64::from(low), to)),
        _ => malformed(),
    };
    cases.map(parse).collect()
}

/// Blocks that cannot be reached are left out. `size_of` gives the size of a value's type.
pub fn regions<'a>(
    body: &'a [&'a Instruction],
    size_of: impl Fn(u32) -> Result<usize>,
) -> Result<Vec<Region<'a>>> {
    let (mut blocks, mut entry) = (HashMap::new(), None);
    for part in body.chunk_by(|_, next| next.op() != Some(Op::Label)) {
        let (Some(Op::Label), &[label]) = part[0].parts() else {
            return malformed();
        };
        let successors = match part[part.len() - 1].parts() {
            (Some(Op::Branch), &[to]) => vec![to],
            (Some(Op::BranchConditional), &[_, yes, no, ..]) => vec![yes, no],
            (Some(Op::Switch), &[selector, default, ref cases @ ..]) => {
                let cases = switch_cases(size_of(selector)?, cases)?;
                Vec::from_iter(cases.into_iter().map(|it| it.1).chain([default]))
            }
            _ => Vec::new(),
        };
        let block = Block {
            label,
            instructions: &part[1..],
            successors,
        };
        blocks.insert(label, block);
        entry.get_or_insert(label);
    }
    let mut reached = vec![entry.ok_or(MALFORMED)?];
    let (mut seen, mut done) = (HashSet::from([reached[0]]), 0);
    while let Some(label) = reached.get(done) {
        let successors = &blocks.get(label).ok_or(MALFORMED)?.successors;
        reached.extend(successors.iter().filter(|it| seen.insert(**it)));
        done += 1;
    }
    order(&reached, &mut blocks, 0)
}

/// Orders the blocks `labels` as if no branch led to the first. They are in breadth-first order
/// from the function's entry, so the first block of a loop is one at which the loop is entered.
fn order<'a>(
    labels: &[u32],
    blocks: &mut HashMap<u32, Block<'a>>,
    depth: usize,
) -> Result<Vec<Region<'a>>> {
    if depth > MAX_LOOP_DEPTH {
        return Err(format!("nests over {MAX_LOOP_DEPTH} loops"));
    }
    let ranks = HashMap::<u32, usize>::from_iter(labels.iter().copied().zip(0..));
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (from, label) in labels.iter().enumerate() {
        graph.add_node(from);
        let targets = blocks[label].successors.iter().flat_map(|it| ranks.get(it));
        graph.extend(targets.filter(|to| **to != 0).map(|to| (from, *to)));
    }
    let region = |mut members: Vec<usize>| {
        members.sort_unstable();
        let first = labels[members[0]];
        if members.len() == 1 && !graph.contains_edge(members[0], members[0]) {
            return Ok(Region::Block(blocks.remove(&first).ok_or(MALFORMED)?));
        }
        let members = Vec::from_iter(members.into_iter().map(|it| labels[it]));
        Ok(Region::Loop(first, order(&members, blocks, depth + 1)?))
    };
    kosaraju_scc(&graph).into_iter().rev().map(region).collect()
}
