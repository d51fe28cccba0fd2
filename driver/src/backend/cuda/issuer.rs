//! Makes the CUDA calls for the device queues of one GPU, in the order in which they were asked for.
//!
//! A launch takes CUDA about as long as it takes the SYCL runtime. During a burst of launches, a
//! thread therefore calls CUDA while the application prepares the next. A command that comes alone
//! would only be delayed by that, so its caller calls CUDA itself.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::api::{Handle, cu};
use super::gpu::{self, Gpu};
use super::stream::Progress;
use super::work;
use crate::backend::interface::DeviceError;
use crate::backend::work::Work;

/// Calls belong to one burst if less than this lies between them.
const BURST_GAP: Duration = Duration::from_micros(30);
/// So many calls of a burst are made by their caller.
const DIRECT_CALLS: u32 = 2;
/// This call of a burst wakes the thread, which is not waited for.
const WAKING_CALL: u32 = 8;
/// The thread spins for this long after its last call.
const SPINNING: Duration = Duration::from_millis(1);

pub enum Call {
    Start(Work, Progress),
    Record(Handle),
    WaitFor(Handle),
}

/// A call and its stream. `None` only wakes the thread.
type Message = Option<(Call, Handle)>;

#[derive(Default)]
struct Caller {
    /// How many calls the thread has been sent.
    sent: u64,
    burst_length: u32,
    last_call: Option<Instant>,
    /// The inner `None` means that there is no thread, and will be none.
    sender: Option<Option<Sender<Message>>>,
}

#[derive(Default)]
pub struct Issuer {
    caller: Mutex<Caller>,
    /// How many calls the thread has made.
    made: AtomicU64,
    is_spinning: AtomicBool,
    /// The thread makes no call after one has failed.
    failure: OnceLock<DeviceError>,
}

pub fn of(gpu: &Gpu) -> &'static Issuer {
    static ALL: OnceLock<Vec<Issuer>> = OnceLock::new();
    &ALL.get_or_init(|| gpu::all().iter().map(|_| Issuer::default()).collect())[gpu.index]
}

/// # Safety
/// As for [`Issuer::issue`].
unsafe fn make(gpu: &'static Gpu, call: Call, stream: Handle) -> Result<(), DeviceError> {
    let _context = gpu.enter()?;
    // SAFETY: streams and events are never destroyed, and the caller vouches for the rest.
    unsafe {
        match call {
            Call::Start(work, progress) => work::start(gpu, stream, &work, progress),
            Call::Record(event) => Ok(cu!(cuEventRecord(event, stream))?),
            Call::WaitFor(event) => Ok(cu!(cuStreamWaitEvent(stream, event, 0))?),
        }
    }
}

impl Issuer {
    /// Returns a ticket for [`Issuer::has_made`].
    ///
    /// # Safety
    /// The memory that the call names stays valid until its work has completed.
    pub unsafe fn issue(
        &'static self,
        gpu: &'static Gpu,
        call: Call,
        stream: Handle,
    ) -> Result<u64, DeviceError> {
        let mut caller = self.caller.lock();
        let is_burst = caller.last_call.is_some_and(|it| it.elapsed() < BURST_GAP);
        caller.burst_length = if is_burst {
            caller.burst_length.saturating_add(1)
        } else {
            1
        };
        let is_spinning = self.is_spinning.load(Relaxed);
        let is_for_thread = is_spinning && caller.burst_length > DIRECT_CALLS
            || self.made.load(Acquire) < caller.sent;
        match &caller.sender {
            Some(Some(sender)) if is_for_thread => {
                _ = sender.send(Some((call, stream)));
                caller.sent += 1;
            }
            // SAFETY: as the caller promises.
            _ => unsafe { make(gpu, call, stream) }?,
        }
        if caller.burst_length == WAKING_CALL && !is_spinning {
            let sender = caller.sender.get_or_insert_with(|| self.spawn(gpu));
            sender.as_ref().map(|it| it.send(None));
        }
        caller.last_call = Some(Instant::now());
        Ok(caller.sent)
    }

    pub fn has_made(&self, ticket: u64) -> Result<bool, DeviceError> {
        let is_made = self.made.load(Acquire) >= ticket;
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(is_made),
        }
    }

    /// A queue has become idle, so its application is not ahead of the GPU.
    pub fn end_burst(&self) {
        self.caller.lock().last_call = None;
    }

    fn spawn(&'static self, gpu: &'static Gpu) -> Option<Sender<Message>> {
        thread::available_parallelism()
            .ok()
            .filter(|it| it.get() > 1)?;
        let (sender, receiver) = channel();
        let builder = thread::Builder::new().name("zepi-issuer".into());
        builder.spawn(move || self.serve(gpu, &receiver)).ok()?;
        Some(sender)
    }

    fn serve(&self, gpu: &'static Gpu, receiver: &Receiver<Message>) {
        loop {
            let start = Instant::now();
            let spinning =
                std::iter::from_fn(|| (start.elapsed() < SPINNING).then(|| receiver.try_recv()));
            let message = spinning.flatten().next().or_else(|| {
                self.is_spinning.store(false, Relaxed);
                receiver.recv().ok()
            });
            self.is_spinning.store(true, Relaxed);
            let Some((call, stream)) = message.flatten() else {
                continue;
            };
            // SAFETY: as the caller of `issue` has promised.
            if let Some(Err(error)) = self
                .failure
                .get()
                .is_none()
                .then(|| unsafe { make(gpu, call, stream) })
            {
                _ = self.failure.set(error);
            }
            self.made.fetch_add(1, Release);
        }
    }
}
