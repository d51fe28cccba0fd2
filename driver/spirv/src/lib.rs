//! Reads SPIR-V: checks its form, and finds what the API must know about a module.

mod form;
mod instruction;
mod interface;
mod layout;

pub use form::{HEADER_WORDS, string};
pub use instruction::{Instruction, instructions};
pub use interface::{Global, Interface, Parameter, Signature};
pub use layout::Layout;

/// The newest SPIR-V that is accepted, as major and minor version.
pub const MAX_VERSION: (u32, u32) = (1, 5);

/// Checks a module and reads its interface. The error is the text for a build log.
pub fn read(bytes: &[u8]) -> Result<Interface, String> {
    if !bytes.len().is_multiple_of(4) {
        return Err(format!(
            "its size, {} bytes, is no whole number of words",
            bytes.len()
        ));
    }
    Interface::read(&form::check(&words(bytes))?)
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    let words = bytes.as_chunks().0.iter();
    words.copied().map(u32::from_le_bytes).collect()
}
