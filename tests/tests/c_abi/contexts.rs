//! Queries of a context, and its deleter callback.

use std::sync::mpsc;

use crate::prelude::*;

#[test]
fn a_context_knows_its_devices() {
    run(null().devices(3), |rig| {
        let chosen = [rig.devices[2], rig.devices[0]];
        let context = Context::new(&chosen)?;
        assert_eq!(context.info(CONTEXT_INFO_DEVICES).list::<Device>()?, chosen);
        assert_eq!(context.info(CONTEXT_INFO_NUM_DEVICES).get::<u32>()?, 2);

        let outsider = rig.devices[1];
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
    run(null(), |rig| {
        let stage = rig.stage()?;
        let (sender, receiver) = mpsc::channel();
        // A deleter cleans up what lives in the context, so that must still exist.
        (stage.context)
            .on_destruction(move || sender.send(driver::live(Kind::Context)).unwrap())?;
        stage.context.release()?;
        assert!(receiver.try_recv().is_err());
        stage.queue.release()?;
        assert_eq!(Vec::from_iter(receiver.try_iter()), [1]);
        Ok(())
    });
}
