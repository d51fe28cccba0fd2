//! The parameters that all enqueue entry points share, and those that all recorded commands share.

use zepi_core::*;

use crate::args::{Arg, Array, Out, ThreeArgs};
use crate::handles::{Handle, HandleOf};

/// The last three parameters of an enqueue entry point: a wait list, and the output for the event.
pub struct EventArgs<'a> {
    /// The handles are not checked yet.
    waits: &'a [*mut ()],
    event: Option<Out<*mut ()>>,
}

#[inline(never)]
fn events<Opaque>(handles: &[*mut Opaque]) -> Result<Waits> {
    (handles
        .iter()
        .map(|handle| Handle::new(*handle as usize).get().map(Event::latest)))
    .collect()
}

/// A command that waits for a user event is left alone, since this thread may be the one to signal that.
#[cold]
fn wait_unless_blocked(event: Option<&Ref<Event>>) -> Result<()> {
    (event.filter(|it| !it.is_blocked_on_user_event())).map_or(Ok(()), Event::wait)
}

fn bad_list(error: Error) -> Error {
    error.with_kind(ErrorKind::InvalidWaitList)
}

/// Waits for the events. If a handle is invalid, this fails before it waits for any.
#[inline]
pub fn wait_for<Opaque>(handles: &[*mut Opaque]) -> Result<()> {
    match handles {
        [only] => Event::wait(&Event::latest(Handle::new(*only as usize).get()?)),
        _ => events(handles)?.iter().try_for_each(Event::wait),
    }
}

impl<F: HandleOf<Event>> ThreeArgs<F> for EventArgs<'_> {
    type A = u32;
    type B = *const *mut F::Opaque;
    type C = *mut *mut F::Opaque;

    #[inline(always)]
    unsafe fn convert(count: u32, list: Self::B, event: Self::C) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self {
                waits: Array::<F>::convert(list.cast(), count as usize, "the wait list")
                    .map_err(bad_list)?,
                event: Arg::<F>::convert(event.cast(), "event")?,
            })
        }
    }

    unsafe fn describe(count: u32, list: Self::B, event: Self::C, succeeded: bool) -> String {
        // SAFETY: the caller's promise.
        unsafe {
            let waits = <&[_] as Array<F>>::convert(list, count as usize, "").unwrap_or_default();
            let event = <Out<_> as Arg<F>>::describe(event, succeeded);
            format!("after {waits:?}, event {event}")
        }
    }
}

