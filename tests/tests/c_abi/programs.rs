//! Programs: building, linking, specialising, and native binaries.

use level_zero_sys::*;

use crate::prelude::*;

/// Checks that a program's `ramp` kernel computes the right values on the fixture's queue.
pub fn runs_ramp(fixture: &Fixture, program: Program) -> Outcome {
    let out = fixture.allocate(Usm::Device, 32)?;
    fixture
        .queue
        .post(program.kernel(c"ramp")?.with(&[&out, &4, &2])?.over(8))?;
    assert_eq!(fixture.fetch::<u32>(out, 8)?, ramp(8, 4, 2));
    Ok(())
}

fn compiled(fixture: &Fixture, source: &Source) -> abi::Result<Program> {
    let program = fixture.context.program(source.spirv())?;
    program.compile(&[fixture.device])?;
    Ok(program)
}

fn binary_type(program: Program, device: Device) -> abi::Result<u32> {
    let query = Query::Build(program, device, PROGRAM_BUILD_INFO_BINARY_TYPE);
    query.get()
}

#[test]
fn a_program_describes_itself() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        // The caller's bytes need not outlive the call.
        let mut spirv = BASIC.spirv().to_vec();
        let program = fixture.context.program(&spirv)?;
        spirv.fill(0);
        refused(program.kernel(c"ramp"), Code::NotBuilt);
        assert_eq!(
            binary_type(program, harness.device)?,
            PROGRAM_BINARY_TYPE_NONE.int()
        );

        program.build(&[harness.device], c"-ze-opt-disable")?;
        assert_eq!(
            binary_type(program, harness.device)?,
            PROGRAM_BINARY_TYPE_EXECUTABLE.int()
        );
        let options = Query::Build(program, harness.device, PROGRAM_BUILD_INFO_OPTIONS);
        assert_eq!(options.text()?, "-ze-opt-disable");
        assert_eq!(program.info(PROGRAM_INFO_NUM_DEVICES).get::<u32>()?, 1);
        assert_eq!(
            program.info(PROGRAM_INFO_DEVICES).list::<Device>()?,
            [harness.device]
        );
        assert_eq!(program.info(PROGRAM_INFO_NUM_KERNELS).get::<usize>()?, 5);
        let names = program.info(PROGRAM_INFO_KERNEL_NAMES).text()?;
        let mut names: Vec<_> = names.split(';').collect();
        names.sort();
        assert_eq!(names, ["add", "fold", "nothing", "ramp", "spin"]);
        refused(program.kernel(c"absent"), Code::InvalidKernelName);
        Ok(())
    });
}

#[test]
fn a_failed_build_returns_its_log_and_leaks_neither_log_nor_module() {
    run([cpu(), null()], |harness| {
        let program = harness.fixture()?.context.program(IMPORTER.spirv())?;
        refused(program.build(&[harness.device], c""), Code::BuildFailed);
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        let log = program.log(harness.device)?;
        assert!(log.contains("triple"), "{log}");
        refused(program.kernel(c"tripled"), Code::NotBuilt);
        Ok(())
    });
}

#[test]
fn a_build_that_the_driver_failed_can_be_tried_again() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let program = fixture.context.program(BASIC.spirv())?;
        driver::fail_next("zeModuleCreate", ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        refused(program.build(&[harness.device], c""), Code::BuildFailed);
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        program.build(&[harness.device], c"")?;
        runs_ramp(&fixture, program)
    });
}

#[test]
fn compiled_programs_link_and_the_result_needs_neither() {
    run(cpu().and_without("module-program"), |harness| {
        let fixture = harness.fixture()?;
        let inputs = [
            compiled(&fixture, &IMPORTER)?,
            compiled(&fixture, &EXPORTER)?,
        ];
        assert_eq!(
            binary_type(inputs[0], harness.device)?,
            PROGRAM_BINARY_TYPE_COMPILED_OBJECT.int()
        );
        let (result, linked) = fixture.context.link(&[harness.device], &inputs);
        result?;
        inputs.into_iter().try_for_each(Program::release)?;
        assert_eq!(driver::live(Kind::BuildLog), 0);

        let out = fixture.shared(&[0u32; 8])?;
        fixture
            .queue
            .run(linked.unwrap().kernel(c"tripled")?.with(&[&out])?.over(8))?;
        assert_eq!(out.read::<u32>(8), ramp(8, 3, 0));
        Ok(())
    });
}

#[test]
fn a_linked_program_has_the_kernels_of_all_its_inputs() {
    run(cpu().and_without("module-program"), |harness| {
        let fixture = harness.fixture()?;
        let inputs = [compiled(&fixture, &GLOBALS)?, compiled(&fixture, &BASIC)?];
        let (result, linked) = fixture.context.link(&[harness.device], &inputs);
        let linked = result.map(|()| linked.unwrap())?;
        assert_eq!(linked.info(PROGRAM_INFO_NUM_KERNELS).get::<usize>()?, 7);
        assert_eq!(linked.global(harness.device, c"table")?.1, 16);
        runs_ramp(&fixture, linked)
    });
}

