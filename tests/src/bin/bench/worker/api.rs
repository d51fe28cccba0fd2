//! The operations that the cases need, as one trait that PI, UR and raw Level Zero implement. Each
//! method makes the same calls as libsycl does for that operation.

use std::ffi::{CStr, c_void};
use std::ptr;

pub const WORK_ITEMS: usize = 64;
pub const MOST_ARGUMENTS: usize = 20;

/// A handle or an address, as bits that threads may share. Zero is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bits(pub usize);

impl Bits {
    pub const NONE: Self = Self(0);

    pub fn raw<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0)
    }

    /// Where a call writes a new handle.
    pub fn place<T>(&mut self) -> *mut *mut T {
        ptr::from_mut(self).cast()
    }

    /// As [`Self::place`], or null if no handle is wanted.
    pub fn place_if<T>(&mut self, wanted: bool) -> *mut *mut T {
        if wanted {
            self.place()
        } else {
            ptr::null_mut()
        }
    }

    /// The count and the pointer of a list with this handle, or an empty one.
    pub fn list<T>(&self) -> (u32, *mut *mut T) {
        match *self {
            Self::NONE => (0, ptr::null_mut()),
            _ => (1, ptr::from_ref(self).cast_mut().cast()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    In,
    Out,
    /// In order, and no event is ever asked for.
    Eventless,
    /// In order.
    Profiled,
}

#[derive(Clone, Copy)]
pub enum Usm {
    Device,
    Host,
    Shared,
}

/// A kernel takes a pointer or a buffer, and then `count - 1` numbers.
///
/// It is passed as a constant to inlined functions, so that the timed loops have no loops of their own.
#[derive(Clone, Copy)]
pub struct Signature {
    pub count: u32,
    /// Whether the first argument is a buffer.
    pub has_buffer: bool,
    /// The arguments from here on differ from one launch to the next.
    pub first_changing: u32,
}

/// Boxed, since an interface may point into it.
pub struct Arguments {
    /// A USM pointer, or the handle of a buffer.
    pub memory: Bits,
    /// By the argument's index.
    pub numbers: [u32; MOST_ARGUMENTS],
}

impl Arguments {
    /// The size and the address of one.
    pub fn bytes(&self, index: u32) -> (usize, *const c_void) {
        match index {
            0 => (8, (&raw const self.memory).cast()),
            _ => (4, self.numbers.as_ptr().wrapping_add(index as usize).cast()),
        }
    }
}

/// One device, with a context and the built kernels. Any failure ends the process.
pub trait Api: Sync + 'static {
    type Queue: Sync;
    type Kernel: Send;

    fn platform(&self) -> String;

    fn queue(&self, order: Order) -> Self::Queue;
    fn release_queue(&self, queue: Self::Queue);
    fn finish(&self, queue: &Self::Queue);

    fn kernel(&self, name: &CStr, signature: Signature, arguments: Box<Arguments>) -> Self::Kernel;
    fn arguments(kernel: &mut Self::Kernel) -> &mut Arguments;
    /// Launches after the event `after`, if there is one. Gives an event if one is wanted.
    fn launch(
        &self,
        on: &Self::Queue,
        kernel: &mut Self::Kernel,
        signature: Signature,
        after: Bits,
        event: bool,
    ) -> Bits;
    fn copy(&self, on: &Self::Queue, to: Bits, from: Bits, bytes: usize) -> Bits;

    fn wait(&self, event: Bits);
    fn release(&self, event: Bits);

    fn allocate(&self, kind: Usm, bytes: usize) -> Bits;
    fn free(&self, block: Bits);
    fn buffer(&self, bytes: usize) -> Bits;

    /// A finished graph of so many launches, each after the last.
    fn graph(&self, kernel: &mut Self::Kernel, signature: Signature, launches: u32) -> Bits;
    fn replay(&self, on: &Self::Queue, graph: Bits) -> Bits;
}

#[cold]
pub fn fail(function: &str, result: i64) -> ! {
    eprintln!("{function} gave {result} ({result:#x})");
    // SAFETY: ends the process. Exit handlers could hang on what the failure left behind.
    unsafe { libc::_exit(1) }
}

/// The function in a `-sys` crate's `Option<fn>`.
pub trait Filled {
    type Function;
}

impl<F> Filled for Option<F> {
    type Function = F;
}

/// Declares a struct of function pointers, which `find` fills by their names.
macro_rules! functions {
    ($table:ident { $($name:ident: $type:ty,)* }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $($name: <$type as $crate::worker::api::Filled>::Function,)*
        }

        impl $table {
            fn new(find: impl Fn(&str) -> usize) -> Self {
                Self {$($name: {
                    // SAFETY: the address is null or that of the function, whose type this is.
                    let slot = unsafe { std::mem::transmute::<usize, $type>(find(stringify!($name))) };
                    slot.expect(concat!("the library has no ", stringify!($name)))
                },)*}
            }
        }
    };
}

/// Makes a call that must succeed.
macro_rules! call {
    ($function:expr, $name:ident($($argument:expr),*)) => {{
        // SAFETY: the handles are live, and each pointer covers what the call touches.
        let result = unsafe { $function($($argument),*) };
        if result.0 != 0 {
            $crate::worker::api::fail(stringify!($name), result.0.into())
        }
    }};
    ($table:expr => $name:ident($($argument:expr),* $(,)?)) => {
        call!($table.$name, $name($($argument),*))
    };
}

/// Runs a string query with a buffer and its size, and returns the string.
pub fn text(query: impl FnOnce(usize, *mut c_void)) -> String {
    let mut buffer = [0u8; 256];
    query(buffer.len() - 1, buffer.as_mut_ptr().cast());
    let text = CStr::from_bytes_until_nul(&buffer).expect("the last byte is zero");
    text.to_string_lossy().into_owned()
}
