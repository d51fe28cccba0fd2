//! The record and replay extension. A graph is captured from one list: forks are not supported.

use std::ffi::{CStr, OsStr};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use level_zero_sys::*;

use super::chain::Chain;
use super::output::{OptionalOut, Out, write_optional};
use crate::config::Features;
use crate::diagnostic::error::{Error, Result, fail, failure, require, violation};
use crate::handle::table::{Ref, Shared};
use crate::object::context::Context;
use crate::object::event::EVENTS;
use crate::object::graph::{ExecutableGraph, Graph, Phase};
use crate::object::list::{EventArgs, List};
use crate::profile::list::Appending;
use crate::{driver, profile, submit};

fn answer(yes: bool) -> Result {
    Err(Error::plain(match yes {
        true => ZE_RESULT_QUERY_TRUE,
        false => ZE_RESULT_QUERY_FALSE,
    }))
}

pub fn create(context: Ref<Context>, _: Chain, out: Out<ze_graph_handle_t>) -> Result {
    driver::need(Features::GRAPHS)?;
    out.write(Graph::create(context.id)?.id.raw())
}

pub fn destroy(graph: Shared<Graph>) -> Result {
    graph.destroy()
}

pub fn begin(list: Ref<List>, chain: Chain) -> Result {
    driver::need(Features::GRAPHS)?;
    let graph = Graph::create(list.desc()?.target.context)?;
    begin_into(list, graph.clone(), chain).inspect_err(|_| _ = graph.destroy())
}

pub fn begin_into(list: Ref<List>, graph: Shared<Graph>, _: Chain) -> Result {
    let (state, mut phase) = (list.write()?, graph.phase.lock());
    let (id, context) = (list.id, state.desc.target.context);
    state.desc.immediate(id)?;
    (graph.id).check_context(graph.context.handle(), context)?;
    require!(
        list.captured_graph().is_none(),
        ListState,
        "{id} is capturing already"
    );
    require!(
        matches!(*phase, Phase::New),
        ListState,
        "{} was captured before",
        graph.id
    );
    *phase = Phase::Capturing;
    list.set_captured_graph(state, Some(graph.clone()));
    Ok(())
}

fn graph_of(list: Ref<List>) -> Result<Shared<Graph>> {
    let graph = list.captured_graph();
    graph.ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the list is not capturing"
        )
    })
}

pub fn end(list: Ref<List>, _: Chain, out: OptionalOut<ze_graph_handle_t>) -> Result {
    let (state, graph) = (list.write()?, graph_of(list)?);
    *graph.phase.lock() = Phase::Captured(state.desc.target);
    for signal in graph.commands.read().iter().filter_map(|it| it.signal) {
        _ = (EVENTS.get(signal.id.handle())).inspect(|event| event.set_captured(false));
    }
    list.set_captured_graph(state, None);
    write_optional(out, graph.id.raw())
}

pub fn is_capturing(list: Ref<List>) -> Result {
    answer(list.captured_graph().is_some())
}

pub fn captured_graph(list: Ref<List>, out: Out<ze_graph_handle_t>) -> Result {
    out.write(graph_of(list)?.id.raw())
}

pub fn is_empty(graph: Shared<Graph>) -> Result {
    answer(graph.commands.read().is_empty())
}

/// Writes the commands as a chain, in Graphviz's format.
pub fn dump(graph: Shared<Graph>, path: &CStr, _: Chain) -> Result {
    let mut text = String::from("digraph {\n");
    for (index, command) in graph.commands.read().iter().enumerate() {
        _ = writeln!(text, "  {index} [label=\"{}\"];", command.what());
        (index.checked_sub(1)).inspect(|earlier| _ = writeln!(text, "  {earlier} -> {index};"));
    }
    std::fs::write(OsStr::from_bytes(path.to_bytes()), text + "}\n")
        .map_err(|cause| failure!(ZE_RESULT_ERROR_UNKNOWN, "cannot write {path:?}: {cause}"))
}

pub fn instantiate(
    graph: Shared<Graph>,
    _: Chain,
    out: Out<ze_executable_graph_handle_t>,
) -> Result {
    let Phase::Captured(target) = *graph.phase.lock() else {
        return Err(violation!(ListState, "{} is not captured yet", graph.id));
    };
    out.write(graph.instantiate(target)?.raw())
}

pub fn destroy_executable(graph: Shared<ExecutableGraph>) -> Result {
    graph.destroy()
}

pub fn append(
    list: Ref<List>,
    graph: Shared<ExecutableGraph>,
    _: Chain,
    events: EventArgs,
) -> Result {
    let state = list.write()?;
    state.check_append(&events)?;
    let (submitter, target) = (state.desc.immediate(list.id)?, &state.desc.target);
    if state.capture.is_some() {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "a graph cannot be captured into another"
        );
    }
    target.check_can_execute(graph.id, &graph.target)?;
    let _appending = Appending::begin(list.id);
    profile::append::check_lists(list.id, &state.desc, &[], &events);
    let commands = graph.source.commands.read();
    let recordings = [(graph.id, graph.replay.commands(&commands))];
    submit::execute_recorded(list.id, target, &submitter, &recordings, &events)?;
    events.signal.inspect(|event| event.set_recorded(false));
    Ok(())
}
