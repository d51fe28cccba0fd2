//! A reader-writer lock that is never waited for: to find it taken is to find a race.
//!
//! An atomic read-modify-write costs as much as the rest of a call on the `null` engine. So a thread
//! that comes many times in a row is given a *seat*, through which it enters with plain loads and
//! stores. The next thread to come takes the seat away, and pays for the fence of both.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::ptr::{NonNull, from_ref, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, compiler_fence};

use parking_lot::Mutex;

use super::{Id, fence};
use crate::error::{Error, Result, misuse};

/// What a thread adds to the count of those inside.
const READER: u32 = 1;
const WRITER: u32 = 1 << 31;
/// So many entries in a row earn a seat.
const STREAK: u32 = 1024;
const NOBODY: usize = 0;

/// Differs between any two live threads, and is never [`NOBODY`].
#[inline(always)]
fn this_thread() -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps the address of a thread's control block in the block's first word.
    unsafe {
        let block;
        std::arch::asm!(
            "mov {}, fs:0",
            out(reg) block,
            options(nostack, pure, nomem, preserves_flags)
        );
        block
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::pthread_self() as usize
    }
}

/// One thread's way into one claim. It never passes to another thread, since its own may be about
/// to write `inside` at any time.
#[derive(Default)]
#[repr(align(64))]
struct Seat {
    /// Its thread while it may be used, else [`NOBODY`].
    open_to: AtomicUsize,
    inside: AtomicU32,
}

#[derive(Default)]
struct Door {
    /// The only seat that may be open or occupied, or null.
    seat: AtomicPtr<Seat>,
    /// Counts those who are inside with no seat.
    inside: AtomicU32,
    /// How often `last` has come in a row. Only a hint, so races on these two do no harm.
    streak: AtomicU32,
    last: AtomicUsize,
    /// The seats made so far, by thread. Locked to open or close one.
    seats: Mutex<Vec<(usize, &'static Seat)>>,
}

/// One thread's presence in a claim.
struct Stay<'a> {
    inside: &'a AtomicU32,
    /// Other readers may be counted in the same word.
    is_shared: bool,
}

impl Drop for Stay<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_shared {
            self.inside.fetch_sub(READER, Release);
        } else {
            self.inside.store(0, Release);
        }
    }
}

impl Door {
    #[inline(always)]
    fn seat(&self) -> Option<&Seat> {
        // SAFETY: seats are never freed.
        unsafe { self.seat.load(SeqCst).as_ref() }
    }

    #[inline(always)]
    fn enter_seated(&self, role: u32) -> Option<Stay<'_>> {
        let thread = this_thread();
        if let Some(seat) = self.seat()
            && seat.open_to.load(Relaxed) == thread
            && seat.inside.load(Relaxed) == 0
        {
            seat.inside.store(role, Relaxed);
            // The light side of the fence in `close_seat`: there are seats only if it is uneven.
            compiler_fence(SeqCst);
            if seat.open_to.load(Acquire) == thread {
                return Some(Stay {
                    inside: &seat.inside,
                    is_shared: false,
                });
            }
            seat.inside.store(0, Release);
        }
        None
    }

    #[inline(always)]
    fn enter(&self, role: u32) -> Option<Stay<'_>> {
        if let Some(stay) = self.enter_seated(role) {
            return Some(stay);
        }
        let inside = self.enter_unseated(role)?;
        Some(Stay {
            inside,
            is_shared: role == READER && std::ptr::eq(inside, &self.inside),
        })
    }

    /// Returns the word in which the thread is now counted.
    #[cold]
    #[inline(never)]
    fn enter_unseated(&self, role: u32) -> Option<&AtomicU32> {
        let join = |inside| admits(inside, role).then(|| inside + role);
        self.inside.fetch_update(SeqCst, Relaxed, join).ok()?;
        let stay = Stay {
            inside: &self.inside,
            is_shared: role == READER,
        };
        if self.seat().is_some() && !admits(self.close_seat(), role) {
            return None;
        }
        if self.earns_seat()
            && let Some(seat) = self.open_seat(role)
        {
            return Some(&seat.inside);
        }
        std::mem::forget(stay);
        Some(&self.inside)
    }

    fn earns_seat(&self) -> bool {
        let thread = this_thread();
        let streak = match self.last.load(Relaxed) == thread {
            true => self.streak.load(Relaxed) % STREAK + 1,
            false => 1,
        };
        self.last.store(thread, Relaxed);
        self.streak.store(streak, Relaxed);
        streak == STREAK && fence::is_uneven()
    }

    /// Returns who is still inside through the seat.
    #[inline(never)]
    fn close_seat(&self) -> u32 {
        let _seats = self.seats.lock();
        let Some(seat) = self.seat() else { return 0 };
        if seat.open_to.swap(NOBODY, SeqCst) != NOBODY {
            fence::heavy();
        }
        let inside = seat.inside.load(Acquire);
        if inside == 0 {
            self.seat.store(null_mut(), SeqCst);
        }
        inside
    }

    /// Seats this thread, which is inside as `role`, if it is alone there.
    #[inline(never)]
    fn open_seat(&self, role: u32) -> Option<&Seat> {
        let (thread, mut seats) = (this_thread(), self.seats.lock());
        if self.seat().is_some() {
            return None;
        }
        let known = seats.iter().find(|it| it.0 == thread).map(|it| it.1);
        let seat = known.unwrap_or_else(|| {
            let seat = &*Box::leak(Box::default());
            seats.push((thread, seat));
            seat
        });
        // A newcomer counts itself and then looks for a seat, so one of the two sees the other.
        self.seat.store(from_ref(seat).cast_mut(), SeqCst);
        if self.inside.load(SeqCst) != role {
            self.seat.store(null_mut(), SeqCst);
            return None;
        }
        seat.inside.store(role, Relaxed);
        seat.open_to.store(thread, Relaxed);
        Some(seat)
    }
}

