//! Programs: building, linking, specialising, and native binaries.

use level_zero_sys::*;

use crate::prelude::*;

/// Checks that a program's `ramp` kernel computes the right values on the fixture's queue.
pub fn runs_ramp(stage: &Stage, program: Program) -> Outcome {
    let out = stage.allocate(Usm::Device, 32)?;
    stage
        .queue
        .post(program.kernel(c"ramp")?.with(&[&out, &4, &2])?.over(8))?;
    assert_eq!(stage.fetch::<u32>(out, 8)?, ramp(8, 4, 2));
    Ok(())
}

fn compiled(stage: &Stage, source: &Source) -> abi::Result<Program> {
    let program = stage.context.program(source.spirv())?;
    program.compile(&[stage.device])?;
    Ok(program)
}

fn binary_type(program: Program, device: Device) -> abi::Result<u32> {
    let query = Query::Build(program, device, PROGRAM_BUILD_INFO_BINARY_TYPE);
    query.get()
}

#[test]
fn a_program_describes_itself() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        // The caller's bytes need not outlive the call.
        let mut spirv = BASIC.spirv().to_vec();
        let program = stage.context.program(&spirv)?;
        spirv.fill(0);
        refused(program.kernel(c"ramp"), Code::NotBuilt);
        assert_eq!(
            binary_type(program, rig.device)?,
            PROGRAM_BINARY_TYPE_NONE.int()
        );

        program.build(&[rig.device], c"-ze-opt-disable")?;
        assert_eq!(
            binary_type(program, rig.device)?,
            PROGRAM_BINARY_TYPE_EXECUTABLE.int()
        );
        let options = Query::Build(program, rig.device, PROGRAM_BUILD_INFO_OPTIONS);
        assert_eq!(options.text()?, "-ze-opt-disable");
        assert_eq!(program.info(PROGRAM_INFO_NUM_DEVICES).get::<u32>()?, 1);
        assert_eq!(
            program.info(PROGRAM_INFO_DEVICES).list::<Device>()?,
            [rig.device]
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
    run([cpu(), null()], |rig| {
        let program = rig.stage()?.context.program(IMPORTER.spirv())?;
        refused(program.build(&[rig.device], c""), Code::BuildFailed);
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        let log = program.log(rig.device)?;
        assert!(log.contains("triple"), "{log}");
        refused(program.kernel(c"tripled"), Code::NotBuilt);
        Ok(())
    });
}

#[test]
fn a_build_that_the_driver_failed_can_be_tried_again() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let program = stage.context.program(BASIC.spirv())?;
        driver::fail_next("zeModuleCreate", ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        refused(program.build(&[rig.device], c""), Code::BuildFailed);
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        program.build(&[rig.device], c"")?;
        runs_ramp(&stage, program)
    });
}

#[test]
fn compiled_programs_link_and_the_result_needs_neither() {
    run(cpu().and_without("module-program"), |rig| {
        let stage = rig.stage()?;
        let inputs = [compiled(&stage, &IMPORTER)?, compiled(&stage, &EXPORTER)?];
        assert_eq!(
            binary_type(inputs[0], rig.device)?,
            PROGRAM_BINARY_TYPE_COMPILED_OBJECT.int()
        );
        let (result, linked) = stage.context.link(&[rig.device], &inputs);
        result?;
        inputs.into_iter().try_for_each(Program::release)?;
        assert_eq!(driver::live(Kind::BuildLog), 0);

        let out = stage.shared(&[0u32; 8])?;
        stage
            .queue
            .run(linked.unwrap().kernel(c"tripled")?.with(&[&out])?.over(8))?;
        assert_eq!(out.read::<u32>(8), ramp(8, 3, 0));
        Ok(())
    });
}

