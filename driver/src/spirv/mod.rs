//! Reads SPIR-V: checks its form, and finds what the API must know about a module.

mod form;
mod interface;

pub use interface::{Interface, Parameter, Signature};

/// The newest SPIR-V that is accepted, as major and minor version.
pub const MAX_VERSION: (u32, u32) = (1, 4);

/// Checks a module and reads its interface. The error is the text for a build log.
pub fn read(bytes: &[u8]) -> Result<Interface, String> {
    let (words, rest) = bytes.as_chunks::<4>();
    if !rest.is_empty() {
        return Err(format!(
            "its size, {} bytes, is no whole number of words",
            bytes.len()
        ));
    }
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    Interface::read(&form::check(&words)?)
}
