//! Signals reusable events.

use zepi_handles::Ref;

use crate::command::Command;
use crate::context::Context;
use crate::error::Result;
use crate::event::kind::CommandKind;
use crate::event::{Event, Waits};
use crate::queue::Queue;
use crate::queue::options::{EnqueueArgs, Order};

impl Queue {
    /// Enqueues a barrier, for which the reusable `event` stands from now on.
    pub fn signal(this: &Ref<Self>, event: &Event, waits: &mut Waits) -> Result<()> {
        let reusable = event.reusable()?;
        Context::check_same(this.context(), event.context(), "event")?;
        let kind = match reusable.is_profiled {
            true => CommandKind::Timestamp,
            false => CommandKind::Barrier,
        };
        let order = Order {
            after_earlier: waits.is_empty(),
            before_later: true,
        };
        let shared = reusable.shared();
        if shared.is_some() {
            Self::refuse_in_capture(this, waits, "signalling an IPC event")?;
        }
        let mut enqueue = |command: &Command, after: Option<Ref<Event>>| -> Result<Ref<Event>> {
            waits.extend(after);
            let args = EnqueueArgs::after(waits, kind);
            let event = Self::enqueue(this, command, EnqueueArgs { order, ..args })?;
            Ok(event.expect("an event was asked for"))
        };
        let barrier = enqueue(&Command::Marker, None)?;
        let Some(shared) = shared else {
            reusable.stand_for(barrier);
            return Ok(());
        };
        // The barrier's event flushes the GPU's cache where that is needed, and an IPC event does not.
        let signal = enqueue(&Command::SignalEvent(&shared), Some(barrier))?;
        // Another process may be told to wait as soon as this returns.
        Self::append_now(&signal)?;
        shared.note_signaller(signal);
        Ok(())
    }
}
