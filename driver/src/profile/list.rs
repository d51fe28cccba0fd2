//! What Intel's driver remembers about a command list.

use std::collections::BTreeMap;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::driver;
use crate::handle::id::Id;

/// By the handle of the list.
static MODELS: Mutex<BTreeMap<u64, ListModel>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(super) struct ListModel {
    pub appends_started: u64,
    pub appends_finished: u64,
    /// A barrier or wait was appended since the host last did a copy (`dependenciesPresent`).
    pub has_dependencies: bool,
}

/// One lock guards the models of all lists, so the guard must be dropped before the next call.
pub(super) fn list_model(list: Id) -> MappedMutexGuard<'static, ListModel> {
    MutexGuard::map(MODELS.lock(), |all| all.entry(list.handle()).or_default())
}

/// Call when a list has been destroyed.
pub fn forget_list(list: Id) {
    driver::profile().inspect(|_| _ = MODELS.lock().remove(&list.handle()));
}

/// Marks a list as being appended to, until this is dropped.
pub struct Appending(Id);

impl Appending {
    /// `None` without a profile.
    pub fn begin(list: Id) -> Option<Self> {
        driver::profile()?;
        list_model(list).appends_started += 1;
        Some(Self(list))
    }
}

impl Drop for Appending {
    fn drop(&mut self) {
        list_model(self.0).appends_finished += 1;
    }
}
