//! Captures the commands of queues into a graph, in place of running them.
//!
//! A capture begins on one queue, its origin. Another queue joins it with a command that waits for
//! a captured event. All commands go into the origin's list in the order of the calls, which
//! satisfies every dependency between them. So a captured event needs no Level Zero event, and a
//! run of the graph uses no list but that of the queue which it is enqueued to. A graph that
//! Intel's driver has forked itself runs on the lists that it was captured from, with no lock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_handles::{ObjectId, Ref};
use zepi_loader::Op;

use super::Queue;
use super::options::EnqueueArgs;
use crate::command::data::CommandData;
use crate::context::Context;
use crate::error::{Result, report};
use crate::event::kind::CommandKind;
use crate::event::{CapturedEvent, Event, Origin, Waits};
use crate::graph::Graph;

struct Capture {
    graph: Ref<Graph>,
    origin: Ref<Queue>,
    joined: Vec<ObjectId>,
}

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// Lets an enqueue skip the lock.
static HAS_CAPTURES: AtomicBool = AtomicBool::new(false);

impl Capture {
    fn has(&self, queue: &Ref<Queue>) -> bool {
        self.origin == *queue || self.joined.contains(&queue.id())
    }

    fn has_one_of(&self, events: &Waits) -> bool {
        (events.iter()).any(|event| graph_of(event) == Some(self.graph.id()))
    }

    fn check_command(&self, queue: &Ref<Queue>, args: &EnqueueArgs) -> Result<()> {
        use CommandKind::*;
        let kind = args.kind;
        ensure!(
            !args.blocking,
            NotCapturable,
            "a blocking command cannot be captured into a graph"
        );
        ensure!(
            !matches!(
                kind,
                Map | Unmap | Allocate(_) | Free | Timestamp | EnqueueCommandBuffer | EnqueueGraph
            ),
            NotCapturable,
            "a command of the kind {kind:?} cannot be captured into a graph"
        );
        ensure!(
            queue.context == self.origin.context && queue.device == self.origin.device,
            NotCapturable,
            "all queues of a capture must have the same context and device"
        );
        ensure!(
            self.origin == *queue || !queue.has_native_handle(),
            NotCapturable,
            "a queue whose native handle is known cannot join the capture of another queue"
        );
        let mut graphs = args.waits.iter().filter_map(|event| graph_of(event));
        ensure!(
            graphs.all(|graph| graph == self.graph.id()),
            MergesCaptures,
            "the command waits for an event of another graph"
        );
        Ok(())
    }
}

fn graph_of(event: &Event) -> Option<ObjectId> {
    match &event.origin {
        Origin::Captured(captured) => Some(captured.graph),
        _ => None,
    }
}

/// Returns the capture that a command with these dependencies belongs to.
fn find<'a>(
    captures: &'a mut [Capture],
    queue: &Ref<Queue>,
    waits: &Waits,
) -> Option<&'a mut Capture> {
    let own = captures.iter().position(|it| it.has(queue));
    let index = own.or_else(|| captures.iter().position(|it| it.has_one_of(waits)))?;
    Some(&mut captures[index])
}

impl Queue {
    pub fn begin_capture(this: &Ref<Self>, graph: &Ref<Graph>) -> Result<()> {
        Context::check_same(&this.context, &graph.context, "graph")?;
        ensure!(
            this.device.has_graphs(),
            Unsupported,
            "the device cannot capture graphs"
        );
        let mut captures = CAPTURES.lock();
        ensure!(
            !captures.iter().any(|it| it.has(this)),
            InvalidArgument,
            "the queue is capturing a graph already"
        );
        ensure!(
            graph.device.get().is_none(),
            InvalidArgument,
            "the graph was captured before"
        );
        let mut state = this.state.lock();
        this.check_not_lost()?;
        state.streams.begin_capture(&mut graph.raw.lock())?;
        graph.contents.lock().is_capturing = true;
        graph.device.get_or_init(|| this.device.clone());
        captures.push(Capture {
            graph: graph.clone(),
            origin: this.clone(),
            joined: Vec::new(),
        });
        HAS_CAPTURES.store(true, Relaxed);
        Ok(())
    }

