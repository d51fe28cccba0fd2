//! Lets a context find the commands of a queue that may use freed memory or a released object.

use std::time::Duration;

use zepi_handles::{Ref, Weak};

use super::Queue;
use crate::command::data::Resource;
use crate::error::{Result, report};
use crate::event::{Event, Waits};
use crate::pending_work::{HaveCompleted, PendingWork, Users};

impl Queue {
    fn watch_new_commands(this: &Ref<Self>, is_for_free: bool) {
        let mut state = this.state.lock();
        if !state.has_new_commands {
            return;
        }
        if is_for_free && this.has_native_handle() {
            // The marker that the last release has appended covers all work of the list.
            let is_released = state.is_released && this.external_count() == 0;
            let streams = state.streams.streams.iter_mut();
            for stream in streams.filter(|it| it.has_native_handle()) {
                if !is_released {
                    report(stream.query_list());
                }
                stream.allocation_serial = this.context.allocation_serial();
            }
            Self::retire(this, state);
            state = this.state.lock();
        }
        state.watch_all(this);
        for stream in &mut state.streams.streams {
            let serial = std::mem::take(&mut stream.allocation_serial);
            if serial > 0 && !stream.in_flight.is_idle() {
                let range = this.context.deferred_frees.add_range(this.id(), serial);
                stream.in_flight.retain(Resource::Shared(range));
            }
        }
        // A caller may append to a native list at any time.
        if !this.has_native_handle() {
            state.has_new_commands = false;
            this.context.clear_new_commands(this.id());
        }
    }

    /// Retires what has completed, and returns events that complete after all of `users`.
    fn last_events_of(this: &Ref<Self>, users: Users) -> Result<Waits> {
        // An allocation must not wait for a user event: its thread may be the one to signal that.
        let may_block = matches!(users, Users::Of(_));
        let mut events = Waits::new();
        let mut state = this.state.lock();
        for stream in &mut state.streams.streams {
            let is_excluded = !may_block && stream.is_blocked_on_user_event();
            if let Some(serial) = stream.in_flight.last_of(users).filter(|_| !is_excluded) {
                let covering = stream.in_flight.events_after(serial - 1).next().cloned();
                events.extend(
                    covering.map_or_else(|| stream.last_event_of_all(), |it| Ok(Some(it)))?,
                );
            }
        }
        let deferred = (state.deferred.commands.values()).filter(|it| it.data.is_among(users));
        let deferred = deferred.map(|command| command.event.clone());
        events.extend(deferred.filter(|event| may_block || !event.is_blocked_on_user_event()));
        Self::retire(this, state);
        this.pending_releases.wait_for_cleanup();
        Ok(events)
    }
}

impl PendingWork for Weak<Queue> {
    fn watch_new_commands(&self, is_for_free: bool) {
        if let Some(queue) = self.upgrade() {
            Queue::watch_new_commands(&queue, is_for_free);
        }
    }

    fn wait_for(&self, handle: usize) -> Result<()> {
        if let Some(queue) = self.upgrade() {
            (Queue::last_events_of(&queue, Users::Of(handle))?.iter()).try_for_each(Event::wait)?;
            queue.pending_releases.wait_for_cleanup();
        }
        Ok(())
    }

    fn users_of_released_memory(&self) -> Option<HaveCompleted> {
        let events = Queue::last_events_of(&self.upgrade()?, Users::OfReleasedMemory);
        let (events, queue) = (events.ok().filter(|it| !it.is_empty())?, *self);
        Some(Box::new(move || {
            let Some(queue) = queue.upgrade() else {
                return true;
            };
            Queue::poll(&queue);
            let have_completed = events
                .iter()
                .all(|it| Event::poll(it, Duration::ZERO).unwrap_or(true));
            queue.pending_releases.wait_for_cleanup();
            have_completed
        }))
    }

    fn finish(&self) -> Result<()> {
        self.upgrade().map_or(Ok(()), |queue| Queue::finish(&queue))
    }
}
