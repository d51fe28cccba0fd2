//! Times our plugin and Intel's at the PI boundary, on the driver's `null` engine.
//!
//! Arguments, if any, choose the cases whose names contain one of them. `docs/performance.md`
//! explains the method.

mod cases;

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use zepi_tests::rig::{Rig, Setup, driver, heap, null};

use cases::{BATCH, CASES};

/// Processes for each case and contestant.
const ROUNDS: usize = 61;
const WARM_UP_BATCHES: usize = 20;
const TIMED_BATCHES: usize = 101;

/// Set in a child: the indices of its case and its contestant.
const CHILD: &str = "ZEPI_BENCH_CHILD";

/// Ours first. Each stock setting that could be the fastest follows.
fn contestants() -> [(&'static str, Setup); 3] {
    let immediate = "SYCL_PI_LEVEL_ZERO_USE_IMMEDIATE_COMMANDLISTS";
    [
        ("zepi", null()),
        ("stock, default", null().stock()),
        ("stock, immediate lists", null().stock().set(immediate, 1)),
    ]
}

/// What one process measured, for one operation.
#[derive(Clone, Copy)]
struct Sample {
    nanoseconds: f64,
    allocations: f64,
}

/// The lowest, the median and the highest.
fn spread(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|index| values[index])
}

fn measure(case: usize, contestant: usize) -> Result<Sample> {
    // SAFETY: the process has no other thread yet.
    let rig = unsafe { Rig::open(&contestants()[contestant].1) }?;
    let batch = (CASES[case].prepare)(&rig)?;
    (0..WARM_UP_BATCHES).try_for_each(|_| batch())?;

    let mut seconds = [0.0; TIMED_BATCHES];
    let allocations = heap::allocations_in(|| {
        seconds.iter_mut().try_for_each(|seconds| {
            let start = Instant::now();
            batch().map(|()| *seconds = start.elapsed().as_secs_f64())
        })
    })?;
    let findings = driver::findings();
    ensure!(findings.is_empty(), "the driver found: {findings:?}");
    Ok(Sample {
        nanoseconds: spread(seconds)[1] * 1e9 / f64::from(BATCH),
        allocations: allocations as f64 / f64::from(BATCH) / TIMED_BATCHES as f64,
    })
}

fn measure_in_a_new_process(case: usize, contestant: usize) -> Result<Sample> {
    let output = Command::new(env::current_exe()?)
        .env(CHILD, format!("{case} {contestant}"))
        .output()?;
    let (name, complaint) = (
        contestants()[contestant].0,
        String::from_utf8_lossy(&output.stderr),
    );
    ensure!(
        output.status.success(),
        "{name}: {}\n{complaint}",
        output.status
    );
    let (nanoseconds, allocations) = pair(&String::from_utf8(output.stdout)?)?;
    Ok(Sample {
        nanoseconds,
        allocations,
    })
}

fn pair<T: std::str::FromStr>(text: &str) -> Result<(T, T)> {
    let parse = |(a, b): (&str, &str)| Some((a.parse().ok()?, b.parse().ok()?));
    (text.trim().split_once(' ').and_then(parse)).with_context(|| format!("{text:?} is no pair"))
}

fn compare(case: usize) -> Result<()> {
    let names = contestants().map(|(name, _)| name);
    let mut samples = names.map(|_| Vec::new());
    for round in 0..ROUNDS {
        // The machine's speed drifts, so the contestants take turns, and turns at going first.
        for turn in 0..names.len() {
            let contestant = (round + turn) % names.len();
            samples[contestant].push(measure_in_a_new_process(case, contestant)?);
        }
    }

    println!("\n{}", CASES[case].name);
    println!(
        "  {:24}{:>10}{:>10}{:>10}{:>10}",
        "", "median ns", "lowest", "highest", "mallocs"
    );
    let mut figures = Vec::new();
    for (name, samples) in names.iter().zip(&samples) {
        let [lowest, median, highest] = spread(samples.iter().map(|it| it.nanoseconds));
        let [.., allocations] = spread(samples.iter().map(|it| it.allocations));
        // A few allocations in many operations must not be rounded to none.
        let allocations = (allocations * 100.0).ceil() / 100.0;
        println!("  {name:24}{median:10.0}{lowest:10.0}{highest:10.0}{allocations:10}");
        figures.push([median, lowest]);
    }
    let [by_median, by_lowest] =
        [0, 1].map(|which| spread(figures[1..].iter().map(|it| it[which]))[0] / figures[0][which]);
    println!(
        "  the faster stock setting takes {by_median:.2} times as long as zepi by medians, {by_lowest:.2} by lowest rounds"
    );
    Ok(())
}

fn main() -> Result<()> {
    if let Ok(indices) = env::var(CHILD) {
        let (case, contestant) = pair(&indices)?;
        let sample = measure(case, contestant)?;
        println!("{} {}", sample.nanoseconds, sample.allocations);
        return Ok(());
    }
    ensure!(
        !cfg!(debug_assertions),
        "build the benchmark with --release"
    );

    let filters: Vec<String> = env::args().skip(1).collect();
    let wanted = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let chosen: Vec<_> = (0..CASES.len())
        .filter(|&i| wanted(CASES[i].name))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "no case's name contains any of {filters:?}"
    );
    println!("Cost of one operation at the PI boundary, on the null engine; {ROUNDS} rounds");
    chosen.into_iter().try_for_each(compare)
}
