//! The sanitizer names each mistake of `sanitizer.cpp` at its line, and nothing else.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::program::{Ended, HAD_FINDINGS, Run, Runtime, Runtime::Pi, Runtime::Ur};

const SOURCE: &str = include_str!("../../sycl/sanitizer.cpp");

/// Returns how the run has ended, and the results of its report.
fn checked(run: Run) -> (Ended, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.sarif");
    let ended =
        (run.options(&["--devices", "2", "--check-report", report.to_str().unwrap()])).end();
    ended.expect(
        ended.printed("platform: zepi") && ended.printed("ok"),
        "a pass on zepi",
    );
    let report: Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    (
        ended,
        report["runs"][0]["results"].as_array().unwrap().clone(),
    )
}

/// The rule and the line of each mark in the source.
fn marked() -> BTreeSet<(String, u64)> {
    let marks = (1..).zip(SOURCE.lines());
    marks
        .filter_map(|(number, line)| Some((line.split_once("// finds ")?.1.to_owned(), number)))
        .collect()
}

fn found(results: &[Value]) -> BTreeSet<(String, u64)> {
    let entry = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let file = place["artifactLocation"]["uri"]
            .as_str()
            .unwrap_or_default();
        assert!(file.ends_with("/sanitizer.cpp"), "{result:#}");
        (
            result["ruleId"].as_str().unwrap().to_owned(),
            place["region"]["startLine"].as_u64().unwrap(),
        )
    };
    results.iter().map(entry).collect()
}

#[test]
fn exactly_the_wrong_cases_have_a_mark() {
    for case in SOURCE.split("\nCASE(").skip(1) {
        assert_eq!(
            case.starts_with("wrong_"),
            case.contains("// finds "),
            "{case}"
        );
    }
}

fn each_mistake_is_named_at_its_line_in_every_run(runtime: Runtime) {
    let (ended, results) = checked(Run::of(runtime, "sanitizer"));
    ended.expect(
        ended.status.code() == Some(HAD_FINDINGS),
        "the status for findings",
    );
    assert_eq!(found(&results), marked(), "{}", ended.stderr);
    let identify =
        |it: &Value| ["ruleId", "locations", "occurrenceCount"].map(|key| it[key].clone());
    let again = checked(Run::of(runtime, "sanitizer")).1;
    assert!(results.iter().map(identify).eq(again.iter().map(identify)));
}

through_both!(each_mistake_is_named_at_its_line_in_every_run);

#[test]
fn an_unoptimised_build_has_the_same_findings() {
    // The OpenCL runtime may crash on this one, when it resumes the work-item that has returned.
    let cases = SOURCE
        .split("\nCASE(")
        .skip(1)
        .filter_map(|it| Some(it.split_once(')')?.0));
    let cases = cases.filter(|it| *it != "wrong_return_before_a_barrier");
    let (ended, results) = checked(cases.fold(Run::of(Ur, "sanitizer-O0"), Run::case));
    let mut expected = marked();
    expected.retain(|it| it.0 != "divergent-barrier");
    assert_eq!(found(&results), expected, "{}", ended.stderr);
}

#[track_caller]
fn says(case: &'static str, words: &[&str]) {
    let (ended, _) = checked(Run::of(Pi, "sanitizer").case(case));
    let rest = (words.iter()).try_fold(&ended.stderr[..], |rest, word| {
        Some(rest.split_once(word)?.1)
    });
    ended.expect(rest.is_some(), &format!("{words:?}"));
}

#[test]
fn a_finding_names_both_parties_and_the_allocation() {
    says(
        "wrong_fill_over_a_source",
        &[
            "command-race: a fill writes offset 28 of device memory",
            "the fill was submitted at",
            "wrong_fill_over_a_source",
            "the other command is kernel ",
            "AddOne",
            "reads at:",
            "sanitizer.cpp:",
            "was allocated at:",
            "Fresh",
        ],
    );
}

#[test]
fn a_finding_names_the_lowest_work_item_and_counts_all() {
    says(
        "wrong_index_past_a_local_array",
        &[
            "writes 4 bytes at offset 256 of a local array (256 bytes)",
            "work-item {63} of work-group {0} writes at:",
            "1 finding(s)\n  4 times: overrun in ",
        ],
    );
}

#[test]
fn rules_and_suppressions_leave_findings_out() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("known.txt");
    fs::write(
        &file,
        "\u{feff}# Known\r\n Overrun : wrong_one_*_before \r\n",
    )
    .unwrap();
    let left = |options: &[&str]| {
        let cases = [
            "wrong_one_byte_before",
            "wrong_index_past_a_buffer",
            "wrong_freed_memory",
        ];
        let run = cases.into_iter().fold(Run::of(Pi, "sanitizer"), Run::case);
        let (ended, results) = checked(run.options(options));
        assert_eq!(ended.expect_pass_but_for_findings().len(), results.len());
        Vec::from_iter(found(&results).into_iter().map(|it| it.0))
    };
    assert_eq!(
        left(&["--check-suppressions", file.to_str().unwrap()]),
        ["overrun", "use-after-free"]
    );
    assert_eq!(left(&["--check-rules", "-overrun"]), ["use-after-free"]);
    assert_eq!(left(&["--check-rules", "Data-Race, leak"]), [""; 0]);
}

#[test]
fn the_persistent_cache_is_the_same_for_checked_and_unchecked_runs() {
    for order in [[true, false, true], [false, true, false]] {
        let cache = tempfile::tempdir().unwrap();
        for is_checked in order {
            let run = Run::of(Pi, "sanitizer")
                .with("SYCL_CACHE_PERSISTENT", "1")
                .with("SYCL_CACHE_DIR", cache.path());
            if is_checked {
                let (ended, _) = checked(run.case("wrong_neighbours_in_place"));
                assert_eq!(ended.expect_pass_but_for_findings(), ["data-race"]);
            } else {
                run.options(&["--devices", "2"])
                    .case("right_buffers")
                    .passes();
            }
            assert!(
                fs::read_dir(&cache).unwrap().next().is_some(),
                "nothing was cached"
            );
        }
    }
}

#[test]
fn a_run_whose_kernels_cannot_be_checked_does_not_pass() {
    let run = || {
        Run::on_driver("null", Pi, "sanitizer")
            .case("right_interleaved_bytes")
            .options(&["--check"])
    };
    assert_eq!(run().end().expect_pass_but_for_findings(), ["unchecked"]);
    run().options(&["--check-rules=-unchecked"]).passes();
}
