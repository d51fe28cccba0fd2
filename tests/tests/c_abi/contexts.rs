//! Queries of a context, and its deleter callback.

use std::sync::mpsc;

use crate::prelude::*;

#[test]
fn a_context_knows_its_devices() {
    run(null().devices(3), |harness| {
        let chosen = [harness.devices[2], harness.devices[0]];
        let context = Context::new(&chosen)?;
        assert_eq!(context.info(CONTEXT_INFO_DEVICES).list::<Device>()?, chosen);
        assert_eq!(context.info(CONTEXT_INFO_NUM_DEVICES).get::<u32>()?, 2);

        let outsider = harness.devices[1];
        refused(context.queue(outsider, NO_FLAGS), Code::InvalidDevice);
        refused(
            context.allocate(Usm::Device, outsider, 8, 0),
            Code::InvalidDevice,
        );
        refused(Context::new(&[]), Code::InvalidValue);
        Ok(())
    });
}

#[test]
fn a_deleter_runs_once_when_the_context_is_destroyed() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (sender, receiver) = mpsc::channel();
        // A deleter cleans up what lives in the context, so that must still exist.
        (fixture.context)
            .on_destruction(move || sender.send(driver::live(Kind::Context)).unwrap())?;
        fixture.context.release()?;
        assert!(receiver.try_recv().is_err());
        fixture.queue.release()?;
        assert_eq!(Vec::from_iter(receiver.try_iter()), [1]);
        Ok(())
    });
}
