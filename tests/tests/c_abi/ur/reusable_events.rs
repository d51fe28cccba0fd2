//! Events that are created once and signalled many times.

use super::prelude::*;

const PLAIN: ur_exp_event_flag_t = ur_exp_event_flag_t(0);

#[test]
fn a_wait_is_for_the_signal_before_it_and_not_for_a_later_one() {
    run_on(LATEST, null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (context, other) = (fixture.context, fixture.in_order()?);
        let event = context.reusable_event(harness.device, PLAIN)?;
        assert!(event.is_complete()?);

        let [first, second] = [context.host_event()?, context.host_event()?];
        fixture.queue.signal(&[first], event)?;
        let dependent = other.submit_after(&[event], Marker)?;
        fixture.queue.signal(&[second], event)?;
        assert!(!dependent.is_complete()?);
        first.complete()?;
        dependent.wait()?;
        assert!(!event.is_complete()?);
        second.complete()?;
        Ok(event.wait()?)
    });
}

#[test]
fn a_profiled_one_has_the_time_of_its_latest_signal_on_a_queue_without_profiling() {
    run_on(LATEST, cpu(), |harness| {
        let Fixture {
            context,
            queue,
            device,
        } = harness.fixture()?;
        let event = context.reusable_event(device, UR_EXP_EVENT_FLAG_ENABLE_PROFILING)?;
        let time = || -> abi::Result<u64> {
            queue.signal(&[], event)?;
            event.wait()?;
            Ok(event.span()?.1)
        };
        let earlier = time()?;
        std::thread::sleep(std::time::Duration::from_millis(2));
        assert!(time()? >= earlier + 1_000_000);
        Ok(())
    });
}

#[test]
fn an_ipc_event_is_advertised_only_if_the_driver_creates_one() {
    let setups = null().profile("bmg").with_sharing().into_iter();
    run_on(LATEST, setups.chain(null().profile("bmg")), |harness| {
        let context = harness.fixture()?.context;
        let is_advertised = harness
            .device
            .info(UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP)
            .get::<u8>()?
            != 0;
        assert_eq!(
            is_advertised,
            harness.setup.get("ZE_ENABLE_ALT_DRIVERS").is_some()
        );
        let created = context.reusable_event(harness.device, UR_EXP_EVENT_FLAG_IPC_EXP);
        assert_eq!(created.is_ok(), is_advertised);
        Ok(())
    });
}

#[test]
fn an_opened_ipc_event_follows_the_signal_of_its_creator() {
    run_on(LATEST, null().with_sharing(), |harness| {
        let fixture = harness.fixture()?;
        let event = (fixture.context).reusable_event(harness.device, UR_EXP_EVENT_FLAG_IPC_EXP)?;
        let handle = fixture.share_event(event)?;
        refused(fixture.open_event(&handle[1..]), Code::InvalidValue);
        let opened = fixture.open_event(&handle)?;
        driver::pause();
        fixture.queue.post(fixture.kernel(c"nothing")?.over(1))?;
        fixture.queue.signal(&[], event)?;
        assert!(!opened.is_complete()?);
        let dependent = fixture.in_order()?.submit_after(&[opened], Marker)?;
        driver::resume();
        dependent.wait()?;
        assert!(opened.is_complete()?);
        Ok(())
    });
}
