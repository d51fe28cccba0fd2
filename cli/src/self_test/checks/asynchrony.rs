//! Checks that a call waits for nothing but what it has to.
//!
//! A call that wrongly waits for a host event never returns, and the time limit reports that. One
//! that wrongly waits for a kernel returns after the kernel has completed.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use pi_sys::PI_QUEUE_FLAG_PROFILING_ENABLE;

use crate::self_test::fixture::{Fixture, IN_ORDER, OUT_OF_ORDER, Skipped, step, verify};
use crate::self_test::plugin::{Event, Kernel, Launch, Memory, MemoryType, Queue};

/// 64 bytes, which a driver may copy on the host in either direction.
const TINY: usize = 8;

/// Checks that some calls return while a slow kernel is still running. `work` submits the launch
/// that it is given, makes the calls, and returns the launch's event, which must still be pending.
///
/// On a busy host the kernel may finish first, so longer kernels are tried before the check fails.
/// The longest stays under the time after which a GPU's kernel driver reports a hang.
fn returns_while_running(
    fixture: &Fixture,
    kernel: &Kernel,
    doing: &str,
    work: impl Fn(Launch) -> Result<(Queue, Event)>,
) -> Result<()> {
    let data = fixture.zeros(MemoryType::Device, 1)?;
    let mut slow = fixture.slow_launch(kernel, &data, Duration::from_millis(100))?;
    step(doing);
    for _ in 0..3 {
        let (queue, running) = work(slow)?;
        let was_running = !running.is_complete()?;
        queue.finish()?;
        if was_running {
            return Ok(());
        }
        slow.rounds *= 3;
    }
    if zepi_findings::enabled() {
        bail!(Skipped("under --check a submission waits for its command"));
    }
    bail!("it returned only after a long kernel had completed")
}

pub fn profiled_queue(fixture: &Fixture) -> Result<()> {
    let kernel = fixture.kernel()?;
    let data = fixture.zeros(MemoryType::Device, TINY)?;
    let doing = "submitting to a profiled queue and querying its first event";
    returns_while_running(fixture, &kernel, doing, |slow| {
        let queue = fixture.queue(PI_QUEUE_FLAG_PROFILING_ENABLE)?;
        let running = queue.launch(slow, None)?;
        // Enough for the plugin to look for completed commands while it submits.
        for _ in 0..150 {
            queue.launch(kernel.over(data.all()), None)?;
        }
        Ok((queue, running))
    })
}

pub fn host_event(fixture: &Fixture) -> Result<()> {
    let kernel = fixture.kernel()?;
    let held = fixture.zeros(MemoryType::Device, TINY)?;
    let free = fixture.zeros(MemoryType::Device, TINY)?;
    let (queue, other) = (fixture.queue(OUT_OF_ORDER)?, fixture.queue(IN_ORDER)?);
    let host_event = fixture.context.host_event()?;
    let blocked = queue.launch(kernel.over(held.all()), Some(&host_event))?;
    for (which, queue) in [("another", &other), ("the same", &queue)] {
        step(format_args!(
            "waiting for independent work on {which} queue"
        ));
        queue.launch(kernel.over(free.all()), None)?.wait()?;
    }
    ensure!(
        !blocked.is_complete()?,
        "a kernel ran before its host event"
    );
    step("signalling the host event");
    host_event.signal()?;
    blocked.wait()?;
    verify(&fixture.fetch(held.all())?, 1)?;
    verify(&fixture.fetch(free.all())?, 2)
}

pub fn later_work(fixture: &Fixture) -> Result<()> {
    let kernel = fixture.kernel()?;
    let data = fixture.zeros(MemoryType::Device, TINY)?;
    let quick = kernel.over(data.all());
    let doing = "waiting for an event that a long kernel follows";
    returns_while_running(fixture, &kernel, doing, |slow| {
        let queue = fixture.queue(IN_ORDER)?;
        let (first, running) = (queue.launch(quick, None)?, queue.launch(slow, None)?);
        first.wait()?;
        Ok((queue, running))
    })?;

    step("waiting for an event that a kernel behind a host event follows");
    let (queue, host_event) = (fixture.queue(IN_ORDER)?, fixture.context.host_event()?);
    let first = queue.launch(quick, None)?;
    queue.launch(quick, Some(&host_event))?;
    first.wait()?;
    host_event.signal()?;
    queue.finish()
}

/// Submits a copy to the device, a kernel on the copy, and a copy back.
fn round_trip(kernel: &Kernel, queue: &Queue, host: &Memory, device: &Memory) -> Result<()> {
    queue.copy(device.all(), host.all(), None)?;
    queue.launch(kernel.over(device.all()), None)?;
    queue.copy(host.all(), device.all(), None).map(drop)
}

pub fn copy_behind_event(fixture: &Fixture) -> Result<()> {
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    let data = fixture.zeros(MemoryType::Device, TINY)?;
    for kind in [MemoryType::Host, MemoryType::Pageable] {
        let (host, host_event) = (fixture.zeros(kind, TINY)?, fixture.context.host_event()?);
        step(format_args!("submitting small copies of {kind:?} memory"));
        queue.launch(kernel.over(data.all()), Some(&host_event))?;
        let device = fixture.allocate(MemoryType::Device, TINY)?;
        round_trip(&kernel, &queue, &host, &device)?;
        host_event.signal()?;
        queue.finish()?;
        verify(&host.read(), 1)?;
    }
    Ok(())
}

pub fn copy_behind_kernel(fixture: &Fixture) -> Result<()> {
    let kernel = fixture.kernel()?;
    for kind in [MemoryType::Host, MemoryType::Pageable] {
        let host = fixture.zeros(kind, TINY)?;
        let device = fixture.allocate(MemoryType::Device, TINY)?;
        let doing = format!("submitting small copies of {kind:?} memory");
        returns_while_running(fixture, &kernel, &doing, |slow| {
            let queue = fixture.queue(IN_ORDER)?;
            let running = queue.launch(slow, None)?;
            round_trip(&kernel, &queue, &host, &device)?;
            Ok((queue, running))
        })?;
    }
    Ok(())
}
