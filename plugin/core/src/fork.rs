//! Tells a forked child from the process that loaded the plugin.

use std::sync::OnceLock;

/// Returns whether this is a child of the process that first asked. A child has none of its threads.
pub(crate) fn is_forked() -> bool {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(std::process::id) != std::process::id()
}
