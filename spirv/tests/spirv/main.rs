//! Tests of the SPIR-V crate, on `sample.spvasm`, on changes to it, and on random modules.

mod assembler;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rspirv::spirv::Op;
use zepi_spirv::checks::Check;
use zepi_spirv::*;

use self::assembler::{bytes_of, module_from};

const SAMPLE: &str = include_str!("sample.spvasm");

fn sample_with(old: &str, new: &str) -> Module {
    assert!(SAMPLE.contains(old), "{old}");
    module_from(&SAMPLE.replacen(old, new, 1))
}

#[test]
fn reflection_reports_kernels_globals_constants_and_linkage() {
    use Parameter::*;
    let interface = read(&bytes_of(&module_from(SAMPLE))).unwrap();
    let ([kernel], [global]) = (&interface.kernels[..], &interface.globals[..]) else {
        panic!("{interface:?}");
    };
    assert_eq!(kernel.name, "sample");
    let expected = [Value(16), Value(8), Value(5), Pointer, Local, Sampler];
    assert_eq!(kernel.parameters, expected);
    assert_eq!(kernel.required_group_size, Some([16, 2, 1]));
    assert_eq!(kernel.group_size_hint, None);
    assert_eq!(kernel.required_sub_group_size, Some(8));
    assert_eq!(global.names, ["table", "host_name"]);
    assert_eq!((global.size, global.is_writable), (20, true));
    assert_eq!(interface.constant_sizes, [(3, 1), (7, 4)].into());
    assert_eq!(interface.imports, ["needed"]);
    assert_eq!(interface.exports, ["table".into()].into());
    assert_eq!(interface.extensions, ["SPV_INTEL_function_pointers"]);
}

#[test]
fn both_checks_refuse_every_truncation() {
    let bytes = bytes_of(&module_from(SAMPLE));
    for module in (0..bytes.len()).filter_map(|length| parse(&bytes[..length]).ok()) {
        assert!(validate_structure(&module).is_err() && validate(&module).is_err());
    }
}

#[test]
fn only_the_strict_check_refuses_what_it_does_not_understand() {
    let mut newer = module_from(SAMPLE);
    newer.version = 0x0001_0900;
    let added = |line: &str| sample_with("OpReturn", &format!("{line}\nOpReturn"));
    for (module, problem) in [
        (newer, "version, 1.9, is not supported"),
        (sample_with("Physical64", "Physical32"), "Physical64"),
        (added("4000 1 2"), "opcode 4000"),
        (added("OpCapability 4000"), "invalid operand"),
        (added("%x = OpExtInstImport \"New\""), "invalid operand"),
        (added("%x = OpTypeFloat 8"), "invalid operand"),
        (added("%x = OpNot %u32"), "lacks an operand"),
        (added("%x = OpNot %u32 %five %five"), "too many operands"),
        (added("%x = OpNot %five %five"), "not a type"),
        (added("%x = OpNot %u32 %nowhere"), "never defined"),
        (added("%five = OpUndef %u32"), "taken"),
        (added("%x = OpLabel"), "out of place"),
    ] {
        assert_eq!(validate_structure(&module), Ok(()), "{problem}");
        assert_eq!(spec_constant_sizes(&module).len(), 2, "{problem}");
        let log = validate(&module).expect_err(problem);
        assert!(log.contains(problem), "{log}");
    }
}

#[test]
fn an_unregistered_vendor_instruction_may_define_a_type() {
    let module = sample_with("%void =", "%new = 60000\n%x = OpUndef %new\n%void =");
    assert_eq!(validate(&module), Ok(()));
}

