//! An object that is exported as a native handle and imported again keeps its properties.

use super::prelude::*;

#[test]
fn our_own_events_kernels_and_samplers_are_known_again() {
    run_on(Abi::UR, cpu(), |harness| {
        let Fixture { context, queue, .. } = harness.fixture()?;
        let event = queue.submit(Marker)?;
        let again = context.import_event(event.native()?, Ownership::Borrowed)?;
        assert_eq!(again.info(EVENT_INFO_COMMAND_QUEUE).get::<Queue>()?, queue);

        let program = Fixture::on(context, harness.device)?.build(&BASIC)?;
        let native = program.kernel(c"nothing")?.native()?;
        let again = context.import_kernel(native, Program::from_bits(0), Ownership::Borrowed)?;
        assert_eq!(again.info(KERNEL_INFO_PROGRAM).get::<Program>()?, program);

        let again = context.import_sampler(context.edge_sampler()?.native()?)?;
        let mode = again.info(SAMPLER_INFO_ADDRESSING_MODE).get::<u32>()?;
        assert_eq!(mode, UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE.0);
        Ok(())
    });
}
