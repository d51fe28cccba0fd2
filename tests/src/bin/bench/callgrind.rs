//! Reads instruction counts from a profile that callgrind wrote with `--compress-strings=no`.

use std::path::Path;

/// The instructions of the whole profile.
pub fn total(profile: &str) -> Option<u64> {
    let total = profile.lines().find_map(|it| it.strip_prefix("totals:"))?;
    total.trim().parse().ok()
}

/// The instructions that `plugin` executes itself or in helpers such as `memcpy` and `malloc`.
///
/// Its calls of Level Zero are left out: those of the loader and of a driver, all named `libze_*`.
pub fn spent_by(profile: &str, plugin: &Path) -> u64 {
    let (mut sum, mut in_plugin) = (0, false);
    // The library of the function that the next `calls=` line calls, if it is not the current one.
    let mut callee = None;
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        if let Some(library) = line.strip_prefix("ob=") {
            in_plugin = Path::new(library) == plugin;
        } else if let Some(library) = line.strip_prefix("cob=") {
            callee = Some(library).filter(|it| Path::new(it) != plugin);
        } else if line.starts_with("calls=") {
            // The next line has the whole cost of those calls.
            let inclusive = lines.next().map_or(0, cost);
            if callee.take().is_some_and(|it| !it.contains("/libze_")) && in_plugin {
                sum += inclusive;
            }
        } else if in_plugin {
            sum += cost(line);
        }
    }
    sum
}

/// The count of a line that has a source position and a count. Any other line gives 0.
fn cost(line: &str) -> u64 {
    let is_position = |first: char| first.is_ascii_digit() || "+-*".contains(first);
    let count = line
        .strip_prefix(is_position)
        .and_then(|it| it.split(' ').nth(1));
    count.and_then(|it| it.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILE: &str = "\
ob=/bin/bench
fn=main
0 1
cob=/lib/plugin.so
cfn=launch
calls=1 0
0 111110
ob=/lib/plugin.so
fn=launch
0 10
cfn=append
calls=1 0
* 111100
fn=append
+2 100
cob=/lib/libc.so.6
cfn=memcpy
calls=1 0
-1 1000
cob=/lib/libze_loader.so.1
cfn=zeCommandListAppendLaunchKernel
calls=1 0
* 110000
ob=/lib/libc.so.6
fn=memcpy
0 1000
totals: 111111
";

    #[test]
    fn a_plugin_is_charged_for_itself_and_libc_but_not_for_level_zero() {
        assert_eq!(total(PROFILE), Some(111_111));
        assert_eq!(spent_by(PROFILE, Path::new("/lib/plugin.so")), 1110);
    }
}
