//! Draws a bar chart of the launch cases through the C ABIs, as plain SVG.

use zepi_tests::harness::Abi;

use crate::backend::Implementation;
use crate::cases::Kind;
use crate::environment::Level;
use crate::measurement::Measurement;
use crate::report::interface;
use crate::table::number;

const SERIES: [(&str, &str); 3] = [
    ("zepi", "#1f6fb4"),
    ("Quickest stock plugin", "#e08a2c"),
    ("Raw Level Zero loop", "#9a9a9a"),
];

const MARGIN: f64 = 16.0;
const LABELS: f64 = 150.0;
const PANEL: f64 = 240.0;
/// The rest of a panel is for the figure after the bar.
const LONGEST_BAR: f64 = 185.0;
const BAR: f64 = 11.0;
const ROW: f64 = 3.0 * BAR + 9.0;

/// The content is the benchmark's own, and holds nothing that XML reserves.
fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\"{style}>{content}</text>\n")
}

fn bar(x: f64, y: f64, length: f64, colour: &str) -> String {
    let size = format!("width=\"{length:.1}\" height=\"{}\"", BAR - 1.0);
    format!("<rect x=\"{x:.1}\" y=\"{y:.1}\" {size} fill=\"{colour}\"/>\n")
}

/// The median of each series.
fn times(measurement: &Measurement, abi: Abi) -> [Option<f64>; 3] {
    [
        measurement.ours(abi),
        measurement.quickest(abi, Implementation::is_stock),
        measurement.raw(),
    ]
    .map(|result| Some(result?.time()?.median))
}

fn left_of_panel(index: usize) -> f64 {
    MARGIN + LABELS + PANEL * index as f64
}

/// Draws one environment's measurements on one scale, starting at `y`. Returns the `y` below them.
fn section(svg: &mut String, measurements: &[&Measurement], mut y: f64) -> f64 {
    let title = format!(
        "{}: nanoseconds for one launch",
        measurements[0].environment
    )
    .replace('`', "");
    *svg += &text(
        MARGIN,
        y + 24.0,
        " font-size=\"14\" font-weight=\"bold\"",
        &title,
    );
    for (index, &abi) in Abi::ALL.iter().enumerate() {
        *svg += &text(
            left_of_panel(index),
            y + 46.0,
            " font-weight=\"bold\"",
            interface(abi),
        );
    }
    y += 54.0;
    let all = measurements
        .iter()
        .flat_map(|measurement| Abi::ALL.iter().flat_map(|&it| times(measurement, it)));
    let scale = LONGEST_BAR / all.flatten().fold(1.0, f64::max);
    for measurement in measurements {
        *svg += &text(MARGIN, y + 1.8 * BAR, "", measurement.case.title);
        for (index, &abi) in Abi::ALL.iter().enumerate() {
            for (nth, time) in times(measurement, abi).into_iter().enumerate() {
                let Some(time) = time else { continue };
                let (x, y) = (left_of_panel(index), y + BAR * nth as f64);
                *svg += &bar(x, y, time * scale, SERIES[nth].1);
                *svg += &text(
                    x + time * scale + 4.0,
                    y + 8.5,
                    " font-size=\"10\"",
                    &number(time),
                );
            }
        }
        y += ROW;
    }
    y
}

/// Returns `None` if no launch was timed through a C ABI.
pub fn draw(measurements: &[Measurement]) -> Option<String> {
    let is_shown =
        |it: &&Measurement| it.environment.level == Level::Abi && it.case.kind == Kind::Launch;
    let is_timed = |it: &&Measurement| it.results.iter().any(|it| it.time().is_some());
    let measurements = Vec::from_iter(measurements.iter().filter(is_shown).filter(is_timed));
    let (mut svg, mut y) = (String::new(), MARGIN + BAR + 4.0);
    let mut x = MARGIN;
    for (name, colour) in SERIES {
        svg += &bar(x, MARGIN, 20.0, colour);
        svg += &text(x + 26.0, MARGIN + 9.0, "", name);
        x += 50.0 + 6.5 * name.len() as f64;
    }
    for environment in measurements.chunk_by(|a, b| a.environment == b.environment) {
        y = section(&mut svg, environment, y);
    }
    let size = format!("width=\"{}\" height=\"{y}\"", left_of_panel(Abi::ALL.len()));
    let font = "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\"";
    (!measurements.is_empty()).then(|| {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} {font}>\n\
             <rect {size} fill=\"white\"/>\n{svg}</svg>\n"
        )
    })
}
