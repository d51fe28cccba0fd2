//! The entry points and queries that are the same in PI and UR, except for their names.
//!
//! This folder is compiled into both front ends. `#[entry(piName, urName)]` gives a function the
//! name of the front end that it is compiled into, and `abi!(NAME)` is `PI_NAME` or `UR_NAME`.
//! Where the C types of a parameter differ, each front end's `abi.rs` defines an alias.

pub mod device_info;
pub mod image;
mod objects;
mod recorded;
#[macro_use]
mod references;
pub mod transfer;

pub use self::image::*;
pub use self::objects::*;
pub use self::recorded::*;
pub use self::references::*;
pub use self::transfer::*;
