//! Translates enumerations and flags, and converts the native handles that callers pass in.

use std::fmt::Debug;

use zepi_core::{Error, Native, Ownership, Result, ensure, error};

use crate::args::Arg;

/// The error for an enum value, flag or property that we do not know.
pub fn unknown(value: impl Debug) -> Error {
    error!(UnknownValue, "unknown value {value:x?} (hexadecimal)")
}

/// The error for a query that we do not know, or cannot answer.
pub fn unknown_query(key: impl Debug) -> Error {
    error!(UnknownQuery, "there is no answer to {key:?}")
}

/// Looks up `key` in a table of an interface's constants and the core's values.
pub fn lookup<K: PartialEq, V: Copy>(table: &[(K, V)], key: K) -> Option<V> {
    let found = table.iter().find(|(other, _)| *other == key);
    found.map(|(_, value)| *value)
}

pub fn reverse_lookup<K: Copy, V: PartialEq>(table: &[(K, V)], value: V) -> Result<K> {
    let found = table.iter().find(|(_, other)| *other == value);
    (found.map(|(key, _)| *key))
        .ok_or_else(|| error!(Unknown, "the interface has no name for the value"))
}

/// Returns the table's values for the flags that are set in `flags`.
pub fn translate<V: Copy>(flags: u32, table: &[(u32, V)]) -> impl Iterator<Item = V> {
    (table.iter().filter(move |(flag, _)| flags & flag != 0)).map(|(_, value)| *value)
}

/// A Level Zero handle from the caller.
pub struct NativeHandle(usize);

impl<F> Arg<F> for NativeHandle {
    type Raw = usize;

    unsafe fn convert(handle: usize, name: &str) -> Result<Self> {
        ensure!(handle != 0, InvalidValue, "{name} is null");
        Ok(Self(handle))
    }
}

pub fn native<T>(NativeHandle(handle): NativeHandle, transferred: bool) -> Native<T> {
    let ownership = match transferred {
        true => Ownership::Transferred,
        false => Ownership::Borrowed,
    };
    // SAFETY: a `NativeHandle` comes only from an argument of an entry point. The interface
    // requires that to be a live handle of the type that the entry point imports.
    unsafe { Native::new(handle, ownership) }
}
