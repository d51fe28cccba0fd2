//! Classifies each parameter of UR by its declared name and type, to choose the invalid values for
//! it.

use crate::harness::abi::calls::Entry;
use crate::harness::abi::invalid_calls::ParameterKind;

const NUMBERS: [&str; 6] = [
    "usize",
    "u64",
    "bool",
    "u32",
    "ur_rect_offset_t",
    "ur_rect_region_t",
];
const ENUM_ENDINGS: [&str; 3] = ["_info_t", "_type_t", "_level_t"];

/// Parameters that may be null wherever they occur.
const OPTIONAL_NAMES: &[&str] = &[
    "pOptions",
    "pUSMDesc",
    "pUserData",
    "data",
    "pool",
    "pSyncPoint",
    "pGlobalWorkOffset",
    "phCommand",
    "pDesc",
    "pGlobalVariableSizeRet",
    "pDeviceTimestamp",
];

/// The others that may be null although the good call gives one.
const OPTIONAL: &[(&str, &str)] = &[
    // Null is a value here: a null argument, or no allocation.
    ("urKernelSetArgMemObj", "hArgValue"),
    ("urKernelSetArgPointer", "pArgValue"),
    ("urUSMFree", "pMem"),
    // One of two outputs is enough.
    ("urIPCGetMemHandleExp", "ppIPCMemHandleData"),
    ("urIPCGetMemHandleExp", "pIPCMemHandleDataSizeRet"),
    // Without a native event the adapter makes one.
    ("urEventCreateWithNativeHandle", "hNativeEvent"),
    // Handles that the adapter can do without.
    ("urKernelCreateWithNativeHandle", "hProgram"),
    ("urCommandBufferAppendNativeCommandExp", "pData"),
    (
        "urCommandBufferAppendNativeCommandExp",
        "hChildCommandBuffer",
    ),
    ("urMemGetNativeHandle", "hDevice"),
    ("urQueueCreateWithNativeHandle", "hDevice"),
    ("urVirtualMemGranularityGetInfo", "hDevice"),
];

pub fn classify(entry: &Entry, index: usize) -> ParameterKind {
    let (function, name, kind) = (entry.name, entry.names[index], entry.types[index]);
    let is_command = function.starts_with("urEnqueue")
        || function.contains("Append")
        || entry.names.contains(&"phEventWaitList") && function != "urEventWait";
    if name == "propSize" && function.contains("Get") {
        ParameterKind::OutputSize
    } else if NUMBERS.contains(&kind) {
        ParameterKind::Number
    } else if kind.ends_with("_flags_t") {
        ParameterKind::Flags(1 << 30)
    } else if !kind.starts_with('*') && ENUM_ENDINGS.iter().any(|end| kind.ends_with(end)) {
        ParameterKind::Enum
    } else if name == "phEventWaitList" && function.contains("Append") {
        // Recorded commands support no event wait list, so its events are never looked at.
        ParameterKind::Number
    } else if is_command && name.ends_with("WaitList") {
        ParameterKind::WaitList
    } else {
        let of_commands = ["phEvent", "pPool", "pLocalWorkSize"];
        let may_be_null = (OPTIONAL_NAMES.contains(&name) && function != "urSamplerCreate")
            || (is_command && of_commands.contains(&name))
            || (name == "pProperties" && function != "urDevicePartition")
            || (name == "launchPropList" && function.ends_with("WithArgsExp"))
            || OPTIONAL.contains(&(function, name));
        ParameterKind::Pointer { may_be_null }
    }
}
