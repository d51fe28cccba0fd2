//! UR's entry points that capture a queue's commands into a graph, and run such graphs.

use crate::prelude::*;

#[entry(urGraphCreateExp)]
fn create(context: Ref<Context>, out: Out<ur_exp_graph_handle_t>) -> Result<()> {
    out.put_new(Graph::new(context)?)
}

#[entry(urGraphDestroyExp)]
fn destroy(graph: Handle<Graph>) -> Result<()> {
    release(graph)
}

#[entry(urQueueBeginGraphCaptureExp)]
fn begin(queue: Ref<Queue>) -> Result<()> {
    Queue::begin_capture(&queue, &Graph::new(queue.context().clone())?)
}

#[entry(urQueueBeginCaptureIntoGraphExp)]
fn begin_into(queue: Ref<Queue>, graph: Ref<Graph>) -> Result<()> {
    Queue::begin_capture(&queue, &graph)
}

/// The caller gets a reference only to a graph that it has not created itself.
#[entry(urQueueEndGraphCaptureExp)]
fn end(queue: Ref<Queue>, out: Out<ur_exp_graph_handle_t>) -> Result<()> {
    match Queue::end_capture(&queue)? {
        graph if graph.external_count() == 0 => out.put_new(graph),
        graph => out.put(graph.handle() as _),
    }
}

#[entry(urQueueIsGraphCaptureEnabledExp)]
fn is_capturing(queue: Ref<Queue>, out: Out<bool>) -> Result<()> {
    out.put(Queue::captured_graph(&queue).is_some())
}

#[entry(urQueueGetGraphExp)]
fn captured_graph(queue: Ref<Queue>, out: Out<ur_exp_graph_handle_t>) -> Result<()> {
    let graph = Queue::captured_graph(&queue);
    let graph = graph.ok_or_else(|| error!(InvalidOperation, "the queue is not capturing"))?;
    out.put(graph.handle() as _)
}

#[entry(urGraphIsEmptyExp)]
fn is_empty(graph: Ref<Graph>, out: Out<bool>) -> Result<()> {
    out.put(graph.is_empty()?)
}

#[entry(urGraphGetIdExp)]
fn id(graph: Ref<Graph>, out: Out<u64>) -> Result<()> {
    out.put(graph.number())
}

#[entry(urGraphDumpContentsExp)]
fn dump(graph: Ref<Graph>, path: &CStr) -> Result<()> {
    graph.dump(path)
}

#[entry(urGraphSetDestructionCallbackExp)]
unsafe fn on_destroy(graph: Ref<Graph>, callback: Callback, data: *mut c_void) -> Result<()> {
    // SAFETY: the caller gave this function to be called with this data.
    graph.on_destroy(unsafe { callback.with(data) });
    Ok(())
}

#[entry(urGraphGetNativeHandleExp)]
fn export(graph: Ref<Graph>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.put(graph.native())
}

#[entry(urGraphInstantiateGraphExp)]
fn instantiate(graph: Ref<Graph>, out: Out<ur_exp_executable_graph_handle_t>) -> Result<()> {
    out.put_new(Graph::instantiate(&graph)?)
}

#[entry(urGraphExecutableGraphDestroyExp)]
fn destroy_executable(graph: Handle<ExecutableGraph>) -> Result<()> {
    release(graph)
}

#[entry(urGraphExecutableGraphGetNativeHandleExp)]
fn export_executable(graph: Ref<ExecutableGraph>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.put(graph.native())
}

#[entry(urEnqueueGraphExp)]
fn enqueue(queue: Ref<Queue>, graph: Ref<ExecutableGraph>, events: EventArgs) -> Result<()> {
    events.with(CommandKind::EnqueueGraph, false, |args| {
        Queue::enqueue_graph(&queue, &graph, args)
    })
}
