//! Contexts. A context has no state: every other object remembers which one it belongs to.

use crate::handle::table::table;

#[derive(Default)]
pub struct Context;

table!(CONTEXTS: Context, Context, _ze_context_handle_t);
