//! Starting and ending a period of use.

use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use zepi_handles::Object;
use zepi_loader::Loader;

use crate::{
    CommandBuffer, Context, Event, Kernel, Memory, PhysicalMemory, Program, Queue, Sampler,
    UsmPool, completion_thread, settings, timeline,
};

/// How long teardown gives released work to end. What is still unfinished then is left alive.
const GRACE: Duration = Duration::from_secs(1);

/// Whether this is a child of the process that first asked. A child has none of its threads.
pub(crate) fn is_forked() -> bool {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(std::process::id) != std::process::id()
}

/// No thread of ours may be inside a driver while that shuts down. The commands that the completion
/// thread would have submitted next are submitted here.
pub(crate) fn stop_at_exit(loader: &Loader) {
    extern "C" fn stop() {
        if !is_forked() {
            completion_thread::stop(true);
            (Queue::table().live()).for_each(|queue| crate::error::report(queue.flush()));
        }
    }
    if !is_forked() {
        loader.at_exit(stop);
    }
}

/// Begins a period of use, also after [`tear_down`].
pub fn initialise() {
    completion_thread::allow();
}

/// Joins the completion thread, lets go of finished work, empties the pools, and reports leaks if asked to.
pub fn tear_down() {
    if is_forked() {
        return;
    }
    completion_thread::stop(false);
    for queue in Queue::table().live() {
        Queue::poll(&queue);
    }
    let start = Instant::now();
    while completion_thread::poll_all() && start.elapsed() < GRACE {
        std::thread::sleep(Duration::from_micros(200));
    }
    timeline::let_poll_end();
    for context in Context::table().live() {
        context.empty_pools();
        context.usm.pool.report_never_freed();
    }
    if settings().report_leaks {
        report_leaks();
    }
}

fn report_leaks() {
    fn count<T: Object>() -> (&'static str, usize) {
        (T::NAME, T::table().unreleased())
    }
    let counts = [
        count::<Context>(),
        count::<Queue>(),
        count::<Event>(),
        count::<Memory>(),
        count::<Sampler>(),
        count::<Program>(),
        count::<Kernel>(),
        count::<CommandBuffer>(),
        count::<UsmPool>(),
        count::<PhysicalMemory>(),
        (
            "USM allocation",
            Context::table()
                .live()
                .map(|context| context.usm.pool.allocations())
                .sum(),
        ),
    ];
    let mut text: String = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("zepi: leaked {name}: {count}\n"))
        .collect();
    if text.is_empty() {
        text = "zepi: no leaks\n".into();
    }
    _ = std::io::stderr().write_all(text.as_bytes());
}
