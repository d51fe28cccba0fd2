//! Memory limits, peers, tiles and modules on Intel's driver with no GPU.

use pi_sys::*;
use zepi_tests::mock_drivers;

use crate::prelude::*;

const RELAXED: &str = "UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS";
const PAST_4_GB: usize = 5 << 30;

fn two_tiles(hierarchy: &str) -> Setup {
    (intel("pvc").set("CreateMultipleSubDevices", 2)).set("ZE_FLAT_DEVICE_HIERARCHY", hierarchy)
}

/// The driver's native binary has a text section that gives each buffer's addressing mode. Two of
/// the modes use 32-bit offsets.
fn builds_with_32_bit_offsets(fixture: &Fixture) -> Outcome<bool> {
    let binary = fixture.build(&BASIC)?.binaries()?.remove(0);
    let text = String::from_utf8_lossy(&binary);
    Ok(text.contains("stateful") || text.contains("bindless\n"))
}

#[test]
fn where_kernels_use_32_bit_offsets_no_allocation_passes_4_gb() {
    run(["dg2", "mtl"].map(intel), |harness| {
        let fixture = harness.fixture()?;
        let reported: u64 = harness.device.info(DEVICE_INFO_MAX_MEM_ALLOC_SIZE).get()?;
        assert_eq!(reported, (4 << 30) - (8 << 10));
        for kind in Usm::ALL {
            assert!(fixture.allocate(kind, PAST_4_GB).is_err(), "{kind:?}");
            assert!(abi::last_error().contains(RELAXED));
        }
        assert!(fixture.context.buffer(PAST_4_GB).is_err());
        assert!(abi::last_error().contains(RELAXED));
        assert!(builds_with_32_bit_offsets(&fixture)?);
        Ok(())
    });
}

#[test]
fn relaxed_limits_bring_large_allocations_and_64_bit_offsets() {
    run(intel("dg2").set(RELAXED, 1), |harness| {
        let fixture = harness.fixture()?;
        let size = |key| harness.device.info(key).get::<u64>();
        assert_eq!(
            size(DEVICE_INFO_MAX_MEM_ALLOC_SIZE)?,
            size(DEVICE_INFO_GLOBAL_MEM_SIZE)?
        );
        fixture.allocate(Usm::Host, PAST_4_GB)?;
        assert!(!builds_with_32_bit_offsets(&fixture)?);
        Ok(())
    });
}

#[test]
fn where_kernels_use_64_bit_offsets_large_allocations_need_no_setting() {
    run(intel("bmg"), |harness| {
        Ok(harness
            .fixture()?
            .allocate(Usm::Host, PAST_4_GB)
            .map(drop)?)
    });
}

#[test]
fn peer_access_can_be_disabled_while_the_peer_has_memory() {
    let cards = intel("bmg").set("CreateMultipleRootDevices", 2);
    run(
        cards.set("ForceZeDeviceCanAccessPerReturnValue", 1),
        |harness| {
            let (owner, peer) = (harness.fixture()?, harness.devices[1]);
            owner.allocate(Usm::Device, 64)?;
            owner.allocate(Usm::Device, 128 << 20)?;
            peer.enable_peer(owner.device)?;
            Ok(peer.disable_peer(owner.device)?)
        },
    );
}

#[test]
fn each_tile_reports_its_own_free_memory() {
    let Some(driver) = mock_drivers::intel_with_sysman() else {
        return;
    };
    let setups = ["FLAT", "COMBINED", "COMPOSITE"]
        .map(|it| two_tiles(it).set("ZE_ENABLE_ALT_DRIVERS", driver.display()));
    run(setups, |harness| {
        let free = |device: Device| device.info(DEVICE_INFO_GLOBAL_MEM_FREE).get::<u64>();
        let mut tiles = harness.devices.clone();
        if let [card] = tiles[..] {
            assert_eq!(free(card)?, 300_000_000);
            tiles = card.partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)?;
        }
        assert_eq!(
            [free(tiles[0])?, free(tiles[1])?],
            [100_000_000, 200_000_000]
        );
        Ok(())
    });
}

#[test]
fn combined_tiles_are_the_components_of_a_composite_device() {
    run(two_tiles("COMBINED"), |harness| {
        let composite_of =
            |device: Device| device.info(DEVICE_INFO_COMPOSITE_DEVICE).get::<Device>();
        let components_of =
            |device: Device| device.info(DEVICE_INFO_COMPONENT_DEVICES).list::<Device>();
        let card = composite_of(harness.device)?;
        assert_ne!(card.bits(), 0);
        assert_eq!(composite_of(harness.devices[1])?, card);
        assert_eq!(components_of(card)?, harness.devices);
        assert_eq!(
            (composite_of(card)?.bits(), components_of(harness.device)?),
            (0, vec![])
        );

        // A context of the composite device serves its components too.
        let context = Context::new(&[card])?;
        for device in [card, harness.devices[1]] {
            let fixture = Fixture::on(context, device)?;
            let out = fixture.allocate(Usm::Device, 64)?;
            fixture
                .queue
                .run(fixture.kernel(c"ramp")?.with(&[&out, &1, &0])?.over(16))?;
        }
        Ok(())
    });
}

