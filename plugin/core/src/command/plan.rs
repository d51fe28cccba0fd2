//! What lowering a command gathers on the way.

use parking_lot::MutexGuard;
use zepi_handles::Ref;

use crate::hold::Hold;
use crate::queue::Request;
use crate::scratch::Scratch;
use crate::{Access, Context, Device, Event, Memory, Result};

pub(crate) struct Plan<'a> {
    /// Taken with the first buffer that can migrate, and kept until the command is submitted.
    migration: Option<MutexGuard<'a, ()>>,
    pub context: &'a Ref<Context>,
    pub device: &'a Ref<Device>,
    pub request: Request<'a>,
    /// The command is recorded for later, so its buffers are not brought up to date now.
    pub recording: bool,
    /// When recording, every buffer used; otherwise those written that can migrate.
    pub uses: Scratch<(Ref<Memory>, Access)>,
}

impl<'a> Plan<'a> {
    #[inline]
    pub fn new(context: &'a Ref<Context>, device: &'a Ref<Device>, request: Request<'a>) -> Self {
        Self {
            migration: None,
            context,
            device,
            request,
            recording: false,
            uses: Scratch::new(),
        }
    }

    #[inline]
    pub fn hold(&mut self, hold: Hold) {
        self.request.holds.push(hold);
    }

    #[inline]
    pub fn check_context(&self, other: &Ref<Context>, what: &str) -> Result<()> {
        ensure!(
            other == self.context,
            InvalidContext,
            "the {what} belongs to another context"
        );
        Ok(())
    }

    /// Holds `memory`, and has its contents on the device by the time that the command runs.
    #[inline]
    pub fn use_memory(&mut self, memory: Ref<Memory>, access: Access) -> Result<()> {
        self.check_context(memory.context(), "memory object")?;
        if self.recording {
            self.uses.push((memory.clone(), access));
        } else if !Memory::is_settled(&memory) {
            if self.context.homes().len() > 1 {
                self.migration
                    .get_or_insert_with(|| self.context.migration.lock());
                if access == Access::Write {
                    self.request.wants_event = true;
                    self.uses.push((memory.clone(), access));
                }
            }
            self.request
                .waits
                .extend(Memory::bring_to(&memory, self.device)?);
        }
        self.hold(Hold::Memory(memory));
        Ok(())
    }

    /// After submission: this device now has the only current copy of what the command writes.
    #[inline]
    pub fn note_writes(&self, event: Option<&Ref<Event>>) {
        for (memory, _) in self.uses.iter() {
            Memory::note_write(memory, self.device, event);
        }
    }
}
