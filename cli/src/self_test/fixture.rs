//! What a check starts from: a context on one device, and ways to make and verify data in it.

use std::fmt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pi_sys::PI_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

use super::plugin::{Context, Device, Elements, Kernel, Launch, Memory, MemoryType, Queue};
use crate::environment::inherited;
use crate::test_kernel;

pub const IN_ORDER: u64 = 0;
pub const OUT_OF_ORDER: u64 = PI_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// Starts each line by which a check says what it is about to do.
pub const STEP: &str = "zepi step: ";

/// If the check fails, crashes or hangs before its next step, the report names this one.
pub fn step(doing: impl fmt::Display) {
    println!("\n{STEP}{doing}");
}

/// The error by which a check says that it does not apply here.
#[derive(Debug)]
pub struct Skipped(pub &'static str);

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }
}

impl std::error::Error for Skipped {}

pub struct Fixture {
    pub device: Device,
    /// The other devices of the same platform.
    pub peers: Vec<Device>,
    pub context: Context,
}

impl Fixture {
    pub fn new(device: Device, all: &[Device]) -> Result<Self> {
        let is_peer = |other: &Device| *other != device && other.shares_platform_with(device);
        Ok(Self {
            device,
            peers: all.iter().copied().filter(is_peer).collect(),
            context: Context::new(&[device])?,
        })
    }

    pub fn need_commands_to_run(&self) -> Result<()> {
        if inherited("ZEPI_DRIVER").is_some_and(|driver| driver == "null") {
            bail!(Skipped("the null driver runs no commands"));
        }
        Ok(())
    }

    pub fn kernel(&self) -> Result<Kernel> {
        self.need_commands_to_run()?;
        step("building the kernel");
        self.context.test_kernel()
    }

    pub fn queue(&self, flags: u64) -> Result<Queue> {
        self.context.queue(self.device, flags)
    }

    pub fn allocate(&self, kind: MemoryType, count: usize) -> Result<Memory<'_>> {
        self.context.allocate(self.device, kind, count)
    }

    pub fn zeros(&self, kind: MemoryType, count: usize) -> Result<Memory<'_>> {
        let memory = self.allocate(kind, count)?;
        self.queue(IN_ORDER)?.fill(memory.all(), 0)?.wait()?;
        Ok(memory)
    }

    /// Copies `elements` to the host. The commands that write them have completed.
    pub fn fetch(&self, elements: Elements) -> Result<Vec<u64>> {
        let copy = self.allocate(MemoryType::Host, elements.count)?;
        let queue = self.queue(IN_ORDER)?;
        queue.copy(copy.all(), elements, None)?.wait()?;
        Ok(copy.read())
    }

    /// Finds by trial a launch over `data` that runs for `duration` or somewhat longer.
    pub fn slow_launch<'a>(
        &self,
        kernel: &'a Kernel,
        data: &Memory,
        duration: Duration,
    ) -> Result<Launch<'a>> {
        const TRIAL: Duration = Duration::from_millis(20);
        let (queue, mut launch) = (self.queue(IN_ORDER)?, kernel.over(data.all()));
        let time = |launch| -> Result<Duration> {
            let start = Instant::now();
            queue.launch(launch, None)?.wait()?;
            Ok(start.elapsed())
        };
        step("timing the kernel");
        loop {
            // The shortest of three, since a busy host or a first launch makes a trial too long.
            let mut shortest = Duration::MAX;
            for _ in 0..3 {
                if shortest >= TRIAL {
                    shortest = shortest.min(time(launch)?);
                }
            }
            if shortest >= TRIAL {
                let rounds = launch.rounds as f64 * duration.div_duration_f64(shortest);
                launch.rounds = rounds.ceil() as u64;
                return Ok(launch);
            }
            ensure!(launch.rounds < 1 << 40, "the kernel takes no time");
            launch.rounds *= 4;
        }
    }
}

/// Checks that `values`, which start at element `first`, have had `rounds` rounds of the kernel.
pub fn verify_from(first: usize, values: &[u64], rounds: u64) -> Result<()> {
    for (id, &value) in (first as u64..).zip(values) {
        let expected = test_kernel::expected(id, rounds);
        ensure!(
            value == expected,
            "element {id} is {value}, and should be {expected}"
        );
    }
    Ok(())
}

pub fn verify(values: &[u64], rounds: u64) -> Result<()> {
    verify_from(0, values, rounds)
}

/// Repeats a query until it says yes.
pub fn poll(query: impl Fn() -> Result<bool>) -> Result<()> {
    while !query()? {
        thread::sleep(Duration::from_micros(100));
    }
    Ok(())
}
