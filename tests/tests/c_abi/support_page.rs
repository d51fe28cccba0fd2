//! Reads what `docs/support.md` says about entry points, so that tests can check it.

const PAGE: &str = include_str!("../../../docs/support.md");

/// The names in backquotes in the table of unsupported entry points. `interface` is "PI" or "UR".
pub fn unsupported(interface: &str) -> Vec<&'static str> {
    let heading = format!("# Unsupported {interface} entry points\n");
    let (_, rest) = PAGE.split_once(&heading).expect("the page has the heading");
    let section = rest.lines().take_while(|line| !line.starts_with('#'));
    let rows = section.filter(|line| line.starts_with('|'));
    let quoted = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let prefix = interface.to_lowercase();
    quoted.filter(|name| name.starts_with(&prefix)).collect()
}

/// Asserts that the table row of a runtime's release gives these numbers of entry points.
#[track_caller]
pub fn assert_counts(release: &str, supported: usize, all: usize) {
    let (start, cell) = (format!("| {release} "), format!("| {supported} of {all} |"));
    let is_right = |row: &str| row.starts_with(&start) && row.contains(&cell);
    assert!(PAGE.lines().any(is_right), "no row of {release} has {cell}");
}