#[test]
fn a_failed_link_names_what_is_missing() {
    run(cpu().and_without("module-program"), |harness| {
        let fixture = harness.fixture()?;
        let inputs = [compiled(&fixture, &IMPORTER)?, compiled(&fixture, &BASIC)?];
        let (result, linked) = fixture.context.link(&[harness.device], &inputs);
        refused(result, Code::LinkFailed);
        let log = linked.expect("a program for the log").log(harness.device)?;
        assert!(log.contains("triple"), "{log}");
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        Ok(())
    });
}

#[test]
fn specialisation_constants_take_their_last_values_in_a_build_and_in_a_link() {
    run(cpu().and_without("module-program"), |harness| {
        let fixture = harness.fixture()?;
        for link in [false, true] {
            let mut program = fixture.context.program(SPECIALISED.spirv())?;
            program.specialise(7, 1i32)?;
            program.specialise(7, -5i32)?;
            program.specialise(8, 1i64 << 40)?;
            if link {
                program.compile(&[harness.device])?;
                let inputs = [compiled(&fixture, &EXPORTER)?, program];
                let (result, linked) = fixture.context.link(&[harness.device], &inputs);
                program = result.map(|()| linked.unwrap())?;
            } else {
                program.build(&[harness.device], c"")?;
            }
            let out = fixture.shared(&[0i64; 3])?;
            fixture
                .queue
                .run(program.kernel(c"constants")?.with(&[&out])?.over(1))?;
            assert_eq!(out.read::<i64>(3), [-5, 1 << 40, 33], "linked: {link}");
        }
        Ok(())
    });
}

#[test]
fn a_native_binary_runs_in_another_context() {
    run(cpu(), |harness| {
        let binary = harness.fixture()?.build(&BASIC)?.binaries()?.remove(0);
        let fixture = harness.fixture()?;
        let program = fixture
            .context
            .program_from_binary(harness.device, &binary)?;
        program.build(&[harness.device], c"")?;
        runs_ramp(&fixture, program)
    });
}

#[test]
fn a_damaged_or_foreign_binary_is_refused() {
    run(cpu().devices(2), |harness| {
        let fixture = harness.fixture()?;
        let program = fixture.build(&BASIC)?;
        let built_for = program.info(PROGRAM_INFO_DEVICES).list::<Device>()?;
        let index = built_for
            .iter()
            .position(|&it| it == harness.device)
            .unwrap();
        let binary = program.binaries()?.remove(index);
        let load = |device, bytes: &[u8]| {
            (fixture.context.program_from_binary(device, bytes)?).build(&[device], c"")
        };
        load(harness.device, &binary)?;

        let mut flipped = binary.clone();
        flipped[binary.len() / 2] ^= 1;
        for (device, bytes) in [
            (harness.device, &flipped[..]),
            (harness.device, &binary[..binary.len() - 1]),
            (harness.device, &binary[..3]),
            (harness.device, &noise(4000)),
            (harness.devices[1], &binary),
        ] {
            let code = load(device, bytes)
                .expect_err("a bad binary was taken")
                .code;
            assert!([Code::InvalidBinary, Code::BuildFailed].contains(&code));
        }
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 2]);
        Ok(())
    });
}

#[test]
fn a_function_has_an_address_and_an_unknown_name_has_none() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (program, out) = (fixture.build(&INDIRECT)?, fixture.shared(&[0u32])?);
        let address = fixture.shared(&[program.function_pointer(harness.device, c"twice")?])?;
        fixture
            .queue
            .run(program.kernel(c"call")?.with(&[&out, &address])?.over(1))?;
        assert_eq!(out.read::<u32>(1), [42]);
        refused(
            program.function_pointer(harness.device, c"absent"),
            Code::InvalidKernelName,
        );
        Ok(())
    });
}

#[test]
fn a_dynamic_link_resolves_imports_and_keeps_the_exporter_alive() {
    all_silent(run_on(&[Abi::Ur2026_2], cpu().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let context = fixture.context;
        let [importer, exporter] =
            [&IMPORTER, &EXPORTER].map(|it| context.program(it.spirv()).unwrap());
        importer.build_unresolved(harness.device)?;
        exporter.build_unresolved(harness.device)?;
        refused(context.link_dynamically(&[importer]), Code::LinkFailed);
        assert!(
            abi::last_error().contains("triple"),
            "{}",
            abi::last_error()
        );
        context.link_dynamically(&[importer, exporter])?;
        exporter.release()?;
        let out = fixture.shared(&[0u32; 3])?;
        fixture
            .queue
            .run(importer.kernel(c"tripled")?.with(&[&out])?.over(3))?;
        assert_eq!(out.read::<u32>(3), [0, 3, 6]);
        assert_eq!(driver::live(Kind::Module), 2);
        Ok(())
    }));
}
