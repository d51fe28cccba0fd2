//! Times zepi beside Intel's plugins and a raw Level Zero loop. `docs/performance.md` has the
//! method.
//!
//! A *case* is the operation that is timed, a *backend* is the plugin that performs it, and an
//! *environment* is the calling API together with the driver. Each combination is a *run*, which
//! has worker processes of its own: a SYCL program, or this executable with `--worker`.

mod backend;
mod callgrind;
mod cases;
mod chart;
mod environment;
mod files;
mod instructions;
mod measurement;
mod options;
mod process;
mod report;
mod run;
mod table;
mod worker;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use backend::Implementation;
use cases::{CASES, Kind};
use environment::Driver;
use instructions::Counter;
use measurement::Measurement;
use options::{Options, Selection};
use process::WorkerProcess;

/// The measurements that the options choose, not yet run.
fn plan(selection: &Selection) -> Vec<Measurement> {
    let mut measurements = Vec::new();
    for &environment in &selection.environments {
        let cases = CASES
            .iter()
            .filter(|it| it.runs_in(environment) && selection.cases.contains(&it.name));
        measurements
            .extend(cases.map(|case| Measurement::new(environment, case, &selection.backends)));
    }
    measurements.retain(|it| !it.results.is_empty());
    measurements
}

fn run_one(measurements: &[Measurement], batches: usize) -> Result<()> {
    let runs = measurements
        .iter()
        .flat_map(|measurement| &measurement.results)
        .map(|it| it.run);
    let runs = Vec::from_iter(runs.filter(|it| !it.is_baseline));
    let [run] = runs[..] else {
        bail!("--batches needs one case, one environment (--in) and one backend (--who)");
    };
    ensure!(
        run.case.kind != Kind::Start,
        "{} has no batches",
        run.case.name
    );
    let mut worker = WorkerProcess::start(run, &[])?;
    let sample = worker.sample_within(batches, Duration::MAX)?;
    eprint!("{}", worker.stderr());
    let each = table::number(sample.nanoseconds / sample.operations);
    println!("{run}: {} operations, {each} ns each", sample.operations);
    Ok(())
}

fn measure(measurements: &mut [Measurement], options: &Options) {
    let counter = (!options.no_instructions)
        .then(|| Counter::find(options.callgrind))
        .and_then(|(counter, line)| {
            println!("{line}");
            counter
        });
    for measurement in measurements {
        measurement.run(options);
        let uncounted = counter.map(|it| it.count(measurement)).unwrap_or_default();
        report::details(measurement).print(options.markdown);
        let failed = (measurement.results.iter())
            .filter_map(|it| Some(format!("{} {}", it.run.backend.name, it.failure.as_ref()?)));
        let gap = if options.markdown { "\n" } else { "  " };
        failed
            .chain(uncounted)
            .for_each(|line| println!("{gap}{line}"));
    }
}

fn run_benchmark(options: Options) -> Result<()> {
    if options.list {
        options::list(options.intel_driver());
        return Ok(());
    }
    let mut selection = options.selection()?;
    ensure!(
        !cfg!(debug_assertions),
        "build the benchmark with --release"
    );
    if let Err(why) = zepi_tests::no_gpu::libraries()
        && selection
            .environments
            .iter()
            .any(|it| it.driver == Driver::Intel)
    {
        println!("Intel's driver is left out: {why}.");
        selection
            .environments
            .retain(|it| it.driver != Driver::Intel);
    }
    let mut measurements = plan(&selection);
    ensure!(
        !measurements.is_empty(),
        "no backend that was chosen runs those cases in those environments"
    );
    // Compile the kernels and SYCL programs now, so that an error is reported once.
    for result in measurements
        .iter()
        .flat_map(|measurement| &measurement.results)
    {
        result.run.command(&[])?;
    }
    if let Some(batches) = options.batches {
        return run_one(&measurements, batches.get());
    }

    let started = Instant::now();
    measure(&mut measurements, &options);
    for &environment in &selection.environments {
        report::summary(environment, &measurements).print(options.markdown);
        report::counts(environment, &measurements).print(options.markdown);
    }
    println!("\nMeasured in {:.0} s.", started.elapsed().as_secs_f64());
    if let Some(svg) = chart::draw(&measurements) {
        let path = options
            .chart
            .unwrap_or(zepi_tests::compiled::folder()?.join("launch.svg"));
        fs::write(&path, svg).with_context(|| format!("cannot write {}", path.display()))?;
        println!("The chart is in {}.", path.display());
    }

    let results = measurements
        .iter()
        .flat_map(|measurement| &measurement.results);
    let failed = results
        .filter(|it| it.run.backend.implementation == Implementation::Zepi && it.failure.is_some());
    let failed = Vec::from_iter(failed.map(|it| it.run.to_string()));
    ensure!(failed.is_empty(), "zepi failed: {}", failed.join("; "));
    Ok(())
}

fn main() -> ExitCode {
    let result = match &Vec::from_iter(env::args_os().skip(1))[..] {
        [flag, arguments @ ..] if flag == "--worker" => worker::run(arguments),
        _ => run_benchmark(Options::parse()),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(result.is_err()))
}
