//! An extension of zepi's driver, by which a layer above Level Zero says how the program has ordered
//! its commands. The lists and events that the driver sees do not show that: the layer may run
//! independent commands in one list, and waits and polls on its own.

use core::ffi::CStr;

/// The name for which `zeDriverGetExtensionFunctionAddress` gives a [`ProgramOrderTable`].
pub const PROGRAM_ORDER_NAME: &CStr = c"zepiProgramOrderTable1";

/// The command follows all earlier ones of its queue.
pub const ORDER_AFTER_EARLIER: u32 = 1;
/// All later commands of its queue follow it.
pub const ORDER_BEFORE_LATER: u32 = 1 << 1;
/// It waits for something that the host or another process signals.
pub const ORDER_AFTER_HOST: u32 = 1 << 2;

/// A command is named by a number, and 0 names none.
#[repr(C)]
pub struct ProgramOrderTable {
    /// Adds a command that follows `count` others, and returns its number. `queue` is any number
    /// that tells the program's queues apart.
    pub add: unsafe extern "C" fn(queue: u64, flags: u32, waits: *const u64, count: usize) -> u64,
    /// Makes the calling thread's later appends part of a command. Returns the previous one.
    pub set_current: extern "C" fn(command: u64) -> u64,
    /// Lets the work that the calling thread has just submitted run, and returns when it has
    /// completed or cannot go on.
    pub run: extern "C" fn(),
    /// The program knows that the command has completed.
    pub note_complete: extern "C" fn(command: u64),
    /// The program frees the block at this address.
    pub note_free: extern "C" fn(address: usize),
}
