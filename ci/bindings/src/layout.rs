//! Writes a release's `ur_sys::Layout`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};
use regex::bytes::Regex;

use crate::delta;
use crate::release::Release;

/// In these releases, the UR loader has a slot before that entry point which no header declares.
const UNDECLARED_SLOTS: [(&str, &str); 1] = [("2025.3", "urEnqueueNativeCommandExp")];

/// The groups of each match of `pattern`.
fn matches<const N: usize>(pattern: &str, text: impl AsRef<[u8]>) -> Result<Vec<[String; N]>> {
    let as_text = |group: &[u8]| String::from_utf8_lossy(group).into_owned();
    Ok((Regex::new(pattern)?.captures_iter(text.as_ref()))
        .map(|found| found.extract().1.map(as_text))
        .collect())
}

/// An entry point's name starts with its table's. Those that end in `Exp` have tables of their own.
fn table_of<'a>(function: &str, tables: &'a BTreeSet<String>) -> &'a str {
    let fits = |table: &&String| {
        table.ends_with("Exp") == function.ends_with("Exp")
            && function["ur".len()..].starts_with(table.trim_end_matches("Exp"))
    };
    let longest = tables.iter().filter(fits).max_by_key(|it| it.len());
    longest.map_or("Global", |it| it)
}

/// `ur_api_funcs.def` lists the entry points in the order of the tables and of their slots.
fn tables(release: &Release) -> Result<String> {
    let loader = fs::read(release.prefix.join("lib/libur_loader.so.0"))?;
    let names = matches(r"urGet([A-Za-z0-9]+)ProcAddrTable", loader)?;
    let names = names.into_iter().map(|[name]| name).collect();
    let list = fs::read(release.header("ur_api_funcs.def")?)?;
    let mut functions = matches::<1>(r"_UR_API\((ur\w+)\)", list)?.concat();
    functions.retain(|it| !it.starts_with("urLoader") && it != "urDeviceGetSelected");

    let mut text = String::new();
    for table in functions.chunk_by(|a, b| table_of(a, &names) == table_of(b, &names)) {
        let slots = table.iter().flat_map(|function| {
            let follows_gap = UNDECLARED_SLOTS.contains(&(&release.name, function));
            follows_gap.then_some("").into_iter().chain([&**function])
        });
        let (name, slots) = (table_of(&table[0], &names), Vec::from_iter(slots));
        text += &format!("        ({name:?}, &{slots:?}),\n");
    }
    Ok(text)
}

fn device_queries(release: &Release) -> Result<BTreeMap<String, u32>> {
    let pattern = r"const (\w+): ur_device_info_t =\s+ur_device_info_t\((\d+)\)";
    (matches(pattern, &release.declarations)?.into_iter())
        .map(|[name, value]| Ok((name, value.parse()?)))
        .collect()
}

/// `later` are the releases after this one, oldest first.
pub fn constant(release: &Release, later: &[Release]) -> Result<String> {
    let newest = device_queries(later.last().unwrap_or(release))?;
    let renumbered = device_queries(release)?
        .into_iter()
        .filter_map(|(name, own)| {
            Some((own, *newest.get(&name)?)).filter(|(own, newest)| own != newest)
        });
    let changed = (later.first())
        .map(|next| delta::functions(&release.declarations, &next.declarations))
        .unwrap_or_default();
    let (name, module) = (&release.name, release.module());
    Ok(format!(
        "
pub const {}: Layout = Layout {{
    name: {name:?},
    version: crate::{module}::UR_API_VERSION_CURRENT,
    tables: &[
{}    ],
    changed: &{changed:?},
    renumbered_device_queries: &{:?},
}};
",
        module.to_uppercase(),
        tables(release).with_context(|| format!("cannot read the tables of {name}"))?,
        Vec::from_iter(renumbered),
    ))
}
