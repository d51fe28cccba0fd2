//! The adapter object: its count, its last error and its logger.

use std::sync::mpsc;

use super::prelude::*;

fn make_a_mistake() {
    refused(Kernel::from_bits(8).retain(), Code::InvalidKernel);
}

#[test]
fn only_the_last_release_of_the_adapter_tears_down() {
    run_on(Abi::UR, null(), |harness| {
        let fixture = harness.fixture()?;
        fixture.context.free(fixture.allocate(Usm::Device, 64)?)?;
        let second = Adapter::get()?;
        assert_eq!((second, second.references()?), (adapter(), 2));
        second.release()?;
        assert_eq!(driver::live(Kind::Memory), 1, "the pool keeps its memory");

        abi::tear_down()?;
        assert_eq!(driver::live(Kind::Memory), 0);
        assert!(adapter().release_unheld().is_err());
        abi::initialise()?;
        assert_eq!(adapter().references()?, 1);
        Ok(())
    });
}

#[test]
fn a_logger_hears_of_an_error_until_its_level_is_raised() {
    all_silent(run_on(Abi::UR, null(), |_| {
        let (sender, heard) = mpsc::channel();
        adapter().log_to(UR_LOGGER_LEVEL_DEBUG, move |level, text| {
            _ = sender.send((level, text))
        })?;
        make_a_mistake();
        let lines = Vec::from_iter(heard.try_iter());
        assert!(
            lines
                .iter()
                .any(|(_, text)| text.contains("urKernelRetain")),
            "{lines:?}"
        );

        adapter().log_from(UR_LOGGER_LEVEL_QUIET)?;
        heard.try_iter().for_each(drop);
        make_a_mistake();
        assert_eq!(Vec::from_iter(heard.try_iter()), []);
        Ok(())
    }));
}

#[test]
fn a_logger_for_warnings_gets_one_by_the_end_of_the_next_call() {
    run_on(Abi::UR, null(), |harness| {
        let fixture = harness.fixture()?;
        let (sender, heard) = mpsc::channel();
        adapter().log_to(UR_LOGGER_LEVEL_WARN, move |_, text| _ = sender.send(text))?;
        // A free queries each native list, and only warns if that fails.
        fixture.queue.native()?;
        let block = fixture.allocate(Usm::Device, 64)?;
        let unknown = level_zero_sys::ZE_RESULT_ERROR_UNKNOWN;
        driver::fail_next("zeCommandListHostSynchronize", unknown);
        fixture.context.free(block)?;
        adapter().references()?;
        let text = heard.try_recv().unwrap();
        assert!(text.contains("zeCommandListHostSynchronize"), "{text}");
        Ok(())
    });
}

#[test]
fn a_later_logger_replaces_the_earlier_one() {
    run_on(Abi::UR, null(), |_| {
        let (sender, heard) = mpsc::channel();
        for name in ["first", "second"] {
            let sender = sender.clone();
            adapter().log_to(UR_LOGGER_LEVEL_DEBUG, move |_, _| _ = sender.send(name))?;
            heard.try_iter().for_each(drop);
            make_a_mistake();
            let mut calls = Vec::from_iter(heard.try_iter());
            calls.dedup();
            assert_eq!(calls, [name]);
        }
        Ok(())
    });
}

#[test]
fn a_logger_does_not_hear_its_own_calls() {
    run_on(Abi::UR, null(), |_| {
        let (sender, heard) = mpsc::channel();
        adapter().log_to(UR_LOGGER_LEVEL_DEBUG, move |_, text| {
            make_a_mistake();
            _ = sender.send(text)
        })?;
        heard.try_iter().for_each(drop);
        make_a_mistake();
        // Two messages: the error's text, and the trace of the call.
        assert_eq!(heard.try_iter().count(), 2);
        Ok(())
    });
}

#[test]
fn a_logger_may_use_the_queue_whose_call_it_hears_of() {
    run_on(Abi::UR, null(), |harness| {
        let queue = harness.fixture()?.queue;
        let (sender, heard) = mpsc::channel();
        adapter().log_to(UR_LOGGER_LEVEL_DEBUG, move |_, text| {
            if text.contains("zeCommandListAppend") {
                _ = sender.send(queue.flush().is_ok());
            }
        })?;
        let submitter = std::thread::spawn(move || queue.submit(Barrier).is_ok());
        eventually("the call returns", || submitter.is_finished());
        assert_eq!(heard.try_recv(), Ok(true));
        Ok(adapter().log_from(UR_LOGGER_LEVEL_QUIET)?)
    });
}
