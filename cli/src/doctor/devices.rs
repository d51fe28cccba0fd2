//! Lists the devices, and runs a kernel on each. Runs in a child process.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use zepi_loader::sys::*;
use zepi_loader::*;

use crate::test_kernel::{self, PLUS};

const GROUPS: u32 = 32;
const GROUP_SIZE: u32 = 8;
const COUNT: usize = (GROUPS * GROUP_SIZE) as usize;

/// Marks a line that is about a failure, and not about a device in use.
pub const LEFT_OUT: &str = "is left out:";

struct Found {
    driver: Driver,
    api_version: (u32, u32),
    device: Device,
    properties: DeviceProperties,
}

/// The devices that the plugin would use, and a line for each driver or device that it would leave out.
fn all() -> Result<(Vec<Found>, Vec<String>)> {
    let (mut found, mut left_out) = (Vec::new(), Vec::new());
    for driver in Loader::open()?.drivers()? {
        let (of_driver, devices) = match driver
            .properties()
            .and_then(|it| Ok((it, driver.devices()?)))
        {
            Ok(both) => both,
            Err(error) => {
                left_out.push(format!("a driver {LEFT_OUT} {error}"));
                continue;
            }
        };
        for device in devices {
            match device.properties(&of_driver) {
                Ok(properties) => found.push(Found {
                    driver,
                    api_version: of_driver.api_version,
                    device,
                    properties,
                }),
                Err(error) => left_out.push(format!("a device {LEFT_OUT} {error}")),
            }
        }
    }
    ensure!(
        !found.is_empty() || left_out.is_empty(),
        "{}",
        left_out.join("; ")
    );
    Ok((found, left_out))
}

pub fn describe() -> Result<Vec<String>> {
    let line = |found: Found| {
        let (major, minor) = found.api_version;
        let kind = match found.properties.core.type_ {
            ZE_DEVICE_TYPE_GPU => "gpu",
            ZE_DEVICE_TYPE_CPU => "cpu",
            _ => "accelerator",
        };
        format!(
            "{} ({kind}, Level Zero {major}.{minor})",
            found.properties.name
        )
    };
    let (found, left_out) = all()?;
    Ok(found.into_iter().map(line).chain(left_out).collect())
}

/// A line for each device that takes SPIR-V.
pub fn run_kernel() -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (index, found) in all()?.0.iter().enumerate() {
        if found.properties.module.spirvVersionSupported != 0 {
            run_on(found).with_context(|| format!("on device {index}"))?;
            lines.push(format!(
                "device {index} computed {COUNT} squares, all right"
            ));
        }
    }
    ensure!(!lines.is_empty(), "no device takes SPIR-V");
    Ok(lines)
}

fn run_on(found: &Found) -> Result<()> {
    let (context, device) = (Context::new(found.driver)?, found.device);
    let input = Input {
        code: &test_kernel::module(),
        flags: c"",
        constants: &BTreeMap::new(),
    };
    let Build { result, log } =
        Module::build(&context, device, ZE_MODULE_FORMAT_IL_SPIRV, &[input]);
    let module = Arc::new(result.with_context(|| format!("it does not compile ({log})"))?);

    let zeros = [0; COUNT * size_of::<u64>()];
    let host = Placement::new(MemoryKind::Host, None);
    let out = Allocation::new(&context, host, zeros.len(), align_of::<u64>(), false)?;
    // SAFETY: nothing else uses the allocation yet.
    unsafe { out.write(out.info().base, &zeros) };
    let mut kernel = Kernel::new(&module, test_kernel::NAME)?;
    // SAFETY: the kernel has no image or sampler parameter.
    unsafe {
        kernel.set_argument(0, &out.info().base.get().to_ne_bytes())?;
        kernel.set_argument(1, &PLUS.to_ne_bytes())?;
        kernel.set_argument(2, &1u64.to_ne_bytes())?;
    }
    kernel.set_group_size([GROUP_SIZE, 1, 1])?;

    let ordinal = (found.properties.queue_groups.iter())
        .position(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0 != 0)
        .context("it has no compute engine")? as u32;
    let mut list = CommandList::regular(&context, device, ordinal, false)?;
    let launch = Op::Launch {
        kernel: kernel.handle(),
        groups: [GROUPS, 1, 1],
        cooperative: false,
    };
    // SAFETY: the kernel and its memory outlive the wait for the fence below.
    unsafe { list.append(&launch, Dependencies::default()) }?;
    list.close()?;
    let desc = QueueDesc {
        device,
        ordinal,
        index: None,
        priority: ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
    };
    let mut queue = CommandQueue::new(&context, desc)?;
    let fence = queue.fence()?;
    // SAFETY: the list outlives the wait for the fence below.
    unsafe { queue.execute(&[list.handle()], &fence) }?;
    fence.wait()?;

    // SAFETY: this is aligned host memory of that size, all written, and the device is done.
    let results = unsafe { slice::from_raw_parts(out.info().base.as_ptr().cast::<u64>(), COUNT) };
    for (id, &result) in (0..).zip(results) {
        let right = test_kernel::expected(id, 1);
        ensure!(
            result == right,
            "result {id} is {result}, and should be {right}"
        );
    }
    Ok(())
}
