//! Every query of UR gets the same answer from zepi as from Intel's adapter v2, on Intel's driver with
//! no GPU. `tests/probes/ur_queries.cpp` asks them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use zepi_tests::harness::Abi;
use zepi_tests::harness::kernels::BASIC;
use zepi_tests::toolchain::{built, output_of};
use zepi_tests::{compiled, mock_drivers, no_gpu};

/// Each reason for an answer to differ, with substrings of the probe's lines on v2 to which it
/// applies. `docs/support.md` has the same list for users.
const EXPECTED_DIFFERENCES: [(&str, &[&str]); 14] = [
    (
        "they name the backend",
        &["PLATFORM_INFO_NAME", "ADAPTER_INFO_VERSION"],
    ),
    (
        "zepi's program binary has a header of its own",
        &["PROGRAM_INFO_BINARY_SIZES"],
    ),
    (
        "with no GPU the driver has no bindless images, but v2 describes these parts of them",
        &[
            "BINDLESS_SAMPLED_IMAGE_FETCH_",
            "IMAGE_ARRAY_SUPPORT",
            "IMAGE_LINEAR_",
            "IMAGE_PITCH_ALIGN",
        ],
    ),
    (
        "with no GPU the driver shares no memory through file descriptors, and v2 does not ask it",
        &["EXTERNAL_MEMORY_IMPORT_", "MEMORY_EXPORT_", "IPC_PHYSICAL_"],
    ),
    (
        "zepi has 2D copies and native commands, and v2 does not",
        &["USM_MEMCPY2D_SUPPORT", "ENQUEUE_NATIVE_COMMAND_SUPPORT"],
    ),
    (
        "v2 does not list all the queue flags that it accepts",
        &["INFO_QUEUE_PROPERTIES", "QUEUE_ON_HOST_PROPERTIES"],
    ),
    (
        "v2 claims native kernels in place of kernels",
        &["EXECUTION_CAPABILITIES"],
    ),
    (
        "v2 names affinity domains for a device that cannot be partitioned",
        &["PARTITION_AFFINITY_DOMAIN"],
    ),
    (
        "v2 allows no constant buffer on a device with no images",
        &["MAX_CONSTANT_BUFFER_SIZE @ (0)"],
    ),
    (
        "v2 says yes with 2, where the specification has 1",
        &["PEER_ATOMICS_SUPPORT @ (2)"],
    ),
    (
        "v2 calls a sub-device's parent its composite device",
        &["-tile UR_DEVICE_INFO_COMPOSITE_DEVICE"],
    ),
    (
        "v2 counts a reference of its own to a sub-device",
        &["-tile UR_DEVICE_INFO_REFERENCE_COUNT"],
    ),
    (
        "v2's product overflows 32 bits",
        &["GROUP_INFO_GLOBAL_WORK_SIZE"],
    ),
    (
        "v2 gives the number of arguments as that of registers, and calls a barrier a plain wait",
        &["KERNEL_INFO_NUM_REGS", "EVENT_INFO_COMMAND_TYPE"],
    ),
];

fn probe(abi: Abi) -> PathBuf {
    let mut compiler = Command::new("c++");
    compiler.env_remove("LD_LIBRARY_PATH");
    compiler.args(["-std=c++20", "-Wall", "-Werror", "-isystem"]);
    compiler.arg(abi.installed("include"));
    compiler.args(["-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined"]);
    compiler.arg(abi.installed("lib/libur_loader.so.0"));
    let source = (
        "ur_queries.cpp",
        include_str!("../../probes/ur_queries.cpp"),
    );
    compiled::from_source(&format!("ur_queries-{abi}"), source, compiler).unwrap()
}

type Variables<'a> = &'a [(&'a str, &'a OsStr)];

