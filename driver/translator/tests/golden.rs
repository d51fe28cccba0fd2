//! Compares the translation of each `golden/NAME.spvasm` with `golden/NAME.cu`, which holds the
//! output that follows the prelude. The SYCL tests check that NVRTC compiles these files.
//!
//! To accept a change of the output, run the following command and then review the difference:
//! `UPDATE_EXPECT=1 cargo test -p zepi-translator --test golden`

#[path = "../../../spirv/tests/spirv/assembler.rs"]
mod assembler;

use std::collections::BTreeMap;
use std::fs;

use zepi_translator::{Input, PRELUDE, Translation, translate};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden");
const COMMON: &str = include_str!("golden/common.inc");

/// Links and translates modules that are separated by `; MODULE`. Each gets the declarations of
/// `common.inc`. The line `KERNEL` stands for `kernel.inc`, which opens a kernel, and the
/// specialisation constant 1 is set to 42.
fn translate_text(text: &str) -> Result<Translation, String> {
    let text = text.replace("KERNEL", include_str!("golden/kernel.inc"));
    let modules = text.split("; MODULE").map(|it| COMMON.to_owned() + it);
    let modules =
        Vec::from_iter(modules.map(|it| assembler::bytes_of(&assembler::module_from(&it))));
    let constants = &[(1, 42_u32.to_le_bytes().into())];
    translate(&Vec::from_iter(
        modules.iter().map(|spirv| Input { spirv, constants }),
    ))
}

#[test]
fn each_input_translates_to_its_expected_output() {
    let files = fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path());
    let inputs = Vec::from_iter(files.filter(|it| it.extension().unwrap() == "spvasm"));
    assert!(!inputs.is_empty());
    for input in inputs {
        let out = translate_text(&fs::read_to_string(&input).unwrap());
        let out = out.unwrap_or_else(|log| panic!("{}: {log}", input.display()));
        let (kernels, globals) = (
            BTreeMap::from_iter(out.kernels),
            BTreeMap::from_iter(out.globals),
        );
        let actual = format!(
            "{}// kernels: {kernels:?}\n// globals: {globals:?}\n// relocations: {:?}\n",
            out.source.strip_prefix(PRELUDE).unwrap(),
            out.relocations,
        );
        expect_test::expect_file![input.with_extension("cu")].assert_eq(&actual);
    }
}

#[test]
fn the_log_names_what_cannot_be_translated() {
    for (text, expected) in [
        ("KERNEL\n%x = OpDPdx %f32 %f", "OpDPdx is not supported"),
        (
            "KERNEL\n%x = OpCompositeExtract %f32 %v 4",
            "OpCompositeExtract has invalid operands",
        ),
        (
            "%wide = OpTypeInt 128 0\nKERNEL\n%x = OpUndef %wide",
            "OpUndef cannot be translated, since OpTypeInt of 128 bits is not supported",
        ),
        (
            "%c = OpSpecConstantOp %u32 Op::DPdx %1\nKERNEL\n%x = OpNot %u32 %c",
            "OpNot cannot be translated, since OpSpecConstantOp with OpDPdx is not supported",
        ),
    ] {
        let log = translate_text(&format!("{text}\nOpReturn\nOpFunctionEnd")).err();
        assert_eq!(log, Some(format!("in kernel test: {expected}")));
    }
}
