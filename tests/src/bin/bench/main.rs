//! Times zepi beside Intel's plugins and a raw Level Zero loop. `docs/performance.md` has the method.
//!
//! This process conducts. Each contestant's case runs in a worker, which at the boundary is this
//! executable again.

mod arena;
mod callgrind;
mod cases;
mod chart;
mod entrant;
mod files;
mod heat;
mod instructions;
mod options;
mod report;
mod runner;
mod table;
mod worker;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use arena::{Driver, Maker};
use cases::{CASES, Kind};
use heat::Heat;
use instructions::Counter;
use options::Options;
use runner::Runner;

/// The heats that the options choose, not yet run.
fn plan(options: &Options) -> Vec<Heat> {
    let mut heats = Vec::new();
    for &arena in &options.arenas {
        let cases = CASES
            .iter()
            .filter(|it| it.runs_in(arena) && options.cases.contains(&it.name));
        heats.extend(cases.map(|case| Heat::new(arena, case, options)));
    }
    heats.retain(|it| !it.scores.is_empty());
    heats
}

fn run_one(heats: &[Heat], batches: usize) -> Result<()> {
    let entrants = heats
        .iter()
        .flat_map(|heat| &heat.scores)
        .map(|it| it.entrant);
    let entrants = Vec::from_iter(entrants.filter(|it| !it.is_baseline));
    let [entrant] = entrants[..] else {
        bail!("--batches needs one case, one arena (--in) and one contestant (--who)");
    };
    ensure!(
        entrant.case.kind != Kind::Start,
        "{} has no batches",
        entrant.case.name
    );
    let mut runner = Runner::start(entrant, &[])?;
    let turn = runner.turn_within(batches, Duration::MAX)?;
    eprint!("{}", runner.complaints());
    let each = table::number(turn.nanoseconds / turn.operations);
    println!("{entrant}: {} operations, {each} ns each", turn.operations);
    Ok(())
}

fn measure(heats: &mut [Heat], options: &Options) {
    let counter = (!options.no_instructions)
        .then(|| Counter::find(options.callgrind))
        .and_then(|(counter, line)| {
            println!("{line}");
            counter
        });
    for heat in heats {
        heat.run(options);
        let uncounted = counter.map(|it| it.count(heat)).unwrap_or_default();
        report::details(heat).print(options.markdown);
        let failed = (heat.scores.iter())
            .filter_map(|it| Some(format!("{} {}", it.entrant.who.name, it.failure.as_ref()?)));
        let gap = if options.markdown { "\n" } else { "  " };
        failed
            .chain(uncounted)
            .for_each(|line| println!("{gap}{line}"));
    }
}

fn conduct(mut options: Options) -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "build the benchmark with --release"
    );
    if let Err(why) = zepi_tests::no_gpu::libraries()
        && options.arenas.iter().any(|it| it.driver == Driver::Intel)
    {
        println!("Intel's driver is left out: {why}.");
        options.arenas.retain(|it| it.driver != Driver::Intel);
    }
    let mut heats = plan(&options);
    ensure!(
        !heats.is_empty(),
        "no contestant that was chosen runs those cases in those arenas"
    );
    // What fails to compile fails here, once.
    for score in heats.iter().flat_map(|heat| &heat.scores) {
        score.entrant.command(&[])?;
    }
    if let Some(batches) = options.batches {
        return run_one(&heats, batches);
    }

    let started = Instant::now();
    measure(&mut heats, &options);
    for &arena in &options.arenas {
        report::summary(arena, &heats).print(options.markdown);
        report::counts(arena, &heats).print(options.markdown);
    }
    println!("\nMeasured in {:.0} s.", started.elapsed().as_secs_f64());
    if let Some(svg) = chart::draw(&heats) {
        let path = options
            .chart
            .unwrap_or(zepi_tests::compiled::folder()?.join("launch.svg"));
        fs::write(&path, svg).with_context(|| format!("cannot write {}", path.display()))?;
        println!("The chart is in {}.", path.display());
    }

    let scores = heats.iter().flat_map(|heat| &heat.scores);
    let failed = scores.filter(|it| it.entrant.who.maker == Maker::Zepi && it.failure.is_some());
    let failed = Vec::from_iter(failed.map(|it| it.entrant.to_string()));
    ensure!(failed.is_empty(), "zepi failed: {}", failed.join("; "));
    Ok(())
}

fn main() -> ExitCode {
    let result = match &Vec::from_iter(env::args_os().skip(1))[..] {
        [flag, arguments @ ..] if flag == "--worker" => worker::run(arguments),
        _ => Options::parse().and_then(|options| options.map_or(Ok(()), conduct)),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(result.is_err()))
}
