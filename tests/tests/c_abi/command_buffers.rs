//! Command buffers, which serve SYCL graphs.

use crate::buffers::rects;
use crate::prelude::*;

fn setups(driver: Setup) -> Vec<Setup> {
    [
        driver.clone().on_each_path(),
        vec![driver.withhold("append-lists")],
    ]
    .concat()
}

/// A finalised command buffer in which each command follows the one before.
fn chain(fixture: &Fixture, commands: &[Command]) -> abi::Result<Graph> {
    let graph = fixture.context.graph(fixture.device)?;
    let mut last = Vec::new();
    for &command in commands {
        last = vec![graph.record(&last, command)?];
    }
    graph.finalise()?;
    Ok(graph)
}

#[test]
fn usm_commands_and_kernels_run_at_each_replay_and_not_before() {
    run(setups(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let (input, scratch) = (
            fixture.shared(&[0u32; 6])?,
            fixture.allocate(Usm::Device, 24)?,
        );
        let (out, kernel) = (fixture.shared(&[0u32; 6])?, fixture.kernel(c"add")?);
        let graph = chain(
            &fixture,
            &[
                Advise(input, 24, USM_ADVICE_FLAG_SET_READ_MOSTLY),
                Prefetch(input, 24),
                FillUsm(scratch, bytemuck::cast_slice(&[1u32, 2, 3]), 24),
                kernel.with(&[&scratch, &scratch, &input])?.over(6),
                Memcpy(out, scratch, 24),
            ],
        )?;
        fixture.queue.finish()?;
        assert_eq!(out.read::<u32>(6), [0; 6]);

        for (base, queue) in [(10, fixture.queue), (20, fixture.out_of_order()?)] {
            input.write(&[base; 6]);
            queue.submit(EnqueueCommandBuffer(graph))?.wait()?;
            assert_eq!(out.read::<u32>(6), ramp(3, 1, base + 1).repeat(2));
        }
        Ok(())
    });
}

#[test]
fn buffer_commands_are_recorded() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let [a, b, c] = [(); 3].map(|()| fixture.buffer(&[0u8; 1024]).unwrap());
        let (source, [first, second, third]) = (noise(1024), rects());
        let (host, whole, part) = (Ptr::to(&source), Ptr::zeroed(1024), Ptr::zeroed(1024));
        let graph = chain(
            &fixture,
            &[
                Write(a.at(0), host, 1024),
                Fill(b.at(6), &[1, 2, 3], 900),
                CopyRect(b, a, first),
                CopyBuffer(c.at(8), b.at(0), 1000),
                WriteRect(c, host, second),
                Read(whole, c.at(0), 1024),
                ReadRect(part, c, third),
            ],
        )?;
        fixture.queue.run(EnqueueCommandBuffer(graph))?;

        let [mut b, mut c, mut read] = [[0u8; 1024]; 3];
        b[6..906].copy_from_slice(&[1, 2, 3].repeat(300));
        first.apply(&mut b, &source);
        c[8..1008].copy_from_slice(&b[..1000]);
        second.apply(&mut c, &source);
        third.apply(&mut read, &c);
        assert_eq!(whole.read::<u8>(1024), c);
        assert_eq!(part.read::<u8>(1024), read);
        Ok(())
    });
}

#[test]
fn each_recorded_launch_keeps_its_own_arguments_and_its_dependencies() {
    run(setups(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let program = fixture.build(&BASIC)?;
        let (fold, add) = (program.kernel(c"fold")?, program.kernel(c"add")?);
        let values = fixture.shared(&[1u32, 2, 0, 7])?;
        let [left, right, sum, other] = [0, 4, 8, 12].map(|offset| values.plus(offset));
        fold.with(&[&other, &1])?;
        fixture.queue.run(fold.over(1))?;

        let graph = fixture.context.graph(harness.device)?;
        let branches = [
            graph.record(&[], fold.with(&[&left, &3])?.over(1))?,
            graph.record(&[], fold.with(&[&right, &4])?.over(1))?,
        ];
        graph.record(&branches, add.with(&[&sum, &left, &right])?.over(1))?;
        graph.finalise()?;
        // Recording set the kernel's arguments in the driver, so this launch must send them again.
        fixture.queue.post(fold.with(&[&other, &1])?.over(1))?;
        fixture.queue.run(EnqueueCommandBuffer(graph))?;
        assert_eq!(values.read::<u32>(4), [34, 66, 100, folded(7, [1, 1])]);
        Ok(())
    });
}

