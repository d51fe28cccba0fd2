//! Reading SPIR-V: its constants, and a check of its framing before any driver sees it.
//!
//! Intel's driver ends the process on a wrong magic number, and builds a truncated module into one
//! with no kernels.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::Result;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
/// The specification's limit on ids.
const MOST_IDS: u32 = 0x3f_ffff;

const OP_MEMORY_MODEL: u32 = 14;
const OP_ENTRY_POINT: u32 = 15;
const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;
const OP_FUNCTION_CALL: u32 = 57;
const OP_VARIABLE: u32 = 59;
const OP_DECORATE: u32 = 71;
const SPEC_ID: u32 = 1;

fn words(code: &[u8]) -> Vec<u32> {
    (code.as_chunks().0.iter())
        .map(|word| u32::from_le_bytes(*word))
        .collect()
}

/// The sizes of the specialisation constants, by id, as far as the code can be read.
pub(super) fn constants(code: &[u8]) -> BTreeMap<u32, usize> {
    let words = words(code);
    let (mut ids, mut sizes) = (Vec::new(), HashMap::new());
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at)
        && let Some(operands) = words.get(at + 1..at + (first >> 16) as usize)
    {
        match (first & 0xffff, operands) {
            (OP_DECORATE, &[target, SPEC_ID, id]) => ids.push((id, target)),
            (OP_TYPE_BOOL, &[result]) => _ = sizes.insert(result, 1),
            (OP_TYPE_INT | OP_TYPE_FLOAT, &[result, bits, ..]) => {
                _ = sizes.insert(result, bits as usize / 8)
            }
            (OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT, &[of_type, result, ..]) => {
                sizes.extend(sizes.get(&of_type).map(|size| (result, *size)))
            }
            (OP_FUNCTION, _) => break,
            _ => {}
        }
        at += 1 + operands.len();
    }
    (ids.into_iter())
        .filter_map(|(id, target)| Some((id, *sizes.get(&target)?)))
        .collect()
}

pub(super) fn check_framing(code: &[u8]) -> Result<()> {
    let words = words(code);
    ensure!(
        words.first() == Some(&MAGIC),
        BuildFailed,
        "the code is not SPIR-V: it lacks the magic number"
    );
    ensure!(
        code.len().is_multiple_of(4) && words.len() > HEADER_WORDS,
        BuildFailed,
        "the SPIR-V is truncated: it has {} bytes",
        code.len()
    );
    let (version, bound, schema) = (words[1], words[3], words[4]);
    ensure!(
        version & 0xffff_00ff == 0x0001_0000,
        BuildFailed,
        "the SPIR-V has the unknown version {version:#010x}"
    );
    ensure!(
        (1..=MOST_IDS).contains(&bound) && schema == 0,
        BuildFailed,
        "the SPIR-V's header is damaged"
    );

    let (mut defined, mut named) = (HashSet::new(), Vec::new());
    let (mut has_model, mut has_variable, mut in_function) = (false, false, false);
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let operands = words.get(at + 1..at + (first >> 16) as usize);
        let operands = operands.ok_or_else(|| {
            error!(
                BuildFailed,
                "the SPIR-V is truncated or damaged at word {at}"
            )
        })?;
        match (first & 0xffff, operands) {
            (OP_MEMORY_MODEL, [_, _]) => has_model = true,
            (OP_ENTRY_POINT, [_, function, ..]) | (OP_FUNCTION_CALL, [_, _, function, ..]) => {
                named.push(*function)
            }
            (OP_FUNCTION, [_, function, _, _]) if !in_function => {
                in_function = defined.insert(*function)
            }
            (OP_FUNCTION_END, []) if in_function => in_function = false,
            (
                OP_MEMORY_MODEL | OP_ENTRY_POINT | OP_FUNCTION | OP_FUNCTION_END | OP_FUNCTION_CALL,
                _,
            ) => {
                return Err(error!(BuildFailed, "the SPIR-V is damaged at word {at}"));
            }
            (OP_VARIABLE, _) => has_variable = true,
            _ => {}
        }
        at += 1 + operands.len();
    }
    ensure!(
        has_model,
        BuildFailed,
        "the SPIR-V is truncated: it has no memory model"
    );
    ensure!(
        has_variable || !defined.is_empty(),
        BuildFailed,
        "the SPIR-V is truncated: it has no function and no variable"
    );
    ensure!(
        !in_function && named.iter().all(|function| defined.contains(function)),
        BuildFailed,
        "the SPIR-V is truncated: a function is missing"
    );
    Ok(())
}
