//! Classifies each parameter of PI by its declared type, to choose the invalid values for it.

use crate::harness::abi::calls::Entry;
use crate::harness::abi::invalid_calls::ParameterKind;

const NUMBERS: [&str; 7] = [
    "usize",
    "bool",
    "i32",
    "pi_bool",
    "pi_int32",
    "pi_uint32",
    ":: core :: ffi :: c_int",
];
const FLAGS: [&str; 4] = [
    "pi_queue_properties",
    "pi_mem_flags",
    "pi_map_flags",
    "pi_usm_migration_flags",
];
const ENUM_ENDINGS: [&str; 4] = ["_info", "_type", "_attr", "_advice"];

/// Parameters, counted from 0, that may be null although the good call gives one. The event and
/// the sync point that a command returns, and a launch's offset and group size, may be too.
const OPTIONAL: &[(&str, usize)] = &[
    // Options and properties.
    ("piProgramBuild", 3),
    ("piProgramCompile", 3),
    ("piProgramLink", 3),
    ("piSamplerCreate", 1),
    ("piextCommandBufferCreate", 2),
    ("piextKernelSetArgMemObj", 2),
    ("piextQueueCreate", 2),
    ("piextQueueCreateWithNativeHandle", 5),
    // Outputs that a caller may not want.
    ("piGetDeviceAndHostTimer", 1),
    ("piProgramCreateWithBinary", 7),
    ("piextGetGlobalVariablePointer", 3),
    ("piextQueueGetNativeHandle", 2),
    // Handles that the plugin can work out.
    ("piextDeviceCreateWithNativeHandle", 1),
    ("piextMemGetNativeHandle", 1),
    ("piextQueueCreateWithNativeHandle", 3),
    // Null is a value here: local memory, a null argument, or no allocation.
    ("piKernelSetArg", 3),
    ("piextKernelSetArgMemObj", 3),
    ("piextKernelSetArgPointer", 3),
    ("piextUSMFree", 1),
    ("piextUSMGetMemAllocInfo", 1),
];

pub fn classify(entry: &Entry, index: usize) -> ParameterKind {
    let (name, types, kind) = (entry.name, entry.types, entry.types[index]);
    if name.ends_with("Info") && index + 3 == types.len() && kind == "usize" {
        ParameterKind::OutputSize
    } else if NUMBERS.contains(&kind) {
        ParameterKind::Number
    } else if FLAGS.contains(&kind) {
        ParameterKind::Flags(if kind == "pi_usm_migration_flags" {
            1 << 30
        } else {
            1 << 40
        })
    } else if !kind.starts_with('*') && ENUM_ENDINGS.iter().any(|end| kind.ends_with(end)) {
        ParameterKind::Enum
    } else if (kind == "* const pi_event" && name != "piEventsWait")
        || kind == "* const pi_ext_sync_point"
    {
        ParameterKind::WaitList
    } else {
        let is_launch = name.ends_with("KernelLaunch") || name.ends_with("NDRangeKernel");
        let is_callback = |kind: &str| kind.contains("fn (") || kind.ends_with("deleter");
        let is_user_data = index > 0 && is_callback(types[index - 1]);
        let may_be_null = is_user_data
            || (kind == "* mut pi_event" && name.contains("Enqueue"))
            || kind == "* mut pi_ext_sync_point"
            || (is_launch && [3, 5].contains(&index))
            || OPTIONAL.contains(&(name, index));
        ParameterKind::Pointer { may_be_null }
    }
}
