//! The rules that findings name. `docs/checking.md` says what each means.

use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Rule {
            $($variant,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name with which a finding starts.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

rules! {
    CommandRace = "command-race",
    HostAccess = "host-access",
    EarlyFree = "early-free",
    BadAddress = "bad-address",
    Uninitialized = "uninitialized",
    DataRace = "data-race",
    DivergentBarrier = "divergent-barrier",
    DoubleRelease = "double release",
    BadFree = "bad free",
    LibraryLeak = "library-leak",
    Unchecked = "unchecked",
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
