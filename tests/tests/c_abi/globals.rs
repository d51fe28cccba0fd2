//! Reading and writing device globals from the host.

use crate::prelude::*;

fn table(queue: Queue, program: Program) -> abi::Result<Vec<u32>> {
    let host = Ptr::zeroed(16);
    queue.run(ReadGlobal(host, Global(program, c"table", 0), 16))?;
    Ok(host.read(4))
}

#[test]
fn the_host_and_a_kernel_see_one_global() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, program) = (fixture.queue, fixture.build(&GLOBALS)?);
        assert_eq!(table(queue, program)?, [1, 2, 3, 4]);
        queue.post(WriteGlobal(
            Global(program, c"table", 4),
            Ptr::to(&[7u32, 8]),
            8,
        ))?;
        queue.post(program.kernel(c"scale_table")?.with(&[&10])?.over(4))?;
        assert_eq!(table(queue, program)?, [10, 70, 80, 40]);

        let (address, size) = program.global(harness.device, c"table")?;
        assert_eq!(
            (fixture.fetch::<u32>(address.plus(8), 2)?, size),
            (vec![80, 40], 16)
        );
        assert_eq!(table(queue, fixture.build(&GLOBALS)?)?, [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_global_holds_different_values_on_two_devices() {
    run(cpu().devices(2), |harness| {
        let first = harness.fixture()?;
        let queues = [
            first.queue,
            first.context.queue(harness.devices[1], NO_FLAGS)?,
        ];
        let program = first.context.program(GLOBALS.spirv())?;
        program.build(&harness.devices, c"")?;
        let kernel = program.kernel(c"scale_table")?;
        queues[1].post(WriteGlobal(
            Global(program, c"table", 0),
            Ptr::to(&[9u32]),
            4,
        ))?;
        queues[0].post(kernel.with(&[&2])?.over(4))?;
        queues[1].post(kernel.with(&[&3])?.over(4))?;
        assert_eq!(table(queues[0], program)?, [2, 4, 6, 8]);
        assert_eq!(table(queues[1], program)?, [27, 6, 9, 12]);
        Ok(())
    });
}

#[test]
fn an_unknown_name_or_a_range_past_the_end_is_an_error() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (program, host) = (fixture.build(&GLOBALS)?, Ptr::zeroed(32));
        for (name, offset, size) in [
            (c"absent", 0, 4),
            (c"table", 0, 17),
            (c"table", 16, 1),
            (c"table", usize::MAX, 2),
        ] {
            let global = Global(program, name, offset);
            refused(
                fixture.queue.run(ReadGlobal(host, global, size)),
                Code::InvalidValue,
            );
            refused(
                fixture.queue.run(WriteGlobal(global, host, size)),
                Code::InvalidValue,
            );
        }
        assert!(program.global(harness.device, c"absent").is_err());
        assert_eq!(table(fixture.queue, program)?, [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_copy_in_flight_retains_its_program() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (program, host) = (fixture.build(&GLOBALS)?, Ptr::zeroed(16));
        driver::pause();
        let copy = fixture
            .queue
            .submit(ReadGlobal(host, Global(program, c"table", 0), 16))?;
        program.release()?;
        assert_eq!(driver::live(Kind::Module), 1);
        driver::resume();
        copy.wait()?;
        assert_eq!(host.read::<u32>(4), [1, 2, 3, 4]);
        assert_eq!(driver::live(Kind::Module), 0);
        Ok(())
    });
}

#[test]
fn setting_up_a_global_as_the_runtime_does_ends_with_the_work_before_it() {
    run_on(Abi::PI, null(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, program) = (fixture.queue, fixture.build(&GLOBALS)?);
        let storage = fixture.allocate(Usm::Device, 64)?;
        let write = move |value: usize| {
            WriteGlobal(Global(program, c"table", 0), Ptr::to(&[value as u64]), 8)
        };
        driver::pause();
        let zeroed = queue.submit(Memset(storage, 0, 64))?;
        queue.post(write(storage.address() + 1))?;

        let setter = blocked(move || queue.post(write(storage.address())));
        driver::resume();
        setter.join().unwrap()?;
        assert!(zeroed.is_complete()? && queue.is_empty()?);
        Ok(())
    });
}

#[test]
fn writing_a_device_pointer_to_a_global_does_not_wait() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, program) = (fixture.queue, fixture.build(&GLOBALS)?);
        let block = fixture.allocate(Usm::Device, 4)?;
        let (global, value) = (Global(program, c"address", 0), Ptr::to(&[block.address()]));
        driver::pause();
        let writer = std::thread::spawn(move || queue.post(WriteGlobal(global, value, 8)));
        eventually("the call returns", || writer.is_finished());
        driver::resume();
        queue.post(program.kernel(c"write_through")?.with(&[&9])?.over(1))?;
        assert_eq!(fixture.fetch::<u32>(block, 1)?, [9]);
        Ok(())
    });
}
