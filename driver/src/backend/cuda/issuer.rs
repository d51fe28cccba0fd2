//! Makes the CUDA calls for the device queues of one GPU, in the order in which they were asked for.
//!
//! A launch takes CUDA about as long as it takes the SYCL runtime. During a burst of launches, a
//! thread therefore calls CUDA while the application prepares the next. A command that comes alone
//! would only be delayed by that, so its caller calls CUDA itself.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::api::{Handle, cu};
use super::download::ToBuffer;
use super::gpu::{self, Gpu};
use super::work;
use crate::backend::interface::DeviceError;
use crate::backend::work::{Launch, Work};

/// Commands belong to one burst if less than this lies between them.
const BURST_GAP: Duration = Duration::from_micros(30);
/// The calls for so many commands of a burst are made by their caller.
const DIRECT_CALLS: u32 = 2;
/// This command of a burst wakes the thread, which is not waited for.
const WAKING_CALL: u32 = 8;
/// The thread spins for this long after its last call.
const SPINNING: Duration = Duration::from_millis(1);
/// A query delays the thread, so none is made in vain about one of its last few calls.
const QUERY_LAG: u64 = 8;
/// More messages than this are never outstanding in practice. A further one would wait.
const CAPACITY: usize = 4096;

/// It is small, since passing a cache line to another core takes longer than all else here.
pub enum Call {
    Launch(Arc<Launch>),
    Start(Box<Work>),
    Download(Box<ToBuffer>),
    Record { event: Handle, is_timed: bool },
    WaitFor(Handle),
}

impl Call {
    fn is_work(&self) -> bool {
        !matches!(self, Self::Record { .. } | Self::WaitFor(_))
    }

    /// Whether it makes no difference if the call is made only with the next work or poll.
    fn can_wait(&self) -> bool {
        !self.is_work() && !matches!(self, Self::Record { is_timed: true, .. })
    }
}

/// Calls with their streams. There is room for a launch that waits for another stream. An empty
/// message only wakes the thread.
type Message = SmallVec<[(Call, Handle); 3]>;

#[derive(Default)]
struct Caller {
    /// How many calls the thread has been sent, including those in `unsent`.
    sent: u64,
    unsent: Message,
    burst_length: u32,
    last_work: Option<Instant>,
    /// The inner `None` means that there is no thread, and will be none.
    sender: Option<Option<SyncSender<Message>>>,
}

impl Caller {
    fn send(&mut self) {
        if let Some(Some(sender)) = &self.sender {
            _ = sender.send(std::mem::take(&mut self.unsent));
        }
    }
}

#[derive(Default)]
pub struct Issuer {
    caller: CachePadded<Mutex<Caller>>,
    /// How many calls the thread has made.
    made: CachePadded<AtomicU64>,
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
            Call::Launch(launch) => work::start(gpu, stream, &Work::Launch(launch)),
            Call::Start(work) => work::start(gpu, stream, &work),
            Call::Download(it) => Ok(it.start(stream)?),
            Call::Record { event, .. } => Ok(cu!(cuEventRecord(event, stream))?),
            Call::WaitFor(event) => Ok(cu!(cuStreamWaitEvent(stream, event, 0))?),
        }
    }
}

impl Issuer {
    /// Returns a ticket for [`Issuer::is_past`].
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
        let is_work = call.is_work();
        if is_work {
            let (now, longer) = (Instant::now(), caller.burst_length.saturating_add(1));
            let is_burst = (caller.last_work.replace(now)).is_some_and(|it| now - it < BURST_GAP);
            caller.burst_length = if is_burst { longer } else { 1 };
        }
        let is_spinning = self.is_spinning.load(Relaxed);
        let is_for_thread = is_spinning && caller.burst_length > DIRECT_CALLS
            || self.made.load(Acquire) < caller.sent;
        if is_for_thread {
            let can_wait = call.can_wait();
            caller.unsent.push((call, stream));
            caller.sent += 1;
            if !can_wait {
                caller.send();
            }
        } else {
            // SAFETY: as the caller promises.
            unsafe { make(gpu, call, stream) }?;
        }
        if is_work && caller.burst_length == WAKING_CALL && !is_spinning {
            caller.sender.get_or_insert_with(|| self.spawn(gpu));
            caller.send();
        }
        Ok(caller.sent)
    }

    /// Whether CUDA may be asked about the work of the call with this ticket.
    pub fn is_past(&self, ticket: u64) -> Result<bool, DeviceError> {
        let mut caller = self.caller.lock();
        if !caller.unsent.is_empty() {
            caller.send();
        }
        let is_made = self.made.load(Acquire) >= caller.sent.min(ticket + QUERY_LAG);
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(is_made),
        }
    }

    /// A queue has become idle, so its application is not ahead of the GPU.
    pub fn end_burst(&self) {
        self.caller.lock().burst_length = 0;
    }

    fn spawn(&'static self, gpu: &'static Gpu) -> Option<SyncSender<Message>> {
        thread::available_parallelism()
            .ok()
            .filter(|it| it.get() > 1)?;
        let (sender, receiver) = sync_channel(CAPACITY);
        let builder = thread::Builder::new().name("zepi-issuer".into());
        builder.spawn(move || self.serve(gpu, &receiver)).ok()?;
        Some(sender)
    }

    fn receive(&self, receiver: &Receiver<Message>) -> Message {
        let start = Instant::now();
        while start.elapsed() < SPINNING {
            if let Ok(message) = receiver.try_recv() {
                return message;
            }
            (0..8).for_each(|_| std::hint::spin_loop());
        }
        self.is_spinning.store(false, Relaxed);
        let message = receiver.recv();
        self.is_spinning.store(true, Relaxed);
        message.unwrap_or_default()
    }

    fn serve(&self, gpu: &'static Gpu, receiver: &Receiver<Message>) {
        self.is_spinning.store(true, Relaxed);
        loop {
            let message = self.receive(receiver);
            let made = self.made.load(Relaxed) + message.len() as u64;
            for (call, stream) in message {
                if self.failure.get().is_none() {
                    // SAFETY: as the caller of `issue` has promised.
                    let outcome = unsafe { make(gpu, call, stream) };
                    _ = outcome.map_err(|error| self.failure.set(error));
                }
            }
            self.made.store(made, Release);
        }
    }
}
