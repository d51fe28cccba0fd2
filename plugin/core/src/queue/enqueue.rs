//! The way in for commands.

use zepi_handles::Ref;

use super::{Queue, Request, Role, Work};
use crate::command::{Plan, Side};
use crate::{
    Command, CommandKind, Context, Device, Error, Event, Place, Region, Result, Waits, settings,
};

/// From this size on, a copy is worth the switch of engines on an in-order queue.
const LARGE_COPY: usize = 1 << 20;

/// What a caller says about a command, besides the command itself.
pub struct Submission<'a> {
    pub kind: CommandKind,
    /// Emptied by the submission.
    pub waits: &'a mut Waits,
    pub wants_event: bool,
    pub blocking: bool,
}

impl<'a> Submission<'a> {
    pub(crate) fn after(waits: &'a mut Waits, kind: CommandKind) -> Self {
        Self {
            kind,
            waits,
            wants_event: true,
            blocking: false,
        }
    }
}

impl Queue {
    /// Submits `command`. Gives its event if that is wanted.
    #[inline]
    pub fn enqueue(
        this: &Ref<Self>,
        command: &Command,
        submission: Submission,
    ) -> Result<Option<Ref<Event>>> {
        match this.traced {
            true => Self::enqueue_traced(this, command, submission),
            false => Self::enqueue_untraced(this, command, submission),
        }
    }

    #[inline(never)]
    pub(super) fn enqueue_untraced(
        this: &Ref<Self>,
        command: &Command,
        submission: Submission,
    ) -> Result<Option<Ref<Event>>> {
        let (kind, wants_event, blocking) =
            (submission.kind, submission.wants_event, submission.blocking);
        Self::tidy(this)?;
        let mut plan = Plan::new(
            &this.context,
            &this.device,
            Request::new(kind, wants_event || blocking),
        );
        if !submission.waits.is_empty() {
            std::mem::swap(&mut plan.request.waits, submission.waits);
        }
        for event in plan
            .request
            .waits
            .iter_mut()
            .filter(|event| *event.context() != this.context)
        {
            *event = Event::bridge(&this.context, event)?;
        }
        Self::follow_released(this, &mut plan.request.waits);
        plan.request.role = this.role_for(command, &plan.request.waits)?;
        let detoured =
            this.context.homes().len() > 1 && Self::detour(this, command, &mut plan.request.waits)?;
        let command = if detoured { &Command::NOTHING } else { command };
        let mut sent = false;
        let event = command.lower(&mut plan, |plan, work| {
            sent = true;
            let event = Self::submit(this, work, &mut plan.request)?;
            plan.note_writes(event.as_ref());
            Ok(event)
        });
        if !sent && event.as_ref().is_err_and(Error::is_out_of_memory) {
            // Storage is made at first use, under locks that rule out waiting for room there.
            std::mem::swap(&mut plan.request.waits, submission.waits);
            drop(plan);
            return if Context::make_room()? {
                Self::enqueue_untraced(this, command, submission)
            } else {
                event
            };
        }
        drop(plan);

        let event = Self::unless_lost(this, event)?;
        if blocking {
            event.iter().try_for_each(Event::wait)?;
        }
        Ok(event.filter(|_| wants_event))
    }

    /// Runs `command` on a queue of its own, and waits for it.
    pub(crate) fn run_apart(
        context: &Ref<Context>,
        device: &Ref<Device>,
        command: &Command,
    ) -> Result<()> {
        let submission = Submission {
            kind: CommandKind::Marker,
            waits: &mut Waits::new(),
            wants_event: false,
            blocking: true,
        };
        Self::enqueue(&Self::helper(context, device)?, command, submission).map(drop)
    }

    /// Submits work that is already lowered. This retires nothing, so the caller may hold locks.
    #[inline]
    pub(crate) fn submit(
        this: &Ref<Self>,
        work: Work,
        request: &mut Request,
    ) -> Result<Option<Ref<Event>>> {
        this.scheduler.lock().submit(this, work, request)
    }

    #[inline]
    fn role_for(&self, command: &Command, waits: &Waits) -> Result<Role> {
        Ok(match command {
            Command::Replay(_) if self.runs_lists_immediately => Role::Compute,
            Command::Replay(_) => Role::Regular,
            Command::Copy { to, from, .. } if self.would_block_at_gate([to, from], waits)? => {
                Role::Regular
            }
            Command::Copy { to, from, extent } if self.may_use_copy_engine(*extent) => {
                match (
                    to.place.side(&self.context)?,
                    from.place.side(&self.context)?,
                ) {
                    (Side::Host, Side::Device(_)) | (Side::Device(_), Side::Host) => Role::Copy,
                    _ => Role::Compute,
                }
            }
            _ => Role::Compute,
        })
    }

    /// Intel's driver may make a copy of pageable memory inside an immediate append, after waiting
    /// there for its dependencies. The thread that is stuck may be the one to open the gate.
    fn would_block_at_gate(&self, regions: [&Region; 2], waits: &Waits) -> Result<bool> {
        if !waits.iter().any(|event| event.may_be_gated()) && !self.is_gated() {
            return Ok(false);
        }
        for region in regions {
            if let Place::Pointer(address) = region.place
                && self.context.locate(address)?.is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    pub(super) fn may_use_copy_engine(&self, [width, rows, slices]: [usize; 3]) -> bool {
        self.device.copy_group.is_some()
            && settings().copy_engine
            && !self.is_exposed()
            && width > 0
            && (rows, slices) == (1, 1)
            && (self.options.out_of_order || width >= LARGE_COPY)
    }
}
