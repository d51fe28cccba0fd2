//! Remembers which bytes each command has used, until the program knows it to be complete.
//!
//! A later command is compared with those uses when it has run. For the host, their pages are
//! protected, and a fault is compared with them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use level_zero_sys::*;
use parking_lot::Mutex;
use zepi_findings::{Backtrace, Finding, Rule};

use super::byte_set::ByteSet;
use super::order::Order;
use super::party::{Party, Run, Sites, WorkItem, describe_address};
use crate::backend::host::{self, PAGE};
use crate::backend::virtual_memory::Access;
use crate::memory::region::Region;
use crate::memory::registry;
use crate::memory::shadow::{self, Shadow};

/// A page keeps no more reads than this, and no more writes. The oldest go first.
const MOST_USES: usize = 64;

pub(super) static USES: LazyLock<Mutex<Uses>> = LazyLock::new(Mutex::default);

/// The bytes of one page that one instruction, copy or fill has read or written.
pub(super) struct Use {
    pub run: Arc<Run>,
    /// Its work-item is the one that has accessed the first of the bytes.
    pub party: Party,
    pub is_atomic: bool,
    pub bytes: ByteSet,
}

struct Page {
    uses: Vec<Use>,
    host_access: Access,
}

#[derive(Default)]
pub(super) struct Uses {
    pub order: Order,
    /// By their addresses.
    pages: HashMap<usize, Page>,
    /// The pages that each command has used.
    pages_of: HashMap<u64, Vec<Range<usize>>>,
    /// When and where the program has freed each block that the driver still has, by its handle.
    frees: HashMap<u64, (u64, Backtrace)>,
}

/// Two accesses to `address`, of which the second is the present command's.
struct Race {
    address: usize,
    earlier: Arc<Run>,
    parties: [Party; 2],
}

