//! A workload that makes valid calls of every supported entry point. Tests run it while injecting
//! failures or invalid arguments, or on another driver.
//!
//! It uses none of the driver's test controls and checks no kernel's result, so it runs on any
//! driver.

mod ur;

use super::Command::*;
use super::Ownership::Borrowed;
use super::abi::{self, Result};
use super::kernels::{BASIC, EXPORTER, FEATURES, GLOBALS, IMAGES, IMPORTER, INDIRECT, SPECIALISED};

use super::*;

type Feature = fn(&Harness) -> bool;

/// One part of the workload. It creates its own objects, and leaves them for the harness to
/// release.
pub struct Step {
    pub name: &'static str,
    pub run: fn(&Harness) -> Result<()>,
    /// Whether the device has what this step needs, and the entry points that only this step reaches.
    pub needs: Option<(Feature, &'static [&'static str])>,
}

impl Step {
    pub fn is_supported(&self, harness: &Harness) -> bool {
        self.needs.is_none_or(|(offered, _)| offered(harness))
    }
}

macro_rules! steps {
    ($($run:ident $(if $offered:ident for $entry_points:expr)?),* $(,)?) => {
        pub static STEPS: &[Step] = &[$(Step {
            name: stringify!($run),
            run: $run,
            needs: steps!(@needs $($offered $entry_points)?),
        }),*];
    };
    (@needs) => { None };
    (@needs $offered:ident $entry_points:expr) => { Some(($offered, $entry_points)) };
}

use steps;

steps! {
    devices,
    sub_devices if has_parts for &["piDevicePartition"],
    peers if has_a_peer for &["piextEnablePeerAccess", "piextDisablePeerAccess"],
    queues,
    events,
    profiling,
    usm,
    pitched_usm,
    imported_host_memory,
    buffers,
    fills,
    images if has_images for &[
        "piMemImageCreate", "piMemImageGetInfo", "piextMemImageCreateWithNativeHandle",
        "piEnqueueMemImageRead", "piEnqueueMemImageWrite", "piEnqueueMemImageCopy",
        "piEnqueueMemImageFill", "piSamplerCreate", "piSamplerGetInfo", "piSamplerRetain",
        "piSamplerRelease", "piextKernelSetArgSampler",
    ],
    programs,
    linking,
    binaries,
    function_pointers,
    globals,
    kernels,
    cooperative_launch,
    native_handles,
    command_buffers,
}

/// The steps for the ABI that this process has loaded.
pub fn all() -> impl Iterator<Item = &'static Step> {
    STEPS
        .iter()
        .chain(ur::STEPS.iter().filter(|_| current_abi() != Abi::Pi))
}

/// Runs all steps.
pub fn run_all(harness: &Harness) -> Result<()> {
    all().try_for_each(|step| (step.run)(harness))
}

const RECT: Rect = Rect {
    to: RectOperand {
        origin: [4, 1, 0],
        row: 32,
        slice: 128,
    },
    from: RectOperand {
        origin: [0, 0, 1],
        row: 16,
        slice: 64,
    },
    size: [8, 2, 2],
};

fn retain_and_release(object: impl Object) -> Result<()> {
    object.retain()?;
    object.release()
}

/// Submits each command on an in-order queue and an out-of-order one, with an event and without.
fn submit_all(fixture: &Fixture, commands: &[Command]) -> Result<()> {
    let commands = Vec::from_iter(commands.iter().copied().filter(Command::is_supported));
    for queue in [fixture.queue, fixture.out_of_order()?] {
        let mut last = Vec::new();
        for &command in &commands {
            last = vec![queue.submit_after(&last, command)?];
        }
        queue.finish()?;
    }
    commands.iter().try_for_each(|&it| fixture.queue.run(it))
}

fn devices(harness: &Harness) -> Result<()> {
    let platform = Platform::all()?[0];
    platform.info(PLATFORM_INFO_NAME).text()?;
    platform.backend_option(c"-O2")?;
    let device = platform.devices(DEVICE_TYPE_ALL)?[0];
    device.info(DEVICE_INFO_NAME).text()?;
    device.info(DEVICE_INFO_EXTENSIONS).text()?;
    device.info(DEVICE_INFO_GLOBAL_MEM_SIZE).get::<u64>()?;
    device.select_binary(&[c"spir64"])?;
    let last = harness.devices[harness.devices.len() - 1];
    Query::Peer(device, last, PEER_ACCESS).get::<i32>()?;
    retain_and_release(device)
}

fn has_parts(harness: &Harness) -> bool {
    let parts = harness
        .device
        .info(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES)
        .get::<u32>();
    parts.is_ok_and(|parts| parts > 1)
}

