//! The steps that call entry points which only UR has.

use ur_sys::v2026_2::*;

use super::{Leg, legs, retain_and_release, submit_all};
use crate::rig::Command::*;
use crate::rig::abi::ur::{Change, PoolShape};
use crate::rig::abi::{Result, last_error};
use crate::rig::kernels::{BASIC, EXPORTER, IMPORTER};
use crate::rig::*;

legs! {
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

fn adapters(rig: &Rig) -> Result<()> {
    let adapter = Adapter::get()?;
    adapter.references()?;
    retain_and_release(adapter)?;
    adapter.log_to(UR_LOGGER_LEVEL_ERROR, |_, _| {})?;
    adapter.log_from(UR_LOGGER_LEVEL_QUIET)?;
    last_error();
    rig.platform.api_version().map(drop)
}

fn whole_contexts(rig: &Rig) -> Result<()> {
    let context = rig.stage()?.context;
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

fn more_commands(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let block = stage.allocate(Usm::Device, 64)?;
    submit_all(
        &stage,
        &[FillUsm(block, &[1, 2, 3, 4], 64), BarrierWithProperties],
    )?;
    stage.queue.submit(Timestamp)?.wait()?;
    stage.context.copy(Ptr::zeroed(64), block, 64)?;
    stage
        .kernel(c"fold")?
        .with(&[&block, &1])?
        .suggested_group(stage.queue, 64)?;
    let graph = stage.context.graph(rig.device)?;
    graph.record(&[], stage.kernel(c"nothing")?.over(1))?;
    graph.references()?;
    if front() == Front::Ur2026_2 {
        stage.queue.is_capturing()?;
        rig.device.wait()?;
    }
    Ok(())
}

fn updates(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let graph = stage.context.updatable_graph(rig.device)?;
    let (_, launch) = graph.record_launch(&[], stage.kernel(c"nothing")?, 1, &[])?;
    graph.finalise()?;
    graph.update(&[Change {
        launch,
        items: Some(2),
        ..Change::default()
    }])
}

fn more_handles(rig: &Rig) -> Result<()> {
    let context = rig.stage()?.context;
    context
        .import_sampler(context.edge_sampler()?.native()?)
        .map(drop)
}

fn pools(rig: &Rig) -> Result<()> {
    let context = rig.stage()?.context;
    let pool = context.pool(PoolShape::default())?;
    pool.references()?;
    retain_and_release(pool)?;
    (Usm::ALL.into_iter())
        .try_for_each(|kind| context.allocate_in(pool, kind, rig.device, 64, 0).map(drop))
}

fn asynchronous_usm(rig: &Rig) -> Result<()> {
    let Stage {
        context,
        device,
        queue,
    } = rig.stage()?;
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

fn virtual_memory(rig: &Rig) -> Result<()> {
    let Stage {
        context,
        device,
        queue,
    } = rig.stage()?;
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

fn shared_memory(rig: &Rig) -> Result<()> {
    if front() != Front::Ur2026_2 {
        return Ok(());
    }
    let stage = rig.stage()?;
    let handle = stage.context.share(stage.allocate(Usm::Device, 64)?)?;
    let opened = stage.context.open_shared(rig.device, &handle.bytes())?;
    stage.context.close_shared(opened)?;
    stage.context.unshare(handle)
}
