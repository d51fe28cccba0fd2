//! Writes calls of the program's functions, direct or through a pointer.

use std::fmt::Write;

use super::ops;
use super::scope::Scope;
use crate::by_value;
use crate::error::{MALFORMED, Result};
use crate::link::Symbol;
use crate::module::ASSERT_FAIL;

/// Returns the statement for an `OpFunctionCall` with the result `id`.
pub fn direct(scope: &Scope, id: u32, callee: u32, arguments: &[u32]) -> Result<String> {
    let name = scope
        .module
        .decorations
        .linkage(callee)
        .map(|it| it.name)
        .unwrap_or_default();
    let definition = match name.strip_prefix("spirv.") {
        // DPC++'s own definition only records a failed assertion in a variable that the runtime
        // does not read here.
        _ if scope.module.assert_fail == Some(callee) || name == ASSERT_FAIL => {
            Err(ASSERT_FAIL.into())
        }
        // DPC++'s definition of this intrinsic is wrong. Intel's compilers replace it too.
        Some(rest) if rest.starts_with("llvm_umul_with_overflow") => Err(rest.replace('_', ".")),
        _ => scope.program.resolve(scope.module_index, callee),
    };
    match definition {
        Ok(symbol) => call(scope, id, symbol, arguments),
        Err(name) => {
            let call = ops::intrinsic(&name, scope.locals.get(&id), &scope.values(arguments)?)?;
            Ok(scope.assign(id, &call))
        }
    }
}

/// Returns a switch over the functions that `pointer` can point to: those whose address is taken,
/// and whose types fit the call.
pub fn indirect(scope: &Scope, id: u32, pointer: u32, arguments: &[u32]) -> Result<String> {
    let result = scope
        .locals
        .get(&id)
        .map_or("void".into(), |it| it.to_string());
    let types = scope
        .values(arguments)?
        .into_iter()
        .map(|it| it.ty.to_string());
    let wanted = Vec::from_iter(types.chain([result]));
    let mut text = format!("switch (u64({})) {{", scope.value(pointer)?);
    for (value, &symbol) in &scope.program.function_pointers {
        let module = &scope.program.modules[symbol.module];
        let function = module.functions.get(&symbol.id).ok_or(MALFORMED)?;
        let types = function.parameters.iter().map(|it| it.0);
        let types = types
            .chain([function.return_type])
            .flat_map(|it| module.get_type(it));
        if types.map(|it| it.to_string()).eq(wanted.iter().cloned()) {
            let call = call(scope, id, symbol, arguments)?;
            _ = write!(text, " case {value}ull: {call} break;");
        }
    }
    Ok(text + " default: __trap(); }")
}

fn call(scope: &Scope, id: u32, callee: Symbol, arguments: &[u32]) -> Result<String> {
    let module = &scope.program.modules[callee.module];
    let function = (module.functions.get(&callee.id))
        .filter(|it| it.parameters.len() == arguments.len())
        .ok_or(MALFORMED)?;
    let (mut copies, mut passed) = (String::new(), String::from("grid"));
    if scope.analysis.collectives.needs_lanes(callee) {
        passed += ", together";
    }
    let read_only = &scope.analysis.by_value[&callee].read_only;
    for (index, (&parameter, &argument)) in function.parameters.iter().zip(arguments).enumerate() {
        let mut value = scope.value(argument)?.text;
        let own = scope.by_value.and_then(|it| it.read_only.get(&argument));
        // If neither function writes to the argument, they can share it.
        if let Some(ty) = by_value::passed_type(module, parameter)
            && (own.is_none() || own != read_only.get(&parameter.1))
        {
            let (to, from) = (by_value::alignment(&ty), own.unwrap_or(&ty.layout.align));
            _ = write!(
                copies,
                "alignas({to}) {ty} c{index} = load<{ty}, {from}>({value}); "
            );
            value = format!("ptr(&c{index})");
        }
        _ = write!(passed, ", {value}");
    }
    scope.needs.borrow_mut().callees.push(callee);
    let call = scope.assign(id, &format!("{callee}<W>({passed})"));
    Ok(format!("{{ {copies}{call} }}"))
}
