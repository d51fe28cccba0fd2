//! A worker process that calls PI, UR or Level Zero directly. `tests/bench/sycl.cpp` is the worker
//! that goes through SYCL.
//!
//! It sets its case up and prints `ready PID NANOSECONDS PLATFORM`, with the time that this took.
//! Each line of its input is then a number of batches. The worker runs one untimed batch, times
//! that many more, and prints `NANOSECONDS OPERATIONS ALLOCATIONS`.

#[macro_use]
mod api;
mod pi;
mod raw;
mod ur;
mod work;

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use std::{fs, hint, io, mem, process, thread};

use anyhow::{Context, Result, bail};
use libloading::Library;
use zepi_tests::harness::{Abi, heap};
use zepi_tests::toolchain;

use api::Api;
use work::Batch;

/// Opens a library and never closes it.
fn open(path: &Path) -> &'static Library {
    // SAFETY: a plugin or the Level Zero loader, which are made to be opened this way.
    let library = unsafe { Library::new(path) }.unwrap_or_else(|error| panic!("{error:?}"));
    Box::leak(Box::new(library))
}

/// What `dlsym` finds in a library, or 0.
fn symbol(library: &Library, name: &str) -> usize {
    // SAFETY: the address is only read as a number.
    unsafe { library.get::<usize>(name.as_bytes()) }.map_or(0, |address| *address)
}

struct Span {
    start: Instant,
    end: Instant,
    operations: u64,
    allocations: u64,
}

/// Callgrind finds this by its name.
#[unsafe(no_mangle)]
#[inline(never)]
fn zepi_bench_batches(batch: &mut Batch, count: u64) -> u64 {
    (0..count).map(|_| u64::from(batch())).sum()
}

fn timed(batch: &mut Batch, count: u64, wait_for_the_others: impl FnOnce()) -> Span {
    // An untimed batch refills the CPU caches, which other workers have used since the last sample.
    batch();
    wait_for_the_others();
    let mut measured = None;
    let Ok(allocations) = heap::allocations_in(|| {
        let start = Instant::now();
        measured = Some((start, zepi_bench_batches(batch, count), Instant::now()));
        Ok::<_, Infallible>(())
    });
    let (start, operations, end) = measured.expect("the work ran");
    Span {
        start,
        end,
        operations,
        allocations,
    }
}

/// Keeps this thread on the `nth` of the processors that it may use, if there are so many.
fn pin(nth: usize) {
    // SAFETY: zeros are an empty set, whose size the calls are given.
    unsafe {
        let (mut allowed, mut one) = (mem::zeroed(), mem::zeroed());
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut allowed);
        let mut all = (0..libc::CPU_SETSIZE as usize).filter(|&it| libc::CPU_ISSET(it, &allowed));
        if let Some(processor) = all.nth(nth) {
            libc::CPU_SET(processor, &mut one);
            libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &one);
        }
    }
}

fn sample(batches: &mut [Batch], count: u64) -> Span {
    if let [batch] = batches {
        return timed(batch, count, || {});
    }
    let missing = &AtomicUsize::new(batches.len());
    let meet = move || {
        missing.fetch_sub(1, Relaxed);
        while missing.load(Relaxed) > 0 {
            hint::spin_loop();
        }
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(batches.iter_mut().enumerate().map(|(nth, batch)| {
            scope.spawn(move || {
                pin(nth);
                timed(batch, count, meet)
            })
        }));
        let spans = threads.into_iter().map(|it| it.join().expect("no panic"));
        spans.reduce(|a, b| Span {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
            operations: a.operations + b.operations,
            allocations: a.allocations + b.allocations,
        })
    })
    .expect("a case with samples has a thread")
}

fn serve(api: impl Api, case: &str, started: Instant) -> Result<()> {
    let api = Box::leak(Box::new(api));
    let mut batches = work::prepare(api, case).with_context(|| format!("no case {case:?}"))?;
    let set_up = started.elapsed().as_nanos();
    println!("ready {} {set_up} {}", process::id(), api.platform());
    for line in io::stdin().lines() {
        let span = sample(&mut batches, line?.trim().parse()?);
        let nanoseconds = (span.end - span.start).as_nanos();
        println!("{nanoseconds} {} {}", span.operations, span.allocations);
    }
    // SAFETY: ends the process. How each plugin fares at exit with live objects is not measured.
    unsafe { libc::_exit(0) }
}

pub fn run(arguments: &[OsString]) -> Result<()> {
    let [interface, library, spirv, case] = arguments else {
        bail!("a worker takes an interface, a library, the kernels and a case");
    };
    let (interface, case) = (interface.to_string_lossy(), case.to_string_lossy());
    let (library, spirv) = (Path::new(library), fs::read(spirv)?);
    let abi = (interface != "raw").then(|| Abi::named(&interface));
    let declared = (abi.filter(|it| *it != Abi::Pi).map(Abi::declared)).unwrap_or_default();

    let started = Instant::now();
    // Every plugin then finds this loader by its name.
    let loader = open(&toolchain::ze_loader());
    match abi {
        None => serve(raw::Raw::new(loader, &spirv), &case, started),
        Some(Abi::Pi) => serve(pi::Pi::new(library, &spirv), &case, started),
        Some(abi) => serve(ur::Ur::new(abi, &declared, library, &spirv), &case, started),
    }
}