#[test]
fn a_linked_program_has_the_kernels_of_all_its_inputs() {
    run(cpu().and_without("module-program"), |rig| {
        let stage = rig.stage()?;
        let inputs = [compiled(&stage, &GLOBALS)?, compiled(&stage, &BASIC)?];
        let (result, linked) = stage.context.link(&[rig.device], &inputs);
        let linked = result.map(|()| linked.unwrap())?;
        assert_eq!(linked.info(PROGRAM_INFO_NUM_KERNELS).get::<usize>()?, 6);
        assert_eq!(linked.global(rig.device, c"table")?.1, 16);
        runs_ramp(&stage, linked)
    });
}

#[test]
fn a_failed_link_names_what_is_missing() {
    run(cpu().and_without("module-program"), |rig| {
        let stage = rig.stage()?;
        let inputs = [compiled(&stage, &IMPORTER)?, compiled(&stage, &BASIC)?];
        let (result, linked) = stage.context.link(&[rig.device], &inputs);
        refused(result, Code::LinkFailed);
        let log = linked.expect("a program for the log").log(rig.device)?;
        assert!(log.contains("triple"), "{log}");
        assert_eq!([Kind::BuildLog, Kind::Module].map(driver::live), [0, 0]);
        Ok(())
    });
}

#[test]
fn specialisation_constants_take_their_last_values_in_a_build_and_in_a_link() {
    run(cpu().and_without("module-program"), |rig| {
        let stage = rig.stage()?;
        for link in [false, true] {
            let mut program = stage.context.program(SPECIALISED.spirv())?;
            program.specialise(7, 1i32)?;
            program.specialise(7, -5i32)?;
            program.specialise(8, 1i64 << 40)?;
            if link {
                program.compile(&[rig.device])?;
                let inputs = [compiled(&stage, &EXPORTER)?, program];
                let (result, linked) = stage.context.link(&[rig.device], &inputs);
                program = result.map(|()| linked.unwrap())?;
            } else {
                program.build(&[rig.device], c"")?;
            }
            let out = stage.shared(&[0i64; 3])?;
            stage
                .queue
                .run(program.kernel(c"constants")?.with(&[&out])?.over(1))?;
            assert_eq!(out.read::<i64>(3), [-5, 1 << 40, 33], "linked: {link}");
        }
        Ok(())
    });
}

#[test]
fn a_native_binary_runs_in_another_context() {
    run(cpu(), |rig| {
        let binary = rig.stage()?.build(&BASIC)?.binaries()?.remove(0);
        let stage = rig.stage()?;
        let program = stage.context.program_from_binary(rig.device, &binary)?;
        program.build(&[rig.device], c"")?;
        runs_ramp(&stage, program)
    });
}

#[test]
fn a_damaged_or_foreign_binary_is_refused() {
    run(cpu().devices(2), |rig| {
        let stage = rig.stage()?;
        let program = stage.build(&BASIC)?;
        let built_for = program.info(PROGRAM_INFO_DEVICES).list::<Device>()?;
        let index = built_for.iter().position(|&it| it == rig.device).unwrap();
        let binary = program.binaries()?.remove(index);
        let load = |device, bytes: &[u8]| {
            (stage.context.program_from_binary(device, bytes)?).build(&[device], c"")
        };
        load(rig.device, &binary)?;

        let mut flipped = binary.clone();
        flipped[binary.len() / 2] ^= 1;
        for (device, bytes) in [
            (rig.device, &flipped[..]),
            (rig.device, &binary[..binary.len() - 1]),
            (rig.device, &binary[..3]),
            (rig.device, &noise(4000)),
            (rig.devices[1], &binary),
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
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (program, out) = (stage.build(&INDIRECT)?, stage.shared(&[0u32])?);
        let address = stage.shared(&[program.function_pointer(rig.device, c"twice")?])?;
        stage
            .queue
            .run(program.kernel(c"call")?.with(&[&out, &address])?.over(1))?;
        assert_eq!(out.read::<u32>(1), [42]);
        refused(
            program.function_pointer(rig.device, c"absent"),
            Code::InvalidKernelName,
        );
        Ok(())
    });
}
