//! Writes findings in SARIF 2.1.0, which CI services show beside the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::Regex;
use serde_json::{Value, json};
use zepi_findings::{Finding, Frame};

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

/// `findings` has the count and the text of each.
pub fn write(
    mut file: File,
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
            "locations": Vec::from_iter(first.iter().map(location)),
            "relatedLocations": Vec::from_iter(others.iter().map(location)),
        })
    });
    let rules = BTreeSet::from_iter(findings.keys().map(|it| it.rule.name()));
    let report = json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "zepi",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|name| json!({"id": name}))),
            }},
            "invocations": [{"executionSuccessful": has_succeeded}],
            "results": Vec::from_iter(results),
        }],
    });
    file.write_all(format!("{report:#}\n").as_bytes())
}
