//! Lets a hook intercept every call of an entry point, with the arguments as machine words that it
//! can change.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use super::Error;
use super::calls::Entry;

type Make<'a> = &'a dyn Fn(&mut slice::Iter<usize>) -> i32;

/// A call that the harness is making. A struct that is passed by value shows as 0, and cannot change.
pub(super) struct Call<'a> {
    pub entry: &'static Entry,
    pub words: &'a [usize],
    make: Make<'a>,
}

impl Call<'_> {
    pub fn make(&self) -> i32 {
        (self.make)(&mut self.words.iter())
    }

    /// # Safety
    ///
    /// The words must be arguments that the entry point can take.
    pub unsafe fn make_with(&self, words: &[usize]) -> i32 {
        (self.make)(&mut words.iter())
    }
}

pub(super) fn word<T: Copy>(argument: T) -> usize {
    let mut word = 0usize;
    if size_of::<T>() <= size_of::<usize>() {
        let (from, to) = (&raw const argument, &raw mut word);
        // SAFETY: it fits, and no argument that is so small has padding.
        unsafe { ptr::copy_nonoverlapping(from, to.cast(), 1) };
    }
    word
}

/// # Safety
///
/// The low bytes of `word` must be a value of `T`.
pub(super) unsafe fn with_word<T: Copy>(argument: T, word: Option<&usize>) -> T {
    match word {
        // SAFETY: the caller's promise.
        Some(word) if size_of::<T>() <= size_of::<usize>() => unsafe {
            *ptr::from_ref(word).cast()
        },
        _ => argument,
    }
}

type Hook = Box<dyn FnMut(&Call) -> i32 + Send>;
static HOOK: Mutex<Option<Hook>> = Mutex::new(None);
static ON: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn is_on() -> bool {
    ON.load(Relaxed)
}

#[cold]
pub(super) fn dispatch(entry: &'static Entry, words: &[usize], make: Make) -> i32 {
    let mut hook = HOOK.lock().unwrap();
    hook.as_mut().expect("a hook")(&Call { entry, words, make })
}

/// Has `hook` make each call of `work`, which must call from one thread and not from callbacks.
pub(super) fn with_hook<T>(hook: Hook, work: impl FnOnce() -> T) -> T {
    *HOOK.lock().unwrap() = Some(hook);
    ON.store(true, Relaxed);
    let value = work();
    ON.store(false, Relaxed);
    value
}

/// Runs `work`, and repeats each call that fails once. Also returns the errors of the first
/// attempts.
pub fn retrying<T>(work: impl FnOnce() -> T) -> (T, Vec<Error>) {
    let (sender, errors) = std::sync::mpsc::channel();
    let hook = move |call: &Call| {
        let (name, raw) = (call.entry.name, call.make());
        if raw == 0 || name.ends_with("GetLastError") {
            return raw;
        }
        (sender.send(Error::new(name, raw))).expect("the receiver outlives the work");
        call.make()
    };
    (with_hook(Box::new(hook), work), errors.try_iter().collect())
}
