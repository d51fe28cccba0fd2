//! The rules that the driver checks. `docs/checking.md` says what each means.

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($variant,)*
        }

        /// In the order of the variants.
        pub const NAMES: &[&str] = &[$($name),*];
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
