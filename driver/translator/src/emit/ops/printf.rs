//! Calls of `printf`. A constant format is rewritten, since CUDA's `printf` has neither vector
//! conversions such as `%v4f` nor the length `hh`, and since only the format tells whether a small
//! integer is signed.

use super::operation::{Operation, join};
use crate::emit::scope::{Scope, Value};
use crate::error::{MALFORMED, Result};
use crate::types::TypeKind;

/// CUDA's `printf` takes this many values, and prints garbage for further ones.
const MAX_VALUES: usize = 32;

pub fn call(op: &Operation) -> Result<String> {
    let (format, arguments) = op.operands.split_first().ok_or(MALFORMED)?;
    let arguments = op.scope.values(arguments)?;
    let (format, values) = match constant_text(op.scope, *format) {
        Some(text) => {
            let (text, values) = expand(text, &arguments)?;
            let escaped = String::from_iter(text.iter().map(|byte| format!("\\{byte:03o}")));
            (format!("\"{escaped}\""), values)
        }
        None if arguments
            .iter()
            .any(|it| it.ty.is_vector() || is_small_integer(it)) =>
        {
            return Err(
                "prints a vector or a small integer with a format that is not constant".into(),
            );
        }
        None => (
            op.scope.value(*format)?.text,
            arguments.iter().map(promoted).collect(),
        ),
    };
    let count = values.len();
    if count > MAX_VALUES {
        return Err(format!(
            "prints {count} values, and the limit is {MAX_VALUES}"
        ));
    }
    op.scope.needs.borrow_mut().calls_printf = true;
    let arguments = join([format].into_iter().chain(values), ", ");
    Ok(op.ty.cast(format!("printf({arguments}) < 0 ? -1 : 0")))
}

fn is_small_integer(value: &Value) -> bool {
    matches!(value.ty.kind, TypeKind::Integer(..32))
}

/// Applies the promotion that C gives a floating-point argument of a variadic function.
fn promoted(value: &Value) -> String {
    match value.ty.kind {
        TypeKind::Float(_) => format!("double({value})"),
        _ => value.unsigned(),
    }
}

/// Returns CUDA's conversion and its argument, for a conversion with this length and letter.
fn convert(length: &[u8], letter: u8, value: &Value) -> (Vec<u8>, String) {
    let bits = match length {
        [b'v', ..] => 8 * value.ty.size(),
        b"hh" => 8,
        b"h" => 16,
        b"" => 32,
        _ => 64,
    };
    match letter {
        b'd' | b'i' => (b"lld".into(), format!("i64(i{bits}({}))", value.signed())),
        b'o' | b'u' | b'x' | b'X' => (vec![b'l', b'l', letter], format!("u64(u{bits}({value}))")),
        b'F' => (b"f".into(), promoted(value)),
        _ => (vec![letter], promoted(value)),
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

/// Returns a format for CUDA, and the values to pass with it.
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
        let mut next = || {
            arguments
                .next()
                .ok_or("has fewer arguments than its format")
        };
        let start = conversion.iter().position(u8::is_ascii_alphabetic);
        let (style, length) = conversion[..conversion.len() - 1].split_at(start.ok_or(MALFORMED)?);
        if style.ends_with(b".*") {
            return Err("takes a precision from an argument, which is not supported".into());
        }
        let width = style.contains(&b'*').then(&mut next).transpose()?;
        for (index, element) in next()?.elements().enumerate() {
            let (conversion, value) = convert(length, letter, &element);
            text.extend((index != 0).then_some(b','));
            text.extend(style.iter().chain(&conversion));
            values.extend(width.map(promoted).into_iter().chain([value]));
        }
    }
    text.extend(format);
    Ok((text, values))
}
