//! Sharing device memory between processes with IPC handles.

use std::{env, fs};

use zepi_tests::mock_drivers;

use super::prelude::*;

/// The second process. It opens the first one's allocation, launches a kernel on it, and closes it
/// while the launch is in flight.
fn importer(fixture: &Fixture, handle: &[u8]) -> Outcome {
    let block = fixture.context.open_shared(fixture.device, handle)?;
    assert_eq!(fixture.fetch::<u32>(block, 16)?, [5; 16]);
    let kernel = fixture.kernel(c"fold")?.with(&[&block, &7])?;
    let mut call_log = CallLog::start();
    driver::pause();
    fixture.queue.post(kernel.over(16))?;
    fixture.context.close_shared(block)?;
    assert_eq!(call_log.count("zeMemCloseIpcHandle"), 0);
    driver::resume();
    fixture.queue.finish()?;
    eventually("the block is closed", || {
        call_log.count("zeMemCloseIpcHandle") == 1
    });
    Ok(())
}

#[test]
fn another_process_computes_on_a_block_and_leaves_its_neighbours_alone() {
    let mut setups = Vec::from_iter(plain_and_checked(cpu()));
    setups.push(cpu().set("ZE_ENABLE_ALT_DRIVERS", mock_drivers::older_gpu().display()));
    all_silent(run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        if let Ok(path) = env::var("ZEPI_TEST_PART") {
            return importer(&fixture, &fs::read(path).unwrap());
        }
        // In a pool, the second block is not where the driver's allocation starts.
        let blocks = [(); 3].map(|()| fixture.allocate(Usm::Device, 64).unwrap());
        for block in blocks {
            fixture.queue.run(FillUsm(block, &5u32.to_le_bytes(), 64))?;
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, fixture.context.share(blocks[1])?.bytes()).unwrap();
        // When an allocation goes back to it, Intel's driver may close the descriptor of another.
        let other = harness.fixture()?;
        other.context.free(other.allocate(Usm::Device, 64)?)?;
        other.queue.release()?;
        other.context.release()?;
        run_part(file.path().to_str().unwrap());

        for (block, value) in blocks.into_iter().zip([5, folded(5, [7]), 5]) {
            assert_eq!(fixture.fetch::<u32>(block, 16)?, [value; 16]);
        }
        Ok(())
    }));
}

#[test]
fn a_handle_goes_with_its_block() {
    all_silent(run_on(LATEST, plain_and_checked(null()), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 64)?;
        let handle = fixture.context.share(block)?;
        assert_eq!(driver::live(Kind::IpcHandle), 1);
        fixture.context.free(block)?;
        assert_eq!(driver::live(Kind::IpcHandle), 0);
        // SYCL programs still put the handle back after the free.
        fixture.context.unshare(handle)?;
        refused(fixture.context.unshare(handle), Code::InvalidValue);
        Ok(())
    }));
}

#[test]
fn a_handle_that_was_put_back_does_not_open_the_memory_that_has_its_descriptor_now() {
    let older = null().set("ZE_ENABLE_ALT_DRIVERS", mock_drivers::older_gpu().display());
    run_on(LATEST, [null(), older], |harness| {
        let fixture = harness.fixture()?;
        let [first, second] = [(); 2].map(|()| fixture.allocate(Usm::Device, 4 << 20).unwrap());
        // The driver opens a file for a block when that is first shared.
        fixture.context.unshare(fixture.context.share(second)?)?;
        let handle = fixture.context.share(first)?;
        let stale = handle.bytes();
        fixture.context.unshare(handle)?;
        fixture.context.share(second)?;
        refused(
            fixture.context.open_shared(harness.device, &stale),
            Code::SeeLastError,
        );
        assert!(abi::last_error().contains("may have been put back"));
        Ok(())
    });
}

#[test]
fn a_wrong_block_or_a_damaged_handle_is_refused() {
    run_on(LATEST, null(), |harness| {
        let fixture = harness.fixture()?;
        let (context, block) = (fixture.context, fixture.allocate(Usm::Device, 64)?);
        refused(context.share(Ptr::zeroed(64)), Code::InvalidValue);
        refused(harness.fixture()?.context.share(block), Code::InvalidValue);
        refused(context.close_shared(block), Code::InvalidValue);

        let good = context.share(block)?.bytes();
        let mut too_large = good.clone();
        *too_large.last_mut().unwrap() = 0xFF;
        for bad in [
            &good[..good.len() - 1],
            &good[..1],
            &noise(good.len()),
            &too_large,
        ] {
            refused(context.open_shared(harness.device, bad), Code::InvalidValue);
        }
        let opened = context.open_shared(harness.device, &good)?;
        assert!(context.free(opened).is_err());
        context.close_shared(opened)?;
        refused(context.close_shared(opened), Code::InvalidValue);
        Ok(())
    });
}

#[test]
fn once_a_context_has_shared_a_block_each_new_one_is_an_allocation_of_its_own() {
    run_on(LATEST, cpu(), |harness| {
        let fixture = harness.fixture()?;
        fixture.context.share(fixture.allocate(Usm::Device, 64)?)?;
        for count in 2..5 {
            fixture.allocate(Usm::Device, 64)?;
            assert_eq!(driver::live(Kind::Memory), count);
        }
        Ok(())
    });
}
