//! Contexts.

use std::sync::mpsc;

use crate::prelude::*;

#[test]
fn a_context_knows_its_devices() {
    run(null().devices(3), |rig| {
        let chosen = [rig.devices[2], rig.devices[0]];
        let context = Context::new(&chosen)?;
        assert_eq!(
            context.info(PI_CONTEXT_INFO_DEVICES).list::<Device>()?,
            chosen
        );
        assert_eq!(context.info(PI_CONTEXT_INFO_NUM_DEVICES).get::<u32>()?, 2);

        let outsider = rig.devices[1];
        refused(context.queue(outsider, 0), PI_ERROR_INVALID_DEVICE);
        refused(
            context.allocate(Usm::Device, outsider, 8, 0),
            PI_ERROR_INVALID_DEVICE,
        );
        refused(Context::new(&[]), PI_ERROR_INVALID_VALUE);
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
