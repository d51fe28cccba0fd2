//! Checks that keep a damaged module away from a compiler, which may end the process on one.
//! Neither `grammar` nor `structure` is a full validation in the sense of the specification.

pub mod grammar;
pub mod structure;
