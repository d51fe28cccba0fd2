//! Reads dispatch tables, and finds out where a shipped loader expects each entry point.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::ptr;

use ur_sys::v2026_2::{ur_adapter_handle_t, ur_api_version_t};

use super::{open, symbol};
use crate::harness::current_abi;

/// What a getter's buffer holds beforehand.
pub const UNWRITTEN: usize = 0xA5A5_A5A5_A5A5_A5A5;

/// More words of arguments than any entry point has.
type Words = [usize; 32];

/// Calls one of a library's `urGet*ProcAddrTable` with a buffer larger than any table. Returns its
/// result, and the buffer up to the last word that was written.
pub fn filled_by(library: &Path, getter: &str, version: ur_api_version_t) -> (i32, Vec<usize>) {
    let (address, mut capacity) = (symbol(open(library), getter), vec![UNWRITTEN; 256]);
    assert_ne!(address, 0, "{} has no {getter}", library.display());
    type Getter = unsafe extern "C" fn(ur_api_version_t, *mut usize) -> i32;
    // SAFETY: that is each getter's signature, and the buffer is large enough.
    let result =
        unsafe { std::mem::transmute::<usize, Getter>(address)(version, capacity.as_mut_ptr()) };
    capacity.truncate(
        capacity
            .iter()
            .rposition(|&it| it != UNWRITTEN)
            .map_or(0, |last| last + 1),
    );
    (result, capacity)
}

/// # Safety
///
/// `address` must be an entry point that can take `first` for two arguments and `word` for the rest.
unsafe fn call_with(address: usize, first: usize, word: usize) -> i32 {
    type Widest = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, Stack) -> i32;
    #[repr(C)]
    struct Stack(Words);
    // SAFETY: in the System V ABI six words go in registers and the rest on the stack, which the
    // caller cleans up. So a callee finds what it takes and ignores the rest.
    unsafe {
        std::mem::transmute::<usize, Widest>(address)(
            first,
            first,
            word,
            word,
            word,
            word,
            Stack([word; 32]),
        )
    }
}

/// A UR loader of any release, which has loaded one adapter.
pub struct Loader {
    library: &'static libloading::Library,
    adapter: ur_adapter_handle_t,
}

impl Loader {
    pub fn start(path: &Path) -> Self {
        type AdapterGet = unsafe extern "C" fn(u32, *mut ur_adapter_handle_t, *mut u32) -> i32;
        let (library, mut adapter) = (open(path), ptr::null_mut());
        // SAFETY: all releases declare these two alike, and the first takes no flags and no settings.
        unsafe {
            assert_eq!(call_with(symbol(library, "urLoaderInit"), 0, 0), 0);
            let get = std::mem::transmute::<usize, AdapterGet>(symbol(library, "urAdapterGet"));
            assert_eq!(get(1, &mut adapter, ptr::null_mut()), 0);
        }
        Self { library, adapter }
    }

    /// Calls an entry point with zeros for all arguments, and returns the adapter's last error.
    pub fn error_for_zeros(&self, name: &str) -> String {
        type LastError =
            unsafe extern "C" fn(ur_adapter_handle_t, *mut *const c_char, *mut i32) -> i32;
        let (mut text, last_error) = (ptr::null(), symbol(self.library, "urAdapterGetLastError"));
        // SAFETY: the adapter promises to check for nulls, and its last error is a C string.
        unsafe {
            call_with(symbol(self.library, name), 0, 0);
            std::mem::transmute::<usize, LastError>(last_error)(self.adapter, &mut text, &mut 0);
            CStr::from_ptr(text).to_string_lossy().into_owned()
        }
    }
}

/// Returns the index of `name` in the flat dispatch table that this release's loader uses when it
/// has several adapters.
///
/// The loader is given a mock object, with a table in which each function records its own index.
pub fn slot_of(name: &str) -> usize {
    thread_local!(static CALLED: Cell<Option<usize>> = const { Cell::new(None) });
    extern "C" fn note<const ROW: usize, const COLUMN: usize>() -> i32 {
        CALLED.set(Some(16 * ROW + COLUMN));
        1
    }
    macro_rules! notes {
        ($($n:literal)*) => { notes!([$($n)*] [$($n)*]) };
        ([$($row:literal)*] $columns:tt) => { [$(notes!($row $columns)),*] };
        ($row:literal [$($column:literal)*]) => { [$(note::<$row, $column> as *const () as usize),*]
            };
    }
    let mut table = notes!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15).concat();
    // Slot 0 is `urAdapterGet`, which takes no handle. With the table's own address there, that
    // address serves as a handle and as a list of handles.
    let mock = table.as_mut_ptr().expose_provenance();
    table[0] = mock;

    let loader = open(&current_abi().installed("lib/libur_loader.so.0"));
    let mut output = 0usize;
    // SAFETY: an intercepting loader follows a handle among the first two arguments, may clear an
    // output among the others, and passes the call on.
    unsafe {
        call_with(
            symbol(loader, name),
            mock,
            (&raw mut output).expose_provenance(),
        )
    };
    CALLED
        .take()
        .unwrap_or_else(|| panic!("the loader did not pass {name} on"))
}

/// The first word of a live handle: the address of its adapter's flat table.
pub fn flat_table(handle: usize) -> usize {
    // SAFETY: UR requires that word of each object.
    unsafe { *ptr::with_exposed_provenance(handle) }
}

/// Calls a slot of the flat table behind a live handle, with zeros. An empty slot gives `None`.
pub fn call_slot(handle: usize, slot: usize) -> Option<i32> {
    let table = ptr::with_exposed_provenance::<usize>(flat_table(handle));
    // SAFETY: the loader reads the same slot, and the adapter promises to check for nulls.
    unsafe {
        Some(*table.add(slot))
            .filter(|&it| it != 0)
            .map(|it| call_with(it, 0, 0))
    }
}
