//! Builds the benchmark's tables from its measurements.

use zepi_tests::harness::Abi;

use crate::backend::Implementation;
use crate::cases::{Case, Kind};
use crate::environment::Environment;
use crate::measurement::{Measurement, RunResult};
use crate::table::{self, Table, number, ratio};

/// What the triad of `tests/bench/sycl.cpp` reads and writes.
const TRIAD_BYTES: f64 = (3 * (64 << 20)) as f64;

pub fn interface(abi: Abi) -> &'static str {
    match abi {
        Abi::Pi => "PI 2024.2",
        Abi::Ur2025_3 => "UR 2025.3",
        Abi::Ur2026_2 => "UR 2026.2",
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

fn median(result: Option<&RunResult>) -> String {
    match result.map(|it| (it.time(), it.run.case)) {
        Some((Some(time), case)) => shown(case, time.median),
        _ if result.is_some_and(|it| it.failure.is_some()) => "failed".into(),
        _ => String::new(),
    }
}

/// Every backend of one measurement.
pub fn details(measurement: &Measurement) -> Table {
    let title = format!(
        "{} ({} in {})",
        measurement.case.title,
        measurement.case.name,
        measurement.environment.name()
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
    for result in &measurement.results {
        let (backend, time) = (result.run.backend, result.time());
        let name = match (result.run.is_baseline, measurement.case.kind) {
            (false, _) => backend.name.into(),
            (true, Kind::Threads) => format!("{}, one thread", backend.name),
            (true, _) => format!("{}, a tenth as many", backend.name),
        };
        let is_other = backend.implementation != Implementation::Zepi || result.run.is_baseline;
        let ours = backend
            .abi
            .and_then(|it| measurement.ours(it))
            .filter(|_| is_other);
        let cells = [
            Some(name),
            Some(median(Some(result))),
            time.map(|it| {
                format!(
                    "{}–{}",
                    shown(measurement.case, it.low),
                    shown(measurement.case, it.high)
                )
            }),
            ours.and_then(|it| result.over(it)).map(ratio),
            result.allocations().map(table::allocations),
            result.instructions.map(number),
            result.plugin_instructions.map(number),
        ];
        table.row(cells.map(Option::unwrap_or_default));
    }
    table
}

/// zepi beside the quickest stock plugin on each interface.
pub fn summary(environment: Environment, measurements: &[Measurement]) -> Table {
    let mut heading = vec!["Case".to_owned(), "Raw".into()];
    for &abi in Abi::ALL {
        heading.extend([
            format!("{}: zepi", interface(abi)),
            "Stock".into(),
            "Ratio".into(),
        ]);
    }
    let mut table = Table::new(format!("{environment} (ns)"), heading);
    for measurement in measurements
        .iter()
        .filter(|it| it.environment == environment && it.case.kind != Kind::Scaling)
    {
        let mut row = vec![measurement.case.title.into(), median(measurement.raw())];
        for &abi in Abi::ALL {
            let (ours, stock) = (
                measurement.ours(abi),
                measurement.quickest(abi, Implementation::is_stock),
            );
            let times = ours.zip(stock).and_then(|(ours, stock)| stock.over(ours));
            let times = times.map(|it| format!("{:.2}", it.median));
            row.extend([median(ours), median(stock), times.unwrap_or_default()]);
        }
        table.row(row);
    }
    table
}

/// Instructions and allocations, where instructions were counted.
pub fn counts(environment: Environment, measurements: &[Measurement]) -> Table {
    let mut heading = vec!["Case".to_owned(), "Raw".into()];
    for &abi in Abi::ALL {
        heading.extend([format!("{}: zepi", interface(abi)), "Stock".into()]);
    }
    let mut table = Table::new(format!("{environment}: instructions (mallocs)"), heading);
    let cell = |result: Option<&RunResult>| {
        let (instructions, allocations) = (result?.instructions?, result?.allocations()?);
        Some(format!(
            "{} ({})",
            number(instructions),
            table::allocations(allocations)
        ))
    };
    for measurement in measurements
        .iter()
        .filter(|it| it.environment == environment && it.case.kind != Kind::Scaling)
    {
        let mut cells = vec![cell(measurement.raw())];
        for &abi in Abi::ALL {
            cells.extend(
                [
                    measurement.ours(abi),
                    measurement.quickest(abi, Implementation::is_stock),
                ]
                .map(cell),
            );
        }
        if cells.iter().any(Option::is_some) {
            let cells = cells.into_iter().map(Option::unwrap_or_default);
            table.row([measurement.case.title.into()].into_iter().chain(cells));
        }
    }
    table
}
