//! Tells the imports that a device's compiler provides from those that another module must.

use rspirv::grammar::OPENCL_STD_100_INSTRUCTION_TABLE;

/// The functions of OpenCL C that ask about the ND-range, after their `get_`.
const QUERIES: [&str; 17] = [
    "work_dim",
    "global_size",
    "global_id",
    "global_offset",
    "global_linear_id",
    "local_size",
    "enqueued_local_size",
    "local_id",
    "local_linear_id",
    "num_groups",
    "group_id",
    "sub_group_size",
    "max_sub_group_size",
    "num_sub_groups",
    "enqueued_num_sub_groups",
    "sub_group_id",
    "sub_group_local_id",
];
const PREFIXES: [&str; 4] = ["work_group_", "sub_group_", "intel_sub_group_", "atomic_"];
const OTHERS: [&str; 4] = ["barrier", "mem_fence", "read_mem_fence", "write_mem_fence"];

/// OpenMP's offload code and Intel's sanitizers call functions of OpenCL C by their mangled names.
fn is_of_opencl(mangled: &str) -> Option<bool> {
    let rest = mangled.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    let name = rest.get(..length.parse().ok()?)?;
    Some(
        name.strip_prefix("get_")
            .is_some_and(|it| QUERIES.contains(&it))
            || PREFIXES.iter().any(|it| name.starts_with(it))
            || OTHERS.contains(&name)
            || OPENCL_STD_100_INSTRUCTION_TABLE
                .iter()
                .any(|it| it.opname == name),
    )
}

pub fn is_built_in(name: &str) -> bool {
    name.contains("__spirv_")
        || name.starts_with("llvm.")
        || name.starts_with("__builtin_")
        || ["printf", "__devicelib_assert_fail", "__devicelib_exit"].contains(&name)
        || is_of_opencl(name) == Some(true)
}

#[test]
fn opencls_functions_are_built_in_and_a_programs_are_not() {
    for name in ["_Z13get_global_idj", "_Z7barrierj", "_Z4sqrtf"] {
        assert!(is_built_in(name), "{name}");
    }
    for name in ["_Z9get_valuei", "_ZN2my4sqrtEf", "_Z99sqrt", "sqrt"] {
        assert!(!is_built_in(name), "{name}");
    }
}
