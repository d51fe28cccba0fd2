//! Captures and displays backtraces of the user's program, without the frames of zepi and of system
//! libraries.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::Arc;

use cpp_demangle::DemangleOptions;

use crate::{enabled, printable};

const FRAMES_KEPT: usize = 64;
const FRAMES_SHOWN: usize = 6;
const LONGEST_NAME: usize = 160;

/// The file name prefixes of the libraries whose frames are left out of a backtrace.
const HIDDEN: [&str; 9] = [
    "libze_zepi.",
    "libze_loader.",
    "libze_validation_layer.",
    "libze_tracing_layer.",
    "libpi_level_zero.",
    "libur_adapter_",
    "libc.so",
    "libpthread.",
    "ld-linux",
];

/// A call stack. Names are looked up only when it is displayed, as one indented line for each
/// frame, each after a line break: write `format!("created at:{stack}")`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Backtrace(Option<Arc<[usize]>>);

impl Backtrace {
    /// Captures the caller's stack. If checking is off, this returns an empty stack at almost no
    /// cost.
    #[inline]
    pub fn here() -> Self {
        if enabled() {
            Self::capture()
        } else {
            Self(None)
        }
    }

    /// Returns a stack that was captured earlier, from its return addresses, innermost first.
    pub fn of_frames(addresses: impl Iterator<Item = usize>) -> Self {
        Self(Some(addresses.collect()))
    }

    /// Whether any frame would be displayed.
    pub fn has_frames(&self) -> bool {
        !self.frames().is_empty()
    }

    #[cold]
    fn capture() -> Self {
        let mut addresses = Vec::with_capacity(FRAMES_KEPT);
        backtrace::trace(|frame| {
            addresses.push(frame.ip() as usize);
            addresses.len() < FRAMES_KEPT
        });
        Self(Some(addresses.into()))
    }

    /// Returns the frames to display, innermost first. Of consecutive frames inside the SYCL
    /// runtime, only the outermost is kept.
    fn frames(&self) -> Vec<Frame> {
        let mut shown = Vec::<Frame>::new();
        let addresses = self.0.as_deref().unwrap_or_default();
        for frame in addresses.iter().flat_map(|&address| Frame::at(address)) {
            if frame.is_runtime() && shown.last().is_some_and(Frame::is_runtime) {
                shown.pop();
            }
            if shown.len() == FRAMES_SHOWN {
                break;
            }
            let is_last = frame.function.as_deref() == Some("main");
            shown.push(frame);
            if is_last {
                break;
            }
        }
        shown
    }
}

impl fmt::Display for Backtrace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let frames = self.frames();
        if frames.is_empty() {
            return out.write_str("\n  (no frame of the program)");
        }
        frames.iter().try_for_each(|frame| {
            let function = frame.function.as_deref().unwrap_or("?");
            write!(
                out,
                "\n  {} ({})",
                printable(function),
                printable(&frame.location)
            )
        })
    }
}

struct Frame {
    function: Option<String>,
    /// A file and a line if they are known, else a library and an offset.
    location: String,
}

impl Frame {
    /// The frames that return to `address`: several if calls were inlined, none if they are hidden.
    fn at(address: usize) -> Vec<Self> {
        let Some((library, base)) = library_at(address) else {
            return Vec::new();
        };
        if HIDDEN.iter().any(|start| library.starts_with(start)) {
            return Vec::new();
        }
        let offset = format!("{library}+{:#x}", address - base);
        let mut frames = Vec::new();
        backtrace::resolve(address as *mut c_void, |symbol| {
            let line = symbol.filename().zip(symbol.lineno());
            frames.push(Self {
                function: symbol.name().map(|name| short_name(&name)),
                location: line.map_or(offset.clone(), |(file, line)| {
                    format!("{}:{line}", file.display())
                }),
            });
        });
        if frames.is_empty() {
            frames.push(Self {
                function: None,
                location: offset,
            });
        }
        frames
    }

    fn is_runtime(&self) -> bool {
        // The SYCL headers' inline functions call each other through the C++ standard library, so
        // its frames count as the runtime's too.
        let is_inline = |name: &String| {
            ["sycl::", "std::", "__gnu_cxx::"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        self.location.starts_with("libsycl") || self.function.as_ref().is_some_and(is_inline)
    }
}

/// The file name and the load address of the library that holds `address`.
fn library_at(address: usize) -> Option<(String, usize)> {
    // SAFETY: `Dl_info` is four pointers, which `dladdr` sets if it succeeds; the name is a C
    // string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        let path = CStr::from_ptr(info.dli_fname).to_string_lossy();
        Some((path.rsplit('/').next()?.to_owned(), info.dli_fbase as usize))
    }
}

fn short_name(name: &backtrace::SymbolName) -> String {
    // `backtrace` demangles Rust names first, since they would also parse as C++ names.
    let plain = format!("{name:#}");
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(plain.as_bytes()).ok();
    let demangled = symbol.and_then(|symbol| symbol.demangle(&options).ok());
    let full = demangled.unwrap_or(plain);
    match full.char_indices().nth(LONGEST_NAME) {
        Some((cut, _)) => format!("{}...", &full[..cut]),
        None => full,
    }
}
