//! Building, linking, specialising and saving modules.

use std::ptr::{from_ref, null_mut};

use level_zero_sys::*;

use crate::rig::*;
use crate::spirv;
use crate::ze::{self, call, make, ok};

#[track_caller]
fn fails_to_build(rig: &Rig, code: &[u8]) {
    let (result, log) = rig
        .try_module(code, Default::default())
        .expect_err("a failed build");
    assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    assert!(log.contains("not valid SPIR-V"), "{log}");
}

#[test]
fn truncated_or_garbage_spirv_fails_with_a_log() {
    on_both_engines(|rig| {
        let good = spirv::kernels();
        (1..good.len()).for_each(|length| fails_to_build(rig, &good[..length]));

        let mut seed = 1_u32;
        for kept in (0..good.len() - 64).step_by(4) {
            let mut garbage = good.clone();
            garbage[kept..].fill_with(|| {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                (seed >> 24) as u8
            });
            fails_to_build(rig, &garbage);
        }
        assert_eq!([ze::live(c"module"), ze::live(c"build log")], [0, 0]);
    });
}

#[test]
fn an_extension_that_the_runtime_lacks_fails_with_a_log() {
    on_cpu(|rig| {
        let mut code = spirv::exporter();
        let at = code.windows(4).position(|bytes| bytes == b"SPV_").unwrap();
        code[at + 4] = b'X';
        let (result, log) = rig.try_module(&code, Default::default()).unwrap_err();
        assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        assert!(log.contains("SPV_XNTEL_function_pointers"), "{log}");
    });
}

#[test]
fn unknown_names_are_errors() {
    on_both_engines(|rig| {
        let (module, name) = (rig.module(&spirv::exporter()), c"absent");
        assert_eq!(
            kernel_of(module, name),
            Err(ZE_RESULT_ERROR_INVALID_KERNEL_NAME)
        );
        assert_eq!(
            call!(zeModuleGetGlobalPointer(
                module,
                name.as_ptr(),
                &mut 0,
                null_mut()
            )),
            ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
        );
        assert_eq!(
            call!(zeModuleGetFunctionPointer(
                module,
                name.as_ptr(),
                &mut null_mut()
            )),
            ZE_RESULT_ERROR_INVALID_FUNCTION_NAME
        );
        assert_eq!(
            call!(zeModuleGetFunctionPointer(
                module,
                c"next".as_ptr(),
                &mut null_mut()
            )),
            ZE_RESULT_SUCCESS
        );
    });
}

fn specialised(rig: &Rig, value: u32) -> ze_module_handle_t {
    let (ids, mut values) = ([spirv::CONSTANT_ID, 999], [from_ref(&value).cast(); 2]);
    let constants = ze_module_constants_t {
        numConstants: 2,
        pConstantIds: ids.as_ptr(),
        pConstantValues: values.as_mut_ptr(),
    };
    let flags = c"-ze-opt-disable -ze-opt-greater-than-4GB-buffer-required,-library-compilation";
    let desc = ze_module_desc_t {
        pConstants: &constants,
        pBuildFlags: flags.as_ptr(),
        ..Default::default()
    };
    rig.try_module(&spirv::kernels(), desc).unwrap()
}

#[test]
fn specialisation_constants_replace_their_defaults() {
    on_cpu(|rig| {
        assert_eq!(rig.result_of(rig.module(&spirv::kernels()), c"constant"), 5);
        assert_eq!(rig.result_of(specialised(rig, 31), c"constant"), 31);
    });
}

fn native_binary(module: ze_module_handle_t) -> Vec<u8> {
    let mut size = 0;
    ok!(zeModuleGetNativeBinary(module, &mut size, null_mut()));
    let mut binary = vec![0; size];
    // The specification does not ask for the size the second time.
    ok!(zeModuleGetNativeBinary(module, &mut 0, binary.as_mut_ptr()));
    binary
}

