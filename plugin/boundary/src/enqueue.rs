//! What all submissions share.

use zepi_core::*;

use crate::{Arg, Array, Exposes, Handle, Out, Triple};

/// The end of most submissions' parameter lists: a wait list, and where the event goes.
pub struct Enqueue {
    waits: Waits,
    event: Option<Out<*mut ()>>,
}

pub fn events<Opaque>(handles: &[*mut Opaque]) -> Result<Waits> {
    (handles
        .iter()
        .map(|handle| Handle::new(*handle as usize).get()))
    .collect()
}

impl<F: Exposes<Event>> Triple<F> for Enqueue {
    type A = u32;
    type B = *const *mut F::Opaque;
    type C = *mut *mut F::Opaque;

    #[inline(always)]
    unsafe fn convert(count: u32, list: Self::B, event: Self::C) -> Result<Self> {
        let bad_list = |error: Error| error.with_kind(Kind::InvalidWaitList);
        // SAFETY: the caller's promise.
        let (handles, event) = unsafe {
            (
                <&[_] as Array<F>>::convert(list, count as usize, "the wait list")
                    .map_err(bad_list)?,
                Arg::<F>::convert(event, "event")?,
            )
        };
        let mut this = Self::unordered::<F::Opaque>(event);
        if !handles.is_empty() {
            this.waits = events(handles).map_err(bad_list)?;
        }
        Ok(this)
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

impl Enqueue {
    #[inline]
    pub fn unordered<Opaque>(event: Option<Out<*mut Opaque>>) -> Self {
        Self {
            waits: Waits::new(),
            event: event.map(Out::untyped),
        }
    }

    pub fn has_waits(&self) -> bool {
        !self.waits.is_empty()
    }

    pub fn wants_event(&self) -> bool {
        self.event.is_some()
    }

    /// Runs `submit`, and hands its event to the caller.
    #[inline]
    pub fn with(
        mut self,
        kind: CommandKind,
        blocking: bool,
        submit: impl FnOnce(Submission) -> Result<Option<Ref<Event>>>,
    ) -> Result<()> {
        let event = submit(Submission {
            kind,
            waits: &mut self.waits,
            wants_event: self.event.is_some(),
            blocking,
        })?;
        if let (Some(out), Some(event)) = (self.event.take(), event) {
            out.give(event);
        }
        Ok(())
    }

    #[inline]
    pub fn submit(
        self,
        queue: &Ref<Queue>,
        kind: CommandKind,
        blocking: bool,
        command: Command,
    ) -> Result<()> {
        self.with(kind, blocking, |submission| {
            Queue::enqueue(queue, &command, submission)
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
        self.with(CommandKind::Map, blocking, |submission| {
            let (address, event) = Memory::map(buffer, queue, part, access, submission)?;
            out.write(address.as_ptr());
            Ok(event)
        })
    }

    /// A command that only orders others. With an empty wait list it waits for all earlier ones.
    pub fn mark(self, queue: &Ref<Queue>, kind: CommandKind, blocking: bool) -> Result<()> {
        let order = Order {
            after_earlier: !self.has_waits(),
            before_later: kind == CommandKind::Barrier,
        };
        self.submit(queue, kind, blocking, Command::Marker(order))
    }
}

/// For recording a command: sync points to follow, and where the new one goes.
pub struct Record {
    after: Vec<u32>,
    point: Option<Out<u32>>,
}

impl<F> Triple<F> for Record {
    type A = u32;
    type B = *const u32;
    type C = *mut u32;

    unsafe fn convert(count: u32, after: Self::B, point: Self::C) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let after = <&[_] as Array<F>>::convert(after, count as usize, "the sync point list");
            Ok(Self {
                after: after
                    .map_err(|error| error.with_kind(Kind::InvalidSyncPoint))?
                    .to_vec(),
                point: Arg::<F>::convert(point, "point")?,
            })
        }
    }
}

impl Record {
    pub fn add(self, graph: &CommandBuffer, command: Command) -> Result<()> {
        let point = graph.record(&command, &self.after)?;
        self.point.into_iter().for_each(|out| out.write(point));
        Ok(())
    }
}
