//! `zepi summary`: prints the statistics of traces as tables, CSV or JSON.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::EnumValueParser;
use clap::{Args, ValueEnum, ValueHint};

use super::rows::{self, Row};
use super::summary::Summary;
use super::table;
use crate::parse::Normalized;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Args)]
pub struct Report {
    #[arg(long, default_value = "table")]
    #[arg(value_parser = Normalized(EnumValueParser::<Format>::new()))]
    format: Format,

    /// Traces from --trace, which may be compressed with gzip. Their processes are added up
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
}

/// A spreadsheet takes a cell for a formula if it starts with one of a few characters.
fn as_cell(name: &str) -> String {
    let name = zepi_findings::printable(name);
    match name.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{name}"),
        false => name,
    }
}

fn csv(rows: Vec<Row>) -> Result<Vec<u8>> {
    // A spreadsheet may be set to split at semicolons, and does not inside quotes.
    let mut csv = (csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric))
        .from_writer(Vec::new());
    for row in rows {
        let name = as_cell(&row.name);
        csv.serialize(Row { name, ..row })?;
    }
    Ok(csv.into_inner()?)
}

impl Report {
    pub fn run(&self) -> Result<()> {
        let mut summary = Summary::default();
        for path in &self.files {
            (File::open(path)
                .map_err(Into::into)
                .and_then(|it| summary.add_file(it)))
            .with_context(|| format!("cannot read {}", path.display()))?;
        }
        let output = match self.format {
            Format::Table => table::full(&summary).into_bytes(),
            Format::Csv => csv(rows::of(&summary))?,
            Format::Json => {
                (serde_json::to_string_pretty(&rows::of(&summary))? + "\n").into_bytes()
            }
        };
        if !matches!(self.format, Format::Table) {
            table::gaps(&summary)
                .iter()
                .for_each(|it| eprintln!("zepi: {it}"));
        }
        match io::stdout().write_all(&output) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.context("cannot print the summary"),
        }
    }
}