fn sub_devices(harness: &Harness) -> Result<()> {
    let parts = harness
        .device
        .partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)?;
    let fixture = Fixture::on(Context::new(&parts)?, parts[1])?;
    fixture.queue.run(fixture.kernel(c"nothing")?.over(1))
}

fn has_a_peer(harness: &Harness) -> bool {
    let reaches = |&peer| Query::Peer(harness.device, peer, PEER_ACCESS).get() == Ok(1);
    harness.devices.get(1).is_some_and(reaches)
}

fn peers(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let other = Fixture::on(fixture.context, harness.devices[1])?;
    let (block, buffer) = (
        other.allocate(Usm::Device, 64)?,
        fixture.buffer(&[0u8; 64])?,
    );
    fixture.device.enable_peer(other.device)?;
    fixture.queue.run(Write(buffer.at(0), block, 32))?;
    other.queue.run(Fill(buffer.at(32), &[1], 32))?;
    fixture.device.disable_peer(other.device)
}

fn queues(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let (context, kernel) = (fixture.context, fixture.kernel(c"nothing")?);
    context.info(CONTEXT_INFO_DEVICES).list::<Device>()?;
    context.on_destruction(|| {})?;
    retain_and_release(context)?;
    for flags in [
        QUEUE_FLAG_OUT_OF_ORDER,
        QUEUE_FLAG_PRIORITY_HIGH,
        QUEUE_FLAG_PRIORITY_LOW,
        QUEUE_FLAG_SUBMISSION_BATCHED,
    ] {
        let queue = context.plain_queue(harness.device, flags)?;
        for command in [kernel.over(1), Marker, kernel.over(1), Barrier] {
            queue.post(command)?;
        }
        queue.flush()?;
        queue.is_empty()?;
        queue.finish()?;
        retain_and_release(queue)?;
    }
    Ok(())
}

fn events(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let user_event = fixture.context.host_event()?;
    let held = fixture
        .out_of_order()
        .and_then(|it| it.submit_after(&[user_event], Marker));
    // Signal the event even after a failure, so that no command stays blocked on it.
    user_event
        .complete()
        .or_else(|error| user_event.complete().and(Err(error)))?;
    let held = held?;
    held.on_completion(|_, _| {})?;
    held.is_complete()?;
    held.wait()?;
    retain_and_release(held)
}

fn profiling(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let queue = fixture
        .context
        .queue(harness.device, QUEUE_FLAG_PROFILING)?;
    let event = queue.submit(fixture.kernel(c"nothing")?.over(1))?;
    event.wait()?;
    Query::Profiling(event, PROFILING_INFO_COMMAND_SUBMIT).get::<u64>()?;
    harness.device.now().map(drop)
}

fn usm(harness: &Harness) -> Result<()> {
    const LARGE: usize = 2 << 20;
    let fixture = harness.fixture()?;
    let (host, shared) = (
        fixture.allocate(Usm::Host, LARGE)?,
        fixture.allocate(Usm::Shared, 4096)?,
    );
    let device = fixture.allocate(Usm::Device, LARGE)?;
    Query::Usm(fixture.context, device, USM_ALLOC_INFO_TYPE).get::<u32>()?;
    submit_all(
        &fixture,
        &[
            Memset(device, 1, 100),
            Memcpy(device, host, LARGE),
            Memcpy(Ptr::zeroed(64), device, 64),
            Memcpy(shared, Ptr::zeroed(64), 64),
            Prefetch(shared, 4096),
            Advise(shared, 4096, USM_ADVICE_FLAG_SET_READ_MOSTLY),
        ],
    )?;
    fixture.context.free(device)
}

fn pitched_usm(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let rows = Pitched(fixture.allocate(Usm::Device, 64)?, 16);
    submit_all(
        &fixture,
        &[
            Memcpy2d(rows, Pitched(Ptr::zeroed(64), 12), [12, 4]),
            Memset2d(rows, 1, [12, 4]),
            Fill2d(rows, &[1, 2, 3], [12, 4]),
        ],
    )
}

fn imported_host_memory(harness: &Harness) -> Result<()> {
    let (fixture, host) = (harness.fixture()?, Ptr::zeroed(8192));
    let device = fixture.allocate(Usm::Device, 8192)?;
    fixture.context.import_host(host, 8192)?;
    fixture.queue.run(Memcpy(device, host, 8192))?;
    fixture.context.release_host(host)
}

