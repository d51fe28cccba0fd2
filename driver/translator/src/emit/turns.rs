//! Decides where the work-items of a sub-group wait for each other, so that each non-uniform
//! operation knows which of them take part.
//!
//! The lanes of a warp do not reconverge by themselves. So a lane that comes to a collective
//! instruction names it by a number, and calls the prelude's `wait_for_turn`. That lets the lanes
//! with the lowest number go on, once every lane has named one. The numbers follow the order of
//! `flow`, so by then all lanes that can reach the instruction have. A lane also waits before it
//! repeats a loop that has a collective instruction, and before it returns. Between those points
//! lanes run freely, so one that spins on a lock does not stop the one that holds it.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Op;
use zepi_spirv::Instruction;

use crate::collectives::Collective;
use crate::flow::{Block, Region};

/// A place in a function, with the label of its block or of its loop's first block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Return(u32),
    /// Before the block's first collective instruction.
    Collective(u32),
    Repeat(u32),
}

/// It is empty if the lanes that call the function reach each non-uniform operation together.
#[derive(Default)]
pub struct Turns {
    numbers: HashMap<Point, usize>,
    returns: usize,
}

#[derive(Default)]
struct Walk {
    returns: Vec<Point>,
    others: Vec<Point>,
    /// The later blocks to which the blocks so far branch.
    ahead: HashSet<u32>,
    passed: HashSet<u32>,
    may_diverge: bool,
}

impl Walk {
    fn block(&mut self, block: &Block, is_in_loop: bool, kind: Collective) {
        self.ahead.remove(&block.label);
        let is_passed_once = !is_in_loop && self.ahead.is_empty() && self.returns.is_empty();
        self.may_diverge |= kind == Collective::NonUniform && !is_passed_once;
        self.passed.insert(block.label);
        let later = block
            .successors
            .iter()
            .filter(|it| !self.passed.contains(it));
        self.ahead.extend(later);
        if kind != Collective::No {
            self.others.push(Point::Collective(block.label));
        }
        let last = block.instructions.last().and_then(|it| it.op());
        if matches!(last, Some(Op::Return | Op::ReturnValue)) {
            self.returns.push(Point::Return(block.label));
        }
    }

    fn regions(
        &mut self,
        regions: &[Region],
        is_in_loop: bool,
        kind_of: &impl Fn(&Instruction) -> Collective,
    ) {
        for region in regions {
            match region {
                Region::Block(block) => {
                    let kind = block.instructions.iter().map(|it| kind_of(it)).max();
                    self.block(block, is_in_loop, kind.unwrap_or_default());
                }
                Region::Loop(first, parts) => {
                    let before = self.others.len();
                    self.regions(parts, true, kind_of);
                    if self.others.len() > before {
                        self.others.push(Point::Repeat(*first));
                    }
                }
            }
        }
    }
}

impl Turns {
    pub fn plan(regions: &[Region], kind_of: impl Fn(&Instruction) -> Collective) -> Self {
        let mut walk = Walk::default();
        walk.regions(regions, false, &kind_of);
        if !walk.may_diverge {
            return Self::default();
        }
        Self {
            returns: walk.returns.len(),
            numbers: HashMap::from_iter(walk.returns.into_iter().chain(walk.others).zip(0..)),
        }
    }

    /// Returns the statements that wait at `point`, which are none if lanes do not wait there.
    pub fn wait_at(&self, point: Point) -> String {
        let text = |number| format!("turn = {number}; goto wait; T{number}: ");
        self.numbers.get(&point).map(text).unwrap_or_default()
    }

    /// Returns the statements that end the function.
    pub fn epilogue(&self) -> String {
        if self.numbers.is_empty() {
            return String::new();
        }
        let cases = (0..self.numbers.len()).map(|it| format!(" case {it}: goto T{it};"));
        format!(
            "wait:\n  together = wait_for_turn(lanes, turn, {});\n  \
             switch (turn) {{{} default: __builtin_unreachable(); }}\n",
            self.returns,
            String::from_iter(cases)
        )
    }
}
