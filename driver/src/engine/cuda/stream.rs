//! CUDA's streams and events, which are kept and reused, as the scheduler's pipes and lanes.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::AcqRel;
use std::time::{Duration, Instant};

use super::api::{Failed, Handle, cu, cu_get, is_ready};
use super::gpu::Gpu;
use super::work;
use crate::engine::{self, Borrowed, Lane, Mishap, Pipe, Work};

/// A stream that does not wait for CUDA's default one.
const NON_BLOCKING: u32 = cudarc::driver::sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
/// A worker polls for this long before it sleeps.
const POLLING: Duration = Duration::from_micros(500);

/// The flags that an event is made with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Timed = 0,
    Plain = 2,
    /// A wait for it sleeps.
    Restful = 3,
}

struct Mark {
    event: Handle,
    sort: Sort,
    /// For a timed one, the host's clock: when it was made, and once passed, when that was.
    time: u64,
}

pub struct Stream {
    pub handle: Handle,
    /// Those that have not been seen to pass, oldest first.
    marks: VecDeque<Mark>,
    /// The latest timed mark that has passed.
    anchor: Option<Mark>,
    /// By [`Sort`].
    spare_events: [Vec<Handle>; 4],
    /// It was given a kernel that may print.
    pub prints: bool,
}

/// A stream that one user has, until all its work is over. The GPU must be entered to use it.
pub struct Lent {
    pub gpu: &'static Gpu,
    stream: ManuallyDrop<Stream>,
}

impl Deref for Lent {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl DerefMut for Lent {
    fn deref_mut(&mut self) -> &mut Stream {
        &mut self.stream
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: this is the field's one end.
        let mut stream = unsafe { ManuallyDrop::take(&mut self.stream) };
        for mark in stream.marks.drain(..).chain(stream.anchor.take()) {
            stream.spare_events[mark.sort as usize].push(mark.event);
        }
        stream.prints = false;
        self.gpu.idle_streams.lock().push(stream);
        self.gpu.lent_streams.fetch_sub(1, AcqRel);
    }
}

impl Lent {
    /// The stream that was used last, so that few are used: CUDA maps them onto eight queues.
    pub fn by(gpu: &'static Gpu) -> Result<Self, Failed> {
        let idle = gpu.idle_streams.lock().pop();
        let stream = match idle {
            Some(stream) => stream,
            None => {
                let _entered = gpu.enter()?;
                Stream {
                    // SAFETY: the output is live.
                    handle: unsafe { cu_get!(cuStreamCreate(NON_BLOCKING)) }?,
                    marks: VecDeque::new(),
                    anchor: None,
                    spare_events: Default::default(),
                    prints: false,
                }
            }
        };
        gpu.lent_streams.fetch_add(1, AcqRel);
        let stream = ManuallyDrop::new(stream);
        Ok(Self { gpu, stream })
    }

    fn record(&mut self, sort: Sort) -> Result<Handle, Failed> {
        // SAFETY: the output is live, and events and streams are never destroyed.
        unsafe {
            let spare = self.spare_events[sort as usize].pop();
            let event = spare.map_or_else(|| cu_get!(cuEventCreate(sort as u32)), Ok)?;
            let time = if sort == Sort::Timed {
                engine::now()
            } else {
                0
            };
            self.marks.push_back(Mark { event, sort, time });
            cu!(cuEventRecord(event, self.handle)).map(|()| event)
        }
    }

    /// When a timed mark passed. The first was put into an empty stream, and so passed as it was
    /// made. The GPU's clock gives each later one from the one before.
    fn time_of(&self, mark: &Mark) -> Result<u64, Failed> {
        let Some(anchor) = &self.anchor else {
            return Ok(mark.time);
        };
        // SAFETY: the output is live, and both events have passed.
        let milliseconds: f32 = unsafe { cu_get!(cuEventElapsedTime(anchor.event, mark.event)) }?;
        let time = anchor.time + (f64::from(milliseconds) * 1e6) as u64;
        Ok(time.max(mark.time).min(engine::now()))
    }
}

impl Pipe for Lent {
    unsafe fn push(&mut self, work: &Work) -> Result<(), Mishap> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the caller vouches for the memory.
        unsafe { work::start(self, work) }
    }

    unsafe fn launch(&mut self, launch: &Borrowed) -> Result<(), Mishap> {
        let _entered = self.gpu.enter()?;
        // SAFETY: as above.
        unsafe { work::launch_kernel(self, launch) }
    }

    fn mark(&mut self, is_timed: bool) -> Result<(), Mishap> {
        let _entered = self.gpu.enter()?;
        self.record(if is_timed { Sort::Timed } else { Sort::Plain })?;
        Ok(())
    }

    fn pass_mark(&mut self) -> Result<Option<u64>, Mishap> {
        let _entered = self.gpu.enter()?;
        let Some(event) = self.marks.front().map(|mark| mark.event) else {
            return Ok(None);
        };
        // SAFETY: events are never destroyed.
        unsafe {
            if !is_ready(cu!(cuEventQuery(event)))? {
                return Ok(None);
            }
            if self.prints {
                // Only a wait has CUDA write out what kernels have printed.
                cu!(cuEventSynchronize(event))?;
            }
        }
        let mut spare = self.marks.pop_front();
        let mut time = 0;
        if let Some(mark) = spare.take_if(|mark| mark.sort == Sort::Timed) {
            time = self.time_of(&mark)?;
            spare = self.anchor.replace(Mark { time, ..mark });
        }
        if let Some(mark) = spare {
            self.spare_events[mark.sort as usize].push(mark.event);
        }
        Ok(Some(time))
    }

    fn is_empty(&mut self) -> Result<bool, Mishap> {
        let _entered = self.gpu.enter()?;
        // SAFETY: streams are never destroyed.
        unsafe {
            let is_empty = is_ready(cu!(cuStreamQuery(self.handle)))?;
            if is_empty && self.prints {
                cu!(cuStreamSynchronize(self.handle))?;
            }
            Ok(is_empty)
        }
    }
}

/// For the work that may block its caller, and for all work when the driver checks or holds back.
#[derive(Default)]
pub struct CudaLane(Option<Lent>);

impl Lane for CudaLane {
    unsafe fn start(&mut self, device: usize, work: &Work) -> Result<(), Mishap> {
        self.finish()?;
        let stream = Lent::by(&super::get().gpus[device])?;
        // SAFETY: the caller vouches for the memory.
        unsafe { self.0.insert(stream).push(work) }
    }

    fn finish(&mut self) -> Result<(), Mishap> {
        let Some(mut stream) = self.0.take() else {
            return Ok(());
        };
        let start = Instant::now();
        while !stream.is_empty()? {
            if start.elapsed() > POLLING {
                let _entered = stream.gpu.enter()?;
                let event = stream.record(Sort::Restful)?;
                // SAFETY: events are never destroyed.
                return Ok(unsafe { cu!(cuEventSynchronize(event)) }?);
            }
        }
        Ok(())
    }
}
