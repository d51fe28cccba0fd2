//! Makes a module call a checker at each access to global or local memory, and at each barrier.
//! [`crate::checks`] has the functions that it calls.

mod access;
mod facts;
mod function;
mod known_chunks;
mod needed;
mod operands;

use rspirv::spirv::{Capability, Op};

use self::facts::Facts;
use self::function::{Functions, Rewriter};
use crate::builder::Builder;
use crate::checks::{Check, Site};
use crate::instruction::{Instruction, literal_string, string_words};
use crate::module::Module;

/// Instruments the module that has this `number` among those of its program. Each kernel gets one
/// more argument, an integer of 64 bits. After an error the module is unchanged.
pub fn instrument(module: &mut Module, number: usize) -> Result<(), String> {
    let first_site = Site::new(number, module.instructions.len()).and(Site::new(number, 0));
    let first_site = first_site.ok_or("it is too large to be instrumented")?;
    let (facts, mut builder) = (Facts::new(module), Builder::new(module));
    let needed = needed::needed_values(module, &facts);
    let long = builder.integer(64);
    let imports = Check::ALL.map(|it| builder.import(&it.name(), long, it.parameter_count()));
    let functions = Functions {
        imports,
        read: builder.id(),
    };
    known_chunks::define(
        &mut builder,
        functions.read,
        imports[Check::Access as usize],
    );
    for (start, body) in module.functions() {
        Rewriter::new(&facts, &needed, &mut builder, functions, first_site).rewrite(start, body)?;
    }
    builder.require(Capability::Int64);
    builder.require(Capability::Addresses);
    builder.finish(module);
    module.instructions.iter_mut().for_each(add_argument_type);
    Ok(())
}

/// OpenCL's compilers may list the types of a kernel's arguments in a string.
fn add_argument_type(instruction: &mut Instruction) {
    if let (Some(Op::String), [_, words @ ..]) = instruction.parts()
        && let Some((text, _)) = literal_string(words)
        && let Some((kind, _)) = text.split_once('.')
        && let Some(suffix) = kind.strip_prefix("kernel_arg_type")
        && words.len() < usize::from(u16::MAX / 2)
    {
        let entry = if suffix.is_empty() { "ulong," } else { "," };
        instruction.operands.truncate(1);
        instruction.operands.extend(string_words(&(text + entry)));
    }
}
