//! Limits on sizes and counts. A larger request is refused before any of its data is read, and
//! before memory is allocated for it.

use crate::error::{Error, Result};

/// A maximum, and the text that says in an error message what it counts.
pub struct Limit(pub usize, &'static str);

pub const PROGRAM_BYTES: Limit = Limit(1 << 31, "bytes of a program or binary");
pub const VALUE_BYTES: Limit = Limit(1 << 24, "bytes of an argument, constant or fill pattern");
pub const LIST_ITEMS: Limit = Limit(1 << 24, "items in a list");
pub const PROPERTIES: Limit = Limit(256, "properties in a list");
pub const ROWS: Limit = Limit(1 << 24, "rows in a copy that goes row by row");

impl Limit {
    #[inline]
    pub fn check(&self, count: usize) -> Result<()> {
        match count <= self.0 {
            true => Ok(()),
            false => Err(self.exceeded_by(count)),
        }
    }

    #[cold]
    fn exceeded_by(&self, count: usize) -> Error {
        let Self(most, what) = self;
        error!(InvalidValue, "{count} {what} are past the limit of {most}")
    }
}
