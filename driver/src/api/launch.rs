//! Appending kernel launches to a command list.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use level_zero_sys::*;
use zepi_spirv::Parameter;

use super::argument::{Array, slice_at};
use super::chain::Chain;
use crate::backend::work::Work;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, require};
use crate::handle::table::Ref;
use crate::object::kernel::Kernel;
use crate::object::kernel_state::KernelState;
use crate::object::list::{EventArgs, List, ListState};
use crate::scheduler::command::{Action, Uses};
use crate::{allocator, driver, profile, submit};

fn append_launch(
    list: &mut ListState,
    kernel: impl Deref<Target = KernelState>,
    groups: &ze_group_count_t,
    events: &EventArgs,
) -> Result {
    let (target, mut uses) = (list.desc.target, Uses::new());
    kernel.check_launch(&target, &mut uses)?;
    profile::append::check_arguments(&kernel);
    if kernel.indirect_access & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0 != 0 {
        let root = target.device.root;
        allocator::make_resident(|block| block.device.is_some_and(|it| it.root == root))?;
    }
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    if groups.contains(&0) {
        drop(kernel);
        return submit::append_marker(list, events, Uses::new());
    }
    if zepi_findings::enabled() {
        zepi_findings::Coverage::Launched.report();
        kernel.check_indirect_access();
    }
    let action = match driver::skips_work() && driver::profile().is_none() {
        true => Action::SkippedLaunch,
        false => Action::Run(Work::Launch(Arc::new(kernel.launch(groups)))),
    };
    // The kernel is unlocked before the submission, which on a synchronous list is a long wait.
    drop(kernel);
    // SAFETY: `check_launch` has added the owner of each pointer argument to `uses`.
    unsafe { submit::append(list, events, action, uses) }
}

pub fn launch(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    events: EventArgs,
) -> Result {
    append_launch(&mut *list.write()?, kernel.read()?, groups, &events)
}

fn check_cooperative(list: Ref<List>, groups: &ze_group_count_t) -> Result {
    let most = list.desc()?.target.device.properties.concurrent_groups;
    let counts = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    let total = counts.into_iter().fold(1, u32::saturating_mul);
    if total > most {
        fail!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{total} groups are asked for, and {most} can run together"
        );
    }
    Ok(())
}

pub fn cooperative(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    events: EventArgs,
) -> Result {
    check_cooperative(list, groups)?;
    launch(list, kernel, groups, events)
}

fn check_parameters(list: Ref<List>, parameters: Chain, groups: &ze_group_count_t) -> Result {
    driver::need(Features::LAUNCH_WITH_ARGUMENTS)?;
    for link in parameters {
        let desc = link.cast::<ze_command_list_append_launch_kernel_param_cooperative_desc_t>();
        let stype = link.stype();
        require!(
            desc.is_some(),
            Value,
            "a structure of type {stype:#x} is no parameter of a launch"
        );
        if desc.is_some_and(|it| it.isCooperative != 0) {
            check_cooperative(list, groups)?;
        }
    }
    Ok(())
}

pub fn with_parameters(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    parameters: Chain,
    events: EventArgs,
) -> Result {
    check_parameters(list, parameters, groups)?;
    launch(list, kernel, groups, events)
}

/// The group size and the arguments stay on the kernel, as if each had been set by its own call.
pub fn with_arguments(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    arguments: Array<*mut c_void>,
    parameters: Chain,
    events: EventArgs,
) -> Result {
    check_parameters(list, parameters, &groups)?;
    let (mut list, mut kernel) = (list.write()?, kernel.write()?);
    // SAFETY: the caller passes a pointer for each parameter of the kernel.
    let arguments = unsafe { arguments.items(kernel.properties.signature.parameters.len()) }?;
    kernel.set_group_size([size.groupSizeX, size.groupSizeY, size.groupSizeZ])?;
    for (index, &argument) in arguments.iter().enumerate() {
        require!(
            !argument.is_null(),
            NullPointer,
            "the pointer to argument {index} is null"
        );
        // SAFETY: each pointer is to a value of the parameter's size. For local memory, that value
        // is the size to allocate.
        let (size, value) = unsafe {
            match kernel.properties.signature.parameters[index] {
                Parameter::Local => (argument.cast::<usize>().read_unaligned(), None),
                Parameter::Value(size) => (size, Some(slice_at(argument.cast(), size)?)),
                _ => (8, Some(slice_at(argument.cast(), 8)?)),
            }
        };
        kernel.set_argument(index, size, value)?;
    }
    append_launch(&mut list, kernel, &groups, &events)
}
