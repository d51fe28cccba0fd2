//! Initialisation and teardown. A runtime may initialise the plugin again after it has torn it down.

use std::io::Write;

use zepi_handles::{Object, Ref};

use crate::command_buffer::CommandBuffer;
use crate::context::Context;
use crate::event::Event;
use crate::fork::is_forked;
use crate::graph::{ExecutableGraph, Graph};
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::program::Program;
use crate::queue::Queue;
use crate::sampler::Sampler;
use crate::semaphore::ExternalSemaphore;
use crate::settings::settings;
use crate::usm::external::ExternalMemory;
use crate::usm::user_pool::UsmPool;
use crate::usm::virtual_memory::PhysicalMemory;
use crate::{completion_thread, trace};

pub fn initialise() {
    zepi_findings::Coverage::Started.report();
    completion_thread::allow();
}

/// Joins the completion thread, retires completed commands, empties the pools, and reports leaks if asked to.
pub fn tear_down() {
    if is_forked() {
        return;
    }
    completion_thread::stop(false);
    for queue in Ref::<Queue>::all() {
        Queue::poll(&queue);
    }
    completion_thread::finish_watching();
    trace::wait_for_poll();
    for context in Ref::<Context>::all() {
        context.empty_pools();
        context.memory.report_never_freed();
    }
    if settings().report_leaks {
        report_leaks();
    }
}

fn report_leaks() {
    fn count<T: Object>() -> (&'static str, usize) {
        (
            T::NAME,
            Ref::<T>::all().filter(|it| it.external_count() > 0).count(),
        )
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
        count::<Graph>(),
        count::<ExecutableGraph>(),
        count::<ExternalMemory>(),
        count::<ExternalSemaphore>(),
        count::<UsmPool>(),
        count::<PhysicalMemory>(),
        (
            "USM allocation",
            Ref::<Context>::all()
                .map(|context| context.memory.allocations())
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
