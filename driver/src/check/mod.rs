//! The checks that run outside any entry point: on a memory fault, and at exit.

mod leaks;
pub mod signal;
