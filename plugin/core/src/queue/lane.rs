//! One in-order stream of a queue.

use zepi_loader::sys::*;
use zepi_loader::{Engine, EventKind, Native};

use super::channel::Channel;
use super::{NativeQueue, Priority, Queue};
use crate::Result;
use crate::event::{Gates, Signal, SignalSupply, Timing};

/// A stream with no events gets one this often, so that its progress shows.
const MARKER_PERIOD: u32 = 64;

/// What a lane is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Compute,
    /// On a copy engine, which takes nothing but copies.
    Copy,
    /// A command queue, for regular lists.
    Regular,
}

pub(super) struct Lane {
    pub channel: Channel,
    pub role: Role,
    pub signals: SignalSupply,
    /// For the timestamps of a queue with no profiling.
    timed_signals: Option<SignalSupply>,
    /// What its unfinished commands wait at.
    pub gates: Gates,
    /// The serial of its newest command.
    pub newest: u64,
    /// Commands since the last that had an event.
    pub unsignalled: u32,
    /// Commands since `printf` output was last flushed.
    pub unflushed: bool,
}

impl Lane {
    pub fn new(queue: &Queue, role: Role) -> Result<Self> {
        let engine = Self::engine(queue, role);
        let channel = if role != Role::Regular && queue.wants_immediate_lists() {
            Channel::immediate(&queue.context, engine, role == Role::Compute)?
        } else {
            Channel::batched(&queue.context.raw, engine)?
        };
        Ok(Self::over(queue, role, channel))
    }

    pub fn adopt(queue: &Queue, native: NativeQueue<Native>) -> Self {
        let engine = Self::engine(queue, Role::Compute);
        Self::over(
            queue,
            Role::Compute,
            Channel::adopt(&queue.context.raw, engine, native),
        )
    }

    fn over(queue: &Queue, role: Role, channel: Channel) -> Self {
        let kind = EventKind {
            counter_based: matches!(channel, Channel::InOrder(..))
                && queue.context.platform().features.counter_events,
            timestamps: queue.options.profiling,
        };
        let signals = SignalSupply::new(&queue.context, kind);
        Self {
            channel,
            role,
            signals,
            timed_signals: None,
            gates: Gates::default(),
            newest: 0,
            unsignalled: 0,
            unflushed: false,
        }
    }

    /// An event that records times, for a command that is about to be sent.
    pub fn timed_signal(&mut self, queue: &Queue, several_steps: bool) -> Result<(Signal, Timing)> {
        let kind = EventKind {
            timestamps: true,
            ..self.signals.kind()
        };
        let supply = match queue.options.profiling {
            true => &mut self.signals,
            false => {
                (self.timed_signals).get_or_insert_with(|| SignalSupply::new(&queue.context, kind))
            }
        };
        let mut timing = Timing::new(&queue.device, queue.device.clock.read()?.0);
        timing.first = several_steps
            .then(|| supply.take().map(Box::new))
            .transpose()?;
        Ok((supply.take()?, timing))
    }

    #[inline]
    pub fn needs_marker(&self) -> bool {
        self.unsignalled >= MARKER_PERIOD
    }

    /// After the device has been given a command.
    #[inline]
    pub fn count_command(&mut self, signalled: bool) {
        self.unflushed = true;
        self.unsignalled = if signalled { 0 } else { self.unsignalled + 1 };
    }

    fn engine(queue: &Queue, role: Role) -> Engine {
        let device = &queue.device;
        let copy_group = device.copy_group.filter(|_| role == Role::Copy);
        Engine {
            device: device.raw,
            ordinal: copy_group.unwrap_or(device.compute_group),
            index: queue.options.compute_index.filter(|_| copy_group.is_none()),
            priority: match queue.options.priority {
                Priority::Low => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
                Priority::Normal => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
                Priority::High => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
            },
        }
    }

    #[inline]
    pub fn serves(&self, role: Role) -> bool {
        self.role == role
            || (role == Role::Regular
                && self.role == Role::Compute
                && matches!(self.channel, Channel::Batched(_)))
    }
}
