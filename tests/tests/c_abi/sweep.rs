//! Fault injection: runs a workload once for each Level Zero call that it makes, with that call
//! failing.

use level_zero_sys::*;

use crate::buffers::rects;
use crate::prelude::*;

type Workload = fn(&Harness) -> abi::Result<()>;

/// What the driver answers, and the error that fits it.
const FAULTS: [(ze_result_t, Code); 2] = [
    (ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, Code::OutOfHostMemory),
    (
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        Code::OutOfDeviceMemory,
    ),
];

/// Runs `workload` with its `nth` call failing. Returns what went wrong, or `None` if the
/// workload makes fewer calls than that.
///
/// A caller who gives up must get a fitting error. One who tries again must get to the end, where
/// the workload checks its values. Either way nothing may be left in the driver.
fn trial(
    harness: &Harness,
    name: &str,
    workload: Workload,
    nth: u64,
    retry: bool,
) -> Outcome<Option<Vec<String>>> {
    let (fault, fitting) = FAULTS[usize::from(retry)];
    let (native, before) = (harness.platform.native()?, driver::all_live());
    let mut call_log = CallLog::start();
    driver::fail_nth("*", nth, fault);
    let (result, errors) = match retry {
        true => abi::retrying(|| workload(harness)),
        false => (workload(harness), Vec::new()),
    };
    abi::release_everything()?;
    // This joins the completion thread, after it has retired all commands.
    abi::tear_down()?;

    let failed = call_log.calls().iter().find(|call| call.result == fault);
    let Some((function, destroys)) = failed.map(|call| (call.function.clone(), call.destroys()))
    else {
        while ze::idle_call(native) != fault {}
        abi::initialise()?;
        result?;
        return Ok(None);
    };
    abi::initialise()?;

    let mut complaints = Vec::new();
    if retry && result.is_err() {
        complaints.push(format!("after {errors:?} a retry gave {result:?}"));
    }
    let unfitting = errors
        .into_iter()
        .chain(result.err())
        .filter(|it| it.code != fitting);
    complaints.extend(unfitting.map(|error| error.to_string()));
    let findings = driver::findings();
    let mut leaked = driver::all_live();
    leaked.retain(|count| !before.contains(count));
    if let Some(kind) = destroys {
        // The object whose destruction failed stays live, so the driver refuses to destroy its
        // parents.
        let containers: &[Kind] = match kind {
            Kind::Kernel => &[Kind::Module],
            Kind::Event => &[Kind::EventPool],
            Kind::ExecutableGraph => &[Kind::Graph],
            Kind::Fence => &[Kind::Queue],
            Kind::Mapping => &[Kind::Reservation, Kind::Physical],
            _ => &[],
        };
        leaked.retain(|(it, _)| ![kind, Kind::Context].contains(it) && !containers.contains(it));
    } else {
        complaints.extend(findings);
    }
    complaints.extend(leaked.iter().map(|(kind, _)| format!("a {kind:?} leaked")));
    let case = format!("{name}, retry {retry}, call {nth}, {function}");
    Ok(Some(Vec::from_iter(
        complaints.iter().map(|it| format!("{case}: {it}")),
    )))
}