fn buffers(harness: &Harness) -> Result<()> {
    let (fixture, host) = (harness.fixture()?, Ptr::zeroed(2048));
    let used = (fixture.context).buffer_over(Ptr::zeroed(2048), 2048, MEM_FLAG_USE_HOST_POINTER)?;
    let part = fixture.buffer(&[1u8; 2048])?.sub_buffer(1024, 1024)?;
    part.info(MEM_INFO_SIZE).get::<usize>()?;
    retain_and_release(part)?;
    submit_all(
        &fixture,
        &[
            Write(part.at(0), host, 64),
            CopyBuffer(used.at(8), part.at(0), 64),
            Read(host, used.at(0), 64),
            WriteRect(part, host, RECT),
            CopyRect(used, part, RECT),
            ReadRect(host, used, RECT),
        ],
    )?;
    for buffer in [used, part] {
        let mapped = fixture
            .queue
            .map(buffer.at(0), 64, MAP_FLAG_READ | MAP_FLAG_WRITE)?;
        fixture.queue.run(Unmap(buffer, mapped))?;
    }
    Ok(())
}

fn fills(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let (buffer, pattern) = (fixture.context.buffer(4096)?, [7; 256]);
    let fill = |size| Fill(buffer.at(0), &pattern[..size], 4 * size);
    submit_all(&fixture, &[1, 3, 16, 128, 256].map(fill))
}

fn has_images(harness: &Harness) -> bool {
    harness.device.info(DEVICE_INFO_IMAGE_SUPPORT).flag() == Ok(true)
}

fn images(harness: &Harness) -> Result<()> {
    let (fixture, shape) = (harness.fixture()?, ImageShape::rgba8(&[4, 4]));
    let (context, rows) = (fixture.context, Pitched(Ptr::zeroed(256), 32));
    let (from, to) = (
        context.image(shape, Ptr::zeroed(64))?,
        context.image(shape, Ptr::NULL)?,
    );
    Query::Image(from, IMAGE_INFO_WIDTH).get::<usize>()?;
    context.import_image(from.native(harness.device)?, shape, Borrowed)?;
    let sampler = context.edge_sampler()?;
    sampler.references()?;
    retain_and_release(sampler)?;
    let kernel = fixture.kernel_of(&IMAGES, c"sample_row")?;
    kernel.with(&[&context.buffer(64)?, &to, &sampler, &0])?;
    let texels = Texels {
        origin: [1, 1, 0],
        size: [2, 2, 1],
    };
    submit_all(
        &fixture,
        &[
            WriteImage(from, texels, rows),
            CopyImage(to, [0; 3], from, texels),
            FillImage(to, texels, [1, 2, 3, 4]),
            kernel.over(4),
            ReadImage(rows, to, texels),
        ],
    )
}

fn programs(harness: &Harness) -> Result<()> {
    let program = harness.fixture()?.context.program(SPECIALISED.spirv())?;
    program.specialise(7, 1i32)?;
    program.build(&[harness.device], c"-ze-opt-level=2")?;
    program.log(harness.device)?;
    program.info(PROGRAM_INFO_KERNEL_NAMES).text()?;
    retain_and_release(program)
}

fn linking(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let inputs = [
        fixture.context.program(IMPORTER.spirv())?,
        fixture.context.program(EXPORTER.spirv())?,
    ];
    inputs
        .iter()
        .try_for_each(|it| it.compile(&[harness.device]))?;
    let (result, linked) = fixture.context.link(&[harness.device], &inputs);
    let kernel = result.and_then(|()| linked.expect("a program").kernel(c"tripled"))?;
    fixture
        .queue
        .run(kernel.with(&[&fixture.context.buffer(16)?])?.over(4))
}

fn binaries(harness: &Harness) -> Result<()> {
    let fixture = Fixture::on(Context::new(&[harness.device])?, harness.device)?;
    let binary = fixture.build(&BASIC)?.binaries()?.remove(0);
    let program = fixture
        .context
        .program_from_binary(harness.device, &binary)?;
    program.build(&[harness.device], c"")?;
    fixture.queue.run(program.kernel(c"nothing")?.over(1))
}

fn function_pointers(harness: &Harness) -> Result<()> {
    let program = harness.fixture()?.context.program(INDIRECT.spirv())?;
    // Without this, Intel's compiler keeps no symbol for a function that nothing calls.
    program.build(&[harness.device], c"-library-compilation")?;
    program.function_pointer(harness.device, c"twice").map(drop)
}

fn globals(harness: &Harness) -> Result<()> {
    let (fixture, host) = (harness.fixture()?, Ptr::zeroed(8));
    let program = fixture.build(&GLOBALS)?;
    program.global(harness.device, c"table")?;
    let global = Global(program, c"table", 4);
    submit_all(
        &fixture,
        &[WriteGlobal(global, host, 8), ReadGlobal(host, global, 8)],
    )
}

