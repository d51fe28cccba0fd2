//! Sizes and counts past the stated limits are refused. The large inputs here are never touched.

use crate::prelude::*;

const VALUE_BYTES: usize = 1 << 24;
const REFUSAL: Code = Code::InvalidValue;

#[test]
fn a_program_or_binary_over_2_gib_is_refused() {
    run(null(), |harness| {
        let (context, bytes) = (harness.fixture()?.context, vec![0u8; (1 << 31) + 4]);
        refused(context.program(&bytes), REFUSAL);
        refused(context.program_from_binary(harness.device, &bytes), REFUSAL);
        Ok(())
    });
}

#[test]
fn a_value_may_have_16_mib_and_no_more() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, program) = (
            fixture.kernel(c"fold")?,
            fixture.context.program(BASIC.spirv())?,
        );
        let (buffer, bytes) = (
            fixture.context.buffer(2 * VALUE_BYTES)?,
            vec![0u8; VALUE_BYTES + 1],
        );
        let uses = |value: &[u8]| {
            let mut results = vec![fixture.queue.run(Fill(buffer.at(0), value, value.len()))];
            // UR takes a constant only in its declared size, and 2026.2 an argument only at a launch.
            let abi = harness.setup.abi;
            results.extend((abi == Abi::Pi).then(|| program.specialise_bytes(1, value)));
            results.extend((abi != Abi::Ur2026_2).then(|| kernel.set(1, value)));
            results
        };
        uses(&bytes)
            .into_iter()
            .for_each(|result| refused(result, REFUSAL));
        uses(&bytes[1..])
            .into_iter()
            .try_for_each(|result| result)?;
        Ok(())
    });
}

#[test]
fn an_overlong_list_is_refused_before_its_items_are_looked_at() {
    run(null(), |harness| {
        let (fixture, zeros) = (harness.fixture()?, vec![0usize; (1 << 24) + 1]);
        refused(Event::wait_all(bytemuck::cast_slice(&zeros)), REFUSAL);
        let marker = fixture
            .queue
            .post_after(bytemuck::cast_slice(&zeros), Marker);
        refused(marker, Code::InvalidWaitList);
        assert!(abi::last_error().contains("limit"));
        refused(Context::new(bytemuck::cast_slice(&zeros)), REFUSAL);

        Ok(())
    });
}

#[test]
fn a_list_of_properties_may_have_256_and_no_more() {
    run_on(Abi::PI, null(), |harness| {
        let fixture = harness.fixture()?;
        let properties = |count| [pi_sys::PI_QUEUE_FLAGS, 0].repeat(count);
        fixture
            .context
            .queue_with(harness.device, &properties(256))?;
        refused(
            fixture.context.queue_with(harness.device, &properties(257)),
            REFUSAL,
        );
        Ok(())
    });
}

#[test]
fn a_copy_that_would_go_row_by_row_for_too_long_is_refused() {
    run(null(), |harness| {
        // A Level Zero copy region has 32-bit pitches, so this copy would have to be split into
        // rows.
        let (fixture, pitch) = (harness.fixture()?, 1 << 32);
        let (to, from) = (
            Pitched(Ptr::zeroed(8), pitch),
            Pitched(Ptr::zeroed(8), pitch),
        );
        refused(
            fixture.queue.post(Memcpy2d(to, from, [1, (1 << 24) + 1])),
            REFUSAL,
        );
        Ok(())
    });
}
