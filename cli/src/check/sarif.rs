//! Writes findings in SARIF 2.1.0, which CI services show beside the source.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::Regex;
use serde_json::{Value, json};
use zepi_findings::{Finding, Frame};
use zepi_trace::SharedFile;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'_')
    .remove(b'-');

/// A file below the working folder gets a relative path, by which a service finds it in a checkout.
fn uri(file: &str) -> String {
    let (path, folder) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    let path = path.strip_prefix(folder).unwrap_or(path);
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!(
        "{scheme}{}",
        utf8_percent_encode(&path.to_string_lossy(), ESCAPED)
    )
}

fn location(frame: &Frame) -> Value {
    let mut location = json!({"logicalLocations": [{"fullyQualifiedName": frame.function}]});
    if let Some(line) = frame.line {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": uri(&frame.location)},
            "region": {"startLine": line.max(1)},
        });
    }
    location
}

/// Empties the report, unless another `zepi run` has it in use.
pub fn begin(path: &Path) -> io::Result<SharedFile> {
    SharedFile::begin(path, |lock, is_first| match is_first {
        true => lock.0.set_len(0),
        false => Ok(()),
    })
}

/// Adds `findings`, which has the count and the text of each, to the report.
pub fn write(
    file: SharedFile,
    findings: &BTreeMap<Finding, (u64, String)>,
    has_succeeded: bool,
) -> io::Result<()> {
    // Addresses and handles differ from run to run. Brackets and braces have a meaning in a message.
    let address = Regex::new(r" 0x[0-9a-f]{9,}").map_err(io::Error::other)?;
    let bracket = Regex::new(r"[\[\]\\]").map_err(io::Error::other)?;
    let results = findings.iter().map(|(finding, (count, text))| {
        let (first, others) = finding.places.split_at(finding.places.len().min(1));
        let text = bracket
            .replace_all(&address.replace_all(text, ""), r"\$0")
            .into_owned();
        json!({
            "ruleId": finding.rule.name(),
            "level": "error",
            "message": {"text": text.replace('{', "{{").replace('}', "}}")},
            "occurrenceCount": count,
            "properties": {"subject": finding.subject},
            "locations": Vec::from_iter(first.iter().map(location)),
            "relatedLocations": Vec::from_iter(others.iter().map(location)),
        })
    });
    let outcome = file.end(|lock| {
        let earlier = match io::read_to_string(lock.0)? {
            text if text.is_empty() => Value::Null,
            text => serde_json::from_str(&text)?,
        };
        let text = format!(
            "{:#}\n",
            merged(&earlier["runs"][0], results, has_succeeded)
        );
        lock.0.write_all_at(text.as_bytes(), 0)?;
        lock.0.set_len(text.len() as u64)
    });
    outcome.map(drop)
}

/// Returns a report with the results of the run `earlier` and the new ones. A finding that both
/// have is one result.
fn merged(earlier: &Value, new: impl Iterator<Item = Value>, has_succeeded: bool) -> Value {
    let old = earlier["results"].as_array().into_iter().flatten().cloned();
    let mut results = BTreeMap::<_, Value>::new();
    for result in old.chain(new) {
        let key = ["ruleId", "properties", "locations", "relatedLocations"];
        let count = |it: &Value| it["occurrenceCount"].as_u64().unwrap_or(1);
        (results.entry(key.map(|it| result[it].to_string())))
            .and_modify(|it| it["occurrenceCount"] = (count(it) + count(&result)).into())
            .or_insert(result);
    }
    let rules = BTreeSet::from_iter(results.values().flat_map(|it| it["ruleId"].as_str()));
    let has_succeeded = has_succeeded && earlier["invocations"][0]["executionSuccessful"] != false;
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "zepi",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|name| json!({"id": name}))),
            }},
            "invocations": [{"executionSuccessful": has_succeeded}],
            "results": Vec::from_iter(results.values()),
        }],
    })
}
