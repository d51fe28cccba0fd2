//! Lists the UR entry points that a loaded library knows, in order to identify its release.
//!
//! Most releases pass the same version number with different tables, and one exports no symbol of
//! the interface. But each contains the name of every entry point as a string, for its tracing
//! layer.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;

/// The prefixes of functions that the UR loader implements itself, and no adapter does.
const OF_LOADER: [&str; 4] = ["urLoader", "urPrint", "urGet", "urDeviceGetSelected"];
/// A shorter string that starts with `ur` is a coincidence, and not the name of an entry point.
const SHORTEST: usize = 8;

/// A library in this process.
#[derive(Default)]
pub struct Library {
    pub path: PathBuf,
    pub base: usize,
    /// The library's read-only data segments.
    segments: Vec<&'static [u8]>,
}

impl Library {
    /// Returns the library that contains the code at `address`.
    ///
    /// # Safety
    /// That library stays loaded while the result is used.
    pub unsafe fn at(address: usize) -> Self {
        unsafe extern "C" fn visit(
            info: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the dynamic linker describes a loaded object, and `search` is the pair below.
            unsafe {
                let (info, (address, found)) = (&*info, &mut *search.cast::<(usize, Library)>());
                let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                let loaded = headers
                    .iter()
                    .filter(|header| header.p_type == libc::PT_LOAD);
                let start = |header: &libc::Elf64_Phdr| (info.dlpi_addr + header.p_vaddr) as usize;
                if !(loaded.clone())
                    .any(|header| address.wrapping_sub(start(header)) < header.p_memsz as usize)
                {
                    return 0;
                }
                found.path = CStr::from_ptr(info.dlpi_name)
                    .to_string_lossy()
                    .into_owned()
                    .into();
                found.base = info.dlpi_addr as usize;
                found.segments = (loaded.filter(|header| header.p_flags == libc::PF_R))
                    .map(|header| {
                        std::slice::from_raw_parts(start(header) as _, header.p_filesz as usize)
                    })
                    .collect();
                1
            }
        }
        let mut search = (address, Self::default());
        // SAFETY: `search` is the pair that `visit` expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    pub fn entry_points(&self) -> BTreeSet<&str> {
        self.segments
            .iter()
            .flat_map(|data| names_in(data))
            .collect()
    }
}

fn names_in(data: &[u8]) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(data, b"ur").filter_map(|at| {
        let begins = !data[..at]
            .last()
            .is_some_and(|c| c.is_ascii_alphanumeric() || *c == b'_');
        let rest = data
            .get(at..)
            .filter(|rest| begins && rest.get(2).is_some_and(u8::is_ascii_uppercase))?;
        let length = rest.iter().position(|c| !c.is_ascii_alphanumeric())?;
        let name = str::from_utf8(&rest[..length]).ok()?;
        let of_loader = OF_LOADER.iter().any(|prefix| name.starts_with(prefix));
        (rest[length] == 0 && length >= SHORTEST && !of_loader).then_some(name)
    })
}
