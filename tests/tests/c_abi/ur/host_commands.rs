//! Host tasks, and native commands in a queue.

use super::prelude::*;

#[test]
fn a_host_task_runs_between_the_commands_around_it() {
    run_on(LATEST, cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, value) = (fixture.queue, fixture.allocate(Usm::Host, 4)?);
        let kernel = fixture.kernel(c"fold")?;
        value.write(&[0u32]);
        driver::pause();
        queue.post(kernel.with(&[&value, &1])?.over(1))?;
        queue.host_task(&[], move || {
            value.write(&[folded(value.read::<u32>(1)[0], [2])])
        })?;
        queue.post(kernel.with(&[&value, &3])?.over(1))?;
        driver::resume();
        queue.finish()?;
        assert_eq!(value.read::<u32>(1), [folded(0, [1, 2, 3])]);
        Ok(())
    });
}

#[test]
fn a_native_command_runs_after_its_wait_list_and_before_its_event() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let (pair, gate) = (fixture.shared(&[0u32; 2])?, fixture.context.host_event()?);
            let list = queue.native()?.1;
            let append = move || ze::append_copy(list, pair.plus(4), pair, 4);
            let done = queue.native_command(&[gate], &[], append)?;
            let waiter = blocked(move || done.wait());
            pair.write(&[9u32]);
            gate.complete()?;
            waiter.join().unwrap()?;
            assert_eq!(pair.read::<u32>(2), [9, 9]);
        }
        Ok(())
    });
}
