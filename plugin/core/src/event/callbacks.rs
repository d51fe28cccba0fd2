//! An event's callbacks, for whose sake the reaper watches it.

use std::sync::OnceLock;

use zepi_handles::Ref;
use zepi_sync::Completion;

use crate::{Event, Result, reaper};

/// Few events get a callback, so the rest carry only an empty pointer.
#[derive(Default)]
pub(super) struct Callbacks(OnceLock<Box<Completion<Result<()>>>>);

impl Callbacks {
    pub fn add(&self, event: &Ref<Event>, callback: impl FnOnce(&Result<()>) + Send + 'static) {
        self.0
            .get_or_init(Box::default)
            .add(callback, || reaper::watch_event(event));
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        self.0.get().is_none()
    }

    #[inline]
    pub fn run(&self, event: &Ref<Event>, outcome: &Result<()>) {
        if let Some(completion) = self.0.get() {
            completion.run(outcome, || reaper::forget_event(event));
        }
    }

    #[inline]
    pub fn wait(&self) {
        if let Some(completion) = self.0.get() {
            completion.wait();
        }
    }
}
