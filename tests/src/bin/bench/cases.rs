//! The list of benchmark cases. `worker/work.rs` implements them on the C ABIs, and
//! `tests/bench/sycl.cpp` in SYCL.

use crate::environment::{Driver, Environment, Level};

/// Decides how a case is measured, and which tables show it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Launch,
    Usm,
    Other,
    /// Two threads, compared with a baseline of one.
    Threads,
    /// A new process for each sample.
    Start,
    /// With many live objects, compared with a baseline of a tenth as many.
    Scaling,
    /// Runs kernels for real, on the `cpu` driver.
    Cpu,
}

pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
    pub title: &'static str,
}

macro_rules! cases {
    ($($kind:ident $name:literal $title:literal;)*) => {
        pub const CASES: &[Case] = &[$(Case { name: $name, kind: Kind::$kind, title: $title }),*];
    };
}

cases! {
    Launch "in-order" "Launch in order";
    Launch "buffer" "Launch with a buffer";
    Launch "out-of-order" "Launch out of order";
    Launch "no-event" "Launch with no event";
    Launch "profiled" "Launch, profiled";
    Launch "wait-each" "Launch and wait";
    Launch "args-1" "Launch, 1 argument";
    Launch "args-20" "Launch, 20 arguments";
    Other "args-20-changing" "Launch, 19 of 20 arguments new";
    Other "across-queues" "Launch after another queue's";
    Other "copy-device" "Copy 64 bytes on the device";
    Other "copy-upload" "Copy 64 bytes from pageable memory";
    Usm "usm-device" "Allocate and free, device";
    Usm "usm-host" "Allocate and free, host";
    Usm "usm-shared" "Allocate and free, shared";
    Other "new-queue" "Make, use and release a queue";
    Other "threads-one-queue" "Two threads, one queue";
    Threads "threads-two-queues" "Two threads, two queues";
    Other "graph" "Replay 100 kernels and wait";
    Start "first-kernel" "Time to the first kernel";
    Scaling "queues-launch" "Launch among 100 queues";
    Scaling "queues-usm" "Allocate and free among 100 queues";
    Scaling "queues-new-queue" "A new queue among 100";
    Scaling "events-launch" "Launch among 10,000 events";
    Scaling "blocks-launch" "Launch among 10,000 allocations";
    Scaling "blocks-copy" "Copy among 10,000 allocations";
    Scaling "blocks-usm" "Allocate and free among 10,000";
    Cpu "triad" "Triad on 3 × 64 MiB";
    Cpu "round-trip" "Launch and wait";
}

/// The suffix of a case's name that asks a worker for the case's baseline.
pub const BASELINE: &str = "@baseline";

impl Case {
    pub fn runs_in(&self, environment: Environment) -> bool {
        match self.kind {
            Kind::Cpu => environment.driver == Driver::Cpu,
            Kind::Scaling => environment == Environment::new(Level::Abi, Driver::Null),
            _ => environment.driver != Driver::Cpu,
        }
    }

    pub fn has_baseline(&self) -> bool {
        matches!(self.kind, Kind::Threads | Kind::Scaling)
    }

    /// Whether one thread does the same in each batch, so that its instructions can be counted.
    pub fn is_countable(&self) -> bool {
        !matches!(self.kind, Kind::Start | Kind::Cpu) && !self.name.starts_with("threads")
    }
}
