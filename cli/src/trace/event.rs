//! Reads a trace one event at a time, so that a large file needs little memory.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const FOREIGN: &str = "it is no trace of zepi's";

/// Times are in microseconds.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Event {
    pub ph: char,
    pub pid: u32,
    pub tid: u32,
    pub cat: String,
    pub name: String,
    pub ts: Option<f64>,
    pub dur: f64,
    pub args: Arguments,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Arguments {
    pub name: String,
    pub bytes: Option<u64>,
    pub global: Option<String>,
    pub origin_ns: u64,
}

struct Each<F>(F);

impl<'de, F: FnMut(Event)> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.0(event);
        }
        Ok(())
    }
}

/// Calls `visit` with each event and the trace's origin, in nanoseconds since 1970. Returns false
/// if the file breaks off, as when its writer was killed.
pub fn read(file: File, mut visit: impl FnMut(Event, u64)) -> Result<bool> {
    let mut file = BufReader::new(file);
    let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(&GZIP) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let text = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(bytes);
    let mut origin = None;
    let outcome = serde_json::Deserializer::from_reader(BufReader::new(text)).deserialize_seq(
        Each(|event: Event| match origin {
            Some(origin) => visit(event, origin),
            None => origin = (event.name == "zepi_trace").then_some(event.args.origin_ns),
        }),
    );
    match outcome {
        Err(error) if origin.is_none() && !error.is_io() => Err(error).context(FOREIGN),
        Err(error) if error.is_eof() => Ok(false),
        outcome => {
            outcome?;
            ensure!(origin.is_some(), FOREIGN);
            Ok(true)
        }
    }
}
