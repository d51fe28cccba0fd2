//! The command lines and XML reports of GoogleTest and Catch2 3.

use std::collections::{HashMap, HashSet};

use roxmltree::{Document, Node};

use super::outcome::Outcome;

/// The file, in a test's working folder, that the framework is told to report to.
pub const REPORT: &str = "report.xml";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framework {
    GoogleTest,
    Catch2,
}

impl Framework {
    /// Detects the framework from what an executable prints for `--help`.
    pub fn from_help(help: &str) -> Option<Self> {
        let flags = [
            ("--gtest_list_tests", Self::GoogleTest),
            ("--list-tests", Self::Catch2),
        ];
        let mut known = flags.into_iter().filter(|(flag, _)| help.contains(flag));
        Some(known.next()?.1)
    }

    pub fn listing_arguments(self) -> Vec<String> {
        self.with_report(match self {
            Self::GoogleTest => "--gtest_list_tests".into(),
            Self::Catch2 => "--list-tests".into(),
        })
    }

    /// Returns the arguments that run `tests`. Catch2 runs only one test in a process.
    pub fn running_arguments(self, tests: &[&str]) -> Vec<String> {
        self.with_report(match self {
            Self::GoogleTest => format!("--gtest_filter={}", tests.join(":")),
            // Escaped, because Catch2 treats commas, brackets and other punctuation as filter
            // syntax.
            Self::Catch2 => (tests[0].chars())
                .flat_map(|letter| [letter.is_ascii_punctuation().then_some('\\'), Some(letter)])
                .flatten()
                .collect(),
        })
    }

    fn with_report(self, argument: String) -> Vec<String> {
        match self {
            Self::GoogleTest => vec![argument, format!("--gtest_output=xml:{REPORT}")],
            Self::Catch2 => vec![argument, "--reporter=xml".into(), format!("--out={REPORT}")],
        }
    }

    /// Returns the test names in a listing, in order and without repeats, or `None` if it cannot be
    /// parsed.
    pub fn tests(self, listing: &str) -> Option<Vec<String>> {
        // SYCL-CTS passes Catch2 dangling pointers as class names, so those attributes can hold any
        // bytes, including invalid XML.
        let without_class = |part: &str| {
            part.split_once("<ClassName>")
                .map_or(part, |(before, _)| before)
                .to_owned()
        };
        let listing: String = listing.split("</ClassName>").map(without_class).collect();
        let document = Document::parse(&listing).ok()?;
        let mut names: Vec<_> = match self {
            Self::GoogleTest => elements(document.root(), "testcase")
                .map(full_name)
                .collect::<Option<_>>()?,
            Self::Catch2 => elements(document.root(), "Name")
                .map(|name| Some(name.text()?.to_owned()))
                .collect::<Option<_>>()?,
        };
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Some(names)
    }

    /// The verdict in the report of one test. `None` if it is cut short or shows no test.
    pub fn outcome(self, report: &str) -> Option<Outcome> {
        let document = Document::parse(report).ok()?;
        match self {
            Self::GoogleTest => elements(document.root(), "testcase").next().map(verdict),
            Self::Catch2 => {
                let totals = elements(document.root(), "OverallResultsCases").next()?;
                let worst_first = [
                    ("failures", Outcome::Failed),
                    ("expectedFailures", Outcome::ExpectedFailure),
                    ("skips", Outcome::Skipped),
                    ("successes", Outcome::Passed),
                ];
                let occurs = |name| totals.attribute(name).is_some_and(|count| count != "0");
                Some(worst_first.into_iter().find(|(name, _)| occurs(*name))?.1)
            }
        }
    }
}

/// Each test's verdict and XML element in a GoogleTest report. `None` if that is cut short.
pub fn verdicts(report: &str) -> Option<HashMap<String, (Outcome, &str)>> {
    let document = Document::parse(report).ok()?;
    elements(document.root(), "testcase")
        .map(|case| Some((full_name(case)?, (verdict(case), &report[case.range()]))))
        .collect()
}

/// The tests that GoogleTest has started, going by its output.
pub fn started(output: &str) -> impl Iterator<Item = &str> {
    (output.lines()).filter_map(|line| Some(line.split_once("[ RUN      ] ")?.1))
}

fn full_name(case: Node) -> Option<String> {
    let suite = case.parent_element()?.attribute("name")?;
    Some(format!("{suite}.{}", case.attribute("name")?))
}

fn verdict(case: Node) -> Outcome {
    if elements(case, "failure").next().is_some() {
        Outcome::Failed
    } else if case.attribute("status") == Some("notrun")
        || case.attribute("result") == Some("skipped")
    {
        Outcome::Skipped
    } else {
        Outcome::Passed
    }
}

fn elements<'a>(within: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    within
        .descendants()
        .filter(move |node| node.has_tag_name(tag))
}
