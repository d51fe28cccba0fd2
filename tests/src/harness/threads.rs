//! Waiting for other threads without guessing how long they take.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Only a failing test ever waits this long.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Polls until another thread has made `condition` true.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "never happened: {what}");
        thread::sleep(Duration::from_micros(100));
    }
}

/// Starts `call` on a new thread, and returns once that thread is asleep inside it.
#[track_caller]
pub fn blocked<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let (sender, receiver) = mpsc::channel();
    let thread = thread::spawn(move || {
        let own_folder = std::fs::canonicalize("/proc/thread-self").expect("/proc is mounted");
        sender.send(own_folder).expect("the starter is listening");
        call()
    });
    let stat = receiver.recv().expect("the thread starts").join("stat");
    eventually("the call blocks", || {
        assert!(!thread.is_finished(), "the call returned without waiting");
        let stat = std::fs::read_to_string(&stat).unwrap_or_default();
        (stat.rsplit_once(") ")).is_some_and(|(_, fields)| fields.starts_with('S'))
    });
    thread
}
