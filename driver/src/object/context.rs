//! Contexts. One has no state: other objects remember which they belong to.

use crate::error::{Result, require};
use crate::handle::{Id, table};

#[derive(Default)]
pub struct Context;

table!(CONTEXTS: Context, Context, _ze_context_handle_t);

/// Refuses an object that was created in another context than the one at hand.
#[inline]
pub fn check_same(context: Id, object: Id, its_context: u64) -> Result {
    require!(
        context.handle() == its_context,
        Context,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{object} belongs to context {its_context:#x}, not to {context}"
    );
    Ok(())
}
