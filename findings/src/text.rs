//! Prepares the program's own names for a finding.

use cpp_demangle::{DemangleOptions, Symbol};

const LONGEST_NAME: usize = 160;

/// Returns `text` with its control characters escaped, so that it cannot start a new line or send
/// commands to a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Returns the C++ name of a function or a SYCL kernel, cut to a readable length.
pub fn demangle(name: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = Symbol::new(name.as_bytes())
        .ok()
        .filter(|_| name.starts_with("_Z"));
    let demangled = symbol.and_then(|symbol| symbol.demangle(&options).ok());
    let full = demangled.as_deref().unwrap_or(name);
    // DPC++ names a kernel after its type.
    let full = full.strip_prefix("typeinfo name for ").unwrap_or(full);
    let full = &full.replace("sycl::_V1::", "sycl::");
    match full.char_indices().nth(LONGEST_NAME) {
        Some((cut, _)) => format!("{}...", &full[..cut]),
        None => full.clone(),
    }
}