    /// Ends the capture that began on this queue, also for the queues that have joined it.
    pub fn end_capture(this: &Ref<Self>) -> Result<Ref<Graph>> {
        let mut captures = CAPTURES.lock();
        let index = captures.iter().position(|it| it.origin == *this);
        let index =
            index.ok_or_else(|| error!(NotCapturing, "no capture has begun on the queue"))?;
        let graph = captures[index].graph.clone();
        (this.state.lock().streams).end_capture(&mut graph.raw.lock())?;
        graph.contents.lock().is_capturing = false;
        captures.swap_remove(index);
        HAS_CAPTURES.store(!captures.is_empty(), Relaxed);
        Ok(graph)
    }

    /// Ends a capture whose origin was released, or whose graph was destroyed.
    fn abandon_capture(is_affected: impl Fn(&Capture) -> bool) {
        if Self::may_be_capturing() {
            let captures = CAPTURES.lock();
            let origin = (captures.iter().find(|it| is_affected(it))).map(|it| it.origin.clone());
            drop(captures);
            origin.inspect(|origin| report(Self::end_capture(origin)));
        }
    }

    pub(super) fn abandon_own_capture(this: &Ref<Self>) {
        Self::abandon_capture(|capture| capture.origin == *this);
    }

    /// Whether any queue of the process is capturing.
    #[inline(always)]
    pub(crate) fn may_be_capturing() -> bool {
        HAS_CAPTURES.load(Relaxed)
    }

    /// The graph into which the queue is capturing.
    pub fn captured_graph(this: &Ref<Self>) -> Option<Ref<Graph>> {
        let captures = Self::may_be_capturing().then(|| CAPTURES.lock())?;
        Some(captures.iter().find(|it| it.has(this))?.graph.clone())
    }

    /// Fails if a command with these dependencies would be captured. `what` cannot be.
    pub fn refuse_in_capture(this: &Ref<Self>, waits: &Waits, what: &str) -> Result<()> {
        ensure!(
            !Self::may_be_capturing() || find(&mut CAPTURES.lock(), this, waits).is_none(),
            NotCapturable,
            "{what} is not possible while the queue is capturing a graph"
        );
        Ok(())
    }

    /// Only the origin's native list is captured.
    pub(super) fn refuse_export_in_capture(this: &Ref<Self>) -> Result<()> {
        ensure!(
            !Self::may_be_capturing()
                || !(CAPTURES.lock().iter()).any(|it| it.joined.contains(&this.id())),
            NotCapturable,
            "a queue that has joined the capture of another queue has no native handle"
        );
        Ok(())
    }

    /// Captures the command if it belongs to a capture, and then returns its event. That moves
    /// `data` into the graph.
    #[cold]
    pub(crate) fn capture(
        this: &Ref<Self>,
        ops: &[Op],
        args: EnqueueArgs,
        data: &mut CommandData,
    ) -> Result<Option<Ref<Event>>> {
        let mut captures = CAPTURES.lock();
        let Some(capture) = find(&mut captures, this, args.waits) else {
            return Ok(None);
        };
        capture.check_command(this, &args)?;
        let mut state = capture.origin.state.lock();
        let _exclusive = capture.graph.raw.lock();
        let captured = state.streams.capture(ops);
        let mut contents = capture.graph.contents.lock();
        // After an error, the graph may have the command's first operations.
        contents.commands.push(std::mem::take(data));
        captured?;
        let outside = (args.waits.iter()).filter(|it| graph_of(it).is_none() && !it.has_retired());
        contents.after.extend(outside.cloned());
        if !capture.has(this) {
            capture.joined.push(this.id());
        }
        let origin = Origin::Captured(Box::new(CapturedEvent {
            graph: capture.graph.id(),
            queue: this.id(),
            context: this.context.clone(),
        }));
        Ok(Some(Ref::new(Event::new(origin, args.kind))))
    }
}

impl Graph {
    pub fn on_last_release(this: &Ref<Self>) {
        Queue::abandon_capture(|capture| capture.graph == *this);
    }
}
