//! Models one Intel GPU and its driver, as `ZEPI_PROFILE` asks. A call that would do harm on that
//! product is reported, and then carried out as it would be without a profile.
//!
//! | Module | Job |
//! |---|---|
//! | `cache` | Writes that are still in the device's cache |
//! | `event` | What Intel's driver remembers about an event |
//! | `list` | What Intel's driver remembers about a command list |
//! | `ring` | The order among the lists and queues of one engine |
//! | `wait` | Host waits and queries |
//! | `copy` | Copies that Intel's driver completes inside the append |
//! | `append` | How an appended command would be encoded, and the rules on appending |
//!
//! Comments name the functions of Intel's compute-runtime 26.27 whose conditions the model follows.

pub mod append;
pub mod cache;
mod copy;
pub mod event;
pub mod list;
pub mod ring;
pub mod wait;
