//! Built-in variables, such as the global id and the sub-group size.

use rspirv::spirv::BuiltIn;

use crate::error::Result;
use crate::types::Type;

/// Returns the C++ expression for the built-in variable with this `BuiltIn` number.
pub fn built_in(ty: &Type, number: u32) -> Result<String> {
    // In a vector, `#` is replaced by the index of the element.
    let expression = match BuiltIn::from_u32(number) {
        Some(BuiltIn::GlobalInvocationId) => "global_id(grid, #)",
        Some(BuiltIn::GlobalSize) => "global_size(grid, #)",
        Some(BuiltIn::GlobalOffset) => "global_offset(grid, #)",
        Some(BuiltIn::GlobalLinearId) => "global_linear_id(grid)",
        Some(BuiltIn::WorkgroupId) => "group_id(grid, #)",
        Some(BuiltIn::NumWorkgroups) => "grid.group_count[#]",
        Some(BuiltIn::LocalInvocationId) => "local_id(grid, #)",
        Some(BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize) => "local_size(grid, #)",
        Some(BuiltIn::LocalInvocationIndex) => "WorkGroup::id()",
        Some(BuiltIn::WorkDim) => "3",
        Some(BuiltIn::SubgroupSize) => "SubGroup<W>::size()",
        Some(BuiltIn::SubgroupMaxSize) => "W",
        Some(BuiltIn::SubgroupId) => "WorkGroup::id() / W",
        Some(BuiltIn::SubgroupLocalInvocationId) => "SubGroup<W>::id()",
        Some(BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups) => {
            "(WorkGroup::size() + W - 1) / W"
        }
        Some(BuiltIn::SubgroupEqMask) => "# ? 0 : 1u << SubGroup<W>::id()",
        Some(BuiltIn::SubgroupLtMask) => "# ? 0 : low_bits(SubGroup<W>::id())",
        Some(BuiltIn::SubgroupLeMask) => "# ? 0 : low_bits(SubGroup<W>::id() + 1)",
        Some(BuiltIn::SubgroupGeMask) => "# ? 0 : low_bits(W) & ~low_bits(SubGroup<W>::id())",
        Some(BuiltIn::SubgroupGtMask) => "# ? 0 : low_bits(W) & ~low_bits(SubGroup<W>::id() + 1)",
        Some(other) => return Err(format!("the built-in variable {other:?} is not supported")),
        None => return Err(format!("the built-in variable {number} is not supported")),
    };
    ty.per_element(|index| {
        Ok(ty
            .element()
            .cast(expression.replace('#', &index.to_string())))
    })
}