#[test]
fn replays_in_flight_keep_their_place_among_other_commands() {
    run(setups(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        let graph = chain(&fixture, &[kernel.with(&[&value, &2])?.over(1)])?;
        kernel.set(1, 3)?;
        let user_event = fixture.context.host_event()?;
        let first = fixture
            .out_of_order()?
            .submit_after(&[user_event], EnqueueCommandBuffer(graph))?;
        fixture.queue.post_after(&[first], kernel.over(1))?;
        for _ in 0..5 {
            fixture.queue.post(EnqueueCommandBuffer(graph))?;
            fixture.queue.post(EnqueueCommandBuffer(graph))?;
            fixture.queue.post(kernel.over(1))?;
        }
        assert!(!first.is_complete()? && !fixture.queue.is_empty()?);
        fixture.queue.post(Marker)?;
        user_event.complete()?;
        fixture.queue.finish()?;
        let digits = [vec![2, 3], [2, 2, 3].repeat(5)].concat();
        assert_eq!(value.read::<u32>(1), [folded(1, digits)]);
        Ok(())
    });
}

#[test]
fn a_command_buffer_retains_what_it_records_and_a_replay_retains_it() {
    run(setups(cpu().unpooled()), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, buffer) = (fixture.kernel(c"fold")?, fixture.buffer(&[1u32; 4])?);
        let (launch, host) = (kernel.with(&[&buffer, &2])?.over(4), Ptr::zeroed(16));
        let graph = chain(&fixture, &[launch, Read(host, buffer.at(0), 16)])?;
        kernel.release()?;
        buffer.release()?;
        graph.retain()?;
        graph.release()?;
        fixture.queue.run(EnqueueCommandBuffer(graph))?;

        driver::pause();
        let replay = fixture.queue.submit(EnqueueCommandBuffer(graph))?;
        graph.release()?;
        assert_eq!(driver::live(Kind::Kernel), 1);
        driver::resume();
        replay.wait()?;
        assert_eq!(host.read::<u32>(4), [folded(1, [2, 2]); 4]);
        assert_eq!(driver::live(Kind::Module), 0);
        eventually("the buffer is freed", || driver::live(Kind::Memory) == 0);
        Ok(())
    });
}

#[test]
fn a_replay_finds_a_buffer_that_another_device_wrote() {
    run(cpu().devices(2).and_without("peer-access"), |harness| {
        let fixture = harness.fixture()?;
        let other = Fixture::on(fixture.context, harness.devices[1])?;
        let buffer = fixture.buffer(&[0u32; 4])?;
        let graph = chain(
            &fixture,
            &[fixture.kernel(c"fold")?.with(&[&buffer, &2])?.over(4)],
        )?;
        for value in [1u32, 5] {
            other
                .queue
                .run(Write(buffer.at(0), Ptr::to(&[value; 4]), 16))?;
            fixture.queue.run(EnqueueCommandBuffer(graph))?;
            assert_eq!(other.contents::<u32>(buffer, 4)?, [folded(value, [2]); 4]);
        }
        assert!(other.queue.post(EnqueueCommandBuffer(graph)).is_err());
        Ok(())
    });
}

#[test]
fn recording_and_replaying_out_of_turn_are_refused() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (graph, launch) = (
            fixture.context.graph(harness.device)?,
            fixture.kernel(c"nothing")?.over(1),
        );
        refused(
            fixture.queue.post(EnqueueCommandBuffer(graph)),
            Code::InvalidOperation,
        );
        refused(graph.record(&[12345], launch), Code::InvalidSyncPoint);
        graph.finalise()?;
        refused(graph.record(&[], launch), Code::InvalidOperation);
        // An empty one is still a command buffer.
        Ok(fixture.queue.submit(EnqueueCommandBuffer(graph))?.wait()?)
    });
}
