//! The rules that the driver checks. `docs/checking.md` says what each means.

use level_zero_sys::*;

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($variant,)*
        }

        /// In the order of the variants.
        pub const NAMES: &[&str] = &[$($name),*];

        impl Rule {
            /// The name with which a finding starts.
            pub fn name(self) -> &'static str {
                NAMES[self as usize]
            }
        }
    };
}

rules! {
    InUse = "in-use",
    LiveChildren = "live-children",
    Handle = "handle",
    NullPointer = "null-pointer",
    Value = "value",
    Context = "context",
    Device = "device",
    Threads = "threads",
    KernelArgument = "kernel-argument",
    IndirectAccess = "indirect-access",
    ListState = "list-state",
    EventIndex = "event-index",
    EventKind = "event-kind",
    Fill = "fill",
    Region = "region",
    Free = "free",
    Mapping = "mapping",
    Ipc = "ipc",
    UseAfterFree = "use-after-free",
    Overrun = "overrun",
    Leak = "leak",
    StaleData = "stale-data",
    PendingList = "pending-list",
    BlockingQuery = "blocking-query",
    BlockingCopy = "blocking-copy",
    DestroyedList = "destroyed-list",
    WaitDuringAppend = "wait-during-append",
    PeerEvent = "peer-event",
    LargeBuffer = "large-buffer",
}

impl Rule {
    /// The result of a call that breaks the rule, unless the specification names another.
    pub fn default_result(self) -> ze_result_t {
        match self {
            Self::InUse | Self::LiveChildren | Self::Threads => {
                ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE
            }
            Self::NullPointer => ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            Self::Overrun => ZE_RESULT_ERROR_INVALID_SIZE,
            _ => ZE_RESULT_ERROR_INVALID_ARGUMENT,
        }
    }
}