#[test]
fn other_hierarchies_have_no_composite_device() {
    run(["FLAT", "COMPOSITE"].map(two_tiles), |harness| {
        assert_eq!(
            harness
                .device
                .info(DEVICE_INFO_COMPOSITE_DEVICE)
                .get::<usize>()?,
            0
        );
        assert_eq!(
            harness.device.info(DEVICE_INFO_COMPONENT_DEVICES).size()?,
            0
        );
        Ok(())
    });
}

#[test]
fn a_global_or_function_that_a_module_lacks_is_named() {
    run(intel("bmg"), |harness| {
        let program = harness.fixture()?.build(&BASIC)?;
        refused(
            program.global(harness.device, c"absent"),
            Code::InvalidValue,
        );
        assert!(abi::last_error().contains("no global \"absent\""));
        assert!(program.function_pointer(harness.device, c"absent").is_err());
        assert!(abi::last_error().contains("no function \"absent\""));
        Ok(())
    });
}

#[test]
fn a_cooperative_launch_of_too_many_groups_is_refused_with_the_limit() {
    run([intel("dg2"), intel("bmg"), null()], |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let most = kernel.cooperative_groups(harness.device, 32)? as usize;
        let range = |groups: usize| NdRange::new(&[32 * groups]).groups_of(&[32]);
        // An ordinary launch of the same size must not let the cooperative one pass unchecked.
        fixture.queue.run(Launch(kernel, range(most + 1)))?;
        for _ in 0..2 {
            assert!(
                fixture
                    .queue
                    .run(LaunchCooperative(kernel, range(most + 1)))
                    .is_err()
            );
            let text = abi::last_error();
            assert!(text.contains(&format!("can have {most} groups")), "{text}");
        }
        Ok(fixture.queue.run(LaunchCooperative(kernel, range(most)))?)
    });
}

/// `intel_queries` compares UR with Intel's adapter v2. These are v2's answers that PI asks for too.
#[test]
fn pi_answers_as_intels_adapter_v2_does() {
    run_on(&[Abi::Pi], intel("bmg"), |harness| {
        let ask = |key: pi_device_info| harness.device.info(key);
        assert_eq!(ask(PI_DEVICE_INFO_VERSION).text()?, "20.1.0");
        let driver = ask(PI_DEVICE_INFO_DRIVER_VERSION).text()?;
        let api = harness.platform.info(PI_PLATFORM_INFO_VERSION).text()?;
        assert!(driver.starts_with(&format!("{api}.")), "{driver}, {api}");
        assert_eq!(ask(PI_DEVICE_INFO_BACKEND_VERSION).text()?, driver);
        for (key, answer) in [
            (PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG, 1),
            (PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT, 1),
            (PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE, 1),
            (PI_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE, 256),
            (PI_DEVICE_INFO_MAX_CONSTANT_ARGS, 64),
        ] {
            assert_eq!(ask(key).get::<u32>()?, answer, "{key:x?}");
        }
        assert_eq!(ask(PI_DEVICE_INFO_MAX_MEM_BANDWIDTH).get::<u64>()?, 0);
        let multiple = Constant::raw(
            PI_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE
                .0
                .into(),
        );
        let kernel = harness.fixture()?.kernel(c"ramp")?;
        assert_eq!(
            Query::Group(kernel, harness.device, multiple).get::<usize>()?,
            16
        );
        Ok(())
    });
}

/// Both drivers have two cards of two tiles here.
#[test]
fn zepis_driver_obeys_an_affinity_mask_as_intels_does() {
    // The number of sub-devices of each device.
    const CASES: [(&str, &str, &[u32]); 8] = [
        ("FLAT", "3,0, 9", &[0, 0]),
        ("FLAT", "1,1.0", &[0]),
        ("COMBINED", "0,1,2", &[0, 0, 0]),
        ("COMPOSITE", "1", &[2]),
        ("COMPOSITE", "0.1", &[0]),
        ("COMPOSITE", "1.0,1.1", &[2]),
        ("COMPOSITE", "1,0.1", &[0, 2]),
        ("COMPOSITE", "0,1.7", &[2]),
    ];
    let setups = CASES
        .iter()
        .enumerate()
        .flat_map(|(index, (hierarchy, mask, _))| {
            let intels = two_tiles(hierarchy).set("CreateMultipleRootDevices", 2);
            let ours =
                (null().profile("pvc").devices(2)).set("ZE_FLAT_DEVICE_HIERARCHY", hierarchy);
            [intels, ours].map(|it| {
                it.set("ZE_AFFINITY_MASK", mask)
                    .set("ZEPI_TEST_CASE", index)
            })
        });
    run(Vec::from_iter(setups), |harness| {
        let index: usize = std::env::var("ZEPI_TEST_CASE").unwrap().parse().unwrap();
        let parts = |it: &Device| it.info(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES).get::<u32>();
        let parts = harness
            .devices
            .iter()
            .map(parts)
            .collect::<Result<Vec<_>, _>>()?;
        assert_eq!(parts, CASES[index].2);
        Ok(())
    });
}
