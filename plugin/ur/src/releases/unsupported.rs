//! The entry points, of any release, that return `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.

use crate::prelude::*;
use crate::release::EntryPoint;

macro_rules! unsupported {
    ($($name:ident)*) => {&[$({
        // On x86-64 a function may ignore the arguments that it is passed.
        extern "C" fn function() -> ur_result_t {
            refuse::<Abi>(stringify!($name))
        }
        EntryPoint { name: stringify!($name), function: function as *const () }
    }),*]};
}

pub const UNSUPPORTED: &[EntryPoint] = unsupported! {
    urBindlessImagesMipmapGetLevelExp urCommandBufferCommandGetInfoExp
    urCommandBufferUpdateSignalEventExp urCommandBufferUpdateWaitEventsExp
    urEnqueueKernelLaunchCustomExp urEnqueueReadHostPipe urEnqueueWriteHostPipe
    urKernelSetSpecializationConstants urTensorMapEncodeIm2ColExp urTensorMapEncodeTiledExp
};
