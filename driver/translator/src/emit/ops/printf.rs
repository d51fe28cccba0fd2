//! Calls of `printf`. CUDA's `printf` has no vector conversions such as `%v4f`, so a format that
//! has one is rewritten to print each element by itself.

use super::operation::{Operation, join};
use crate::emit::scope::{Scope, Value};
use crate::error::{MALFORMED, Result};
use crate::types::TypeKind;

/// CUDA's `printf` takes this many values, and prints garbage for further ones.
const MAX_VALUES: usize = 32;

pub fn call(op: &Operation) -> Result<String> {
    let (format, arguments) = op.operands.split_first().ok_or(MALFORMED)?;
    let arguments = op.scope.values(arguments)?;
    let (format, values) = if arguments.iter().any(|it| it.ty.is_vector()) {
        let text = constant_text(op.scope, *format)
            .ok_or("prints a vector with a format that is not constant")?;
        let (text, values) = expand(text, &arguments)?;
        let escaped = String::from_iter(text.iter().map(|byte| format!("\\{byte:03o}")));
        (format!("\"{escaped}\""), values)
    } else {
        let values = arguments.iter().map(|it| promoted(it, true));
        (op.scope.value(*format)?.text, values.collect())
    };
    let count = values.len();
    if count > MAX_VALUES {
        return Err(format!(
            "prints {count} values, and the limit is {MAX_VALUES}"
        ));
    }
    op.scope.calls_printf.set(true);
    let arguments = join([format].into_iter().chain(values), ", ");
    Ok(op.ty.cast(format!("printf({arguments}) < 0 ? -1 : 0")))
}

/// Applies the promotions that C gives the arguments of a variadic function.
fn promoted(value: &Value, is_signed: bool) -> String {
    match value.ty.kind {
        TypeKind::Float(_) => format!("double({value})"),
        TypeKind::Integer(..32) if is_signed => format!("i32({})", value.signed()),
        _ => value.unsigned(),
    }
}

/// Returns the string that a constant pointer points to, without its terminating zero.
fn constant_text<'a>(scope: &Scope<'a>, pointer: u32) -> Option<&'a [u8]> {
    let (program, address) = (scope.program, scope.constant(pointer)?.address()?);
    let (symbol, variable) = program
        .variable(scope.module_index, address.variable)
        .ok()?;
    let value = program.modules[symbol.module].constant(variable.initializer?)?;
    let bytes = value.bytes.get(address.offset as usize..)?;
    bytes.split(|byte| *byte == 0).next()
}

/// Returns a format that has one conversion for each vector element, and the values to pass with
/// it.
fn expand(mut format: &[u8], arguments: &[Value]) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut text, mut values, mut arguments) = (Vec::new(), Vec::new(), arguments.iter());
    while let Some(start) = format.iter().position(|byte| *byte == b'%') {
        text.extend(&format[..start]);
        let is_last = |byte: &u8| b"%diouxXfFeEgGaAcsp".contains(byte);
        let length = format[start + 1..].iter().position(is_last);
        let conversion;
        (conversion, format) = format[start..].split_at(length.ok_or(MALFORMED)? + 2);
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
        for (index, element) in argument.elements().enumerate() {
            text.extend((index != 0).then_some(b','));
            text.extend(&conversion[..vector]);
            text.extend(matches!(element.ty.kind, TypeKind::Integer(64)).then_some(b'l'));
            text.push(letter);
            values.push(promoted(&element, is_signed));
        }
    }
    text.extend(format);
    Ok((text, values))
}