/// Adds a range that starts no earlier than the last, and joins the two if they meet.
fn append(ranges: &mut Vec<Range<usize>>, range: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

fn each_page(ranges: &[Range<usize>]) -> impl Iterator<Item = usize> {
    ranges.iter().flat_map(|it| it.clone().step_by(PAGE))
}

impl Use {
    /// The party that has accessed the byte at `offset`, as far as that is known.
    fn party_at(&self, offset: usize) -> Party {
        let is_first = self.bytes.first_in(&ByteSet::ALL) == Some(offset);
        Party {
            work_item: self.party.work_item.filter(|_| is_first),
            ..self.party
        }
    }

    /// A system call fails on a protected page, where the program's own code would only fault. So a
    /// large block's page is protected only if it is unlikely to hold another of the program's arrays.
    fn may_protect(&self, page: usize, block: &Region) -> bool {
        let (start, end) = (
            block.base.max(page) - page,
            block.bytes().end.min(page + PAGE) - page,
        );
        let uses = |part: Range<usize>| self.bytes.first_in(&ByteSet::of(part)).is_some();
        block.size <= PAGE
            || self.is_atomic
            || uses(start..end.min(start + 64)) && uses(end.saturating_sub(64)..end)
    }
}

impl Uses {
    /// Adds the uses of a command that has just run, in the order of their pages, and reports its
    /// races. `find` gives the work-item that has read or written an address.
    pub fn add(
        &mut self,
        run: &Arc<Run>,
        uses: Vec<(usize, Use)>,
        has_acquired: bool,
        find: impl Fn(usize, bool) -> Option<WorkItem>,
    ) {
        let (mut races, mut ordered) = (BTreeMap::<(u64, [Sites; 2]), Race>::new(), HashMap::new());
        let (mut pages, mut synchronised, mut freed) = (Vec::new(), Vec::new(), None);
        for (address, new) in uses {
            append(&mut pages, address..address + PAGE);
            if !self.frees.is_empty() && freed.is_none() {
                freed = self.check_not_freed(address, &new);
            }
            let page = self.pages.entry(address).or_insert(Page {
                uses: Vec::new(),
                host_access: Access::Write,
            });
            page.uses.retain_mut(|old| {
                let earlier = old.run.command;
                let Some(offset) = old.bytes.first_in(&new.bytes) else {
                    return true;
                };
                if *(ordered.entry(earlier))
                    .or_insert_with(|| self.order.are_ordered(earlier, run.command))
                {
                    // Whatever would race with the old use of these bytes also races with the new.
                    let is_covered = (new.party.is_write || !old.party.is_write)
                        && (old.is_atomic || !new.is_atomic);
                    return !is_covered || old.bytes.remove(&new.bytes);
                }
                if old.is_atomic && new.is_atomic {
                    synchronised.extend(has_acquired.then_some(earlier));
                } else if old.party.is_write || new.party.is_write {
                    let race = || Race {
                        address: address + offset,
                        earlier: old.run.clone(),
                        parties: [old.party_at(offset), new.party],
                    };
                    races
                        .entry((earlier, [old.party.sites, new.party.sites]))
                        .or_insert_with(race);
                }
                true
            });
            let is_alike = |it: &Use| it.party.is_write == new.party.is_write;
            if page.uses.iter().filter(|it| is_alike(it)).count() >= MOST_USES {
                let oldest = page.uses.iter().position(is_alike);
                page.uses.remove(oldest.unwrap_or(0));
            }
            page.uses.push(new);
        }
        races.retain(|(earlier, _), _| !synchronised.contains(earlier));
        for mut race in races.into_values() {
            race.parties[1].work_item = find(race.address, race.parties[1].is_write);
            race.report(run);
        }
        self.protect(&pages);
        self.pages_of.entry(run.command).or_default().extend(pages);
    }

    /// Reports a use of a block that the program has freed. Returns `Some` if it has.
    fn check_not_freed(&self, page: usize, used: &Use) -> Option<()> {
        let block = registry::block_at(page)?;
        let (time, stack) = self.frees.get(&block.owner.handle())?;
        let (run, offset) = (&used.run, used.bytes.first_in(&ByteSet::ALL)?);
        let (rule, when) = match run.command {
            command if command > *time => (Rule::UseAfterFree, "after the block was freed"),
            command if self.order.was_complete(command, *time) => return None,
            _ => (
                Rule::EarlyFree,
                "and the program frees the block without waiting for that",
            ),
        };
        let places = stack.place().into_iter().chain(run.place(&used.party));
        Finding::new(rule, &run.name(), places).report(1, || {
            let (what, allocated) = describe_address(page + offset, Some(block));
            let (name, verb, access) = (run.name(), used.party.verb(), run.describe(&used.party));
            format!("{name} {verb} {what}, {when}{access}{allocated}\nand freed at:{stack}")
        });
        Some(())
    }

    /// The program frees the block, and the plugin keeps it until its commands have completed.
    pub fn note_free(&mut self, block: &Region) {
        let free = (self.order.tick(), Backtrace::here());
        self.frees.insert(block.owner.handle(), free);
        let pages = host::pages_around(&block.bytes()).step_by(PAGE);
        pages
            .filter_map(|it| Some((it, self.pages.get(&it)?)))
            .any(|(address, page)| {
                page.uses
                    .iter()
                    .any(|it| self.check_not_freed(address, it).is_some())
            });
    }

    pub fn note_complete(&mut self, command: u64) {
        let completed = self.order.complete(command);
        let pages = completed.iter().filter_map(|it| self.pages_of.get(it));
        let (mut pages, mut merged) = (Vec::from_iter(pages.flatten()), Vec::new());
        pages.sort_unstable_by_key(|it| it.start);
        pages
            .into_iter()
            .for_each(|it| append(&mut merged, it.clone()));
        self.protect(&merged);
        self.forget_complete();
    }

    pub fn forget_complete(&mut self) {
        while let Some(command) = self.order.forget_one() {
            for address in each_page(&self.pages_of.remove(&command).unwrap_or_default()) {
                if let Some(page) = self.pages.get_mut(&address) {
                    page.uses.retain(|it| it.run.command != command);
                    if page.uses.is_empty() && page.host_access == Access::Write {
                        self.pages.remove(&address);
                    }
                }
            }
        }
    }

    /// Gives the host the access to these pages that unfinished commands leave it.
    fn protect(&mut self, pages: &[Range<usize>]) {
        let is_handled = LazyCell::new(host::is_fault_handled);
        let mut changes = Vec::<(Region, Range<usize>, Access)>::new();
        for address in each_page(pages) {
            let block = registry::block_at(address).filter(|it| it.kind != ZE_MEMORY_TYPE_DEVICE);
            let (Some(block), Some(page)) = (block, self.pages.get_mut(&address)) else {
                continue;
            };
            let uses = (page.uses.iter()).filter(|it| {
                self.order.is_unfinished(it.run.command) && it.may_protect(address, &block)
            });
            let left = uses.map(|it| {
                if it.party.is_write {
                    Access::None
                } else {
                    Access::Read
                }
            });
            let access = left.min().filter(|_| *is_handled).unwrap_or(Access::Write);
            if std::mem::replace(&mut page.host_access, access) == access {
                continue;
            }
            match changes.last_mut() {
                Some(last) if (last.1.end, last.2) == (address, access) => last.1.end += PAGE,
                _ => changes.push((block, address..address + PAGE, access)),
            }
        }
        for (block, pages, access) in changes {
            let shadow = shadow::of(&block).filter(|it| !it.protect(pages, access));
            shadow.inspect(|it| it.open());
        }
    }
}

impl Race {
    fn report(&self, run: &Run) {
        let (earlier, [first, second]) = (&self.earlier, &self.parties);
        let places = run.place(second).into_iter().chain(earlier.place(first));
        Finding::new(Rule::CommandRace, &run.name(), places).report(1, || {
            let (what, allocated) = describe_address(self.address, registry::near(self.address));
            let [name, other] = [run.name(), earlier.name()];
            format!(
                "{name} {} {what}, which another command {}, with no dependency between them{}\n\
                 the other command is {other}{}{allocated}",
                second.verb(),
                first.verb(),
                run.describe(second),
                earlier.describe(first),
            )
        });
    }
}

/// Call this when the driver frees a block.
pub fn forget(block: &Region) {
    let mut uses = USES.lock();
    uses.frees.remove(&block.owner.handle());
    if !uses.pages.is_empty() {
        for page in host::pages_around(&block.bytes()).step_by(PAGE) {
            uses.pages.remove(&page);
        }
    }
    shadow::remove(block);
}

/// Handles the host's fault in a block, and leaves the page accessible.
pub fn check_host_access(shadow: &Shadow, address: usize, is_write: bool, stack: &Backtrace) {
    let report =
        |subject: &str, other: Option<zepi_findings::Frame>, clause: &str, details: &str| {
            Finding::new(
                Rule::HostAccess,
                subject,
                stack.place().into_iter().chain(other),
            )
            .report(1, || {
                let (what, allocated) = describe_address(address, Some(shadow.region));
                let verb = if is_write { "writes" } else { "reads" };
                format!("the host {verb} {what}, {clause}\nat:{stack}{details}{allocated}")
            });
        };
    if shadow.is_closed() {
        report("", None, "which only a device can access", "");
        return shadow.open();
    }
    let (start, offset, uses) = (address / PAGE * PAGE, address % PAGE, &mut *USES.lock());
    let page = uses.pages.get(&start).map_or(&[][..], |it| &it.uses);
    let unfinished = || {
        page.iter()
            .filter(|it| uses.order.is_unfinished(it.run.command))
    };
    // The host may be polling a flag that a kernel sets, or setting one.
    let polled = Vec::from_iter(
        unfinished()
            .filter(|it| it.is_atomic)
            .map(|it| it.run.command),
    );
    let conflicts = |it: &&Use| it.bytes.contains(offset) && (is_write || it.party.is_write);
    if let Some(used) = unfinished().rfind(conflicts).filter(|_| polled.is_empty()) {
        let (run, party) = (&used.run, used.party_at(offset));
        let clause = format!(
            "which {} {}, without waiting for that",
            run.name(),
            party.verb()
        );
        report(
            &run.name(),
            run.place(&party),
            &clause,
            &run.describe(&party),
        );
    }
    polled.into_iter().for_each(|it| uses.note_complete(it));
    if let Some(page) = uses.pages.get_mut(&start) {
        page.host_access = Access::Write;
    }
    if !shadow.protect(start..start + PAGE, Access::Write) {
        shadow.open();
    }
}
