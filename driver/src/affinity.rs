//! Which devices `ZE_AFFINITY_MASK` leaves, by the rules of Intel's driver
//! (`ExecutionEnvironment::parseAffinityMask`).

use crate::config::{Config, Hierarchy};

const VARIABLE: &str = "ZE_AFFINITY_MASK";

/// Returns, for each root device, whether each of its tiles is shown. A device with no sub-devices
/// has one tile. The order of the mask's entries does not matter, and one that names no device is
/// ignored.
pub fn shown_tiles(config: &Config) -> Result<Vec<Vec<bool>>, String> {
    let (roots, tiles) = (config.devices as usize, config.subdevices.max(1) as usize);
    let mask = zepi_settings::text(VARIABLE).filter(|it| !it.eq_ignore_ascii_case("default"));
    let mut shown = vec![vec![mask.is_none(); tiles]; roots];
    let Some(mask) = mask else { return Ok(shown) };
    let value = mask.escape_debug();
    for entry in mask.split(',').filter(|it| !it.trim().is_empty()) {
        let numbers = entry.split('.').map(|it| it.trim().parse::<usize>());
        let numbers = Result::<Vec<_>, _>::from_iter(numbers).map_err(|_| {
            format!("{VARIABLE} has the value `{value}`, which is not a list such as 0,1 or 0.1")
        })?;
        let (root, chosen) = match (config.hierarchy, &numbers[..]) {
            (Hierarchy::Composite, &[root]) => (root, 0..=tiles - 1),
            (Hierarchy::Composite, &[root, tile]) => (root, tile..=tile),
            (_, &[tile]) => (tile / tiles, tile % tiles..=tile % tiles),
            _ => continue,
        };
        if let Some(chosen) = shown.get_mut(root).and_then(|it| it.get_mut(chosen)) {
            chosen.fill(true);
        }
    }
    match shown.iter().any(|it| it.contains(&true)) {
        true => Ok(shown),
        false => Err(format!("{VARIABLE}={value} hides every device")),
    }
}
