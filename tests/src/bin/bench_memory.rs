//! Replays allocation patterns beside Intel's adapter v2, and measures how cost grows with the size
//! of a job. `tests/bench/memory_bench.cpp` has the jobs, and `docs/performance.md` the method.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use comfy_table::{Table, presets};
use zepi_tests::sycl::{Runtime, compile_once};
use zepi_tests::toolchain::built;

/// Each figure is the median of this many processes. Those that are compared take turns.
const ROUNDS: usize = 5;
const MIB: f64 = (1 << 20) as f64;

const PATTERNS: [(&str, u32); 3] = [
    ("inference", 400),
    ("small-blocks", 200_000),
    ("pipeline", 1000),
];

/// Each job with its smaller size, its runtime, and the driver features that are withheld.
const GROWING: [(&str, u32, Runtime, &str); 7] = [
    ("frees-beside-busy-queues", 200, Runtime::Ur, ""),
    ("launches-after-released-queues", 200, Runtime::Pi, ""),
    ("chain-across-queues", 500, Runtime::Pi, ""),
    ("chain-across-queues", 500, Runtime::Ur, ""),
    ("graph-updates", 200, Runtime::Ur, ""),
    ("buffer-between-devices", 1000, Runtime::Ur, ""),
    ("buffer-between-devices", 1000, Runtime::Ur, "peer-access"),
];

#[derive(Clone, Copy)]
struct Run {
    job: &'static str,
    size: u32,
    runtime: Runtime,
    driver: &'static str,
    withheld: &'static str,
    is_stock: bool,
}

type Figures = BTreeMap<String, f64>;

impl Run {
    fn once(self) -> Result<Figures> {
        let mut zepi = self.runtime.command(built("zepi"));
        zepi.args(["run", "--driver", self.driver, "--devices", "2"]);
        zepi.args(self.is_stock.then_some("--stock")).arg("--");
        zepi.arg(compile_once(self.runtime, "memory_bench"));
        zepi.args([self.job, &self.size.to_string()]);
        zepi.envs([
            ("SYCL_UR_USE_LEVEL_ZERO_V2", "1"),
            ("ZEPI_WITHHOLD", self.withheld),
        ]);
        let output = zepi.output()?;
        let (text, errors) = (
            String::from_utf8(output.stdout)?,
            String::from_utf8_lossy(&output.stderr),
        );
        ensure!(
            output.status.success(),
            "{zepi:?}: {}\n{errors}",
            output.status
        );
        let (platform, figures) = text
            .split_once('\n')
            .context("the worker printed nothing")?;
        // The runtime falls back to other backends in silence.
        let is_expected = match self.is_stock {
            true => platform.starts_with("Intel") && platform.ends_with("V2"),
            false => platform.starts_with("zepi"),
        };
        ensure!(is_expected, "{} ran on {platform:?}", self.job);
        let pairs = figures.lines().filter_map(|line| line.split_once(' '));
        pairs
            .map(|(name, value)| Ok((name.into(), value.parse()?)))
            .collect()
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Returns a cell for each named figure: its medians in both runs, each divided by the figure's unit,
/// and the median ratio of the second to the first.
fn compare(runs: [Run; 2], figures: &[(&str, f64)]) -> Result<Vec<String>> {
    let rounds = (0..ROUNDS).map(|_| Ok([runs[0].once()?, runs[1].once()?]));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let cell = |&(name, unit): &(&str, f64)| {
        let [first, second] =
            [0, 1].map(|run| median(rounds.iter().map(|it| it[run][name] / unit)));
        let ratio = median(
            rounds
                .iter()
                .map(|[first, second]| second[name] / first[name]),
        );
        match first {
            0.0 => format!("0, {second:.1}"),
            _ => format!("{first:.1}, {second:.1}: {ratio:.2}×"),
        }
    };
    Ok(figures.iter().map(cell).collect())
}

fn print(
    heading: &[&str],
    rows: impl Iterator<Item = Result<(String, Vec<String>)>>,
) -> Result<()> {
    let mut table = Table::new();
    table.set_header(heading);
    for row in rows {
        let (name, cells) = row?;
        table.add_row([name].into_iter().chain(cells));
    }
    println!("{}\n", table.load_style(presets::ASCII_MARKDOWN));
    Ok(())
}

fn main() -> Result<()> {
    let patterns = PATTERNS.into_iter().map(|(job, size)| {
        let ours = Run {
            job,
            size,
            runtime: Runtime::Ur,
            driver: "cpu",
            withheld: "",
            is_stock: false,
        };
        let runs = [
            Run {
                is_stock: true,
                ..ours
            },
            ours,
        ];
        Ok((
            job.into(),
            compare(runs, &[("device", MIB), ("allocation", 1.0)])?,
        ))
    });
    print(
        &[
            "Adapter v2, zepi; on `cpu`",
            "Peak device memory, MiB",
            "Allocation and free, ns",
        ],
        patterns,
    )?;

    let growing = GROWING.into_iter().map(|(job, size, runtime, withheld)| {
        let small = Run {
            job,
            size,
            runtime,
            driver: "null",
            withheld,
            is_stock: false,
        };
        let runs = [
            small,
            Run {
                size: 10 * size,
                ..small
            },
        ];
        let without = if withheld.is_empty() { "" } else { ", no " };
        let name = format!("{job} {size}, {runtime:?}{without}{withheld}");
        Ok((
            name,
            compare(runs, &[("processor", 1e-3), ("host", MIB), ("device", MIB)])?,
        ))
    });
    print(
        &[
            "1×, 10×; on `null`",
            "Processor time, ms",
            "Added host memory, MiB",
            "Peak device memory, MiB",
        ],
        growing,
    )
}