fn admits(inside: u32, role: u32) -> bool {
    inside == 0 || inside < WRITER && role == READER
}

/// The state of a list or a kernel, which is empty while its slot is.
pub struct Claim<T> {
    door: Door,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: the door lets in one writer, or any number of readers.
unsafe impl<T: Send + Sync> Sync for Claim<T> {}

impl<T> Default for Claim<T> {
    fn default() -> Self {
        Self {
            door: Door::default(),
            value: UnsafeCell::new(None),
        }
    }
}

/// A reference that is good while its thread stays in a [`Claim`].
pub struct Entered<'a, T> {
    value: NonNull<T>,
    _stay: Stay<'a>,
}

/// The same for a reader.
pub struct Viewed<'a, T>(Entered<'a, T>);

impl<T> Claim<T> {
    #[inline(always)]
    fn enter_as(&self, role: u32, id: Id) -> Result<Entered<'_, T>> {
        let stay = self.door.enter(role).ok_or_else(|| contended(id))?;
        self.reach(stay, role).ok_or_else(|| id.gone())
    }

    /// `stay` is in this claim, as `role`.
    #[inline(always)]
    fn reach<'a>(&'a self, stay: Stay<'a>, role: u32) -> Option<Entered<'a, T>> {
        let slot = self.value.get();
        // SAFETY: a writer is alone inside, and a reader is there with readers only.
        let value = unsafe {
            match role {
                WRITER => NonNull::from((*slot).as_mut()?),
                _ => NonNull::from((*slot).as_ref()?),
            }
        };
        Some(Entered { value, _stay: stay })
    }

    /// As [`Claim::enter`], but only for a thread that has a seat.
    #[inline(always)]
    pub fn enter_seated(&self) -> Option<Entered<'_, T>> {
        self.reach(self.door.enter_seated(WRITER)?, WRITER)
    }

    /// As [`Claim::view`], but only for a thread that has a seat.
    #[inline(always)]
    pub fn view_seated(&self) -> Option<Viewed<'_, T>> {
        (self.reach(self.door.enter_seated(READER)?, READER)).map(Viewed)
    }

    /// Refuses if any other thread is inside. `id` is for the message.
    #[inline(always)]
    pub fn enter(&self, id: Id) -> Result<Entered<'_, T>> {
        self.enter_as(WRITER, id)
    }

    /// Refuses if a thread is inside through [`Claim::enter`].
    #[inline(always)]
    pub fn view(&self, id: Id) -> Result<Viewed<'_, T>> {
        self.enter_as(READER, id).map(Viewed)
    }

    /// As [`Claim::enter`], for emptying the claim.
    pub fn with_slot(&self, id: Id, change: impl FnOnce(&mut Option<T>) -> Result) -> Result {
        let _stay = self.door.enter(WRITER).ok_or_else(|| contended(id))?;
        // SAFETY: a writer is alone inside.
        change(unsafe { &mut *self.value.get() })
    }

    /// Fills the claim of a new object, once the slot's last tenant has left it.
    pub fn fill(&self, value: T) {
        loop {
            if let Some(_stay) = self.door.enter(WRITER) {
                // SAFETY: a writer is alone inside.
                return unsafe { *self.value.get() = Some(value) };
            }
            std::thread::yield_now();
        }
    }
}

#[cold]
fn contended(id: Id) -> Error {
    misuse!(
        Threads,
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        "two threads are in {id} at once"
    )
}

impl<T> Deref for Entered<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: no other thread writes while this one stays.
        unsafe { self.value.as_ref() }
    }
}

impl<T> DerefMut for Entered<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this thread is a writer, since a reader's is hidden in a `Viewed`.
        unsafe { self.value.as_mut() }
    }
}

impl<T> Deref for Viewed<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}
