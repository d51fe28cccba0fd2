//! The caches in which a context keeps idle Level Zero objects for reuse.

pub(crate) mod events;
pub(crate) mod lists;
