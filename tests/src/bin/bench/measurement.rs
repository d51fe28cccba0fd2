//! Times all backends on one case in one environment.
//!
//! A shared machine's speed drifts by a factor of two. So the worker processes of all backends stay
//! alive together and take short samples in rotation, and a ratio compares samples that were taken
//! one after the other.

use anyhow::Result;
use zepi_tests::harness::Abi;

use crate::backend::{BACKENDS, Implementation};
use crate::cases::{Case, Kind};
use crate::environment::{Driver, Environment};
use crate::options::Options;
use crate::process::{Sample, WorkerProcess};
use crate::run::Run;

const SAMPLE_NANOSECONDS: f64 = 2e6;
/// Long enough that starting the threads together is no large part of it.
const THREADS_SAMPLE_NANOSECONDS: f64 = 6e6;

/// A warm-up ends at whichever comes first.
const WARM_UP_BATCHES: usize = 150;
const WARM_UP_NANOSECONDS: f64 = 30e6;

/// The lower quartile, the median and the upper quartile.
#[derive(Clone, Copy)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some(Self {
            low: values[last / 4],
            median: (values[last / 2] + values[last.div_ceil(2)]) / 2.0,
            high: values[last - last / 4],
        })
    }
}

pub struct RunResult {
    pub run: Run,
    /// Empty if it failed.
    samples: Vec<Sample>,
    /// Of the whole process, for one operation.
    pub instructions: Option<f64>,
    /// The part of `instructions` that the plugin executes. Only callgrind can tell it.
    pub plugin_instructions: Option<f64>,
    pub failure: Option<String>,
}

impl RunResult {
    fn times(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|it| it.nanoseconds / it.operations)
    }

    /// Nanoseconds for one operation.
    pub fn time(&self) -> Option<Spread> {
        Spread::of(self.times())
    }

    /// Heap allocations for one operation, averaged over all samples.
    pub fn allocations(&self) -> Option<f64> {
        let sum = |part: fn(&Sample) -> f64| self.samples.iter().map(part).sum::<f64>();
        let is_counted = !self.samples.is_empty() && self.run.case.kind != Kind::Start;
        is_counted.then(|| sum(|it| it.allocations) / sum(|it| it.operations))
    }

    /// How many times as long as `other` it takes, sample by sample.
    pub fn over(&self, other: &Self) -> Option<Spread> {
        Spread::of(self.times().zip(other.times()).map(|(a, b)| a / b))
    }

    /// Returns the value of `result`. On an error, records it and discards this run's samples.
    fn unless_failed<T>(&mut self, result: Result<T>) -> Option<T> {
        if let Err(error) = &result {
            self.failure = Some(format!("{error:#}"));
            self.samples.clear();
        }
        result.ok()
    }
}

pub struct Measurement {
    pub environment: Environment,
    pub case: &'static Case,
    pub results: Vec<RunResult>,
}

/// Warms a worker up, and returns the number of batches that make one sample.
fn warm_up(worker: &mut WorkerProcess, case: &Case) -> Result<usize> {
    let (mut batches, mut done, mut spent, mut quickest) = (1, 0, 0.0, f64::MAX);
    while done < WARM_UP_BATCHES && (spent < WARM_UP_NANOSECONDS || done < 2) {
        let each = worker.sample(batches)?.nanoseconds / batches as f64;
        quickest = quickest.min(each);
        (done, spent) = (done + batches + 1, spent + each * (batches + 1) as f64);
        batches = (SAMPLE_NANOSECONDS / quickest).ceil() as usize;
    }
    let wanted = match case.name.starts_with("threads") {
        true => THREADS_SAMPLE_NANOSECONDS,
        false => SAMPLE_NANOSECONDS,
    };
    Ok((wanted / quickest).ceil() as usize)
}

impl Measurement {
    /// Lists the runs of the selected backends, with nothing measured yet.
    pub fn new(environment: Environment, case: &'static Case, backends: &[&str]) -> Self {
        let chosen = (BACKENDS.iter())
            .filter(|backend| backend.runs(environment, case) && backends.contains(&backend.name));
        let mut results = Vec::new();
        for backend in chosen {
            let has_baseline = case.has_baseline() && !backend.implementation.is_stock();
            for &is_baseline in &[false, true][..1 + usize::from(has_baseline)] {
                results.push(RunResult {
                    run: Run {
                        environment,
                        case,
                        backend,
                        is_baseline,
                    },
                    samples: Vec::new(),
                    instructions: None,
                    plugin_instructions: None,
                    failure: None,
                });
            }
        }
        Self {
            environment,
            case,
            results,
        }
    }

    pub fn run(&mut self, options: &Options) {
        // Intel's driver compiles the kernels in each process, which takes long.
        let (rounds, samples) = match self.environment.driver {
            Driver::Intel | Driver::System => (1, 15),
            Driver::Null | Driver::Cpu => (3, 9),
        };
        let rounds = options.rounds.map_or(rounds, usize::from);
        match self.case.kind {
            Kind::Start => (0..3 * rounds).for_each(|_| self.start_each()),
            _ => (0..rounds).for_each(|_| self.round(options.samples.map_or(samples, usize::from))),
        }
    }

    fn not_failed(&mut self) -> impl Iterator<Item = &mut RunResult> {
        self.results.iter_mut().filter(|it| it.failure.is_none())
    }

    fn start_each(&mut self) {
        for result in self.not_failed() {
            if let Some(worker) = result.unless_failed(WorkerProcess::start(result.run, &[])) {
                result.samples.push(Sample {
                    nanoseconds: worker.set_up_nanoseconds,
                    operations: 1.0,
                    allocations: 0.0,
                });
            }
        }
    }

    /// Starts a worker for each run, warms them all up, and takes `samples` samples of each. Every
    /// worker finishes a step before the next step begins, so that nothing runs during a timed
    /// sample.
    fn round(&mut self, samples: usize) {
        let case = self.case;
        let spawned = Vec::from_iter(
            self.not_failed()
                .map(|it| (WorkerProcess::spawn(it.run, &[]), it)),
        );
        let ready = Vec::from_iter(spawned.into_iter().filter_map(|(worker, result)| {
            let worker = worker.and_then(|it| it.ready(result.run));
            Some((result.unless_failed(worker)?, result))
        }));
        let mut warm = Vec::from_iter(ready.into_iter().filter_map(|(mut worker, result)| {
            let batches = result.unless_failed(warm_up(&mut worker, case))?;
            Some((worker, batches, result))
        }));
        for _ in 0..samples {
            warm.retain_mut(|(worker, batches, result)| {
                let sample = result.unless_failed(worker.sample(*batches));
                result.samples.extend(sample);
                sample.is_some()
            });
        }
    }

    fn find(&self, abi: Option<Abi>, implementation: Implementation) -> Option<&RunResult> {
        self.results.iter().find(|RunResult { run: it, .. }| {
            (it.backend.abi, it.backend.implementation, it.is_baseline)
                == (abi, implementation, false)
        })
    }

    pub fn ours(&self, abi: Abi) -> Option<&RunResult> {
        self.find(Some(abi), Implementation::Zepi)
    }

    pub fn raw(&self) -> Option<&RunResult> {
        self.find(None, Implementation::Raw)
    }

    /// The quickest backend on this interface among those of these implementations.
    pub fn quickest(&self, abi: Abi, among: fn(Implementation) -> bool) -> Option<&RunResult> {
        let candidates = (self.results.iter())
            .filter(|it| it.run.backend.abi == Some(abi) && among(it.run.backend.implementation));
        let timed = candidates.filter_map(|it| Some((it.time()?.median, it)));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }
}
