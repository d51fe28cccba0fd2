//! Checks that results arrive complete, however the program orders and waits for its commands.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use anyhow::{Result, bail, ensure};

use crate::self_test::fixture::{Fixture, IN_ORDER, OUT_OF_ORDER, Skipped, poll, step, verify};
use crate::self_test::plugin::{Context, Event, MemoryType, Queue};

/// Few enough elements to stay in any device's cache, so that a missing flush gives stale data.
const SMALL: usize = 1 << 10;
/// Elements enough for a copy to go to the copy engine.
const LARGE: usize = 1 << 20;

pub fn copy_after_kernel(fixture: &Fixture) -> Result<()> {
    let kernel = fixture.kernel()?;
    for (order, flags) in [("in-order", IN_ORDER), ("out-of-order", OUT_OF_ORDER)] {
        for kind in [MemoryType::Host, MemoryType::Pageable] {
            step(format_args!(
                "copying to {kind:?} memory on an {order} queue"
            ));
            let queue = fixture.queue(flags)?;
            let data = fixture.zeros(MemoryType::Device, LARGE)?;
            let copy = fixture.allocate(kind, LARGE)?;
            for round in 1..=3 {
                let launch = queue.launch(kernel.over(data.all()), None)?;
                let after = (flags == OUT_OF_ORDER).then_some(&launch);
                queue.copy(copy.all(), data.all(), after)?.wait()?;
                verify(&copy.read(), round)?;
            }
        }
    }
    Ok(())
}

/// The host reads what a kernel wrote, as soon as `synchronise` returns.
fn read_after(fixture: &Fixture, synchronise: fn(&Queue, &Event) -> Result<()>) -> Result<()> {
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    for kind in [MemoryType::Host, MemoryType::Shared] {
        step(format_args!("reading {kind:?} memory"));
        let data = fixture.zeros(kind, SMALL)?;
        for round in 1..=20 {
            synchronise(&queue, &queue.launch(kernel.over(data.all()), None)?)?;
            verify(&data.read(), round)?;
        }
    }
    Ok(())
}

pub fn read_after_poll(fixture: &Fixture) -> Result<()> {
    read_after(fixture, |_, launch| poll(|| launch.is_complete()))
}

pub fn finish_after_poll(fixture: &Fixture) -> Result<()> {
    read_after(fixture, |queue, _| {
        poll(|| queue.is_empty())?;
        queue.finish()
    })
}

/// Alternates runs of a command buffer with plain launches on the same data, so that the result
/// shows if either kind was lost.
pub fn command_buffer(fixture: &Fixture) -> Result<()> {
    const RUNS: u64 = 16;
    let (kernel, queue) = (fixture.kernel()?, fixture.queue(IN_ORDER)?);
    let data = fixture.zeros(MemoryType::Device, LARGE)?;
    let launch = kernel.over(data.all());
    let buffer = fixture.context.record(fixture.device, launch)?;
    step("enqueueing a command buffer again before it has run");
    for run in 0..RUNS {
        queue.enqueue(&buffer)?;
        if run % 2 == 0 {
            queue.launch(launch, None)?;
        }
    }
    queue.finish()?;
    verify(&fixture.fetch(data.all())?, RUNS + RUNS / 2)
}

/// A driver's event may write into its command list after the list was destroyed. This fills the
/// freed heap memory with blocks of many sizes, and checks that they stay unchanged.
pub fn released_queues(fixture: &Fixture) -> Result<()> {
    const QUEUES: u64 = 64;
    const FILLER: u8 = 0xa5;
    let kernel = fixture.kernel()?;
    let data = fixture.zeros(MemoryType::Device, SMALL)?;
    step("releasing queues");
    let (mut queues, mut events) = (Vec::new(), Vec::new());
    for index in 0..QUEUES {
        let queue = fixture.queue(IN_ORDER)?;
        if index % 4 == 0 {
            queue.export()?;
        }
        for _ in 0..2 {
            events.push(queue.launch(kernel.over(data.all()), None)?);
        }
        queue.finish()?;
        queues.push(queue);
    }
    drop(queues);
    let blocks = Vec::from_iter((1..=1024).map(|size| vec![FILLER; size * 16]));

    step("using the events of released queues");
    let queue = fixture.queue(IN_ORDER)?;
    for event in events {
        ensure!(
            event.is_complete()?,
            "an event of a finished queue is pending"
        );
        event.wait()?;
        queue.launch(kernel.over(data.all()), Some(&event))?;
    }
    queue.finish()?;
    let blocks = std::hint::black_box(blocks);
    ensure!(
        blocks.iter().flatten().all(|byte| *byte == FILLER),
        "the program's heap was overwritten"
    );
    verify(&fixture.fetch(data.all())?, 4 * QUEUES)
}

/// Once a queue's native handle is taken, finishing it waits for the driver's list itself.
pub fn exported_queue(fixture: &Fixture) -> Result<()> {
    const FILLS: u64 = 2000;
    fixture.need_commands_to_run()?;
    let queue = fixture.queue(IN_ORDER)?;
    let data = fixture.allocate(MemoryType::Device, SMALL)?;
    // Eight different bytes, so that the driver cannot reduce the pattern to a single byte.
    let pattern = |index| 0x0102_0304_0506_0000 + index;
    queue.export()?;
    step("filling while another thread finishes the queue");
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let finisher = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                queue.finish()?;
                thread::yield_now();
            }
            queue.finish()
        });
        let filled = (1..=FILLS).try_for_each(|it| queue.fill(data.all(), pattern(it)).map(drop));
        is_done.store(true, Relaxed);
        finisher.join().expect("it does not panic").and(filled)
    })?;
    queue.finish()?;
    let values = fixture.fetch(data.all())?;
    ensure!(
        values.iter().all(|value| *value == pattern(FILLS)),
        "the memory does not hold the last fill's pattern"
    );
    Ok(())
}

/// Data goes to each peer and back, and each command waits for an event of the other device.
pub fn several_devices(fixture: &Fixture) -> Result<()> {
    fixture.need_commands_to_run()?;
    if fixture.peers.is_empty() {
        bail!(Skipped("the driver has one device"));
    }
    for (index, &peer) in fixture.peers.iter().enumerate() {
        step(format_args!("working with peer {index}"));
        let device = fixture.device;
        let context = Context::new(&[device, peer])?;
        let kernel = context.test_kernel()?;
        let (queue, peer_queue) = (
            context.queue(device, IN_ORDER)?,
            context.queue(peer, IN_ORDER)?,
        );
        let data = context.allocate(device, MemoryType::Device, LARGE)?;
        let peer_data = context.allocate(peer, MemoryType::Device, LARGE)?;
        let copy = context.allocate(device, MemoryType::Host, LARGE)?;

        queue.fill(data.all(), 0)?;
        let first = queue.launch(kernel.over(data.all()), None)?;
        peer_queue.copy(peer_data.all(), data.all(), Some(&first))?;
        let second = peer_queue.launch(kernel.over(peer_data.all()), None)?;
        queue.copy(data.all(), peer_data.all(), Some(&second))?;
        queue.launch(kernel.over(data.all()), None)?;
        queue.copy(copy.all(), data.all(), None)?.wait()?;
        verify(&copy.read(), 3)?;
    }
    Ok(())
}
