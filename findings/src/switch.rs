//! Whether checking is on.

use std::sync::LazyLock;

/// The variable that turns checking on.
pub const SWITCH: &str = "ZEPI_CHECK";

static ENABLED: LazyLock<bool> = LazyLock::new(|| zepi_settings::switch(SWITCH) == Ok(Some(true)));

/// The variable is read at the first call.
#[inline]
pub fn enabled() -> bool {
    *ENABLED
}
