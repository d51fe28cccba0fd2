//! Tests of the PI plugin and the UR adapter through their C ABIs, over this project's driver. See
//! `zepi_tests::harness`.

mod batching;
mod buffers;
mod check;
mod command_buffers;
mod contexts;
mod deferred;
mod dependencies;
mod devices;
mod discovery;
mod entry_points;
mod events;
mod exit;
mod faults;
mod globals;
mod images;
mod intel_devices;
mod intel_queries;
mod invalid_arguments;
mod invalid_calls;
mod kernels;
mod launch_path;
mod layout;
mod lifetimes;
mod limits;
mod loader;
mod model;
mod native;
mod pressure;
mod pressure_model;
mod products;
mod profiling;
mod programs;
mod property;
mod queues;
mod retirement;
mod several_devices;
mod support_page;
mod sweep;
mod threads;
mod ur;
mod usm;
mod variables;
mod waiting;

mod prelude {

    pub use zepi_tests::harness::Command::*;
    pub use zepi_tests::harness::abi::Handle;
    pub use zepi_tests::harness::driver::{CallLog, Kind};
    pub use zepi_tests::harness::kernels::*;
    pub use zepi_tests::harness::*;

    #[track_caller]
    pub fn all_silent(reports: Vec<Report>) {
        for Report { setup, stderr, .. } in reports {
            assert_eq!(stderr, "", "{setup}");
        }
    }

    /// Bytes that repeat at no small period, so that a misplaced copy shows.
    pub fn noise(count: usize) -> Vec<u8> {
        (0..count).map(|i| (i * 7 + i / 251 + 1) as u8).collect()
    }
}
