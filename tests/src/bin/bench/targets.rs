//! The project's targets, each judged by its worst case.

use zepi_tests::rig::Front;

use crate::arena::{Driver, Level, Maker};
use crate::cases::Kind;
use crate::heat::{Heat, Score};
use crate::report::interface;
use crate::table::{self, Table};

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    Above(f64),
    AtMost(f64),
    Below(f64),
}

impl Bound {
    fn holds(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::Above(bound) => figure > bound,
            Self::AtMost(bound) => figure <= bound,
            Self::Below(bound) => figure < bound,
        }
    }

    /// Less for a worse figure.
    fn merit(self, figure: f64) -> f64 {
        match self {
            Self::AtLeast(_) | Self::Above(_) => figure,
            Self::AtMost(_) | Self::Below(_) => -figure,
        }
    }
}

struct Target {
    measure: &'static str,
    aim: &'static str,
    bound: Bound,
    fronts: &'static [Front],
    covers: fn(&Heat) -> bool,
    /// From a heat, the interface and zepi's score.
    figure: fn(&Heat, Front, &Score) -> Option<f64>,
    show: fn(f64) -> String,
}

fn lead(heat: &Heat, front: Front, ours: &Score, among: fn(Maker) -> bool) -> Option<f64> {
    Some(heat.quickest(front, among)?.over(ours)?.median)
}

fn on(heat: &Heat, level: Level, driver: Driver) -> bool {
    (heat.arena.level, heat.arena.driver) == (level, driver)
}

fn null_launch(heat: &Heat) -> bool {
    on(heat, Level::Boundary, Driver::Null) && heat.case.kind == Kind::Launch
}

fn intel_launch(heat: &Heat) -> bool {
    matches!(heat.arena.driver, Driver::Intel | Driver::System) && heat.case.kind == Kind::Launch
}

fn sycl_in_order(heat: &Heat) -> bool {
    on(heat, Level::Sycl, Driver::Null) && heat.case.name == "in-order"
}

fn pooled(heat: &Heat) -> bool {
    heat.arena.level == Level::Boundary && heat.case.kind == Kind::Usm
}

fn is_other(heat: &Heat) -> bool {
    let has_its_own = [null_launch, intel_launch, sycl_in_order, pooled];
    !has_its_own.iter().any(|it| it(heat)) && !matches!(heat.case.kind, Kind::Crowd | Kind::Cpu)
}

/// How many times as fast as the best stock plugin zepi is, on every interface.
const SPEED: Target = Target {
    measure: "",
    aim: "",
    bound: Bound::AtLeast(1.0),
    fronts: Front::ALL,
    covers: is_other,
    figure: |heat, front, ours| lead(heat, front, ours, Maker::is_stock),
    show: |it| format!("{it:.2}×"),
};

const AGAINST_V2: Target = Target {
    figure: |heat, front, ours| lead(heat, front, ours, |it| it == Maker::StockV2),
    ..SPEED
};

const TARGETS: &[Target] = &[
    Target {
        measure: "PI boundary, `null` engine, each launch case",
        aim: "5× as fast as stock",
        bound: Bound::AtLeast(5.0),
        fronts: Front::PI,
        covers: null_launch,
        ..SPEED
    },
    Target {
        measure: "UR boundary, `null` engine, each launch case",
        aim: "2.5× as fast as v2",
        bound: Bound::AtLeast(2.5),
        fronts: Front::UR,
        covers: null_launch,
        ..AGAINST_V2
    },
    Target {
        measure: "Allocations per steady launch",
        aim: "0",
        bound: Bound::AtMost(0.0),
        covers: null_launch,
        figure: |_, _, ours| ours.allocations(),
        show: table::allocations,
        ..SPEED
    },
    Target {
        measure: "In-order launch from SYCL 2024.2, `null` engine",
        aim: "1.3× as fast as stock",
        bound: Bound::AtLeast(1.3),
        fronts: Front::PI,
        covers: sycl_in_order,
        ..SPEED
    },
    Target {
        measure: "In-order launch from SYCL 2025.3, `null` engine",
        aim: "1.15× as fast as v2",
        bound: Bound::AtLeast(1.15),
        fronts: Front::UR,
        covers: sycl_in_order,
        ..AGAINST_V2
    },
    Target {
        measure: "Intel's driver, each launch case",
        aim: "Faster than any stock",
        bound: Bound::Above(1.0),
        covers: intel_launch,
        ..SPEED
    },
    Target {
        measure: "The same at the boundary, against the raw loop",
        aim: "At most 1.1× its time",
        bound: Bound::AtMost(1.1),
        covers: |heat| intel_launch(heat) && heat.arena.level == Level::Boundary,
        figure: |heat, _, ours| Some(ours.over(heat.raw()?)?.median),
        ..SPEED
    },
    Target {
        measure: "Pooled USM allocate and free, at the boundary",
        aim: "3× as fast as stock",
        bound: Bound::AtLeast(3.0),
        covers: pooled,
        ..SPEED
    },
    Target {
        measure: "Every other case",
        aim: "As fast as stock",
        ..SPEED
    },
    Target {
        measure: "Two threads on two queues and kernels",
        aim: "1.8× one thread's rate",
        bound: Bound::AtLeast(1.8),
        covers: |heat| on(heat, Level::Boundary, Driver::Null) && heat.case.kind == Kind::Threads,
        figure: |heat, _, ours| Some(heat.baseline_of(ours)?.over(ours)?.median),
        ..SPEED
    },
    Target {
        measure: "Logging and tracing switched off",
        aim: "Under 2% of instructions",
        bound: Bound::Below(0.02),
        covers: null_launch,
        figure: |heat, front, ours| {
            let share = 1.0 - heat.unobserved(front)?.instructions? / ours.instructions?;
            // Far below zero, the two builds must differ in more than their switches.
            (share > -0.02).then_some(share)
        },
        show: |it| format!("{:.1}%", 100.0 * it),
        ..SPEED
    },
    Target {
        measure: "Ten times the live queues, events or allocations",
        aim: "At most 1.2× the time",
        bound: Bound::AtMost(1.2),
        covers: |heat| heat.case.kind == Kind::Crowd,
        figure: |heat, _, ours| Some(ours.over(heat.baseline_of(ours)?)?.median),
        ..SPEED
    },
    Target {
        measure: "`cpu` engine, triad",
        aim: "95% of OpenCL's bandwidth",
        bound: Bound::AtLeast(0.95),
        covers: |heat| heat.case.name == "triad",
        show: |it| format!("{:.1}%", 100.0 * it),
        ..SPEED
    },
    Target {
        measure: "`cpu` engine, launch and wait",
        aim: "At most 1.2× OpenCL's time",
        bound: Bound::AtMost(1.2),
        covers: |heat| heat.case.name == "round-trip",
        figure: |heat, front, ours| Some(1.0 / lead(heat, front, ours, Maker::is_stock)?),
        ..SPEED
    },
];

