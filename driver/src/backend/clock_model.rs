//! Gives the `null` backend the timing of a GPU, so that a way of submitting work can be judged by
//! when its last kernel would end. `ZEPI_CLOCK_MODEL` switches it on.
//!
//! All queues share one engine, which runs one kernel at a time. No thread stands for it: a kernel's
//! end is computed at its submission, and compared with the host's clock when someone asks.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::host;
use super::interface::{DeviceError, DeviceQueue, FenceId, Submission};
use super::work::Work;
use crate::config::ClockModel;

/// When the engine will have run all that was submitted.
static BUSY_UNTIL: Mutex<u64> = Mutex::new(0);

/// Keeps the calling thread busy for the time of `count` submissions.
pub fn pay_for_submissions(model: ClockModel, count: u64) {
    let end = host::now() + count * model.submission;
    while host::now() < end {}
}

pub struct ModelledQueue {
    model: ClockModel,
    end: u64,
    fences: VecDeque<u64>,
}

impl ModelledQueue {
    pub fn new(model: ClockModel) -> Self {
        let (end, fences) = (host::now(), VecDeque::new());
        Self { model, end, fences }
    }
}

impl DeviceQueue for ModelledQueue {
    unsafe fn submit(&mut self, work: &Work, _: Submission) -> Result<(), DeviceError> {
        let groups = match work {
            Work::Launch(launch) => launch.group_count.map(u64::from),
            _ => [0; 3],
        };
        let duration = groups
            .into_iter()
            .fold(self.model.work_group, u64::saturating_mul);
        let mut busy_until = BUSY_UNTIL.lock();
        self.end = (host::now() + self.model.latency)
            .max(*busy_until)
            .saturating_add(duration);
        *busy_until = self.end;
        Ok(())
    }

    fn add_fence(&mut self, _is_timed: bool) -> Result<FenceId, DeviceError> {
        self.fences.push_back(self.end);
        Ok(self.end as FenceId)
    }

    fn take_fences(&mut self, last: usize) -> Result<Option<u64>, DeviceError> {
        let is_reached = self.fences[last] <= host::now();
        Ok(is_reached
            .then(|| self.fences.drain(..=last).next_back())
            .flatten())
    }

    fn is_idle(&mut self) -> Result<bool, DeviceError> {
        Ok(self.end <= host::now())
    }
}
