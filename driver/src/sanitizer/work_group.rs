//! Follows the barriers of the work-group that a thread is running, and decides whether two accesses
//! are ordered.
//!
//! The OpenCL runtime runs a work-group on one thread, and takes all its work-items to one barrier
//! before any goes on. Atomic operations are not followed one by one: a work-item that may have
//! acquired something through one counts as ordered after all that has happened.

use zepi_spirv::checks::{MemorySemantics, Scope, Site};

use super::party::{Party, Sites, WorkItem};
use super::problem::{Kind, Problem, Problems, Target};
use super::record::{MAX_BARRIERS, MAX_SUB_GROUP_BARRIERS, MAX_WORK_ITEM, Record};

#[derive(Clone, Copy, Default)]
pub struct Item {
    /// The program's call of the header that it is in.
    pub caller: Site,
    /// Its latest call of a function that may reach a barrier, until any such call returns.
    pub entered: Sites,
    barriers: u32,
    /// The barriers of its sub-group since that of its work-group, by whether `barriers` is odd. The
    /// count of the previous interval is needed until all work-items have left it.
    sub_group_barriers: [u8; 2],
    sub_group: u16,
    /// How many results of atomic operations it has used.
    observations: u32,
    has_acquired: bool,
}

/// The barrier at which work-items are arriving.
#[derive(Default)]
struct Barrier {
    number: u32,
    first: Party,
    arrived: usize,
}

#[derive(Default)]
pub struct WorkGroup {
    pub id: Option<u64>,
    /// What [`Record::work_item`] gives for the first work-item.
    first: u32,
    pub items: Vec<Item>,
    barrier: Barrier,
    /// The lowest count of barriers at which a work-item has used the result of an atomic operation.
    first_observation: Option<u32>,
    has_diverged: bool,
}

/// How an earlier access stands to the present one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The same work-item, with no barrier of its work-group between.
    Own,
    Ordered,
    /// Another work-item of the group, with no barrier between.
    Concurrent,
    OtherGroup,
}

impl WorkGroup {
    /// Ends the previous work-group, and starts another if there is an `id`.
    pub fn start(&mut self, id: Option<u64>, size: usize, problems: &mut Problems) {
        self.end_barrier(problems);
        if let Some(item) = self.items.iter().position(|it| it.entered[0].0 != 0) {
            self.leave(item, Site(0), problems);
        }
        self.items.clear();
        self.items.resize(size, Item::default());
        (self.id, self.first_observation, self.has_diverged) = (id, None, false);
        self.first = id.unwrap_or(0).wrapping_mul(size as u64) as u32;
    }

    /// The work-item returns from the call at `site`. The runtime stops a work-item before a call that
    /// may reach a barrier. If the others go elsewhere, it takes that one with them.
    pub fn leave(&mut self, item: usize, site: Site, problems: &mut Problems) {
        let entered = std::mem::take(&mut self.items[item].entered);
        if ![Site(0), site].contains(&entered[0]) {
            self.diverge(self.party(item, entered, false), None, problems);
        }
    }

    pub fn party(&self, item: usize, sites: Sites, is_write: bool) -> Party {
        let item = item as u32;
        let work_item = self.id.map(|group| WorkItem { group, item });
        Party {
            sites,
            work_item,
            is_write,
        }
    }

    #[inline(always)]
    pub fn record(&self, item: usize) -> Record {
        let state = &self.items[item];
        let id = self.first.wrapping_add(item as u32);
        Record::of_work_item(id, state.barriers, state.recent_barriers(state.barriers))
    }

