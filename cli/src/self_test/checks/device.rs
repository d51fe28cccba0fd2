//! Checks that what the plugin says of a device agrees with what the device does.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use pi_sys::*;

use crate::self_test::fixture::{Fixture, IN_ORDER, Skipped, step, verify, verify_from};
use crate::self_test::identity::ip_version;
use crate::self_test::plugin::{CallError, Launch, MemoryType};

const ELEMENT: u64 = size_of::<u64>() as u64;

fn has_code(error: &Error, code: pi_result) -> bool {
    (error.downcast_ref::<CallError>()).is_some_and(|error| error.code == code)
}

/// SYCL's persistent cache tells GPUs apart by the device version, and libraries choose code by the
/// backend version.
pub fn versions(fixture: &Fixture) -> Result<()> {
    let device = fixture.device;
    let ip = device.number(PI_EXT_ONEAPI_DEVICE_INFO_IP_VERSION)? as u32;
    if ip == 0 {
        bail!(Skipped("the device has no IP version"));
    }
    let (version, ip) = (device.text(PI_DEVICE_INFO_VERSION)?, ip_version(ip));
    ensure!(
        version == ip,
        "the device version is {version}, but the IP version {ip}"
    );
    let backend = device.text(PI_DEVICE_INFO_BACKEND_VERSION)?;
    let driver = device.text(PI_DEVICE_INFO_DRIVER_VERSION)?;
    ensure!(
        backend == driver,
        "the backend version is {backend}, but the driver version {driver}"
    );
    Ok(())
}

pub fn free_memory(fixture: &Fixture) -> Result<()> {
    let device = fixture.device;
    let is_integrated = device.number(PI_DEVICE_INFO_HOST_UNIFIED_MEMORY)? != 0;
    let free = match device.number(PI_EXT_INTEL_DEVICE_INFO_FREE_MEMORY) {
        Err(_) if is_integrated => bail!(Skipped("the device has no memory of its own")),
        free => free?,
    };
    // The driver reserves part of the memory. That part is missing from the total, but may be
    // counted as free.
    let total = device.number(PI_DEVICE_INFO_GLOBAL_MEM_SIZE)?;
    ensure!(
        free > 0 && (is_integrated || free <= total + total / 4),
        "{free} bytes are free, of {total}"
    );
    Ok(())
}

pub fn allocation(fixture: &Fixture) -> Result<()> {
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    for kind in [MemoryType::Device, MemoryType::Shared, MemoryType::Host] {
        for count in [1, 1000, 100_000, 4_000_000] {
            step(format_args!(
                "using {count} elements of new {kind:?} memory"
            ));
            let data = fixture.allocate(kind, count)?;
            queue.fill(data.all(), 0)?;
            queue.launch(kernel.over(data.all()), None)?.wait()?;
            verify(&fixture.fetch(data.all())?, 1)?;
        }
    }
    Ok(())
}

/// A kernel must reach the end of any allocation that is granted. Some products address buffers
/// with 32 bits, so a little over 4 GiB is enough to show it.
pub fn largest_allocation(fixture: &Fixture) -> Result<()> {
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    let largest = fixture.device.number(PI_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)?;
    let total = fixture.device.number(PI_DEVICE_INFO_GLOBAL_MEM_SIZE)?;
    ensure!(
        (1..=total).contains(&largest),
        "the largest allocation is {largest} bytes, of {total}"
    );
    let allocate = |size: u64| fixture.allocate(MemoryType::Device, (size / ELEMENT) as usize);
    let wanted = (total / 2).min((4 << 30) + (1 << 20));
    step("using the end of a large allocation");
    // The driver may grant more than the maximum that it reports. That allocation must then work
    // too.
    let data = match allocate(wanted).or_else(|_| allocate(wanted.min(largest))) {
        Err(error) if has_code(&error, PI_ERROR_OUT_OF_RESOURCES) => {
            bail!(Skipped("too little memory is free"))
        }
        data => data?,
    };
    let end = data.last(1024);
    queue.fill(end, 0)?;
    queue.launch(kernel.over(end), None)?.wait()?;
    verify_from(end.first, &fixture.fetch(end)?, 1)
}

/// The SYCL runtime divides by zero if a launch over a range fails with `PI_ERROR_INVALID_VALUE`.
pub fn refused_launch(fixture: &Fixture) -> Result<()> {
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    let data = fixture.zeros(MemoryType::Device, 1 << 16)?;
    let plain = kernel.over(data.all());
    let in_groups_of = |size, cooperative| {
        let launch = Launch {
            group_size: Some(size),
            cooperative,
            ..plain
        };
        match queue.launch(launch, None) {
            Err(error) if has_code(&error, PI_ERROR_INVALID_VALUE) => Err(error),
            launched => Ok(launched.is_ok()),
        }
    };
    step("launching groups that are too large");
    ensure!(!in_groups_of(1 << 16, false)?, "the launch was accepted");
    // A driver may accept it, since this kernel has no barrier across its groups.
    step("launching more cooperative groups than fit");
    let was_accepted = in_groups_of(1, true)?;
    step("launching after a refusal");
    queue.launch(plain, None)?.wait()?;
    verify(&fixture.fetch(data.all())?, 1 + u64::from(was_accepted))
}

pub fn profiling_times(fixture: &Fixture) -> Result<()> {
    /// How far the device's clock may be from the host's.
    const TOLERANCE: u64 = 2_000_000;
    const DURATION: Duration = Duration::from_millis(100);
    let kernel = fixture.kernel()?;
    let data = fixture.zeros(MemoryType::Device, 1)?;
    let copy = fixture.allocate(MemoryType::Host, 1)?;
    let slow = fixture.slow_launch(&kernel, &data, DURATION)?;
    let queue = fixture.queue(PI_QUEUE_FLAG_PROFILING_ENABLE)?;
    step("reading the times of a long kernel, a short one and a copy");
    let start = Instant::now();
    let events = [
        queue.launch(slow, None)?,
        queue.launch(kernel.over(data.all()), None)?,
        queue.copy(copy.all(), data.all(), None)?,
    ];
    queue.finish()?;
    let on_host = start.elapsed().as_nanos() as u64;

    let times = [events[0].times()?, events[1].times()?, events[2].times()?];
    let mut previous_end = 0;
    for [submitted, started, ended] in times {
        ensure!(
            [submitted, started, ended].is_sorted() && previous_end <= started + TOLERANCE,
            "the times of submission, start and end are out of order: {times:?}"
        );
        previous_end = ended;
    }
    let (all, long) = (previous_end - times[0][0], times[0][2] - times[0][1]);
    ensure!(
        all <= on_host + on_host / 20 + TOLERANCE,
        "the commands took {all} ns by their times, but {on_host} ns on the host"
    );
    ensure!(
        Duration::from_nanos(long) >= DURATION / 10,
        "a kernel of about {DURATION:?} took {long} ns by its times"
    );
    Ok(())
}
