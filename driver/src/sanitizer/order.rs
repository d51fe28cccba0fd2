//! The order between the program's commands, whatever their timing.
//!
//! One command precedes another if a chain of dependencies leads from it to the other, or if the
//! program knew it to be complete before it submitted the other. The host's threads can synchronise
//! unseen, so what one of them knows counts for all.
//!
//! Time is a counter, and a command's number is the time of its submission.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use level_zero_sys::check::*;

struct Node {
    /// Commands that precede it, in order. Those that were complete at its submission are left out.
    after: Vec<u64>,
    /// Names a sequence of commands, each of which depends on the one before.
    chain: u64,
    ends_chain: bool,
    queue: u64,
    /// It may have waited for the host, so it follows all that is complete by the time that it runs.
    follows_host: bool,
    /// When the program learnt that it is complete.
    completed: Option<u64>,
}

#[derive(Default)]
struct Queue {
    /// The latest command that precedes all later ones.
    barrier: u64,
    /// The unfinished commands, but for those that a later one of the queue is known to follow.
    newest: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Order {
    now: u64,
    nodes: HashMap<u64, Node>,
    queues: HashMap<u64, Queue>,
    /// The nodes that are complete, by their times of completion.
    completed: VecDeque<(u64, u64)>,
    /// How many operations of each command the driver has yet to run.
    pending: BTreeMap<u64, usize>,
}

impl Order {
    pub fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    /// Whether the command exists, and the program does not know it to be complete.
    pub fn is_unfinished(&self, command: u64) -> bool {
        self.nodes
            .get(&command)
            .is_some_and(|it| it.completed.is_none())
    }

    /// Whether the program knew the command to be complete before `time`.
    pub fn was_complete(&self, command: u64, time: u64) -> bool {
        (self.nodes.get(&command)).is_none_or(|it| it.completed.is_some_and(|it| it < time))
    }

    pub fn add(&mut self, queue: u64, flags: u32, waits: &[u64]) -> u64 {
        let (id, state) = (self.tick(), self.queues.entry(queue).or_default());
        let mut after = [waits, &[state.barrier]].concat();
        if flags & ORDER_AFTER_EARLIER != 0 {
            after.extend(std::mem::take(&mut state.newest));
        }
        if flags & ORDER_BEFORE_LATER != 0 {
            state.barrier = id;
        }
        state.newest.insert(id);
        after.retain(|it| self.is_unfinished(*it));
        after.sort_unstable();
        after.dedup();
        let follows_host =
            flags & ORDER_AFTER_HOST != 0 || after.iter().any(|it| self.nodes[it].follows_host);
        let previous = after.iter().rev().find(|it| self.nodes[it].ends_chain);
        let chain = previous
            .and_then(|it| self.nodes.get_mut(it))
            .map_or(id, |previous| {
                previous.ends_chain = false;
                previous.chain
            });
        let node = Node {
            after,
            chain,
            ends_chain: true,
            queue,
            follows_host,
            completed: None,
        };
        self.nodes.insert(id, node);
        id
    }

    /// The program knows that the command is complete, and so all that precede it. Returns those for
    /// which that is new.
    pub fn complete(&mut self, command: u64) -> Vec<u64> {
        let (now, mut found, mut stack) = (self.tick(), Vec::new(), vec![command]);
        while let Some(id) = stack.pop() {
            let Some(node) = self.nodes.get_mut(&id).filter(|it| it.completed.is_none()) else {
                continue;
            };
            node.completed = Some(now);
            stack.extend(&node.after);
            if let Some(queue) = self.queues.get_mut(&node.queue)
                && queue.newest.remove(&id)
                && queue.newest.is_empty()
            {
                self.queues.remove(&node.queue);
            }
            self.completed.push_back((now, id));
            found.push(id);
        }
        found
    }

    pub fn set_pending(&mut self, command: u64, is_pending: bool) {
        let count = self.pending.entry(command).or_default();
        *count = if is_pending { *count + 1 } else { *count - 1 };
        if *count == 0 {
            self.pending.remove(&command);
        }
    }

    /// Forgets a command that precedes all that have yet to run, and returns it.
    pub fn forget_one(&mut self) -> Option<u64> {
        let oldest = self.pending.first_key_value().map_or(u64::MAX, |it| *it.0);
        let (_, id) = *self.completed.front().filter(|it| it.0 < oldest)?;
        self.completed.pop_front();
        self.nodes.remove(&id);
        Some(id)
    }

    /// Whether `earlier`, which has run, is ordered with `command`, which runs now.
    pub fn are_ordered(&mut self, earlier: u64, command: u64) -> bool {
        let Some(node) = self.nodes.get(&command) else {
            return true;
        };
        let submitted = if node.follows_host { u64::MAX } else { command };
        // Two threads that submit to one in-order queue may get their numbers in the other order.
        self.was_complete(earlier, submitted)
            || self.leads(earlier.min(command), earlier.max(command))
    }

    /// Whether a chain of dependencies leads from one node to another.
    fn leads(&mut self, from: u64, to: u64) -> bool {
        let chain = self.nodes[&from].chain;
        let (mut seen, mut next) = (HashSet::new(), VecDeque::from([to]));
        while let Some(id) = next.pop_front() {
            let Some(node) = self.nodes.get(&id) else {
                continue;
            };
            let later = &node.after[node.after.partition_point(|it| *it < from)..];
            if node.chain == chain || later.first() == Some(&from) {
                // The searches of later commands then end here.
                if let Some(node) = self.nodes.get_mut(&to).filter(|_| id != to) {
                    node.after
                        .insert(node.after.partition_point(|it| *it < from), from);
                }
                return true;
            }
            next.extend(later.iter().filter(|it| seen.insert(**it)));
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares with the transitive closure of all that the program has stated.
    #[test]
    fn random_programs_have_the_order_of_a_plain_model() {
        for seed in 0..300 {
            let (mut random, mut order) = (fastrand::Rng::with_seed(seed), Order::default());
            // Each command with its queue, its flags and all that precede it.
            let mut model = Vec::<(u64, u64, u32, BTreeSet<u64>)>::new();
            let mut known = BTreeSet::new();
            for _ in 0..30 {
                let (queue, flags) = (random.u64(..3), [0, 0, 0, 1, 2, 3][random.usize(..6)]);
                let waits =
                    Vec::from_iter(model.iter().map(|it| it.0).filter(|_| random.u8(..15) == 0));
                let id = order.add(queue, flags, &waits);
                order.set_pending(id, true);
                let mut before = known.clone();
                for (other, its_queue, its_flags, its_before) in &model {
                    let is_implied =
                        flags & ORDER_AFTER_EARLIER | its_flags & ORDER_BEFORE_LATER != 0;
                    if waits.contains(other) || *its_queue == queue && is_implied {
                        before.extend(its_before.iter().chain([other]));
                    }
                }
                model.push((id, queue, flags, before));
                if random.u8(..6) == 0 {
                    let (id, .., before) = &model[random.usize(..model.len())];
                    order.complete(*id);
                    known.extend(before.iter().chain([id]));
                }
            }
            for (index, (id, .., before)) in model.iter().enumerate() {
                for (earlier, ..) in &model[..index] {
                    assert_eq!(
                        order.are_ordered(*earlier, *id),
                        before.contains(earlier),
                        "{seed}"
                    );
                }
                order.set_pending(*id, false);
                while order.forget_one().is_some() {}
            }
        }
    }
}