/// One case on one interface: where it was measured, and its figure if it has one.
type Reading = (String, Option<f64>);

impl Target {
    fn readings(&self, heats: &[Heat]) -> Vec<Reading> {
        let mut readings = Vec::new();
        for heat in heats.iter().filter(|it| (self.covers)(it)) {
            for (front, ours) in self
                .fronts
                .iter()
                .filter_map(|&it| Some((it, heat.ours(it)?)))
            {
                let place = format!(
                    "{} in {}, {}",
                    heat.case.name,
                    heat.arena.name(),
                    interface(front)
                );
                readings.push((place, (self.figure)(heat, front, ours)));
            }
        }
        readings
    }
}

/// A target is met only if all `expected` readings were taken.
fn verdict(bound: Bound, figures: &[f64], expected: usize) -> String {
    let (missed, taken) = (
        figures.iter().filter(|&&it| !bound.holds(it)).count(),
        figures.len(),
    );
    match (missed, expected - taken) {
        _ if taken == 0 => "not measured".into(),
        (0, 0) => "met".into(),
        (0, rest) => format!("met in {taken}; {rest} not measured"),
        (_, 0) => format!("missed in {missed} of {taken}"),
        (_, rest) => format!("missed in {missed} of {taken}; {rest} not measured"),
    }
}

/// The table of each miss, and that of the targets. `all` is what a whole run would have.
pub fn tables(heats: &[Heat], all: &[Heat]) -> [Table; 2] {
    let mut misses = Table::new("Misses", ["Case", "Target", "Figure"]);
    let mut targets = Table::new("Targets", ["Measure", "Target", "Worst", "Best", "Verdict"]);
    for target in TARGETS {
        let (bound, readings) = (target.bound, target.readings(heats));
        let mut figures = Vec::new();
        for (place, figure) in readings.into_iter().filter_map(|(at, it)| Some((at, it?))) {
            if !bound.holds(figure) {
                misses.row([place, target.aim.into(), (target.show)(figure)]);
            }
            figures.push(figure);
        }
        figures.sort_by(|&a, &b| bound.merit(a).total_cmp(&bound.merit(b)));
        let [worst, best] =
            [figures.first(), figures.last()].map(|it| it.copied().map(target.show));
        targets.row([
            target.measure.into(),
            target.aim.into(),
            worst.unwrap_or_default(),
            best.unwrap_or_default(),
            verdict(bound, &figures, target.readings(all).len()),
        ]);
    }
    [misses, targets]
}

#[cfg(test)]
mod tests {
    use super::{Bound, verdict};

    #[test]
    fn a_target_is_met_only_if_every_case_was_measured_and_holds() {
        let bound = Bound::AtLeast(5.0);
        assert_eq!(verdict(bound, &[5.0, 6.0], 2), "met");
        assert_eq!(verdict(bound, &[4.9, 6.0], 2), "missed in 1 of 2");
        assert_eq!(verdict(bound, &[6.0], 3), "met in 1; 2 not measured");
        assert_eq!(verdict(bound, &[], 3), "not measured");
    }
}
