//! Errors, which end up in the build log.
//!
//! An error starts as the predicate of a sentence, such as "is not supported". The code that knows
//! which instruction was being translated puts its name in front with [`with_context`].

use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, String>;

pub const UNSUPPORTED: &str = "is not supported";
pub const MALFORMED: &str = "has invalid operands";
/// Starts the error of an instruction that uses a declaration which cannot be translated.
pub const BECAUSE: &str = "cannot be translated, since ";

pub fn unsupported<T>() -> Result<T> {
    Err(UNSUPPORTED.into())
}

pub fn malformed<T>() -> Result<T> {
    Err(MALFORMED.into())
}

pub fn with_context<T>(subject: impl Display, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|problem| format!("{subject} {problem}"))
}
