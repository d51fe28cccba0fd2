//! Appending kernel launches to a list.

// The specification fixes these functions' arguments.
#![allow(clippy::too_many_arguments)]

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use level_zero_sys::*;

use super::append::{Events, Signal, order};
use super::argument::{Array, Chain, Count, null, slice_at};
use crate::config::Feature;
use crate::engine::Work;
use crate::error::{Result, failure, misuse, require};
use crate::handle::Ref;
use crate::object::driver;
use crate::object::event::EVENTS;
use crate::object::kernel::{KERNELS, Kernel, Settings};
use crate::object::list::{Contents, LISTS, List, Order};
use crate::profile::{self, residency};
use crate::schedule::Action;

#[inline(always)]
fn append(
    list: &mut Contents,
    kernel: impl Deref<Target = Settings>,
    groups: &ze_group_count_t,
    order: &Order,
) -> Result {
    kernel.check_launch(list)?;
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    let is_empty = groups[0].min(groups[1]).min(groups[2]) == 0;
    if !driver::is_host() && !is_empty && list.try_launch_at_once(&kernel, groups, order)? {
        return Ok(());
    }
    let has_profile = profile::active().is_some();
    if has_profile && kernel.indirect_access & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0 != 0 {
        let root = list.setup.target.device.root;
        residency::bind(|block| block.device.is_some_and(|it| it.root == root))?;
    }
    // The kernel is let go before the submission, which on a synchronous list is a long wait.
    list.append_action(order, move |uses| {
        if is_empty {
            return Action::Nothing;
        }
        kernel.list_uses(uses);
        match driver::is_instant() && !has_profile {
            true => Action::EmptyLaunch,
            false => Action::Engine(Arc::new(Work::Launch(kernel.launch(groups)))),
        }
    })
}

/// Takes its handles as they came, so that the steady case on an instant engine prepares no error.
#[inline(always)]
pub fn launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: Option<&ze_group_count_t>,
    signal: ze_event_handle_t,
    count: Count,
    waits: Events,
) -> Result {
    if count.get() == 0 && groups.is_some() && skip_if_steady(list, kernel, signal).is_some() {
        return Ok(());
    }
    launch_in_full(list, kernel, groups, signal, count, waits)
}

/// Completes a launch that plainly breaks no rule, by a thread that has seats in the list and the
/// kernel.
#[inline(always)]
fn skip_if_steady(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    signal: ze_event_handle_t,
) -> Option<()> {
    let list = LISTS.find(list as u64)?;
    let list = list.enter_seated()?;
    let is_approved = (KERNELS.find(kernel as u64)?.view_seated()?).is_approved_for(&list);
    let signal = match signal as u64 {
        0 => None,
        handle => Some(EVENTS.find(handle)?),
    };
    (is_approved && driver::is_instant() && list.skip_if_plain(signal)).then_some(())
}

#[inline(never)]
fn launch_in_full(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: Option<&ze_group_count_t>,
    signal: ze_event_handle_t,
    count: Count,
    waits: Events,
) -> Result {
    let (list, kernel) = (LISTS.get(list as u64)?, KERNELS.get(kernel as u64)?);
    let groups = groups.ok_or_else(null)?;
    let signal = (!signal.is_null()).then(|| EVENTS.get(signal as u64));
    plain(list, kernel, groups, signal.transpose()?, count, waits)
}

#[inline(always)]
fn plain(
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

fn check_cooperative(list: Ref<List>, groups: &ze_group_count_t) -> Result {
    let most = list.setup()?.target.device.traits.concurrent_groups;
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
    check_cooperative(list, groups)?;
    plain(list, kernel, groups, signal, count, waits)
}

#[inline(always)]
fn check_parameters(list: Ref<List>, parameters: Chain, groups: &ze_group_count_t) -> Result {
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
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    check_parameters(list, parameters, groups)?;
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
    check_parameters(list, parameters, &groups)?;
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
