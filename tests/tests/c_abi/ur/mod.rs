//! What only the UR adapter has.

mod adapter;
mod bindless;
mod capture;
mod commands;
mod devices;
mod entry_points;
mod external;
mod host_commands;
mod ipc;
mod pools;
mod reusable_events;
mod round_trips;
mod runtimes;
mod stock;
mod tables;
mod updates;
mod virtual_memory;

mod prelude {
    pub use ur_sys::v2026_2::*;
    pub use zepi_tests::harness::abi::ur::*;

    pub use crate::prelude::*;

    pub const LATEST: &[Abi] = &[Abi::Ur2026_2];

    /// With pooling, and with the check on. Pass the reports to [`all_silent`].
    pub fn plain_and_checked(driver: Setup) -> [Setup; 2] {
        [driver.clone(), driver.unpooled()]
    }
}