#[test]
fn the_cpu_passes_remove_hints_lower_the_version_and_refuse_assembly() {
    let hints = "OpCapability Capability::KernelAttributesINTEL
        OpExecutionMode %kernel ExecutionMode::MaxWorkDimINTEL 1";
    let (mut module, mut expected) = (
        module_from(&(SAMPLE.to_owned() + hints)),
        module_from(SAMPLE),
    );
    expected.version = 0x0001_0400;
    assert_eq!(passes::prepare_for_cpu(&mut module, None), Ok(()));
    assert_eq!(module, expected);

    for (text, is_accepted) in [("", true), ("nop", false)] {
        let line = format!("%asm = OpAsmINTEL %void %procedure %target \"{text}\" \"\"");
        let outcome = passes::prepare_for_cpu(&mut module_from(&(SAMPLE.to_owned() + &line)), None);
        assert_eq!(outcome.is_ok(), is_accepted);
    }
}

#[test]
fn only_a_kernel_without_a_sub_group_size_is_given_one() {
    let without = sample_with(
        "ExecutionMode::SubgroupSize 8",
        "ExecutionMode::ContractionOff",
    );
    for (mut module, expected) in [(module_from(SAMPLE), 8), (without, 16)] {
        passes::prepare_for_cpu(&mut module, Some(16)).unwrap();
        let interface = read(&bytes_of(&module)).unwrap();
        assert_eq!(interface.kernels[0].required_sub_group_size, Some(expected));
    }
}

#[test]
fn a_fence_for_lockstep_follows_all_phis_although_debug_information_parts_them() {
    let merge = "OpBranchConditional %flag %merge %merge
        %merge = OpLabel
        %first = OpPhi %u32 %five %entry
        %scope = OpExtInst %void %debug 23 %kernel
        %second = OpPhi %u32 %five %entry
        OpReturn";
    let import = "%debug = OpExtInstImport \"NonSemantic.Shader.DebugInfo.100\"\nOpMemoryModel";
    let text = SAMPLE.replace("OpReturn", merge);
    let mut module = module_from(&text.replace("OpMemoryModel", import));
    passes::prepare_for_cpu(&mut module, None).unwrap();
    let last = |op| {
        module
            .instructions
            .iter()
            .rposition(|it| it.op() == Some(op))
    };
    assert!(last(Op::MemoryBarrier) > last(Op::Phi));
}

#[test]
fn an_instrumented_module_is_valid_and_imports_the_checks_until_they_are_bound() {
    let mut module = sample_with(
        "%call1 =",
        "%value = OpLoad %u32 %p4\nOpStore %p4 %value\n%call1 =",
    );
    let before = read(&bytes_of(&module)).unwrap();
    passes::instrument(&mut module, 0).unwrap();
    let after = read(&bytes_of(&module)).unwrap();
    let parameters = [&before.kernels[0].parameters[..], &[Parameter::Value(8)]].concat();
    assert_eq!(after.kernels[0].parameters, parameters);
    let checks = [Check::Start, Check::Local, Check::Access].map(Check::name);
    assert_eq!(after.imports, [&checks[..], &before.imports].concat());

    passes::bind_checks(&mut module, &[1; Check::ALL.len()]);
    assert_eq!(read(&bytes_of(&module)).unwrap().imports, before.imports);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_module_survives_assembling_and_parsing(
        [version, generator, bound] in any::<[u32; 3]>(),
        instructions in vec((any::<u16>(), vec(any::<u32>(), 0..12)), 0..20),
    ) {
        let instructions = (instructions.into_iter())
            .map(|(opcode, operands)| Instruction { opcode, operands: operands.into() })
            .collect();
        let module = Module { version, generator, bound, instructions };
        prop_assert_eq!(parse(&bytes_of(&module)), Ok(module));
    }

    #[test]
    fn damaged_bytes_cause_no_panic_and_are_written_back_unchanged(
        changes in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = bytes_of(&module_from(SAMPLE));
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        if let Ok(mut module) = parse(&bytes) {
            prop_assert_eq!(bytes_of(&module), bytes);
            _ = (validate_structure(&module), validate(&module), reflect(&module));
            if validate(&module).is_ok() {
                let mut checked = module.clone();
                passes::split_block_accesses(&mut checked);
                _ = passes::instrument(&mut checked, 0);
                passes::bind_checks(&mut checked, &[1; Check::ALL.len()]);
            }
            _ = passes::prepare_for_cpu(&mut module, Some(16));
        }
    }
}
