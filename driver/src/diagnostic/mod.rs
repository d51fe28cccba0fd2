//! Errors and findings. A finding is the report of a rule that the application broke.
//!
//! Objects appear here only as raw handles, so that every other module can import this one.

pub mod error;
pub mod history;
pub mod kind;
pub mod report;
