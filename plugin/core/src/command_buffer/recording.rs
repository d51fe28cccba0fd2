//! A regular command list, with the data of the commands that are recorded in it.
//!
//! Invariant: a recording retains all that the commands in its list use. Each run of the list
//! retains the recording, so the command buffer may be released or updated while a run is
//! unfinished.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{Address, CommandList, Dependencies, Op};

use crate::command::Command;
use crate::command::data::{CommandData, Resource};
use crate::command::encoder::{Encode, Encoder, Ops};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::memory::{Access, Memory};
use crate::pending_work::{Retained, Users};
use crate::trace::graph::GraphTimes;
use crate::trace::label::Label;

/// The list and the data of its commands. It has its own lock, because a queue searches the data
/// while the queue is locked.
struct RecordedList(Mutex<(CommandList, Vec<CommandData>)>);

impl Retained for RecordedList {
    fn retains(&self, handle: usize) -> bool {
        (self.0.lock().1.iter()).any(|data| data.is_among(Users::Of(handle)))
    }

    fn is_memory(&self) -> bool {
        false
    }
}

pub(crate) struct Recording {
    list: Arc<RecordedList>,
    /// Whether each command must run after the previous one, regardless of its sync points.
    is_in_order: bool,
    /// Whether the Level Zero list is in-order, and so needs no barriers.
    list_is_in_order: bool,
    is_finalized: bool,
    /// The number of commands. A command's sync point is its index.
    commands: u32,
    /// The commands with a lower index than this come before the latest barrier.
    behind_barrier: u32,
    /// Whether the list ends with the first operations of a copy or fill that failed partway. If
    /// the caller records that command again, it writes the same bytes once more.
    has_fragment: bool,
    /// Each memory object that the commands use, by its handle and whether they write it.
    memory_objects: BTreeMap<(usize, bool), (Ref<Memory>, Access)>,
    /// This is `None` unless the process is traced.
    times: Option<GraphTimes>,
}

impl Recording {
    pub fn new(context: &Context, device: &Device, is_in_order: bool) -> Result<Self> {
        let list_is_in_order = is_in_order && device.has_in_order_lists();
        let (raw, ordinal) = (&context.raw, device.compute_group);
        let list = CommandList::regular(raw, device.raw, ordinal, list_is_in_order)?;
        Ok(Self {
            list: Arc::new(RecordedList(Mutex::new((list, Vec::new())))),
            is_in_order,
            list_is_in_order,
            is_finalized: false,
            commands: 0,
            behind_barrier: 0,
            has_fragment: false,
            memory_objects: BTreeMap::new(),
            times: zepi_trace::recorder().map(|_| GraphTimes::default()),
        })
    }

    pub fn expect_finalized(&self, finalized: bool) -> Result<()> {
        ensure!(
            self.is_finalized == finalized,
            InvalidOperation,
            "the command buffer is {} finalized",
            if finalized { "not yet" } else { "already" }
        );
        Ok(())
    }

    /// Appends `op`. Once any operation of a command is appended, the caller must keep the
    /// command's data in `self.list`.
    #[allow(unsafe_code)]
    fn append(&mut self, op: &Op) -> Result<()> {
        // SAFETY: the list is not executed before it is finalized. By then `record` has moved the
        // command's data, which retains all that `op` uses, into `self.list`.
        unsafe { self.list.0.lock().0.append(op, Dependencies::default()) }?;
        if matches!(op, Op::Barrier) {
            self.behind_barrier = self.commands;
        }
        Ok(())
    }

    /// Appends a write of the device's clock, which overlaps with no command.
    fn append_timestamp(&mut self, to: Address) -> Result<()> {
        self.append(&Op::Barrier)?;
        self.append(&Op::WriteTimestamp(to))?;
        self.append(&Op::Barrier)
    }

    fn append_command(&mut self, ops: &[Op], after: &[u32]) -> Result<()> {
        let previous = self.commands.checked_sub(1).filter(|_| self.is_in_order);
        let mut after = after.iter().chain(&previous);
        let is_dependent = self.has_fragment || after.any(|point| *point >= self.behind_barrier);
        for (index, op) in ops.iter().enumerate() {
            if !self.list_is_in_order && (is_dependent || index > 0) {
                self.append(&Op::Barrier)?;
            }
            self.append(op)?;
            self.has_fragment = index + 1 < ops.len();
        }
        self.commands += 1;
        Ok(())
    }

    /// Records `command` to run after the sync points in `after`, and returns its own sync point.
    pub fn record(
        &mut self,
        command: &Command,
        mut encoder: Encoder,
        after: &[u32],
    ) -> Result<u32> {
        self.expect_finalized(false)?;
        if let Some(unknown) = after.iter().find(|point| **point >= self.commands) {
            return Err(error!(
                InvalidSyncPoint,
                "the command buffer has no sync point {unknown}"
            ));
        }
        let label = (self.times.as_ref()).and_then(|_| Label::of(command, encoder.context));
        let timed = self.times.as_mut().filter(|_| label.is_some());
        let addresses = timed
            .map(|it| it.next_addresses(encoder.context))
            .transpose()?;
        if let Some([start, _]) = addresses {
            self.append_timestamp(start)?;
        }
        let recorded = command.encode(&mut encoder, |_, it| self.append_command(it.ops, after));
        if recorded.is_ok() || self.has_fragment {
            for (memory, access) in encoder.data.memory_objects() {
                let key = (memory.handle(), access == Access::Write);
                self.memory_objects.insert(key, (memory.clone(), access));
            }
            self.list.0.lock().1.push(encoder.data);
        }
        recorded?;
        if let (Some([_, end]), Some(label)) = (addresses, label) {
            self.append_timestamp(end)?;
            self.times.get_or_insert_default().push(label);
        }
        Ok(self.commands - 1)
    }

    /// What the command that was recorded last retains.
    pub fn latest_data(&self) -> CommandData {
        self.list.0.lock().1.last().cloned().unwrap_or_default()
    }

    pub fn finalize(&mut self) -> Result<()> {
        self.expect_finalized(false)?;
        if !self.list_is_in_order || self.commands == 0 {
            self.append(&Op::Barrier)?;
        }
        self.list.0.lock().0.close()?;
        self.is_finalized = true;
        Ok(())
    }

    /// Returns the operations that run the list once, and the run's times if it is traced. Retains
    /// all that the run needs in `encoder`.
    pub fn encode_run(&self, encoder: &mut Encoder) -> Result<(Ops, Option<GraphTimes>)> {
        self.expect_finalized(true)?;
        for (memory, access) in self.memory_objects.values() {
            encoder.retain(Resource::Memory(memory.clone(), *access));
        }
        encoder.retain(Resource::Shared(self.list.clone()));
        let mut ops = Ops::from_buf([Op::Execute(self.list.0.lock().0.handle())]);
        let times = self
            .times
            .as_ref()
            .map(|it| it.encode_run(encoder, &mut ops));
        let times = times.transpose()?;
        Ok((ops, times))
    }

    pub fn native(&self) -> usize {
        self.list.0.lock().0.native()
    }

    /// Whether a run of this recording may be unfinished.
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.list) > 1
    }
}
