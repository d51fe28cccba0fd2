//! `printf`. CUDA's knows no vectors, so a format that has some is rewritten for their elements.

use std::fmt::Write;

use super::{Operation, listed};
use crate::scope::{Scope, Value};
use crate::types::Shape;
use crate::{Result, malformed};

/// CUDA prints garbage for any more.
const MOST_VALUES: usize = 32;

pub fn call(it: &Operation) -> Result<String> {
    let (format, arguments) = it.operands.split_first().map_or_else(malformed, Ok)?;
    let arguments = it.scope.values(arguments)?;
    let (format, values) = if arguments.iter().any(|it| it.kind.lanes().is_some()) {
        let text = constant_text(it.scope, *format)
            .ok_or("prints a vector with a format that is not constant")?;
        let (text, values) = expand(text, &arguments)?;
        let escaped = text.iter().fold(String::new(), |mut all, byte| {
            _ = write!(all, "\\{byte:03o}");
            all
        });
        (format!("\"{escaped}\""), values)
    } else {
        (
            it.scope.value(*format)?.text,
            arguments.iter().map(|it| promoted(it, true)).collect(),
        )
    };
    if values.len() > MOST_VALUES {
        return Err(format!(
            "prints {} values, and the most is {MOST_VALUES}",
            values.len()
        ));
    }
    it.scope.prints.set(true);
    let arguments = listed([format].into_iter().chain(values), ", ");
    Ok(it
        .kind
        .cast(format_args!("printf({arguments}) < 0 ? -1 : 0")))
}

fn promoted(value: &Value, is_signed: bool) -> String {
    match value.kind.shape {
        Shape::Float(_) => format!("double({value})"),
        Shape::Integer(..32) if is_signed => format!("i32({})", value.signed()),
        _ => value.unsigned(),
    }
}

/// The string at a constant address, without its end.
fn constant_text<'a>(scope: &Scope<'a>, pointer: u32) -> Option<&'a [u8]> {
    let address = scope.constant(pointer)?.address()?;
    let (symbol, variable) = scope.program.variable(scope.index, address.variable).ok()?;
    let initial = scope.program.modules[symbol.module].constant(variable.initial?)?;
    initial
        .bytes
        .get(address.offset as usize..)?
        .split(|byte| *byte == 0)
        .next()
}

/// The format with one conversion for each element, and the values for it.
fn expand(mut format: &[u8], arguments: &[Value]) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut text, mut values, mut arguments) = (Vec::new(), Vec::new(), arguments.iter());
    while let Some(start) = format.iter().position(|byte| *byte == b'%') {
        text.extend(&format[..start]);
        let is_last = |byte: &u8| b"%diouxXfFeEgGaAcsp".contains(byte);
        let length = format[start + 1..].iter().position(is_last);
        let conversion;
        (conversion, format) = format[start..].split_at(length.map_or_else(malformed, Ok)? + 2);
        let letter = conversion[conversion.len() - 1];
        if letter == b'%' {
            text.extend(conversion);
            continue;
        }
        let argument = arguments
            .next()
            .ok_or("has fewer arguments than its format")?;
        let is_signed = b"di".contains(&letter);
        let Some(vector) = conversion.iter().position(|byte| *byte == b'v') else {
            text.extend(conversion);
            values.push(promoted(argument, is_signed));
            continue;
        };
        for lane in 0..argument.kind.lanes().unwrap_or(1) {
            let element = argument.lane(lane)?;
            text.extend((lane != 0).then_some(b','));
            text.extend(&conversion[..vector]);
            text.extend(matches!(element.kind.shape, Shape::Integer(64)).then_some(b'l'));
            text.push(letter);
            values.push(promoted(&element, is_signed));
        }
    }
    text.extend(format);
    Ok((text, values))
}
