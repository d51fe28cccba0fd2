//! The steps that call entry points which only UR has.

use ur_sys::v2026_2::*;

use super::{Step, retain_and_release, steps, submit_all};
use crate::harness::Command::*;
use crate::harness::abi::ur::{Change, PoolShape};
use crate::harness::abi::{Result, last_error};
use crate::harness::kernels::{BASIC, EXPORTER, IMPORTER};
use crate::harness::*;

steps! {
    adapters,
    whole_contexts,
    more_commands,
    updates,
    more_handles,
    pools,
    asynchronous_usm,
    virtual_memory,
    shared_memory,
}

fn adapters(harness: &Harness) -> Result<()> {
    let adapter = Adapter::get()?;
    adapter.references()?;
    retain_and_release(adapter)?;
    adapter.log_to(UR_LOGGER_LEVEL_ERROR, |_, _| {})?;
    adapter.log_from(UR_LOGGER_LEVEL_QUIET)?;
    last_error();
    harness.platform.api_version().map(drop)
}

fn whole_contexts(harness: &Harness) -> Result<()> {
    let context = harness.fixture()?.context;
    context.build_for_all(context.program(BASIC.spirv())?)?;
    let inputs = [
        context.program(IMPORTER.spirv())?,
        context.program(EXPORTER.spirv())?,
    ];
    inputs
        .iter()
        .try_for_each(|&it| context.compile_for_all(it))?;
    context.link_for_all(&inputs).map(drop)
}

fn more_commands(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let block = fixture.allocate(Usm::Device, 64)?;
    submit_all(
        &fixture,
        &[FillUsm(block, &[1, 2, 3, 4], 64), BarrierWithProperties],
    )?;
    fixture.queue.submit(Timestamp)?.wait()?;
    fixture.context.copy(Ptr::zeroed(64), block, 64)?;
    fixture
        .kernel(c"fold")?
        .with(&[&block, &1])?
        .suggested_group(fixture.queue, 64)?;
    let graph = fixture.context.graph(harness.device)?;
    graph.record(&[], fixture.kernel(c"nothing")?.over(1))?;
    graph.record_native(&[], &|_| {})?;
    graph.references()?;
    if current_abi() == Abi::Ur2026_2 {
        fixture.queue.is_capturing()?;
        harness.device.wait()?;
    }
    Ok(())
}

fn updates(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let graph = fixture.context.updatable_graph(harness.device)?;
    let (_, launch) = graph.record_launch(&[], fixture.kernel(c"nothing")?, 1, &[])?;
    graph.finalise()?;
    graph.update(&[Change {
        launch,
        items: Some(2),
        ..Change::default()
    }])
}

fn more_handles(harness: &Harness) -> Result<()> {
    let context = harness.fixture()?.context;
    context
        .import_sampler(context.edge_sampler()?.native()?)
        .map(drop)
}

fn pools(harness: &Harness) -> Result<()> {
    let context = harness.fixture()?.context;
    let pool = context.pool(PoolShape::default())?;
    pool.references()?;
    retain_and_release(pool)?;
    (Usm::ALL.into_iter()).try_for_each(|kind| {
        context
            .allocate_in(pool, kind, harness.device, 64, 0)
            .map(drop)
    })
}

fn asynchronous_usm(harness: &Harness) -> Result<()> {
    let Fixture {
        context,
        device,
        queue,
    } = harness.fixture()?;
    let (pool, usual) = (
        context.device_pool(device, PoolShape::default())?,
        context.default_pool(device)?,
    );
    context.set_current_pool(device, pool)?;
    context.current_pool(device)?;
    context.set_current_pool(device, usual)?;
    pool.set_figure(UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP, 1 << 20)?;
    pool.figure(UR_USM_POOL_INFO_USED_CURRENT_EXP)?;
    for (pool, kind) in [
        (pool, Usm::Device),
        (Pool::NONE, Usm::Host),
        (Pool::NONE, Usm::Shared),
    ] {
        let (block, ready) = queue.allocate(context, &[], pool, kind, 64)?;
        queue.submit_after(&[ready], Free(pool, block))?;
    }
    queue.finish()?;
    context.trim(device, pool, 0)?;
    context.destroy_pool(device, pool)
}

fn virtual_memory(harness: &Harness) -> Result<()> {
    let Fixture {
        context,
        device,
        queue,
    } = harness.fixture()?;
    let page = context.page_size(device)?;
    let (memory, start) = (context.physical(device, page)?, context.reserve(page)?);
    memory.references()?;
    retain_and_release(memory)?;
    context.map(start, page, memory, 0)?;
    queue.run(Memset(start, 1, 64))?;
    context.set_access(start, page, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY)?;
    context.access(start, page)?;
    context.unmap(start, page)?;
    context.unreserve(start, page)
}

fn shared_memory(harness: &Harness) -> Result<()> {
    if current_abi() != Abi::Ur2026_2 {
        return Ok(());
    }
    let fixture = harness.fixture()?;
    let handle = fixture.context.share(fixture.allocate(Usm::Device, 64)?)?;
    let opened = fixture
        .context
        .open_shared(harness.device, &handle.bytes())?;
    fixture.context.close_shared(opened)?;
    fixture.context.unshare(handle)
}