    #[inline(always)]
    pub fn relation(&self, old: Record, item: usize) -> Relation {
        let index = (old.work_item().wrapping_sub(self.first) & MAX_WORK_ITEM) as usize;
        let (Some(other), this) = (self.items.get(index), &self.items[item]) else {
            return Relation::OtherGroup;
        };
        if old.barriers() != this.barriers || this.barriers >= MAX_BARRIERS {
            return Relation::Ordered;
        }
        if index == item {
            return Relation::Own;
        }
        let reached = other.recent_barriers(this.barriers);
        let has_met = this.recent_barriers(this.barriers) > 0
            && other.sub_group == this.sub_group
            && (reached > old.sub_group_barriers() || reached == MAX_SUB_GROUP_BARRIERS);
        if has_met {
            Relation::Ordered
        } else {
            Relation::Concurrent
        }
    }

    /// Whether an access races with `old`, which has touched the same bytes.
    #[inline(always)]
    pub fn races_with(&self, old: Record, item: usize) -> bool {
        let (this, relation) = (&self.items[item], self.relation(old, item));
        let has_met_others = this.recent_barriers(this.barriers) > 0;
        let is_of_other_group = relation == Relation::OtherGroup || old.is_shared_by_groups();
        let is_unordered = match relation {
            Relation::Own => old.is_shared() && !has_met_others,
            _ => relation == Relation::Concurrent,
        };
        if !(is_unordered || is_of_other_group) {
            return false;
        }
        // One work-item may acquire for its sub-group, or with a barrier for its work-group.
        let has_group_acquired = self
            .first_observation
            .is_some_and(|barriers| has_met_others || !is_unordered && barriers < this.barriers);
        !(this.has_acquired || has_group_acquired || self.has_diverged)
    }

    /// The work-item uses the result of an atomic operation. Returns how often it has done so.
    pub fn observe(&mut self, item: usize, semantics: u32) -> u32 {
        use MemorySemantics as It;
        let this = &mut self.items[item];
        this.has_acquired |= semantics
            & (It::ACQUIRE | It::ACQUIRE_RELEASE | It::SEQUENTIALLY_CONSISTENT).bits()
            != 0;
        self.first_observation.get_or_insert(this.barriers);
        this.observations = this.observations.saturating_add(1);
        this.observations
    }

    pub fn arrive(
        &mut self,
        item: usize,
        sites: Sites,
        scope: u32,
        sub_group: u16,
        problems: &mut Problems,
    ) {
        let (party, this) = (self.party(item, sites, false), &mut self.items[item]);
        if scope == Scope::Invocation as u32 {
            this.has_acquired |= this.observations > 0;
            return;
        }
        if scope == Scope::Subgroup as u32 {
            let count = &mut this.sub_group_barriers[this.barriers as usize % 2];
            (*count, this.sub_group) = ((*count + 1).min(MAX_SUB_GROUP_BARRIERS as u8), sub_group);
            return;
        }
        this.barriers = this.barriers.wrapping_add(1);
        this.sub_group_barriers[this.barriers as usize % 2] = 0;
        let number = this.barriers;
        if number != self.barrier.number {
            self.end_barrier(problems);
            (self.barrier.number, self.barrier.first) = (number, party);
        } else if sites != self.barrier.first.sites {
            self.diverge(self.barrier.first, Some(party), problems);
        }
        self.barrier.arrived += 1;
    }

    fn end_barrier(&mut self, problems: &mut Problems) {
        if (1..self.items.len()).contains(&self.barrier.arrived) {
            self.diverge(self.barrier.first, None, problems);
        }
        self.barrier = Barrier::default();
    }

    fn diverge(&mut self, party: Party, other: Option<Party>, problems: &mut Problems) {
        if !std::mem::replace(&mut self.has_diverged, true) {
            let problem = Problem {
                kind: Kind::Barrier,
                party,
                other,
                bytes: 0..0,
                target: Target::Unknown,
            };
            problems.add(1, problem);
        }
    }
}

impl Item {
    /// Its sub-group's barriers after that many of its work-group's.
    #[inline(always)]
    fn recent_barriers(&self, barriers: u32) -> u32 {
        self.sub_group_barriers[barriers as usize % 2].into()
    }
}
