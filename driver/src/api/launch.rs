//! Appending kernel launches to a list.

// The specification fixes these functions' arguments.
#![allow(clippy::too_many_arguments)]

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use level_zero_sys::*;

use super::append::{Events, Signal, order};
use super::argument::{Array, Chain, Count, slice_at};
use crate::config::Feature;
use crate::engine::Work;
use crate::error::{Result, failure, misuse, require};
use crate::handle::Ref;
use crate::object::driver;
use crate::object::kernel::{Kernel, Settings};
use crate::object::list::{Contents, List, Order};
use crate::schedule::Action;

#[inline(always)]
fn append(
    list: &mut Contents,
    kernel: impl Deref<Target = Settings>,
    groups: &ze_group_count_t,
    order: &Order,
) -> Result {
    kernel.check_launch(list.id, &list.setup.target)?;
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    if groups[0].min(groups[1]).min(groups[2]) == 0 {
        return list.append_marker(order);
    }
    // The kernel is let go before the submission, which on a synchronous list is a long wait.
    list.append_action(order, move |uses| {
        kernel.list_uses(uses);
        match driver::is_instant() {
            true => Action::EmptyLaunch,
            false => Action::Engine(Arc::new(Work::Launch(kernel.launch(groups)))),
        }
    })
}

#[inline(always)]
pub fn plain(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let order = order(signal, count, &waits)?;
    append(&mut *list.enter()?, kernel.view()?, groups, &order)
}

fn check_cooperative(groups: &ze_group_count_t) -> Result {
    let most = driver::get()?.engine.traits().concurrent_groups;
    let total = groups
        .groupCountX
        .saturating_mul(groups.groupCountY)
        .saturating_mul(groups.groupCountZ);
    if total > most {
        return Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{total} groups are asked for, and {most} can run together"
        ));
    }
    Ok(())
}

pub fn cooperative(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    check_cooperative(groups)?;
    plain(list, kernel, groups, signal, count, waits)
}

#[inline]
fn check_parameters(parameters: Chain, groups: &ze_group_count_t) -> Result {
    driver::need(Feature::LaunchWithArguments)?;
    for link in parameters {
        let desc = link.cast::<ze_command_list_append_launch_kernel_param_cooperative_desc_t>();
        let desc = desc.ok_or_else(|| {
            misuse!(
                Value,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "a structure of type {:#x} is no parameter of a launch",
                link.stype()
            )
        })?;
        if desc.isCooperative != 0 {
            check_cooperative(groups)?;
        }
    }
    Ok(())
}

pub fn with_parameters(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    parameters: Chain,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    check_parameters(parameters, groups)?;
    plain(list, kernel, groups, signal, count, waits)
}

/// The group size and the arguments stay on the kernel, as if each had been set by its own call.
#[inline(always)]
pub fn with_arguments(
    list: Ref<List>,
    kernel: Ref<Kernel>,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    arguments: Array<*mut c_void>,
    parameters: Chain,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    check_parameters(parameters, &groups)?;
    let order = order(signal, count, &waits)?;
    let (mut list, mut kernel) = (list.enter()?, kernel.enter()?);
    let arguments = arguments.implied_items(kernel.argument_count())?;
    kernel.set_group_size([size.groupSizeX, size.groupSizeY, size.groupSizeZ])?;
    for (index, &argument) in arguments.iter().enumerate() {
        require!(
            !argument.is_null(),
            NullPointer,
            ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            "the pointer to argument {index} is null"
        );
        // SAFETY: the caller gives each argument's bytes, as many as the kernel takes.
        kernel.pass_argument(index, |size| unsafe { slice_at(argument.cast(), size) })?;
    }
    append(&mut list, kernel, &groups, &order)
}
