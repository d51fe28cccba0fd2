//! The kinds of command that an event can belong to.

use zepi_loader::MemoryKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandKind {
    User,
    Marker,
    Barrier,
    Launch,
    BufferRead,
    BufferWrite,
    BufferCopy,
    BufferReadRect,
    BufferWriteRect,
    BufferCopyRect,
    BufferFill,
    Map,
    Unmap,
    ImageRead,
    ImageWrite,
    ImageCopy,
    ImageFill,
    UsmCopy,
    UsmFill,
    UsmCopy2d,
    UsmFill2d,
    Allocate(MemoryKind),
    Free,
    /// A marker whose event has profiling times, also on a queue without profiling.
    Timestamp,
    Prefetch,
    Advise,
    GlobalRead,
    GlobalWrite,
    EnqueueCommandBuffer,
    EnqueueGraph,
    HostTask,
    Native,
    SignalSemaphore,
    WaitForSemaphore,
}
