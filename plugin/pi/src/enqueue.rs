//! What all submissions share, and the commands that only order others.

use crate::Front;
use crate::prelude::*;

/// The end of most `piEnqueue*` parameter lists: a wait list, and where the event goes.
pub struct Enqueue {
    waits: Waits,
    event: Option<Out<pi_event>>,
}

pub fn events(handles: &[pi_event]) -> Result<Waits> {
    handles
        .iter()
        .map(|handle| Handle::new(*handle as usize).get())
        .collect()
}

impl Triple<Front> for Enqueue {
    type A = u32;
    type B = *const pi_event;
    type C = *mut pi_event;

    #[inline(always)]
    unsafe fn convert(count: u32, list: *const pi_event, event: *mut pi_event) -> Result<Self> {
        let bad_list = |error: Error| error.with_kind(Kind::InvalidWaitList);
        // SAFETY: the caller's promise.
        let (handles, event) = unsafe {
            (
                <&[_] as Array<Front>>::convert(list, count as usize, "the wait list")
                    .map_err(bad_list)?,
                Arg::<Front>::convert(event, "event")?,
            )
        };
        let mut this = Self::unordered(event);
        if !handles.is_empty() {
            this.waits = events(handles).map_err(bad_list)?;
        }
        Ok(this)
    }

    unsafe fn describe(
        count: u32,
        list: *const pi_event,
        event: *mut pi_event,
        succeeded: bool,
    ) -> String {
        // SAFETY: the caller's promise.
        unsafe {
            let waits =
                <&[_] as Array<Front>>::convert(list, count as usize, "").unwrap_or_default();
            format!(
                "after {waits:?}, event {}",
                <Out<_> as Arg<Front>>::describe(event, succeeded)
            )
        }
    }
}

impl Enqueue {
    #[inline]
    pub fn unordered(event: Option<Out<pi_event>>) -> Self {
        Self {
            waits: Waits::new(),
            event,
        }
    }

    pub fn has_waits(&self) -> bool {
        !self.waits.is_empty()
    }

    /// Runs `submit`, and hands its event to the caller.
    #[inline]
    pub fn with(
        mut self,
        kind: CommandKind,
        blocking: pi_bool,
        submit: impl FnOnce(Submission) -> Result<Option<Ref<Event>>>,
    ) -> Result<()> {
        let event = submit(Submission {
            kind,
            waits: &mut self.waits,
            wants_event: self.event.is_some(),
            blocking: blocking != PI_FALSE,
        })?;
        if let (Some(out), Some(event)) = (self.event.take(), event) {
            out.give(event);
        }
        Ok(())
    }

    #[inline]
    pub fn submit(
        self,
        queue: &Ref<Queue>,
        kind: CommandKind,
        blocking: pi_bool,
        command: Command,
    ) -> Result<()> {
        self.with(kind, blocking, |submission| {
            Queue::enqueue(queue, &command, submission)
        })
    }
}

/// With an empty wait list it waits for all earlier commands.
#[entry(piEnqueueEventsWait)]
fn marker(queue: Ref<Queue>, order: Enqueue) -> Result<()> {
    let command = Command::Marker(Order {
        after_earlier: !order.has_waits(),
        before_later: false,
    });
    order.submit(&queue, CommandKind::Marker, PI_FALSE, command)
}

#[entry(piEnqueueEventsWaitWithBarrier)]
fn barrier(queue: Ref<Queue>, order: Enqueue) -> Result<()> {
    let command = Command::Marker(Order {
        after_earlier: !order.has_waits(),
        before_later: true,
    });
    order.submit(&queue, CommandKind::Barrier, PI_FALSE, command)
}
