//! Registered host memory, and memory that is shared through a file descriptor.

use std::{env, fs};

use super::prelude::*;

#[test]
fn registered_pages_are_host_usm_until_their_last_command_has_completed() {
    all_silent(run_on(LATEST, plain_and_checked(cpu()), |harness| {
        let (fixture, pages) = (harness.fixture()?, Ptr::zeroed(8192));
        let registered = fixture.register(pages, 8192)?;
        refused(fixture.register(pages.plus(4096), 4096), Code::InvalidValue);
        refused(fixture.register(Ptr::zeroed(4096), 100), Code::InvalidValue);
        let kernel = fixture.kernel(c"fold")?.with(&[&pages.plus(4096), &7])?;
        driver::pause();
        fixture.queue.post(kernel.over(4))?;
        // The program may unmap the pages as soon as this returns.
        let unregistering = blocked(move || registered.release());
        driver::resume();
        unregistering.join().unwrap()?;
        assert_eq!(pages.plus(4096).read::<u32>(5), [7, 7, 7, 7, 0]);
        fixture.register(pages, 4096)?;
        Ok(())
    }));
}

#[test]
fn imported_memory_is_the_exported_memory_and_outlives_its_handles() {
    all_silent(run_on(Abi::UR, plain_and_checked(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let exported = fixture.exportable(8192)?;
        fixture
            .queue
            .run(FillUsm(exported.ptr, &5u32.to_le_bytes(), 8192))?;
        let memory = fixture.import_memory(fixture.export(exported.ptr)?, 8192)?;
        assert!(fixture.map_external(memory, 4096, 4097).is_err());
        let mapped = fixture.map_external(memory, 4096, 4096)?;
        memory.release()?;

        let kernel = fixture.kernel(c"fold")?.with(&[&mapped.ptr, &7])?;
        driver::pause();
        fixture.queue.post(kernel.over(2))?;
        mapped.release()?;
        driver::resume();
        let changed = folded(5, [7]);
        assert_eq!(
            fixture.fetch::<u32>(exported.ptr.plus(4092), 4)?,
            [5, changed, changed, 5]
        );
        Ok(())
    }));
}

#[test]
fn a_bad_descriptor_and_memory_that_is_not_exportable_are_refused() {
    run_on(LATEST, null(), |harness| {
        let fixture = harness.fixture()?;
        assert!(fixture.import_memory(-1, 4096).is_err());
        refused(
            fixture.export(fixture.allocate(Usm::Device, 4096)?),
            Code::InvalidValue,
        );
        assert!(!fixture.can_import(UR_EXP_EXTERNAL_MEM_TYPE_WIN32_NT)?);
        Ok(())
    });
}

#[test]
fn another_process_maps_physical_memory() {
    all_silent(run_on(LATEST, cpu().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let (context, page) = (fixture.context, fixture.context.page_size(harness.device)?);
        let start = context.reserve(page)?;
        if let Ok(path) = env::var("ZEPI_TEST_PART") {
            context.map(
                start,
                page,
                fixture.open_physical(&fs::read(path).unwrap())?,
                0,
            )?;
            return Ok(fixture
                .queue
                .run(fixture.kernel(c"fold")?.with(&[&start, &7])?.over(2))?);
        }
        assert!(
            fixture
                .share_physical(context.physical(harness.device, page)?)
                .is_err()
        );
        let memory = fixture.physical_for_ipc(page)?;
        context.map(start, page, memory, 0)?;
        fixture.queue.run(FillUsm(start, &5u32.to_le_bytes(), 16))?;
        let (_, handle) = fixture.share_physical(memory)?;
        refused(
            fixture.open_physical(&noise(handle.len())),
            Code::InvalidValue,
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, handle).unwrap();
        run_part(file.path().to_str().unwrap());
        assert_eq!(
            fixture.fetch::<u32>(start, 3)?,
            [folded(5, [7]), folded(5, [7]), 5]
        );
        Ok(())
    }));
}
