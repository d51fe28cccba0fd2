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

type Feature = fn(&Rig) -> bool;

/// One part of the workload. It creates its own objects, and leaves them for the harness to
/// release.
pub struct Leg {
    pub name: &'static str,
    pub walk: fn(&Rig) -> Result<()>,
    /// Whether the device has what this leg needs, and the entry points that only this leg reaches.
    pub needs: Option<(Feature, &'static [&'static str])>,
}

impl Leg {
    pub fn is_offered(&self, rig: &Rig) -> bool {
        self.needs.is_none_or(|(offered, _)| offered(rig))
    }
}

macro_rules! legs {
    ($($walk:ident $(if $offered:ident for $entry_points:expr)?),* $(,)?) => {
        pub static LEGS: &[Leg] = &[$(Leg {
            name: stringify!($walk),
            walk: $walk,
            needs: legs!(@needs $($offered $entry_points)?),
        }),*];
    };
    (@needs) => { None };
    (@needs $offered:ident $entry_points:expr) => { Some(($offered, $entry_points)) };
}

use legs;

legs! {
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
pub fn all() -> impl Iterator<Item = &'static Leg> {
    LEGS.iter()
        .chain(ur::LEGS.iter().filter(|_| front() != Front::Pi))
}

/// Runs all steps.
pub fn walk(rig: &Rig) -> Result<()> {
    all().try_for_each(|leg| (leg.walk)(rig))
}