impl EventArgs<'_> {
    /// Enqueues memory advice. The call has no wait list, so the runtime drops the dependencies that
    /// the program has given. Following all earlier commands restores those of the same queue.
    pub fn advise<Opaque>(
        queue: &Ref<Queue>,
        advice: Command,
        event: Option<Out<*mut Opaque>>,
    ) -> Result<()> {
        let event = event.map(Out::untyped);
        EventArgs { waits: &[], event }.with(CommandKind::Advise, false, |mut args| {
            args.order.after_earlier = true;
            Queue::enqueue(queue, &advice, args)
        })
    }

    #[inline]
    pub fn has_waits(&self) -> bool {
        !self.waits.is_empty()
    }

    #[inline]
    pub fn wants_event(&self) -> bool {
        self.event.is_some()
    }

    /// Looks up the wait list, calls `enqueue`, and writes the event to the output if the caller
    /// has passed one.
    #[inline(always)]
    pub fn with(
        self,
        kind: CommandKind,
        blocking: bool,
        enqueue: impl FnOnce(EnqueueArgs) -> Result<Option<Ref<Event>>>,
    ) -> Result<()> {
        let mut waits = match self.waits {
            [] => Waits::new(),
            handles => events(handles).map_err(bad_list)?,
        };
        let serialize = settings().serialize;
        let event = enqueue(EnqueueArgs {
            kind,
            waits: &mut waits,
            order: Order::default(),
            wants_event: self.event.is_some() | serialize,
            blocking,
        })?;
        if serialize {
            wait_unless_blocked(event.as_ref())?;
        }
        match (event, self.event) {
            (Some(event), Some(out)) => out.put_new(event),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    pub fn submit(
        self,
        queue: &Ref<Queue>,
        kind: CommandKind,
        blocking: bool,
        command: Command,
    ) -> Result<()> {
        self.with(kind, blocking, |args| Queue::enqueue(queue, &command, args))
    }

    #[inline(always)]
    pub fn launch(self, queue: &Ref<Queue>, launch: &KernelLaunch) -> Result<()> {
        self.with(CommandKind::Launch, false, |args| {
            Queue::enqueue_launch(queue, launch, args.waits, args.wants_event)
        })
    }

    pub fn command_buffer(self, queue: &Ref<Queue>, buffer: &CommandBuffer) -> Result<()> {
        self.with(CommandKind::EnqueueCommandBuffer, false, |args| {
            Queue::enqueue_command_buffer(queue, buffer, args)
        })
    }

    pub fn map(
        self,
        queue: &Ref<Queue>,
        buffer: &Ref<Memory>,
        part: (usize, usize),
        access: MapAccess,
        blocking: bool,
        out: Out<*mut std::ffi::c_void>,
    ) -> Result<()> {
        self.with(CommandKind::Map, blocking, |args| {
            let (address, event) = Memory::map(buffer, queue, part, access, args)?;
            out.write(address.as_ptr());
            Ok(event)
        })
    }

    /// Returns the reusable event whose handle the caller has put in the output, if there is one.
    ///
    /// # Safety
    /// The output is initialised.
    pub unsafe fn reusable_event(&self) -> Option<Ref<Event>> {
        // SAFETY: the caller's promise.
        let handle = unsafe { self.event.as_ref()?.read() };
        Ref::<Event>::from_handle(handle as usize).filter(|event| event.is_reusable())
    }

    pub fn signal(self, queue: &Ref<Queue>, reusable: &Event) -> Result<()> {
        let signal = |args: EnqueueArgs| Queue::signal(queue, reusable, args.waits).map(|()| None);
        self.with(CommandKind::Barrier, false, signal)
    }

    /// Enqueues a marker or barrier. With an empty wait list, it waits for all earlier commands of
    /// the queue.
    pub fn mark(self, queue: &Ref<Queue>, kind: CommandKind, blocking: bool) -> Result<()> {
        let order = Order {
            after_earlier: !self.has_waits(),
            before_later: kind == CommandKind::Barrier,
        };
        self.with(kind, blocking, |args| {
            Queue::enqueue(queue, &Command::Marker, EnqueueArgs { order, ..args })
        })
    }
}

/// The sync points that a recorded command waits for, and the output for its own sync point.
pub struct SyncPointArgs {
    after: Vec<u32>,
    point: Option<Out<u32>>,
}

impl<F> ThreeArgs<F> for SyncPointArgs {
    type A = u32;
    type B = *const u32;
    type C = *mut u32;

    unsafe fn convert(count: u32, after: Self::B, point: Self::C) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let after = <&[_] as Array<F>>::convert(after, count as usize, "the sync point list");
            Ok(Self {
                after: after
                    .map_err(|error| error.with_kind(ErrorKind::InvalidSyncPoint))?
                    .to_vec(),
                point: Arg::<F>::convert(point, "point")?,
            })
        }
    }
}

impl SyncPointArgs {
    pub fn add(self, graph: &Ref<CommandBuffer>, command: Command) -> Result<()> {
        let point = CommandBuffer::record(graph, &command, &self.after)?;
        self.point.map_or(Ok(()), |out| out.put(point))
    }

    pub fn add_native(self, graph: &Ref<CommandBuffer>, append: impl FnOnce()) -> Result<()> {
        let point = CommandBuffer::record_native(graph, &self.after, append)?;
        self.point.map_or(Ok(()), |out| out.put(point))
    }

    /// Records `command`, and returns the handle by which an update refers to it.
    pub fn add_updatable(
        self,
        graph: &Ref<CommandBuffer>,
        command: Command,
        options: UpdateOptions,
    ) -> Result<Ref<RecordedCommand>> {
        let (point, handle) =
            CommandBuffer::record_updatable(graph, &command, &self.after, options)?;
        self.point.into_iter().for_each(|out| out.write(point));
        Ok(handle)
    }
}