#[test]
fn a_native_binary_loads_only_whole_and_on_a_like_device() {
    with(&[("ZEPI_DEVICES", "3")], |rig| {
        let desc = ze_module_desc_t {
            format: ZE_MODULE_FORMAT_NATIVE,
            ..Default::default()
        };
        let (like, binary) = (rig.on_device(2), native_binary(specialised(rig, 31)));
        assert_eq!(
            like.result_of(like.try_module(&binary, desc).unwrap(), c"constant"),
            31
        );
        let with_global = rig
            .try_module(&native_binary(rig.module(&spirv::exporter())), desc)
            .unwrap();
        assert_eq!(rig.result_of(with_global, c"own"), 8);
        assert_eq!(counter(rig, with_global), 8);

        let mut damaged = binary.clone();
        damaged[binary.len() / 2] ^= 1;
        for (rig, code, words) in [
            (rig, &damaged[..], "damaged"),
            (rig, &binary[..binary.len() - 1], "damaged"),
            (rig, &spirv::kernels(), "not this driver's"),
            (&rig.on_device(1), &binary, "another kind of device"),
        ] {
            let (result, log) = rig.try_module(code, desc).unwrap_err();
            assert_eq!(result, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
            assert!(log.contains(words), "{log}");
        }
    });
}

/// The value of the global of [`spirv::exporter`].
fn counter(rig: &Rig, module: ze_module_handle_t) -> u32 {
    let (list, out, mut size) = (rig.list(), rig.ints(1), 0);
    let global = make!(zeModuleGetGlobalPointer(
        module,
        c"counter".as_ptr(),
        &mut size
    ));
    copy(list, out.0, global, size);
    finish(list);
    out.get()
}

#[test]
fn each_module_has_its_own_globals() {
    with(&[("ZEPI_DEVICES", "2")], |rig| {
        let other = rig.on_device(1);
        let [first, second] = [rig, &other].map(|rig| rig.module(&spirv::exporter()));
        assert_eq!(
            [rig.result_of(first, c"own"), rig.result_of(first, c"own")],
            [8, 9]
        );
        assert_eq!([counter(rig, first), counter(&other, second)], [9, 7]);
    });
}

pub fn link_statically(rig: &Rig) -> Result<ze_module_handle_t, ze_result_t> {
    let inputs = [spirv::importer(), spirv::exporter()];
    let (sizes, mut codes) = (
        inputs.each_ref().map(Vec::len),
        inputs.each_ref().map(|it| it.as_ptr()),
    );
    let program = ze_module_program_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
        count: 2,
        inputSizes: sizes.as_ptr(),
        pInputModules: codes.as_mut_ptr(),
        ..Default::default()
    };
    let desc = ze_module_desc_t {
        pNext: from_ref(&program).cast(),
        ..Default::default()
    };
    rig.try_module(&[], desc).map_err(|(result, _)| result)
}

#[test]
fn static_linking_joins_inputs() {
    on_cpu(|rig| {
        let module = link_statically(rig).unwrap();
        assert_eq!(
            [
                rig.result_of(module, c"borrowed"),
                rig.result_of(module, c"own")
            ],
            [8, 9]
        );
    });
}

#[test]
fn dynamic_linking_resolves_imports_and_shares_globals() {
    on_cpu(|rig| {
        let link = |modules: &mut [ze_module_handle_t]| {
            let mut log = null_mut();
            (
                call!(zeModuleDynamicLink(
                    modules.len() as u32,
                    modules.as_mut_ptr(),
                    &mut log
                )),
                take_log(log),
            )
        };
        let flags = |module| {
            let properties: ze_module_properties_t = make!(zeModuleGetProperties(module));
            properties.flags
        };
        let (importer, exporter) = (
            rig.module(&spirv::importer()),
            rig.module(&spirv::exporter()),
        );
        assert_eq!(
            [flags(importer), flags(exporter)],
            [ZE_MODULE_PROPERTY_FLAG_IMPORTS.0, 0]
        );
        assert_eq!(
            kernel_of(importer, c"borrowed"),
            Err(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED)
        );
        assert_eq!(
            link(&mut [importer]),
            (
                ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
                "unresolved import: next".into()
            )
        );

        assert_eq!(link(&mut [importer, exporter]).0, ZE_RESULT_SUCCESS);
        assert_eq!(
            [
                rig.result_of(importer, c"borrowed"),
                rig.result_of(exporter, c"own")
            ],
            [8, 9]
        );
        assert_eq!(counter(rig, exporter), 9);
        let (result, log) = link(&mut [rig.module(&spirv::importer()), exporter]);
        assert!(
            result == ZE_RESULT_ERROR_MODULE_LINK_FAILURE && log.contains("already in use"),
            "{log}"
        );
    });
}

#[test]
fn a_kernel_with_a_largest_group_size_runs() {
    on_cpu(|rig| assert_eq!(rig.result_of(rig.module(&spirv::hinted()), c"hinted"), 3));
}

#[test]
fn inline_assembly_fails_a_build_unless_it_is_empty() {
    on_cpu(|rig| {
        let build = |text| rig.try_module(&spirv::assembled(text), Default::default());
        let (code, log) = build("fence_sw").unwrap_err();
        assert_eq!(code, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        assert!(log.contains("inline assembly"), "{log}");
        assert_eq!(rig.result_of(build("").unwrap(), c"assembled"), 3);
    });
}
