//! Demangles kernel names, and escapes names as JSON strings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cpp_demangle::{DemangleOptions, Symbol};

/// The longest name, in bytes. Through substitutions, a short mangled symbol can expand to any
/// length.
const LONGEST: usize = 4096;
/// How many kernels' names are remembered.
const REMEMBERED: usize = 4096;

/// Text that displays as a JSON string.
#[derive(Clone)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(text: &str) -> Self {
        Self(serde_json::Value::from(text).to_string().into())
    }

    pub fn of_kernel(symbol: &[u8]) -> Self {
        static KNOWN: Mutex<BTreeMap<Vec<u8>, Name>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(name) = known.get(symbol) {
            return name.clone();
        }
        if known.len() == REMEMBERED {
            known.clear();
        }
        let name = Self::new(&demangle(symbol));
        known.insert(symbol.into(), name.clone());
        name
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A string that accepts no more text once it has `LONGEST` bytes.
#[derive(Default)]
struct Bounded {
    text: String,
    full: bool,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        for character in more.chars() {
            self.full |= self.text.len() >= LONGEST;
            if self.full {
                return Err(fmt::Error);
            }
            self.text.push(character);
        }
        Ok(())
    }
}

/// Returns a kernel's name as it is written in the source. SYCL's symbol for a kernel is the
/// mangled `typeinfo name` of a type.
fn demangle(symbol: &[u8]) -> String {
    let mut name = Bounded::default();
    // Without the check for `_Z`, a plain name would be demangled as a type: `f` as `float`.
    let parsed = symbol.starts_with(b"_Z").then(|| Symbol::new(symbol).ok());
    let whole = parsed.flatten().is_some_and(|parsed| {
        (parsed.structured_demangle(&mut name, &DemangleOptions::default())).is_ok()
    });
    if !whole && !name.full {
        name = Bounded::default();
        _ = fmt::Write::write_str(&mut name, &String::from_utf8_lossy(symbol));
    }
    let text = name.text.trim_start_matches("typeinfo name for ");
    let text = text.replace("sycl::_V1::", "sycl::");
    format!("{text}{}", if name.full { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::{LONGEST, Name, demangle};

    #[test]
    fn a_kernel_has_the_name_of_its_type_or_function() {
        for (symbol, name) in [
            ("_ZTS5Triad", "Triad"),
            ("_ZTSN4mesh5RelaxIfLi3EEE", "mesh::Relax<float, 3>"),
            ("_ZTSZ4mainE4Fill", "main::Fill"),
            ("_ZTSZ4mainEUlvE_", "main::{lambda()#1}"),
            ("_Z5scalePfi", "scale(float*, int)"),
            ("_ZTSN4sycl3_V16detail4FillE", "sycl::detail::Fill"),
            ("f", "f"),
            ("_ZTS9short", "_ZTS9short"),
        ] {
            assert_eq!(demangle(symbol.as_bytes()), name);
        }
    }

    #[test]
    fn a_name_that_doubles_at_each_step_is_cut() {
        let steps = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
        let steps = String::from_iter(steps.map(|step| format!("S_IS{step}_S{step}_E")));
        let name = demangle(format!("_Z1f1PIiiE{steps}").as_bytes());
        assert!(name.starts_with("f(P<int, int>, P<P<int") && name.ends_with('…'));
        assert!(name.len() < LONGEST + 8);
    }

    #[test]
    fn any_name_stays_one_string_on_one_line() {
        let json = Name::new(&demangle(b"a\"}\n]\\\x1b\xff")).to_string();
        assert!(!json.contains('\n'));
        let text: String = serde_json::from_str(&json).unwrap();
        assert_eq!(text, "a\"}\n]\\\x1b\u{fffd}");
    }
}
