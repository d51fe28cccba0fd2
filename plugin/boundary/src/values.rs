//! Translating enumerations and flags, and taking native handles.

use std::fmt::Debug;

use zepi_core::{Error, Native, Ownership, Result, ensure, error};

use crate::Arg;

/// The error for an enum value, flag or property that we do not know.
pub fn unknown(value: impl Debug) -> Error {
    error!(UnknownValue, "unknown value {value:x?} (hexadecimal)")
}

/// The value beside `key` in a table of an interface's names and the core's.
pub fn lookup<K: PartialEq, V: Copy>(table: &[(K, V)], key: K) -> Option<V> {
    let found = table.iter().find(|(other, _)| *other == key);
    found.map(|(_, value)| *value)
}

pub fn reverse_lookup<K: Copy, V: PartialEq>(table: &[(K, V)], value: V) -> Result<K> {
    let found = table.iter().find(|(_, other)| *other == value);
    (found.map(|(key, _)| *key))
        .ok_or_else(|| error!(Unknown, "the interface has no name for the value"))
}

/// The values beside those flags of a table that are among `flags`.
pub fn translate<V: Copy>(flags: u32, table: &[(u32, V)]) -> impl Iterator<Item = V> {
    (table.iter().filter(move |(flag, _)| flags & flag != 0)).map(|(_, value)| *value)
}

/// A Level Zero handle from the caller.
pub struct Foreign(usize);

impl<F> Arg<F> for Foreign {
    type Abi = usize;

    unsafe fn convert(handle: usize, name: &str) -> Result<Self> {
        ensure!(handle != 0, InvalidValue, "{name} is null");
        Ok(Self(handle))
    }
}

pub fn native(Foreign(handle): Foreign, transferred: bool) -> Native {
    let ownership = match transferred {
        true => Ownership::Transferred,
        false => Ownership::Borrowed,
    };
    // SAFETY: a `Foreign` comes only from an entry point's caller, who is asked for a live handle.
    unsafe { Native::new(handle, ownership) }
}
