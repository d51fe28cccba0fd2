//! The steps that call entry points which only UR has.

use ur_sys::v2026_2::*;

use super::{Step, retain_and_release, steps, submit_all};
use crate::harness::Command::*;
use crate::harness::abi::ur::{Change, Pixels, PoolShape};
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
    captured_graphs,
    reusable_events,
    host_tasks_and_native_commands,
    dynamic_linking,
    registered_memory,
    external_memory,
    shared_physical_memory,
    bindless_images,
    semaphores,
    shared_events,
}

/// Whether the device has a feature. A release that does not know the query lacks it.
fn has(harness: &Harness, key: ur_device_info_t) -> Result<bool> {
    let is_known = current_abi() == Abi::Ur2026_2
        || [
            UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP,
            UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP,
            UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP,
        ]
        .contains(&key);
    Ok(is_known && harness.device.info(key).flag()?)
}

macro_rules! fixture_with {
    ($harness:ident, $key:ident) => {
        match has($harness, $key)? {
            true => $harness.fixture()?,
            false => return Ok(()),
        }
    };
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

fn captured_graphs(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP);
    let (queue, kernel) = (fixture.queue, fixture.kernel(c"nothing")?);
    queue.begin_capture()?;
    queue.captured_graph()?;
    queue.end_capture()?.is_empty()?;
    let graph = fixture.context.empty_graph()?;
    queue.capture_into(graph, || queue.post(kernel.over(1)))?;
    graph.on_destruction(|| {})?;
    graph.id()?;
    graph.native()?;
    graph.is_empty()?;
    let folder = tempfile::tempdir().expect("a folder");
    graph.dump(&folder.path().join("graph.dot"))?;
    let instance = graph.instantiate()?;
    instance.native()?;
    queue.run_graph(&[], instance)?.wait()?;
    instance.release()?;
    graph.release()
}

fn reusable_events(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_REUSABLE_EVENTS_SUPPORT_EXP);
    let event = (fixture.context).reusable_event(harness.device, ur_exp_event_flag_t(0))?;
    fixture.queue.signal(&[], event)?;
    event.wait()
}

fn host_tasks_and_native_commands(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    if has(harness, UR_DEVICE_INFO_ENQUEUE_HOST_TASK_SUPPORT_EXP)? {
        fixture.queue.host_task(&[], || {})?.wait()?;
    }
    let buffer = fixture.context.buffer(64)?;
    fixture.queue.native_command(&[], &[buffer], || {})?.wait()
}

fn dynamic_linking(harness: &Harness) -> Result<()> {
    let context = fixture_with!(harness, UR_DEVICE_INFO_DYNAMIC_LINK_SUPPORT_EXP).context;
    let programs = [
        context.program(IMPORTER.spirv())?,
        context.program(EXPORTER.spirv())?,
    ];
    (programs.iter()).try_for_each(|it| it.build_unresolved(harness.device))?;
    context.link_dynamically(&programs)
}

fn registered_memory(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_USM_HOST_ALLOC_REGISTER_SUPPORT_EXP);
    fixture.register(Ptr::zeroed(4096), 4096)?.release()
}

fn external_memory(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP);
    fixture.can_import(UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD)?;
    let exported = fixture.exportable(4096)?;
    let memory = fixture.import_memory(fixture.export(exported.ptr)?, 4096)?;
    fixture.map_external(memory, 0, 4096)?.release()?;
    if has(harness, UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP)? {
        (fixture.map_image(memory, ImageShape::rgba8(&[8, 8]))?).release()?;
    }
    memory.release()?;
    exported.release()
}

fn shared_physical_memory(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_IPC_PHYSICAL_MEMORY_SUPPORT_EXP);
    let memory = fixture.physical_for_ipc(fixture.context.page_size(harness.device)?)?;
    let (handle, bytes) = fixture.share_physical(memory)?;
    fixture.close_physical(fixture.open_physical(&bytes)?)?;
    handle.release()
}

fn bindless_images(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP);
    let shape = ImageShape::rgba8(&[8, 8]);
    fixture.supports_image(shape, UR_EXP_IMAGE_MEM_TYPE_OPAQUE_HANDLE)?;
    let image = fixture.image_memory(shape)?;
    fixture.image_width(image.ptr)?;
    fixture.unsampled(image.ptr, shape)?.release()?;
    fixture
        .sampled(fixture.pitched([8, 8])?.0, shape)?
        .release()?;
    let [to, from] = [image.ptr, Ptr::zeroed(256)].map(|it| Pixels(it, shape, [0; 3]));
    (fixture.copy_pixels(
        to,
        from,
        [8, 8, 1],
        UR_EXP_IMAGE_COPY_INPUT_TYPES_MEM_TO_IMAGE,
    )?)
    .wait()?;
    image.release()
}

fn semaphores(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(
        harness,
        UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP
    );
    let semaphore = fixture.import_semaphore(UR_EXP_EXTERNAL_SEMAPHORE_TYPE_TIMELINE_FD, 0)?;
    let signal = fixture.queue.signal_semaphore(&[], semaphore, Some(1))?;
    (fixture
        .queue
        .wait_for_semaphore(&[signal], semaphore, Some(1))?)
    .wait()?;
    semaphore.release()
}

fn shared_events(harness: &Harness) -> Result<()> {
    let fixture = fixture_with!(harness, UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP);
    let event = (fixture.context).reusable_event(harness.device, UR_EXP_EVENT_FLAG_IPC_EXP)?;
    fixture.queue.signal(&[], event)?;
    fixture.open_event(&fixture.share_event(event)?)?.wait()
}
