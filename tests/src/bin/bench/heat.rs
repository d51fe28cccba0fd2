//! Times one case in one arena.
//!
//! A shared machine's speed drifts by a factor of two. So the processes of all contestants stay
//! alive side by side and take short turns, and a ratio compares turns that lie next to each other.

use anyhow::Result;
use zepi_tests::rig::Front;

use crate::arena::{Arena, CONTESTANTS, Driver, Maker};
use crate::cases::{Case, Kind};
use crate::entrant::Entrant;
use crate::options::Options;
use crate::runner::{Runner, Turn};

const TURN_NANOSECONDS: f64 = 2e6;
/// Long enough that starting the threads together is no large part of it.
const THREADS_TURN_NANOSECONDS: f64 = 6e6;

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

pub struct Score {
    pub entrant: Entrant,
    /// Empty if it failed.
    turns: Vec<Turn>,
    /// Of the whole process, for one operation.
    pub instructions: Option<f64>,
    /// The part of `instructions` that the plugin executes. Only callgrind can tell it.
    pub plugin_instructions: Option<f64>,
    pub failure: Option<String>,
}

impl Score {
    fn times(&self) -> impl Iterator<Item = f64> {
        self.turns.iter().map(|it| it.nanoseconds / it.operations)
    }

    /// Nanoseconds for one operation.
    pub fn time(&self) -> Option<Spread> {
        Spread::of(self.times())
    }

    /// For one operation, over all turns.
    pub fn allocations(&self) -> Option<f64> {
        let sum = |part: fn(&Turn) -> f64| self.turns.iter().map(part).sum::<f64>();
        let is_counted = !self.turns.is_empty() && self.entrant.case.kind != Kind::Start;
        is_counted.then(|| sum(|it| it.allocations) / sum(|it| it.operations))
    }

    /// How many times as long as `other` it takes, turn by turn.
    pub fn over(&self, other: &Self) -> Option<Spread> {
        Spread::of(self.times().zip(other.times()).map(|(a, b)| a / b))
    }

    /// Keeps a result's value, or else takes the contestant out of the heat.
    fn unless_failed<T>(&mut self, result: Result<T>) -> Option<T> {
        if let Err(error) = &result {
            self.failure = Some(format!("{error:#}"));
            self.turns.clear();
        }
        result.ok()
    }
}

pub struct Heat {
    pub arena: Arena,
    pub case: &'static Case,
    pub scores: Vec<Score>,
}

/// Runs a worker until it is steady, and gives the batches that fill a turn.
fn warm_up(runner: &mut Runner, case: &Case) -> Result<usize> {
    let (mut batches, mut done, mut spent, mut quickest) = (1, 0, 0.0, f64::MAX);
    while done < WARM_UP_BATCHES && (spent < WARM_UP_NANOSECONDS || done < 2) {
        let each = runner.turn(batches)?.nanoseconds / batches as f64;
        quickest = quickest.min(each);
        (done, spent) = (done + batches + 1, spent + each * (batches + 1) as f64);
        batches = (TURN_NANOSECONDS / quickest).ceil() as usize;
    }
    let wanted = match case.name.starts_with("threads") {
        true => THREADS_TURN_NANOSECONDS,
        false => TURN_NANOSECONDS,
    };
    Ok((wanted / quickest).ceil() as usize)
}

impl Heat {
    /// Those who take part, with nothing measured yet.
    pub fn new(arena: Arena, case: &'static Case, options: &Options) -> Self {
        let chosen = (CONTESTANTS.iter())
            .filter(|who| who.enters(arena, case) && options.contestants.contains(&who.name));
        let mut scores = Vec::new();
        for who in chosen {
            let has_baseline = case.has_baseline() && !who.maker.is_stock();
            for &is_baseline in &[false, true][..1 + usize::from(has_baseline)] {
                scores.push(Score {
                    entrant: Entrant {
                        arena,
                        case,
                        who,
                        is_baseline,
                    },
                    turns: Vec::new(),
                    instructions: None,
                    plugin_instructions: None,
                    failure: None,
                });
            }
        }
        Self {
            arena,
            case,
            scores,
        }
    }

    pub fn run(&mut self, options: &Options) {
        // Intel's driver compiles the kernels in each process, which takes long.
        let (rounds, turns) = match self.arena.driver {
            Driver::Intel | Driver::System => (1, 15),
            Driver::Null | Driver::Cpu => (3, 9),
        };
        let rounds = options.rounds.unwrap_or(rounds);
        match self.case.kind {
            Kind::Start => (0..3 * rounds).for_each(|_| self.start_each()),
            _ => (0..rounds).for_each(|_| self.round(options.turns.unwrap_or(turns))),
        }
    }

    fn sound(&mut self) -> impl Iterator<Item = &mut Score> {
        self.scores.iter_mut().filter(|it| it.failure.is_none())
    }

    fn start_each(&mut self) {
        for score in self.sound() {
            if let Some(runner) = score.unless_failed(Runner::start(score.entrant, &[])) {
                score.turns.push(Turn {
                    nanoseconds: runner.set_up_nanoseconds,
                    operations: 1.0,
                    allocations: 0.0,
                });
            }
        }
    }

    /// Each step is over for all before the next begins, so that nothing runs beside a timed turn.
    fn round(&mut self, turns: usize) {
        let case = self.case;
        let spawned = Vec::from_iter(self.sound().map(|it| (Runner::spawn(it.entrant, &[]), it)));
        let ready = Vec::from_iter(spawned.into_iter().filter_map(|(runner, score)| {
            let runner = runner.and_then(|it| it.ready(score.entrant));
            Some((score.unless_failed(runner)?, score))
        }));
        let mut warm = Vec::from_iter(ready.into_iter().filter_map(|(mut runner, score)| {
            let batches = score.unless_failed(warm_up(&mut runner, case))?;
            Some((runner, batches, score))
        }));
        for _ in 0..turns {
            warm.retain_mut(|(runner, batches, score)| {
                let turn = score.unless_failed(runner.turn(*batches));
                score.turns.extend(turn);
                turn.is_some()
            });
        }
    }

    fn find(&self, front: Option<Front>, maker: Maker) -> Option<&Score> {
        self.scores.iter().find(|Score { entrant: it, .. }| {
            (it.who.front, it.who.maker, it.is_baseline) == (front, maker, false)
        })
    }

    pub fn ours(&self, front: Front) -> Option<&Score> {
        self.find(Some(front), Maker::Zepi)
    }

    pub fn raw(&self) -> Option<&Score> {
        self.find(None, Maker::Raw)
    }

    /// The quickest contestant on this interface among those of these makers.
    pub fn quickest(&self, front: Front, among: fn(Maker) -> bool) -> Option<&Score> {
        let rivals = (self.scores.iter())
            .filter(|it| it.entrant.who.front == Some(front) && among(it.entrant.who.maker));
        let timed = rivals.filter_map(|it| Some((it.time()?.median, it)));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }
}
