//! Which findings the user wants: the chosen rules, less what a suppression file names.

use std::path::Path;

use wildmatch::WildMatch;

use crate::rule::Rule;

pub const RULES: &str = "ZEPI_CHECK_RULES";
pub const SUPPRESSIONS: &str = "ZEPI_CHECK_SUPPRESSIONS";

/// What oneMKL does on purpose or to no harm on Intel's GPUs, and its users cannot change.
const OF_LIBRARIES: &str = "kernel-argument:libmkl_sycl
data-race:oneapi::mkl::gpu::internal::potrf_kernel";

/// A larger suppression file is refused.
const LARGEST_FILE: u64 = 1 << 20;

/// A set of rules, with one bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules(u64);

impl Default for Rules {
    fn default() -> Self {
        Self(!(1 << Rule::LibraryLeak as u32))
    }
}

impl Rules {
    pub fn contains(self, rule: Rule) -> bool {
        self.0 & 1 << rule as u32 != 0
    }

    fn named(name: &str) -> Result<Self, String> {
        let plain = |it: &str| it.trim().to_ascii_lowercase().replace([' ', '_'], "-");
        let rule = Rule::ALL.iter().find(|it| plain(it.name()) == plain(name));
        match (plain(name).as_str(), rule) {
            (_, Some(rule)) => Ok(Self(1 << *rule as u32)),
            ("all" | "*", _) => Ok(Self(u64::MAX)),
            ("default", _) => Ok(Self::default()),
            _ => {
                let names = Vec::from_iter(Rule::ALL.iter().map(|it| it.name())).join(", ");
                let name = name.trim().escape_debug();
                Err(format!("there is no rule `{name}`; the rules are {names}"))
            }
        }
    }

    /// Parses a list such as `overrun,leak` or `-leak`. If its first entry has a sign, it changes
    /// the default rules.
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut entries = list
            .split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .peekable();
        let is_change = entries.peek().is_none_or(|it| it.starts_with(['+', '-']));
        let start = if is_change { Self::default() } else { Self(0) };
        entries.try_fold(start, |rules, entry| match entry.strip_prefix('-') {
            Some(name) => Ok(Self(rules.0 & !Self::named(name)?.0)),
            None => Ok(Self(
                rules.0 | Self::named(entry.trim_start_matches('+'))?.0,
            )),
        })
    }
}

#[derive(Default)]
pub struct Filter {
    pub rules: Rules,
    suppressions: Vec<(Rules, WildMatch)>,
}

impl Filter {
    pub fn new(rules: Option<&str>, suppressions: Option<&Path>) -> Result<Self, String> {
        let read = |path: &Path| {
            (read_text(path).and_then(|it| parse_suppressions(&it)))
                .map_err(|problem| format!("the suppression file {}: {problem}", path.display()))
        };
        Ok(Self {
            rules: Rules::parse(rules.unwrap_or(""))?,
            suppressions: [
                parse_suppressions(OF_LIBRARIES)?,
                suppressions.map(read).transpose()?.unwrap_or_default(),
            ]
            .concat(),
        })
    }

    pub(crate) fn from_environment() -> Result<Self, String> {
        let (rules, file) = (
            zepi_settings::text(RULES),
            zepi_settings::path(SUPPRESSIONS),
        );
        Self::new(rules.as_deref(), file.as_deref())
    }

    pub(crate) fn suppresses(&self, rule: Rule, text: &str) -> bool {
        let mut patterns = self.suppressions.iter().filter(|it| it.0.contains(rule));
        patterns.any(|(_, pattern)| text.lines().any(|line| pattern.matches(line)))
    }
}

/// Reads UTF-8, or whatever a byte order mark says.
fn read_text(path: &Path) -> Result<String, String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let read = |file: std::fs::File| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes);
    match std::fs::File::open(path)
        .and_then(read)
        .map_err(|it| it.to_string())? as u64
    {
        ..=LARGEST_FILE => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        _ => Err("it is larger than 1 MiB".into()),
    }
}

fn parse_suppressions(text: &str) -> Result<Vec<(Rules, WildMatch)>, String> {
    let parse = |line: &str| match line.split_once(':').map(|it| (it.0, it.1.trim())) {
        None | Some((_, "")) => Err("it is not of the form RULE:PATTERN".to_owned()),
        Some((rule, pattern)) => Ok((Rules::named(rule)?, WildMatch::new(&format!("*{pattern}*")))),
    };
    let lines = text.replace("\r\n", "\n");
    let lines = (1..).zip(lines.split(['\n', '\r']).map(str::trim));
    let entries = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    entries
        .map(|(number, line)| parse(line).map_err(|it| format!("line {number}: {it}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_names_rules_or_changes_the_default() {
        let chosen = |list| {
            let rules = Rules::parse(list).unwrap();
            [Rule::Leak, Rule::LibraryLeak, Rule::BadFree].map(|it| rules.contains(it))
        };
        assert_eq!(chosen(" "), [true, false, true]);
        assert_eq!(chosen("Bad_Free, "), [false, false, true]);
        assert_eq!(chosen("-leak,+ library-leak"), [false, true, true]);
        assert_eq!(chosen("ALL,-bad free"), [true, true, false]);
        assert!(Rules::parse("leek").unwrap_err().contains("no rule `leek`"));
    }

    #[test]
    fn a_suppression_matches_within_one_line_of_its_rule() {
        let filter = Filter {
            rules: Rules::default(),
            suppressions: parse_suppressions("# ours\r\n Leak : ns::make*(a.cpp:\r\n").unwrap(),
        };
        assert!(filter.suppresses(Rule::Leak, "x\n  ns::make_it (a.cpp:3)"));
        assert!(!filter.suppresses(Rule::Leak, "ns::make_it\n(a.cpp:3)"));
        assert!(!filter.suppresses(Rule::Overrun, "ns::make_it (a.cpp:3)"));
        let problem = parse_suppressions("\r\nleak").map(drop).unwrap_err();
        assert!(problem.starts_with("line 2"));
    }
}