const RECT: Rect = Rect {
    to: Side {
        origin: [4, 1, 0],
        row: 32,
        slice: 128,
    },
    from: Side {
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
fn submit_all(stage: &Stage, commands: &[Command]) -> Result<()> {
    let commands = Vec::from_iter(commands.iter().copied().filter(Command::is_offered));
    for queue in [stage.queue, stage.out_of_order()?] {
        let mut last = Vec::new();
        for &command in &commands {
            last = vec![queue.submit_after(&last, command)?];
        }
        queue.finish()?;
    }
    commands.iter().try_for_each(|&it| stage.queue.run(it))
}

fn devices(rig: &Rig) -> Result<()> {
    let platform = Platform::all()?[0];
    platform.info(PLATFORM_INFO_NAME).text()?;
    platform.backend_option(c"-O2")?;
    let device = platform.devices(DEVICE_TYPE_ALL)?[0];
    device.info(DEVICE_INFO_NAME).text()?;
    device.info(DEVICE_INFO_EXTENSIONS).text()?;
    device.info(DEVICE_INFO_GLOBAL_MEM_SIZE).get::<u64>()?;
    device.select_binary(&[c"spir64"])?;
    let last = rig.devices[rig.devices.len() - 1];
    Query::Peer(device, last, PEER_ACCESS).get::<i32>()?;
    retain_and_release(device)
}

fn has_parts(rig: &Rig) -> bool {
    let parts = rig
        .device
        .info(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES)
        .get::<u32>();
    parts.is_ok_and(|parts| parts > 1)
}

fn sub_devices(rig: &Rig) -> Result<()> {
    let parts = rig
        .device
        .partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)?;
    let stage = Stage::on(Context::new(&parts)?, parts[1])?;
    stage.queue.run(stage.kernel(c"nothing")?.over(1))
}

fn has_a_peer(rig: &Rig) -> bool {
    let reaches = |&peer| Query::Peer(rig.device, peer, PEER_ACCESS).get() == Ok(1);
    rig.devices.get(1).is_some_and(reaches)
}

fn peers(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let other = Stage::on(stage.context, rig.devices[1])?;
    let (block, buffer) = (other.allocate(Usm::Device, 64)?, stage.buffer(&[0u8; 64])?);
    stage.device.enable_peer(other.device)?;
    stage.queue.run(Write(buffer.at(0), block, 32))?;
    other.queue.run(Fill(buffer.at(32), &[1], 32))?;
    stage.device.disable_peer(other.device)
}

fn queues(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let (context, kernel) = (stage.context, stage.kernel(c"nothing")?);
    context.info(CONTEXT_INFO_DEVICES).list::<Device>()?;
    context.on_destruction(|| {})?;
    retain_and_release(context)?;
    for flags in [
        QUEUE_FLAG_OUT_OF_ORDER,
        QUEUE_FLAG_PRIORITY_HIGH,
        QUEUE_FLAG_PRIORITY_LOW,
        QUEUE_FLAG_SUBMISSION_BATCHED,
    ] {
        let queue = context.plain_queue(rig.device, flags)?;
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

fn events(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let gate = stage.context.host_event()?;
    let held = stage
        .out_of_order()
        .and_then(|it| it.submit_after(&[gate], Marker));
    // Signal the event even after a failure, so that no command stays blocked on it.
    gate.complete()
        .or_else(|error| gate.complete().and(Err(error)))?;
    let held = held?;
    held.on_completion(|_, _| {})?;
    held.is_complete()?;
    held.wait()?;
    retain_and_release(held)
}

fn profiling(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let queue = stage.context.queue(rig.device, QUEUE_FLAG_PROFILING)?;
    let event = queue.submit(stage.kernel(c"nothing")?.over(1))?;
    event.wait()?;
    Query::Profiling(event, PROFILING_INFO_COMMAND_SUBMIT).get::<u64>()?;
    rig.device.now().map(drop)
}

fn usm(rig: &Rig) -> Result<()> {
    const LARGE: usize = 2 << 20;
    let stage = rig.stage()?;
    let (host, shared) = (
        stage.allocate(Usm::Host, LARGE)?,
        stage.allocate(Usm::Shared, 4096)?,
    );
    let device = stage.allocate(Usm::Device, LARGE)?;
    Query::Usm(stage.context, device, USM_ALLOC_INFO_TYPE).get::<u32>()?;
    submit_all(
        &stage,
        &[
            Memset(device, 1, 100),
            Memcpy(device, host, LARGE),
            Memcpy(Ptr::zeroed(64), device, 64),
            Memcpy(shared, Ptr::zeroed(64), 64),
            Prefetch(shared, 4096),
            Advise(shared, 4096, USM_ADVICE_FLAG_SET_READ_MOSTLY),
        ],
    )?;
    stage.context.free(device)
}

fn pitched_usm(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let rows = Pitched(stage.allocate(Usm::Device, 64)?, 16);
    submit_all(
        &stage,
        &[
            Memcpy2d(rows, Pitched(Ptr::zeroed(64), 12), [12, 4]),
            Memset2d(rows, 1, [12, 4]),
            Fill2d(rows, &[1, 2, 3], [12, 4]),
        ],
    )
}

fn imported_host_memory(rig: &Rig) -> Result<()> {
    let (stage, host) = (rig.stage()?, Ptr::zeroed(8192));
    let device = stage.allocate(Usm::Device, 8192)?;
    stage.context.import_host(host, 8192)?;
    stage.queue.run(Memcpy(device, host, 8192))?;
    stage.context.release_host(host)
}

fn buffers(rig: &Rig) -> Result<()> {
    let (stage, host) = (rig.stage()?, Ptr::zeroed(2048));
    let used = (stage.context).buffer_over(Ptr::zeroed(2048), 2048, MEM_FLAG_USE_HOST_POINTER)?;
    let part = stage.buffer(&[1u8; 2048])?.sub_buffer(1024, 1024)?;
    part.info(MEM_INFO_SIZE).get::<usize>()?;
    retain_and_release(part)?;
    submit_all(
        &stage,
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
        let mapped = stage
            .queue
            .map(buffer.at(0), 64, MAP_FLAG_READ | MAP_FLAG_WRITE)?;
        stage.queue.run(Unmap(buffer, mapped))?;
    }
    Ok(())
}

fn fills(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let (buffer, pattern) = (stage.context.buffer(4096)?, [7; 256]);
    let fill = |size| Fill(buffer.at(0), &pattern[..size], 4 * size);
    submit_all(&stage, &[1, 3, 16, 128, 256].map(fill))
}

fn has_images(rig: &Rig) -> bool {
    rig.device.info(DEVICE_INFO_IMAGE_SUPPORT).flag() == Ok(true)
}

fn images(rig: &Rig) -> Result<()> {
    let (stage, shape) = (rig.stage()?, ImageShape::rgba8(&[4, 4]));
    let (context, rows) = (stage.context, Pitched(Ptr::zeroed(256), 32));
    let (from, to) = (
        context.image(shape, Ptr::zeroed(64))?,
        context.image(shape, Ptr::NULL)?,
    );
    Query::Image(from, IMAGE_INFO_WIDTH).get::<usize>()?;
    context.import_image(from.native(rig.device)?, shape, Borrowed)?;
    let sampler = context.edge_sampler()?;
    sampler.references()?;
    retain_and_release(sampler)?;
    let kernel = stage.kernel_of(&IMAGES, c"sample_row")?;
    kernel.with(&[&context.buffer(64)?, &to, &sampler, &0])?;
    let texels = Texels {
        origin: [1, 1, 0],
        size: [2, 2, 1],
    };
    submit_all(
        &stage,
        &[
            WriteImage(from, texels, rows),
            CopyImage(to, [0; 3], from, texels),
            FillImage(to, texels, [1, 2, 3, 4]),
            kernel.over(4),
            ReadImage(rows, to, texels),
        ],
    )
}

fn programs(rig: &Rig) -> Result<()> {
    let program = rig.stage()?.context.program(SPECIALISED.spirv())?;
    program.specialise(7, 1i32)?;
    program.build(&[rig.device], c"-ze-opt-level=2")?;
    program.log(rig.device)?;
    program.info(PROGRAM_INFO_KERNEL_NAMES).text()?;
    retain_and_release(program)
}

fn linking(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let inputs = [
        stage.context.program(IMPORTER.spirv())?,
        stage.context.program(EXPORTER.spirv())?,
    ];
    inputs.iter().try_for_each(|it| it.compile(&[rig.device]))?;
    let (result, linked) = stage.context.link(&[rig.device], &inputs);
    let kernel = result.and_then(|()| linked.expect("a program").kernel(c"tripled"))?;
    stage
        .queue
        .run(kernel.with(&[&stage.context.buffer(16)?])?.over(4))
}

fn binaries(rig: &Rig) -> Result<()> {
    let stage = Stage::on(Context::new(&[rig.device])?, rig.device)?;
    let binary = stage.build(&BASIC)?.binaries()?.remove(0);
    let program = stage.context.program_from_binary(rig.device, &binary)?;
    program.build(&[rig.device], c"")?;
    stage.queue.run(program.kernel(c"nothing")?.over(1))
}

fn function_pointers(rig: &Rig) -> Result<()> {
    let program = rig.stage()?.context.program(INDIRECT.spirv())?;
    // Without this, Intel's compiler keeps no symbol for a function that nothing calls.
    program.build(&[rig.device], c"-library-compilation")?;
    program.function_pointer(rig.device, c"twice").map(drop)
}

fn globals(rig: &Rig) -> Result<()> {
    let (stage, host) = (rig.stage()?, Ptr::zeroed(8));
    let program = stage.build(&GLOBALS)?;
    program.global(rig.device, c"table")?;
    let global = Global(program, c"table", 4);
    submit_all(
        &stage,
        &[WriteGlobal(global, host, 8), ReadGlobal(host, global, 8)],
    )
}

fn kernels(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let (program, out) = (stage.build(&FEATURES)?, stage.allocate(Usm::Device, 4096)?);
    let kernel = program.kernel(c"group_sums")?.with(&[&out])?;
    kernel.set_local(1, 64)?;
    kernel.set_exec_info(KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, Word::raw(1))?;
    let large_slm = KERNEL_CACHE_CONFIG_LARGE_SLM;
    kernel.set_exec_info(KERNEL_EXEC_INFO_CACHE_CONFIG, large_slm)?;
    kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?;
    Query::Group(kernel, rig.device, KERNEL_GROUP_INFO_WORK_GROUP_SIZE).get::<usize>()?;
    Query::SubGroup(kernel, rig.device, KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE).get::<u32>()?;
    retain_and_release(kernel)?;

    let shifted = program
        .kernel(c"coordinates")?
        .with(&[&stage.context.buffer(4096)?])?;
    submit_all(
        &stage,
        &[
            Launch(kernel, Grid::new(&[64]).groups_of(&[16])),
            Launch(shifted, Grid::new(&[4, 3, 2]).from(&[1, 2, 3])),
            program
                .kernel(c"is_null")?
                .with(&[&out, &Ptr::NULL])?
                .over(1),
            program.kernel(c"spread")?.with(&[&out, &[1; 40]])?.over(40),
        ],
    )
}

fn cooperative_launch(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let kernel = stage.kernel(c"nothing")?;
    kernel.cooperative_groups(rig.device, 4)?;
    submit_all(
        &stage,
        &[LaunchCooperative(kernel, Grid::new(&[4]).groups_of(&[4]))],
    )
}

fn native_handles(rig: &Rig) -> Result<()> {
    let platform = Platform::import(rig.platform.native()?)?;
    let device = Device::import(rig.device.native()?, Some(platform))?;
    let stage = rig.stage()?;
    let context = stage.context;
    Context::import(context.native()?, &rig.devices, Borrowed)?;

    let queue = context.import_queue(stage.queue.native()?, device, Borrowed)?;
    let own = stage.build(&BASIC)?;
    let program = context.import_program(own.native()?, Borrowed)?;
    let kernel = context.import_kernel(own.kernel(c"fold")?.native()?, program, Borrowed)?;
    let buffer = context.import_buffer(context.buffer(65 << 20)?.native(device)?, Borrowed)?;
    let event = context.import_event(context.event()?.native()?, Borrowed)?;
    queue.post_after(&[event], kernel.with(&[&buffer, &1])?.over(4))?;
    queue.finish()
}

fn command_buffers(rig: &Rig) -> Result<()> {
    let stage = rig.stage()?;
    let (graph, block) = (
        stage.context.graph(rig.device)?,
        stage.allocate(Usm::Shared, 4096)?,
    );
    let (a, b) = (stage.context.buffer(1024)?, stage.buffer(&[0u8; 1024])?);
    let mut last = Vec::new();
    for command in [
        FillUsm(block, &[1, 2, 3], 12),
        Memcpy(block.plus(16), block, 12),
        Prefetch(block, 4096),
        Advise(block, 4096, USM_ADVICE_FLAG_SET_READ_MOSTLY),
        Write(a.at(0), block, 64),
        Fill(b.at(0), &[1], 64),
        CopyBuffer(b.at(64), a.at(0), 64),
        stage.kernel(c"fold")?.with(&[&b, &1])?.over(4),
        Read(block, b.at(0), 64),
        WriteRect(a, block, RECT),
        CopyRect(b, a, RECT),
        ReadRect(block, b, RECT),
    ] {
        last = vec![graph.record(&last, command)?];
    }
    graph.finalise()?;
    retain_and_release(graph)?;
    submit_all(&stage, &[Replay(graph)])
}

/// Builds many byte strings that are not SPIR-V modules. Returns the sizes of any that were
/// accepted.
pub fn build_what_is_not_spirv(rig: &Rig) -> Result<Vec<usize>> {
    let (context, mut taken) = (rig.stage()?.context, Vec::new());
    for bytes in super::kernels::not_spirv() {
        let program = context.program(&bytes)?;
        if program.build(&[rig.device], c"").is_ok() || program.log(rig.device)?.is_empty() {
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