fn kernels(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let (program, out) = (
        fixture.build(&FEATURES)?,
        fixture.allocate(Usm::Device, 4096)?,
    );
    let kernel = program.kernel(c"group_sums")?.with(&[&out])?;
    kernel.set_local(1, 64)?;
    kernel.set_exec_info(KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, Constant::raw(1))?;
    let large_slm = KERNEL_CACHE_CONFIG_LARGE_SLM;
    kernel.set_exec_info(KERNEL_EXEC_INFO_CACHE_CONFIG, large_slm)?;
    kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?;
    Query::Group(kernel, harness.device, KERNEL_GROUP_INFO_WORK_GROUP_SIZE).get::<usize>()?;
    Query::SubGroup(
        kernel,
        harness.device,
        KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,
    )
    .get::<u32>()?;
    retain_and_release(kernel)?;

    let shifted = program
        .kernel(c"coordinates")?
        .with(&[&fixture.context.buffer(4096)?])?;
    submit_all(
        &fixture,
        &[
            Launch(kernel, NdRange::new(&[64]).groups_of(&[16])),
            Launch(shifted, NdRange::new(&[4, 3, 2]).from(&[1, 2, 3])),
            program
                .kernel(c"is_null")?
                .with(&[&out, &Ptr::NULL])?
                .over(1),
            program.kernel(c"spread")?.with(&[&out, &[1; 40]])?.over(40),
        ],
    )
}

fn cooperative_launch(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let kernel = fixture.kernel(c"nothing")?;
    kernel.cooperative_groups(harness.device, 4)?;
    submit_all(
        &fixture,
        &[LaunchCooperative(
            kernel,
            NdRange::new(&[4]).groups_of(&[4]),
        )],
    )
}

fn native_handles(harness: &Harness) -> Result<()> {
    let platform = Platform::import(harness.platform.native()?)?;
    let device = Device::import(harness.device.native()?, Some(platform))?;
    let fixture = harness.fixture()?;
    let context = fixture.context;
    Context::import(context.native()?, &harness.devices, Borrowed)?;

    let queue = context.import_queue(fixture.queue.native()?, device, Borrowed)?;
    let own = fixture.build(&BASIC)?;
    let program = context.import_program(own.native()?, Borrowed)?;
    let kernel = context.import_kernel(own.kernel(c"fold")?.native()?, program, Borrowed)?;
    let buffer = context.import_buffer(context.buffer(65 << 20)?.native(device)?, Borrowed)?;
    let event = context.import_event(context.event()?.native()?, Borrowed)?;
    queue.post_after(&[event], kernel.with(&[&buffer, &1])?.over(4))?;
    queue.finish()
}

fn command_buffers(harness: &Harness) -> Result<()> {
    let fixture = harness.fixture()?;
    let (graph, block) = (
        fixture.context.graph(harness.device)?,
        fixture.allocate(Usm::Shared, 4096)?,
    );
    let (a, b) = (fixture.context.buffer(1024)?, fixture.buffer(&[0u8; 1024])?);
    let mut last = Vec::new();
    for command in [
        FillUsm(block, &[1, 2, 3], 12),
        Memcpy(block.plus(16), block, 12),
        Prefetch(block, 4096),
        Advise(block, 4096, USM_ADVICE_FLAG_SET_READ_MOSTLY),
        Write(a.at(0), block, 64),
        Fill(b.at(0), &[1], 64),
        CopyBuffer(b.at(64), a.at(0), 64),
        fixture.kernel(c"fold")?.with(&[&b, &1])?.over(4),
        Read(block, b.at(0), 64),
        WriteRect(a, block, RECT),
        CopyRect(b, a, RECT),
        ReadRect(block, b, RECT),
    ] {
        last = vec![graph.record(&last, command)?];
    }
    graph.finalise()?;
    retain_and_release(graph)?;
    submit_all(&fixture, &[EnqueueCommandBuffer(graph)])
}

/// Builds many byte strings that are not SPIR-V modules. Returns the sizes of any that were
/// accepted.
pub fn build_what_is_not_spirv(harness: &Harness) -> Result<Vec<usize>> {
    let (context, mut taken) = (harness.fixture()?.context, Vec::new());
    for bytes in super::kernels::not_spirv() {
        let program = context.program(&bytes)?;
        if program.build(&[harness.device], c"").is_ok() || program.log(harness.device)?.is_empty()
        {
            taken.push(bytes.len());
        }
        program.release()?;
    }
    Ok(taken)
}

/// The entry points that do not report themselves as unsupported.
pub fn supported() -> Vec<&'static str> {
    let implemented = |name: &&str| {
        *name == "piTearDown"
            || !abi::call_with_zeros(name).is_err_and(|it| it.code == Code::Unsupported)
    };
    abi::entry_points().filter(implemented).collect()
}
