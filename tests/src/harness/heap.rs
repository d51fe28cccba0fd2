//! Counts calls of the C allocator, whichever library makes them.
//!
//! The executable defines `malloc` and the related functions, so every library in the process binds
//! to these.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

thread_local! {
    // No destructor and no lazy initialisation, so using it never allocates.
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

// glibc's own names for its allocator.
unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
}

macro_rules! counted {
    ($($name:ident($($argument:ident: $type:ty),*) => $real:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            CALLS.set(CALLS.get() + 1);
            // SAFETY: the two functions have one contract, which the caller keeps.
            unsafe { $real($($argument),*) }
        }
    )*};
}

counted! {
    malloc(size: usize) => __libc_malloc;
    calloc(count: usize, size: usize) => __libc_calloc;
    realloc(block: *mut c_void, size: usize) => __libc_realloc;
    memalign(alignment: usize, size: usize) => __libc_memalign;
    aligned_alloc(alignment: usize, size: usize) => __libc_memalign;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        return libc::EINVAL;
    }
    // SAFETY: the alignment is a power of two.
    let block = unsafe { memalign(alignment, size) };
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller passes a place for the result.
    unsafe { out.write(block) };
    0
}

/// How often this thread allocates during `work`.
pub fn allocations_in<E>(work: impl FnOnce() -> Result<(), E>) -> Result<u64, E> {
    // A count of zero means something only if libraries do bind to the functions above.
    // SAFETY: the name is a C string.
    let bound = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) };
    assert_eq!(bound, malloc as *mut c_void, "malloc is not interposed");

    let before = CALLS.get();
    work()?;
    Ok(CALLS.get() - before)
}

/// The bytes of memory that the process occupies.
pub fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let kibibytes = (status.lines())
        .find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))
        .and_then(|number| number.trim().parse::<usize>().ok());
    kibibytes.expect("the kernel reports RssAnon") << 10
}