/// The answers by subject and query.
fn answers(
    abi: Abi,
    adapter: &Path,
    product: &str,
    variables: Variables,
) -> BTreeMap<String, String> {
    let spirv = compiled::kept("basic.spv", BASIC.spirv(), |path| {
        Ok(std::fs::write(path, BASIC.spirv())?)
    });
    let mut command = no_gpu::command(product, &abi.installed("lib"), &probe(abi)).unwrap();
    command.arg(spirv.unwrap()).arg("ramp");
    command.env("UR_ADAPTERS_FORCE_LOAD", adapter);
    // v2 then finds Sysman through `zesInit`, and not in the older way, which needs a GPU.
    command.env("UR_L0_ENABLE_SYSMAN_ENV_DEFAULT", "0");
    let output = output_of(command.envs(variables.iter().copied()));
    let entry = |line: &str| {
        let (end, _) = line.match_indices(' ').nth(1)?;
        Some((line[..end].into(), line[end + 1..].into()))
    };
    output.lines().filter_map(entry).collect()
}

/// Compares the answers of zepi and v2, and returns zepi's.
fn compare(abi: Abi, product: &str, variables: Variables) -> BTreeMap<String, String> {
    let stock = abi.installed("lib/libur_adapter_level_zero_v2.so.0");
    let [theirs, ours] =
        [stock, built("libur_adapter_zepi.so")].map(|it| answers(abi, &it, product, variables));
    assert!(theirs["platform UR_PLATFORM_INFO_NAME"].contains("Level-Zero V2"));
    assert!(ours["platform UR_PLATFORM_INFO_NAME"].contains("zepi"));
    assert!(theirs.len() > 200, "only {} queries", theirs.len());

    let mut differences = String::new();
    for (query, their_answer) in &theirs {
        let our_answer = ours.get(query).map_or("nothing", String::as_str);
        let line = format!("{query} {their_answer}");
        let mut expected = EXPECTED_DIFFERENCES.iter().flat_map(|(_, names)| *names);
        // Where v2 has no answer, there is nothing to agree with.
        let is_free =
            their_answer.starts_with("UR_RESULT_ERROR") || expected.any(|name| line.contains(name));
        if our_answer != their_answer && !is_free {
            differences += &format!("{query}\n  v2:   {their_answer}\n  zepi: {our_answer}\n");
        }
    }
    assert!(
        differences.is_empty(),
        "{product} on {abi} with {variables:?}:\n{differences}"
    );
    ours
}

#[test]
fn each_product_is_described_as_by_v2() {
    if no_gpu::is_missing() {
        return;
    }
    for &abi in Abi::UR {
        for product in ["dg2", "mtl", "lnl", "bmg", "pvc"] {
            compare(abi, product, &[]);
        }
        compare(
            abi,
            "dg2",
            &[("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1".as_ref())],
        );
    }
}

#[test]
fn tiles_fans_power_and_throttling_are_described_as_by_v2() {
    let Some(driver) = mock_drivers::intel_with_sysman() else {
        return;
    };
    for hierarchy in ["FLAT", "COMBINED", "COMPOSITE"] {
        let variables = [
            ("ZE_ENABLE_ALT_DRIVERS", driver.as_os_str()),
            ("CreateMultipleSubDevices", "2".as_ref()),
            ("ZE_FLAT_DEVICE_HIERARCHY", hierarchy.as_ref()),
        ];
        let ours = compare(Abi::Ur2025_3, "pvc", &variables);
        for (query, answer) in [
            ("FAN_SPEED", "(45)"),
            ("MIN_POWER_LIMIT", "(50000)"),
            ("MAX_POWER_LIMIT", "(300000)"),
            (
                "CURRENT_CLOCK_THROTTLE_REASONS",
                "THERMAL_LIMIT | UR_DEVICE_THROTTLE_REASONS_FLAG_OTHER",
            ),
        ] {
            let given = &ours[&format!("device0 UR_DEVICE_INFO_{query}")];
            assert!(given.contains(answer), "{query} is {given}");
        }
    }
}
