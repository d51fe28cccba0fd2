//! The list of the self-test's checks. Each does what a program might do, and needs no knowledge of
//! the GPU model.

mod asynchrony;
mod device;
mod results;

use anyhow::Result;

use super::fixture::Fixture;

pub struct Check {
    pub name: &'static str,
    pub run: fn(&Fixture) -> Result<()>,
}

macro_rules! checks {
    ($($name:literal => $run:path,)*) => { &[$(Check { name: $name, run: $run }),*] };
}

pub const CHECKS: &[Check] = checks! {
    "versions" => device::versions,
    "free-memory" => device::free_memory,
    "allocation" => device::allocation,
    "largest-allocation" => device::largest_allocation,
    "refused-launch" => device::refused_launch,
    "profiling-times" => device::profiling_times,
    "copy-after-kernel" => results::copy_after_kernel,
    "read-after-poll" => results::read_after_poll,
    "finish-after-poll" => results::finish_after_poll,
    "command-buffer" => results::command_buffer,
    "released-queues" => results::released_queues,
    "exported-queue" => results::exported_queue,
    "several-devices" => results::several_devices,
    "profiled-queue" => asynchrony::profiled_queue,
    "host-event" => asynchrony::host_event,
    "later-work" => asynchrony::later_work,
    "copy-behind-event" => asynchrony::copy_behind_event,
    "copy-behind-kernel" => asynchrony::copy_behind_kernel,
};
