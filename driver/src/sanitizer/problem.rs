//! Collects what one launch does wrong, and reports it when the launch has ended.

use std::collections::BTreeMap;
use std::ops::Range;

use zepi_findings::{Finding, Rule};

use super::party::{Party, Run, Sites, describe_address};
use crate::memory::region::Region;

/// The memory that an access is meant for.
#[derive(Clone)]
pub enum Target {
    Block(Region),
    Local(Range<usize>),
    Variable(Range<usize>),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Outside,
    Freed,
    Null,
    NotUsm,
    OtherDevice,
    Uninitialized,
    Race,
    Barrier,
}

pub struct Problem {
    pub kind: Kind,
    /// Of a race, one that writes.
    pub party: Party,
    pub other: Option<Party>,
    pub bytes: Range<usize>,
    pub target: Target,
}

/// For each kind and place, the count and the problem of the lowest work-item.
#[derive(Default)]
pub struct Problems(BTreeMap<(Kind, Sites), (u64, Problem)>);

impl Problems {
    pub fn add(&mut self, count: u64, problem: Problem) {
        let key = (problem.kind, problem.party.sites);
        let Some((total, first)) = self.0.get_mut(&key) else {
            self.0.insert(key, (count, problem));
            return;
        };
        *total += count;
        if problem.party.work_item < first.party.work_item {
            *first = problem;
        }
    }

    pub fn take_from(&mut self, other: &mut Self) {
        (std::mem::take(&mut other.0).into_values()).for_each(|(count, it)| self.add(count, it));
    }

    pub fn report(&self, run: &Run) {
        // What these read depends on timing, and so does how often a race shows.
        let is_disordered = self
            .0
            .keys()
            .any(|it| matches!(it.0, Kind::Race | Kind::Barrier));
        for (count, problem) in self.0.values() {
            match problem.kind {
                Kind::Uninitialized if is_disordered => {}
                Kind::Race | Kind::Barrier => problem.report(run, 1),
                _ => problem.report(run, *count),
            }
        }
    }
}

impl Problem {
    fn report(&self, run: &Run, count: u64) {
        let (rule, clause) = match self.kind {
            Kind::Outside => (Rule::Overrun, ", which is out of bounds"),
            Kind::Freed => (Rule::UseAfterFree, ", after the block was freed"),
            Kind::Null => (Rule::BadAddress, ", through a null pointer"),
            Kind::NotUsm => (Rule::BadAddress, ", which is neither USM nor a buffer"),
            Kind::OtherDevice => (
                Rule::BadAddress,
                ", which is another device's, with no peer access",
            ),
            Kind::Uninitialized => (Rule::Uninitialized, ", which nothing has written"),
            Kind::Race => (
                Rule::DataRace,
                ", and another work-item uses them with no barrier between",
            ),
            Kind::Barrier => (Rule::DivergentBarrier, ""),
        };
        Finding::new(rule, &run.name(), run.place(&self.party))
            .report(count, || self.describe(run, clause));
    }

    fn describe(&self, run: &Run, clause: &str) -> String {
        let (name, party, submitted) = (run.name(), &self.party, run.describe_submission());
        if self.kind == Kind::Barrier {
            let other = self.other.map(|it| run.describe_access(&it, "waits"));
            let accesses = run.describe_access(party, "waits") + &other.unwrap_or_default();
            return format!(
                "in {name}, only some work-items of a group reach a barrier{accesses}{submitted}"
            );
        }
        let (address, size) = (self.bytes.start, self.bytes.len());
        let part_of = |what: &str, all: &Range<usize>| {
            let offset = address.wrapping_sub(all.start) as isize;
            (
                format!("offset {offset} of {what} ({} bytes)", all.len()),
                String::new(),
            )
        };
        let (what, allocated) = match &self.target {
            Target::Block(block) => describe_address(address, Some(*block)),
            Target::Local(all) => part_of("a local array", all),
            Target::Variable(all) => part_of("a global variable", all),
            Target::Unknown => (format!("address {address:#x}"), String::new()),
        };
        let parties = [party].into_iter().chain(&self.other);
        let accesses = String::from_iter(parties.map(|it| run.describe_access(it, it.verb())));
        format!(
            "{name} {} {size} bytes at {what}{clause}{accesses}{submitted}{allocated}",
            party.verb()
        )
    }
}
