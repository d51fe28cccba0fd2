//! Captures and displays backtraces of the user's program, without the frames of zepi and of system
//! libraries.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::switch::enabled;
use crate::text::{demangle, printable};

const FRAMES_KEPT: usize = 64;
const FRAMES_SHOWN: usize = 6;
const UNKNOWN: &str = "?";

/// The file name prefixes of the libraries whose frames are left out of a backtrace.
const HIDDEN: [&str; 10] = [
    "libze_zepi.",
    "libze_loader.",
    "libze_validation_layer.",
    "libze_tracing_layer.",
    "libpi_level_zero.",
    "libur_adapter_",
    "libur_loader.",
    "libc.so",
    "libpthread.",
    "ld-linux",
];

/// These are left out too, but own the objects that they create.
const OPENMP: [&str; 2] = ["libomptarget.", "libiomp5."];
const RUNTIME: [&str; 2] = ["libsycl.so", "libstdc++."];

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

    /// The innermost frame outside the SYCL runtime.
    pub fn place(&self) -> Option<Frame> {
        let addresses = self.0.as_deref()?.iter();
        addresses
            .flat_map(|it| Frame::at(*it))
            .find(|it| !it.is_runtime())
    }

    pub fn owner(&self) -> Owner {
        // SAFETY: the call has no preconditions.
        let executable = library_at(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize);
        let is_ours = |name: &str| HIDDEN.iter().chain(&RUNTIME).any(|it| name.starts_with(it));
        let mut libraries = self
            .0
            .iter()
            .flat_map(|it| it.iter())
            .filter_map(|it| library_at(*it));
        match libraries.find(|it| !is_ours(&it.0)) {
            None => Owner::Runtime,
            found if found == executable => Owner::Executable,
            Some(_) => Owner::Library,
        }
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
            let is_last = frame.function == "main";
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
        frames.iter().try_for_each(|it| write!(out, "\n  {it}"))
    }
}

/// Whose code has made a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Executable,
    /// A shared library other than the SYCL runtime.
    Library,
    /// The SYCL runtime or zepi, on a thread of their own.
    Runtime,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// With a line, a source file. Otherwise a place in compiled code.
    pub location: String,
    pub line: Option<u32>,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        let (function, location) = (printable(&self.function), printable(&self.location));
        write!(out, "{function} ({location}{line})")
    }
}

impl Frame {
    /// The frames that return to `address`: several if calls were inlined, none if they are hidden.
    fn at(address: usize) -> Vec<Self> {
        let Some((library, base)) = library_at(address) else {
            return Vec::new();
        };
        if HIDDEN
            .iter()
            .chain(&OPENMP)
            .any(|start| library.starts_with(start))
        {
            return Vec::new();
        }
        let offset = format!("{library}+{:#x}", address - base);
        let mut frames = Vec::new();
        backtrace::resolve(address as *mut c_void, |symbol| {
            let (file, line) = symbol.filename().zip(symbol.lineno()).unzip();
            // `backtrace` demangles Rust names first, since they would also parse as C++ names.
            let name = symbol.name().map(|name| demangle(&format!("{name:#}")));
            frames.push(Self {
                function: name.unwrap_or(UNKNOWN.into()),
                location: file.map_or(offset.clone(), |it| it.display().to_string()),
                line,
            });
        });
        if frames.is_empty() {
            frames.push(Self {
                function: UNKNOWN.into(),
                location: offset,
                line: None,
            });
        }
        frames
    }

    fn is_runtime(&self) -> bool {
        // The SYCL headers' inline functions call each other through the C++ standard library, so
        // its frames count as the runtime's too.
        let is_inline = |name: &str| {
            ["sycl::", "std::", "__gnu_cxx::"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        self.location.starts_with("libsycl") || is_inline(&self.function)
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