fn sweep(
    harness: &Harness,
    workloads: impl IntoIterator<Item = (&'static str, Workload)>,
) -> Outcome {
    let (mut trials, mut complaints) = (0, Vec::new());
    for (name, workload) in workloads {
        // A first run keeps the plugin's one-time queries out of the calls that are counted.
        workload(harness)?;
        abi::release_everything()?;
        harness.tear_down()?;
        abi::initialise()?;
        for retry in [false, true] {
            let mut nth = 1;
            while let Some(found) = trial(harness, name, workload, nth, retry)? {
                complaints.extend(found);
                (nth, trials) = (nth + 1, trials + 1);
            }
        }
    }
    assert!(complaints.is_empty(), "{complaints:#?}");
    assert!(trials > 20, "only {trials} calls failed");
    println!("{trials} trials");
    // The objects whose destruction failed are still live.
    exit_now()
}

#[test]
fn each_call_of_the_coverage_workload_may_fail() {
    let plain = null().devices(2).set("ZEPI_SUBDEVICES", 2);
    let setups = plain
        .with_sharing()
        .into_iter()
        .flat_map(Setup::on_each_path);
    run(setups.take(scale(1, 4)), |harness| {
        sweep(harness, coverage::all().map(|step| (step.name, step.run)))
    });
}

/// Data goes through host memory, USM, a buffer on each of two devices, and a mapping.
fn transfers(harness: &Harness) -> abi::Result<()> {
    let fixture = harness.fixture()?;
    let (other, unordered) = (
        Fixture::on(fixture.context, harness.devices[1])?,
        fixture.out_of_order()?,
    );
    let (source, [rect, ..]) = (noise(1024), rects());
    let (from, to) = (fixture.buffer(&source)?, fixture.context.buffer(1024)?);
    let block = fixture.allocate(Usm::Device, 16)?;

    let filled = unordered.submit(Fill(to.at(0), &[1, 2, 3, 4, 5, 6, 7, 8], 1024))?;
    let copied = other
        .queue
        .submit_after(&[filled], CopyRect(to, from, rect))?;
    fixture.queue.post(Memcpy(block, Ptr::to(&[9u8; 16]), 16))?;
    fixture
        .queue
        .post_after(&[copied], Write(to.at(0), block, 16))?;
    fixture.queue.post(Fill(to.at(16), &[5, 6, 7], 30))?;
    fixture.context.free(block)?;
    let mapped = fixture
        .queue
        .map(to.at(1000), 8, MAP_FLAG_READ | MAP_FLAG_WRITE)?;
    mapped.write(&[0u8; 4]);
    fixture.queue.run(Unmap(to, mapped))?;

    let mut expected = [1, 2, 3, 4, 5, 6, 7, 8].repeat(128);
    rect.apply(&mut expected, &source);
    expected[..46].copy_from_slice(&[vec![9; 16], [5, 6, 7].repeat(10)].concat());
    expected[1000..1004].fill(0);
    assert_eq!(other.contents::<u8>(to, 1024)?, expected);
    Ok(())
}

/// The result reveals a launch that ran although the call failed, or did not run although it
/// succeeded.
fn launches(harness: &Harness) -> abi::Result<()> {
    let fixture = Fixture::on(Context::new(&[harness.device])?, harness.device)?;
    let (buffer, unordered) = (fixture.buffer(&[2u32; 4])?, fixture.out_of_order()?);
    let kernel = fixture.kernel(c"fold")?;
    let first = fixture.queue.submit(kernel.with(&[&buffer, &5])?.over(4))?;
    unordered.post_after(&[first], kernel.with(&[&buffer, &6])?.over(4))?;
    unordered.finish()?;
    assert_eq!(fixture.contents::<u32>(buffer, 4)?, [folded(2, [5, 6]); 4]);
    Ok(())
}

/// Each replay moves the bytes on by one place.
fn replays(harness: &Harness) -> abi::Result<()> {
    let fixture = harness.fixture()?;
    let (graph, buffer) = (
        fixture.context.graph(harness.device)?,
        fixture.buffer(&noise(8))?,
    );
    let scratch = fixture.allocate(Usm::Device, 8)?;
    let read = graph.record(&[], Read(scratch, buffer.at(1), 7))?;
    graph.record(&[read], Write(buffer.at(0), scratch, 7))?;
    graph.finalise()?;
    fixture.queue.post(EnqueueCommandBuffer(graph))?;
    fixture.queue.post(EnqueueCommandBuffer(graph))?;
    assert_eq!(fixture.contents::<u8>(buffer, 6)?, noise(8)[2..]);
    Ok(())
}

#[test]
fn each_call_of_copies_and_replays_may_fail_and_a_retry_finds_old_data_intact() {
    let setups = cpu().devices(2).withhold("peer-access").on_each_path();
    run(setups.into_iter().step_by(scale(3, 1)), |harness| {
        sweep(
            harness,
            [("transfers", transfers as Workload), ("replays", replays)],
        )
    });
}

#[test]
fn each_call_of_a_build_and_its_launches_may_fail_and_each_launch_runs_once() {
    let setups = cpu().on_each_path().into_iter().take(scale(1, 4));
    run(setups, |harness| {
        sweep(harness, [("launches", launches as Workload)])
    });
}
