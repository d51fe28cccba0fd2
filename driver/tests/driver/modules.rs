//! Building, linking, specialising and saving modules.

use crate::harness::*;
use crate::spirv;

#[track_caller]
fn fails_to_build(h: &Harness, code: &[u8]) {
    let log = h.build_log(code);
    assert!(log.contains("not valid SPIR-V"), "{log}");
}

#[test]
fn truncated_or_garbage_spirv_fails_with_a_log() {
    on_cpu_and_null(|h| {
        let good = spirv::kernels();
        (1..good.len()).for_each(|length| fails_to_build(h, &good[..length]));

        let mut seed = 1_u32;
        for kept in (0..good.len() - 64).step_by(4) {
            let mut garbage = good.clone();
            garbage[kept..].fill_with(|| {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                (seed >> 24) as u8
            });
            fails_to_build(h, &garbage);
        }
        assert_eq!([ze::live(c"module"), ze::live(c"build log")], [0, 0]);
    });
}

#[test]
fn an_extension_that_the_runtime_lacks_fails_with_a_log() {
    on_cpu(|h| {
        let mut code = spirv::exporter();
        let at = code.windows(4).position(|bytes| bytes == b"SPV_").unwrap();
        code[at + 4] = b'X';
        let log = h.build_log(&code);
        assert!(log.contains("SPV_XNTEL_function_pointers"), "{log}");
    });
}

#[test]
fn unknown_names_are_errors() {
    on_cpu_and_null(|h| {
        let (module, name) = (h.module(&spirv::exporter()), c"absent");
        let function = |name: &CStr| try_make!(zeModuleGetFunctionPointer(module, name.as_ptr()));
        assert_eq!(
            kernel_of(module, name).unwrap_err(),
            ZE_RESULT_ERROR_INVALID_KERNEL_NAME
        );
        assert_eq!(
            global(module, name),
            Err(ZE_RESULT_ERROR_INVALID_GLOBAL_NAME)
        );
        assert_eq!(function(name), Err(ZE_RESULT_ERROR_INVALID_FUNCTION_NAME));
        assert!(function(c"next").is_ok());
    });
}

fn specialised(h: &Harness, value: u32) -> Module {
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
    h.try_module(&spirv::kernels(), desc).unwrap()
}

#[test]
fn specialisation_constants_replace_their_defaults() {
    on_cpu(|h| {
        assert_eq!(h.result_of(h.module(&spirv::kernels()), c"constant"), 5);
        assert_eq!(h.result_of(specialised(h, 31), c"constant"), 31);
    });
}

fn native_binary(module: Module) -> Vec<u8> {
    let mut size = 0;
    ok!(zeModuleGetNativeBinary(module, &mut size, null_mut()));
    let mut binary = vec![0; size];
    // The specification does not ask for the size the second time.
    ok!(zeModuleGetNativeBinary(module, &mut 0, binary.as_mut_ptr()));
    binary
}

#[test]
fn a_native_binary_loads_only_whole_and_on_a_like_device() {
    with(&[("ZEPI_DEVICES", "3")], |h| {
        let desc = ze_module_desc_t {
            format: ZE_MODULE_FORMAT_NATIVE,
            ..Default::default()
        };
        let (like, binary) = (h.on_device(2), native_binary(specialised(h, 31)));
        assert_eq!(
            like.result_of(like.try_module(&binary, desc).unwrap(), c"constant"),
            31
        );
        let with_global = h
            .try_module(&native_binary(h.module(&spirv::exporter())), desc)
            .unwrap();
        assert_eq!(h.result_of(with_global, c"own"), 8);
        assert_eq!(counter(h, with_global), 8);

        let mut damaged = binary.clone();
        damaged[binary.len() / 2] ^= 1;
        for (h, code, words) in [
            (h, &damaged[..], "damaged"),
            (h, &binary[..binary.len() - 1], "damaged"),
            (h, &spirv::kernels(), "not this driver's"),
            (&h.on_device(1), &binary, "another kind of device"),
        ] {
            let (result, log) = h.try_module(code, desc).unwrap_err();
            assert_eq!(result, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
            assert!(log.contains(words), "{log}");
        }
    });
}

/// The value of the global of [`spirv::exporter`].
fn counter(h: &Harness, module: Module) -> u32 {
    let (list, out) = (h.list(), h.ints(1));
    let (global, size) = global(module, c"counter").unwrap();
    copy(list, out.0, global, size);
    finish(list);
    out.get()
}

#[test]
fn each_module_has_its_own_globals() {
    with(&[TWO_DEVICES], |h| {
        let other = h.on_device(1);
        let [first, second] = [h, &other].map(|h| h.module(&spirv::exporter()));
        assert_eq!(h.result_of(first, c"own"), 8);
        assert_eq!(h.result_of(first, c"own"), 9);
        assert_eq!([counter(h, first), counter(&other, second)], [9, 7]);
    });
}

pub fn link_statically(h: &Harness) -> ZeResult<Module> {
    let inputs = [spirv::importer(), spirv::exporter()];
    let sizes = inputs.each_ref().map(Vec::len);
    let mut codes = inputs.each_ref().map(|it| it.as_ptr());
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
    h.try_module(&[], desc).map_err(|(result, _)| result)
}

#[test]
fn static_linking_joins_inputs() {
    on_cpu(|h| {
        let module = link_statically(h).unwrap();
        assert_eq!(h.result_of(module, c"borrowed"), 8);
        assert_eq!(h.result_of(module, c"own"), 9);
    });
}

#[test]
fn dynamic_linking_resolves_imports_and_shares_globals() {
    on_cpu(|h| {
        let link = |modules: &mut [Module]| {
            let (count, modules, mut log) =
                (modules.len() as u32, modules.as_mut_ptr(), null_mut());
            let result = call!(zeModuleDynamicLink(count, modules, &mut log));
            (result, take_log(log))
        };
        let flags = |module| make!(zeModuleGetProperties(module)).flags;
        let importer = h.module(&spirv::importer());
        let exporter = h.module(&spirv::exporter());
        assert_eq!(flags(importer), ZE_MODULE_PROPERTY_FLAG_IMPORTS.0);
        assert_eq!(flags(exporter), 0);
        assert_eq!(
            kernel_of(importer, c"borrowed"),
            Err(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED)
        );
        let failure = ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
        let expected = (failure, "unresolved import: next".into());
        assert_eq!(link(&mut [importer]), expected);

        assert_eq!(link(&mut [importer, exporter]).0, OK);
        assert_eq!(h.result_of(importer, c"borrowed"), 8);
        assert_eq!(h.result_of(exporter, c"own"), 9);
        assert_eq!(counter(h, exporter), 9);
        let (result, log) = link(&mut [h.module(&spirv::importer()), exporter]);
        assert!(result == failure && log.contains("already in use"), "{log}");
    });
}

#[test]
fn a_kernel_with_a_largest_group_size_runs() {
    on_cpu(|h| assert_eq!(h.result_of(h.module(&spirv::hinted()), c"hinted"), 3));
}

#[test]
fn inline_assembly_fails_a_build_unless_it_is_empty() {
    on_cpu(|h| {
        let log = h.build_log(&spirv::assembled("fence_sw"));
        assert!(log.contains("inline assembly"), "{log}");
        let empty = h.module(&spirv::assembled(""));
        assert_eq!(h.result_of(empty, c"assembled"), 3);
    });
}
