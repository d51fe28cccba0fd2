//! Handles, and the tables of objects behind them.
//!
//! A handle is not an address. It packs the object's kind, the index of its slot in a table, and
//! the slot's generation, so a stale, foreign or wrong-type handle is detected without touching
//! freed memory. Slots are never freed, and finding one takes no lock.

pub mod id;
pub mod table;
pub mod try_lock;
