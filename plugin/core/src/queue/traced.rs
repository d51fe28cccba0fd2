//! The way in for commands while a trace is written.

use zepi_handles::Ref;

use super::{Queue, Submission};
use crate::timeline::{self, Label};
use crate::{Command, Event, Result};

impl Queue {
    /// Gives every command that does work an event, from which the timeline takes its times.
    #[cold]
    pub(super) fn enqueue_traced(
        this: &Ref<Self>,
        command: &Command,
        submission: Submission,
    ) -> Result<Option<Ref<Event>>> {
        let label = zepi_trace::recorder().and_then(|_| Label::of(command, &this.context));
        let Some(label) = label else {
            return Self::enqueue_untraced(this, command, submission);
        };
        let (wants_event, blocking) = (submission.wants_event, submission.blocking);
        // The wait comes afterwards, so that the command is known while it runs.
        let submission = Submission {
            wants_event: true,
            blocking: false,
            ..submission
        };
        let submit = || Self::enqueue_untraced(this, command, submission);
        let event = timeline::follow(this, || label, submit)?;
        if blocking {
            event.iter().try_for_each(Event::wait)?;
        }
        Ok(event.filter(|_| wants_event))
    }
}
