//! The tables of figures.

use zepi_tests::rig::Front;

use crate::arena::{Arena, Maker};
use crate::cases::{Case, Kind};
use crate::heat::{Heat, Score};
use crate::table::{self, Table, number, ratio};

/// What the triad of `tests/bench/sycl.cpp` reads and writes.
const TRIAD_BYTES: f64 = (3 * (64 << 20)) as f64;

pub fn interface(front: Front) -> &'static str {
    match front {
        Front::Pi => "PI 2024.2",
        Front::Ur2025_3 => "UR 2025.3",
        Front::Ur2026_2 => "UR 2026.2",
    }
}

/// In nanoseconds, unless the case has a better unit.
fn shown(case: &Case, nanoseconds: f64) -> String {
    match case.name {
        "triad" => format!("{:.1} GB/s", TRIAD_BYTES / nanoseconds),
        "first-kernel" => format!("{:.1} ms", nanoseconds / 1e6),
        _ => number(nanoseconds),
    }
}

fn median(score: Option<&Score>) -> String {
    match score.map(|it| (it.time(), it.entrant.case)) {
        Some((Some(time), case)) => shown(case, time.median),
        _ if score.is_some_and(|it| it.failure.is_some()) => "failed".into(),
        _ => String::new(),
    }
}

/// Every contestant of one heat.
pub fn details(heat: &Heat) -> Table {
    let title = format!(
        "{} ({} in {})",
        heat.case.title,
        heat.case.name,
        heat.arena.name()
    );
    let heading = [
        "",
        "ns",
        "quartiles",
        "÷ zepi",
        "mallocs",
        "instructions",
        "in the plugin",
    ];
    let mut table = Table::new(title, heading);
    for score in &heat.scores {
        let (who, time) = (score.entrant.who, score.time());
        let name = match (score.entrant.is_baseline, heat.case.kind) {
            (false, _) => who.name.into(),
            (true, Kind::Threads) => format!("{}, one thread", who.name),
            (true, _) => format!("{}, a tenth as many", who.name),
        };
        let is_other = who.maker != Maker::Zepi || score.entrant.is_baseline;
        let ours = who.front.and_then(|it| heat.ours(it)).filter(|_| is_other);
        let cells = [
            Some(name),
            Some(median(Some(score))),
            time.map(|it| format!("{}–{}", shown(heat.case, it.low), shown(heat.case, it.high))),
            ours.and_then(|it| score.over(it)).map(ratio),
            score.allocations().map(table::allocations),
            score.instructions.map(number),
            score.plugin_instructions.map(number),
        ];
        table.row(cells.map(Option::unwrap_or_default));
    }
    table
}

/// zepi beside the quickest stock plugin on each interface.
pub fn summary(arena: Arena, heats: &[Heat]) -> Table {
    let mut heading = vec!["Case".to_owned(), "Raw".into()];
    for &front in Front::ALL {
        heading.extend([
            format!("{}: zepi", interface(front)),
            "Stock".into(),
            "Ratio".into(),
        ]);
    }
    let mut table = Table::new(format!("{arena} (ns)"), heading);
    for heat in heats
        .iter()
        .filter(|it| it.arena == arena && it.case.kind != Kind::Crowd)
    {
        let mut row = vec![heat.case.title.into(), median(heat.raw())];
        for &front in Front::ALL {
            let (ours, stock) = (heat.ours(front), heat.quickest(front, Maker::is_stock));
            let times = ours.zip(stock).and_then(|(ours, stock)| stock.over(ours));
            let times = times.map(|it| format!("{:.2}", it.median));
            row.extend([median(ours), median(stock), times.unwrap_or_default()]);
        }
        table.row(row);
    }
    table
}

/// Instructions and allocations, where instructions were counted.
pub fn counts(arena: Arena, heats: &[Heat]) -> Table {
    let mut heading = vec!["Case".to_owned(), "Raw".into()];
    for &front in Front::ALL {
        heading.extend([format!("{}: zepi", interface(front)), "Stock".into()]);
    }
    let mut table = Table::new(format!("{arena}: instructions (mallocs)"), heading);
    let cell = |score: Option<&Score>| {
        let (instructions, allocations) = (score?.instructions?, score?.allocations()?);
        Some(format!(
            "{} ({})",
            number(instructions),
            table::allocations(allocations)
        ))
    };
    for heat in heats
        .iter()
        .filter(|it| it.arena == arena && it.case.kind != Kind::Crowd)
    {
        let mut cells = vec![cell(heat.raw())];
        for &front in Front::ALL {
            cells.extend([heat.ours(front), heat.quickest(front, Maker::is_stock)].map(cell));
        }
        if cells.iter().any(Option::is_some) {
            let cells = cells.into_iter().map(Option::unwrap_or_default);
            table.row([heat.case.title.into()].into_iter().chain(cells));
        }
    }
    table
}
