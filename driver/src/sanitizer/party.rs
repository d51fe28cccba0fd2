//! Who has made an access, and how a finding says that.

use std::fmt::Write;
use std::sync::Arc;

use zepi_findings::{Backtrace, Frame};
use zepi_spirv::checks::Site;

use crate::backend::source_lines::CheckedKernel;
use crate::diagnostic::history::{self, Appended};
use crate::memory::region::Region;

/// An instruction, and the program's call of the header that it lies in, if there is one.
pub type Sites = [Site; 2];

/// One run of a launch, copy or fill.
pub struct Run {
    /// The number of the program's command that it is part of, or 0.
    pub command: u64,
    pub origin: Option<Arc<Appended>>,
    pub kernel: Option<Arc<CheckedKernel>>,
    pub group_size: [u32; 3],
    pub group_count: [u32; 3],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkItem {
    pub group: u64,
    /// The linear id in the group.
    pub item: u32,
}

/// One access of a [`Run`].
#[derive(Clone, Copy, Default)]
pub struct Party {
    pub sites: Sites,
    pub work_item: Option<WorkItem>,
    pub is_write: bool,
}

impl Party {
    pub fn verb(&self) -> &'static str {
        if self.is_write { "writes" } else { "reads" }
    }
}

impl Run {
    pub fn name(&self) -> String {
        match (&self.kernel, &self.origin) {
            (Some(kernel), _) => format!("kernel {}", kernel.name()),
            (None, origin) => format!("a {}", origin.as_ref().map_or("command", |it| it.what)),
        }
    }

    fn stack(&self) -> Backtrace {
        self.origin
            .as_ref()
            .map(|it| it.stack.clone())
            .unwrap_or_default()
    }

    /// The line in the kernel, or else where the command was submitted.
    pub fn place(&self, party: &Party) -> Option<Frame> {
        match &self.kernel {
            Some(kernel) => kernel.frames(party.sites).into_iter().next(),
            None => self.stack().place(),
        }
    }

    /// Gives the ids in SYCL's order, in which the last dimension is the fastest.
    fn work_item(&self, WorkItem { group, item }: WorkItem) -> String {
        let split = |linear: u64, [x, y, _]: [u64; 3]| [linear % x, linear / x % y, linear / x / y];
        let [size, count] = [self.group_size, self.group_count].map(|it| it.map(u64::from));
        let (local, group) = (split(item.into(), size), split(group, count));
        let last = (0..3).rfind(|it| size[*it] * count[*it] > 1).unwrap_or(0);
        let list = |id: &dyn Fn(usize) -> u64| {
            Vec::from_iter((0..=last).rev().map(|it| id(it).to_string())).join(", ")
        };
        let global = list(&|axis| group[axis] * size[axis] + local[axis]);
        format!(
            "work-item {{{global}}} of work-group {{{}}}",
            list(&|axis| group[axis])
        )
    }

    /// The lines that say where in the kernel the access is. Each starts with a line break.
    pub fn describe_access(&self, party: &Party, verb: &str) -> String {
        let Some(kernel) = &self.kernel else {
            return String::new();
        };
        let who = party
            .work_item
            .map_or("a work-item".into(), |it| self.work_item(it));
        let mut text = format!("\n{who} {verb} at:");
        for frame in kernel.frames(party.sites) {
            _ = write!(text, "\n  {frame}");
        }
        text
    }

    pub fn describe_submission(&self) -> String {
        let what = self.origin.as_ref().map_or("command", |it| it.what);
        format!("\nthe {what} was submitted at:{}", self.stack())
    }

    pub fn describe(&self, party: &Party) -> String {
        self.describe_access(party, party.verb()) + &self.describe_submission()
    }
}

/// Names an address, and gives the lines that say where its block was allocated.
pub fn describe_address(address: usize, block: Option<Region>) -> (String, String) {
    match block {
        Some(block) => (
            format!(
                "offset {} of {block}",
                address.wrapping_sub(block.base) as isize
            ),
            history::describe(block.owner.handle()),
        ),
        None => (format!("plain host memory {address:#x}"), String::new()),
    }
}
