//! Under `ZEPI_CHECK` on the `cpu` backend, finds races, bad accesses and reads of unwritten memory.
//!
//! Kernels are instrumented when they are built, and call `hooks.rs`. A module imports only modules
//! that stand above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `order` | How the program has ordered its commands, and which it knows to be complete |
//! | `byte_set`, `party` | Some bytes of a page; who has accessed them, as a finding says it |
//! | `uses` | The bytes that each command has used: races between commands, and with the host |
//! | `record`, `table` | The latest accesses to each word within one launch |
//! | `problem`, `launch_state` | What one launch has done wrong; what its threads share |
//! | `areas` | The block, local array or variable behind an address |
//! | `work_group` | Barriers, and whether two accesses of a launch are ordered |
//! | `worker`, `hooks` | The checks of each access, on the threads that run a kernel |
//! | `launch`, `command` | Run a launch or any other command under those checks |
//! | `extension` | The functions through which the plugin states the program's order |

mod areas;
mod byte_set;
pub mod command;
pub mod extension;
pub mod hooks;
mod launch;
mod launch_state;
mod order;
mod party;
mod problem;
mod record;
mod table;
pub mod uses;
mod work_group;
mod worker;
