//! `--trace`: creates the trace file before the program starts, and prints a summary after it ends.
//! The plugin writes the events.

mod event;
pub mod report;
mod rows;
mod summary;
mod table;

use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use zepi_trace::{DEVICE_ONLY, TraceInUse, VARIABLE};

use self::summary::Summary;
use crate::environment::Environment;
use crate::options::Options;

pub struct Trace {
    path: PathBuf,
    in_use: TraceInUse,
}

impl Trace {
    /// Begins the trace that `options` ask for, if any, and has the program write to it.
    pub fn begin(options: &Options, environment: &mut Environment) -> Result<Option<Self>> {
        let asked = options.trace();
        let Some(path) = asked.as_ref().filter(|path| !path.is_empty()) else {
            // An empty option overrides the variable.
            if asked.is_some() {
                environment.unset(VARIABLE);
            }
            return Ok(None);
        };
        if options.stock {
            eprintln!(
                "zepi: there is no trace with --stock, since zepi's own plugin writes it; {} is \
                 left as it is",
                path.display()
            );
            environment.unset(VARIABLE);
            return Ok(None);
        }
        let refusal = || format!("cannot write a trace to {}", path.display());
        // The program may change its working folder.
        let path = path::absolute(path).with_context(refusal)?;
        let in_use = TraceInUse::begin(&path).with_context(refusal)?;
        environment.set(VARIABLE, &path);
        if let Some(is_on) = options.trace_device_only {
            environment.set(DEVICE_ONLY, u8::from(is_on).to_string());
        }
        Ok(Some(Self { path, in_use }))
    }

    /// Prints where time went. A failure here does not change how the command ends.
    pub fn end(self) {
        let mut summary = Summary::default();
        let file = self.in_use.end().map_err(anyhow::Error::from);
        let text = match file.and_then(|it| it.map(|it| summary.add_file(it)).transpose()) {
            Ok(Some(())) => table::brief(&summary, &self.path),
            // Another `zepi run` is still writing the file, and the last one prints the summary.
            Ok(None) => return,
            Err(error) => format!(
                "zepi: cannot read the trace in {}: {error:#}\n",
                self.path.display()
            ),
        };
        _ = io::stderr().write_all(text.as_bytes());
    }
}
