//! Writes the CUDA C++ for a linked program.
//!
//! | Module (imports only rows above it) | Job |
//! |---|---|
//! | `scope` | Gives each id its C++ expression |
//! | `ops` | Writes the instructions that compute a value or access memory |
//! | `constant_ops` | Writes each `OpSpecConstantOp`, before any function needs it |
//! | `call` | Writes calls |
//! | `turns` | Decides where the work-items of a sub-group reconverge |
//! | `function` | Writes one function: its variables, loops and branches |
//! | `local_memory` | Places the variables in local memory |
//! | `program` | Writes the prelude, the module-scope variables and the kernels |
//!
//! A generated name is a letter and a SPIR-V id: `v` is a result or parameter, `p` the incoming
//! value of a phi, `m` the memory of a private variable, `b` a built-in variable, `a` a kernel
//! argument, `L` a label, `R` the end of the loop that starts at a label, and `s` a function or
//! module-scope variable (after the module's index).

mod call;
mod constant_ops;
mod function;
pub mod local_memory;
mod ops;
pub mod program;
mod scope;
mod turns;
