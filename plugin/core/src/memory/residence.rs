//! Which devices have a memory object's current contents, and moving them to one that has not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use zepi_handles::Ref;
use zepi_loader::Op;

use super::Memory;
use crate::hold::Hold;
use crate::queue::{Request, Work};
use crate::timeline::{self, Details, Label};
use crate::usm::Block;
use crate::{Address, CommandKind, Device, Event, Queue, Result, Waits};

/// Contents that are on no device yet.
#[derive(Clone)]
pub(super) enum Initial {
    Borrowed(Address),
    Staged(Arc<Block>),
}

pub(super) struct Residence {
    /// By home.
    replicas: Vec<Replica>,
    initial: Option<Initial>,
    /// Unfinished commands that write the current replica.
    writers: Vec<Ref<Event>>,
}

#[derive(Clone, Default)]
struct Replica {
    current: bool,
    /// The end of the latest transfer into it.
    arrival: Option<Ref<Event>>,
}

impl Residence {
    pub fn new(homes: usize, initial: Option<Initial>) -> Self {
        Self {
            replicas: vec![Replica::default(); homes],
            initial,
            writers: Vec::new(),
        }
    }

    pub fn make_only(&mut self, home: usize) {
        self.replicas
            .iter_mut()
            .enumerate()
            .for_each(|(index, replica)| replica.current = index == home);
    }

    pub fn current_home(&self) -> Option<usize> {
        self.replicas.iter().position(|replica| replica.current)
    }
}

/// Which way a transfer goes, seen from the device that runs it.
#[derive(Clone, Copy)]
enum Direction {
    In,
    Out,
}

impl Memory {
    /// Starts to bring the contents to `device`, and gives the event of their arrival, if any is due.
    ///
    /// With several devices, the caller has the context's `migration` lock.
    pub(crate) fn bring_to(this: &Ref<Self>, device: &Device) -> Result<Option<Ref<Event>>> {
        let this = Self::whole(this).0;
        let (homes, contents) = (this.context.homes(), this.contents());
        let home = this.context.home_of(device)?;
        let mut residence = contents.residence.lock();
        if !residence.replicas[home].current {
            let mut waits: Waits = residence.writers.iter().cloned().collect();
            waits.extend(
                residence
                    .replicas
                    .iter()
                    .filter_map(|replica| replica.arrival.clone()),
            );
            residence.replicas[home].arrival = match (residence.current_home(), &residence.initial)
            {
                (Some(source), _) => Self::migrate(this, &homes[source], &homes[home], waits)?,
                (None, Some(initial)) => {
                    Self::transfer(this, &homes[home], Direction::In, initial, waits)?
                }
                (None, None) => None,
            };
            residence.replicas[home].current = true;
            residence.initial = None;
        }
        let arrival = &mut residence.replicas[home].arrival;
        arrival.take_if(|event| event.has_retired());
        if arrival.is_none() && homes.len() == 1 {
            contents.settled.store(true, Release);
        }
        Ok(arrival.clone())
    }

    /// `writer` is `None` when the writing is not ours to see.
    pub(crate) fn note_write(this: &Ref<Self>, device: &Device, writer: Option<&Ref<Event>>) {
        let Ok(home) = this.context.home_of(device) else {
            return;
        };
        let mut residence = this.contents().residence.lock();
        residence.make_only(home);
        let lane = |event: &Ref<Event>| {
            event
                .source()
                .map(|source| (source.queue, source.position.lane))
        };
        residence
            .writers
            .retain(|earlier| !earlier.has_retired() && lane(earlier) != writer.and_then(lane));
        residence.writers.extend(writer.cloned());
    }

    fn migrate(
        this: &Ref<Self>,
        from: &Ref<Device>,
        to: &Ref<Device>,
        waits: Waits,
    ) -> Result<Option<Ref<Event>>> {
        if this.contents().layout.is_none() && to.can_reach(from)? {
            let direct = Initial::Borrowed(Self::address_on(this, from)?);
            return Self::transfer(this, to, Direction::In, &direct, waits);
        }
        let stage = Initial::Staged(Arc::new(this.context.host_block(this.size)?));
        let staged = Self::transfer(this, from, Direction::Out, &stage, waits)?;
        Self::transfer(
            this,
            to,
            Direction::In,
            &stage,
            staged.into_iter().collect(),
        )
    }

    /// Copies the whole object between its storage on `device` and `other`, on a queue of its own.
    fn transfer(
        this: &Ref<Self>,
        device: &Ref<Device>,
        direction: Direction,
        other: &Initial,
        waits: Waits,
    ) -> Result<Option<Ref<Event>>> {
        let mut request = Request::new(CommandKind::BufferCopy, true);
        request.waits = waits;
        request.holds.push(Hold::Memory(this.clone()));
        let other = match other {
            Initial::Borrowed(address) => *address,
            Initial::Staged(block) => {
                request.holds.push(Hold::Block(block.clone()));
                block.address()
            }
        };
        let (size, start) = (this.size, [0; 3]);
        let op = match (
            this.contents()
                .layout
                .map(|layout| layout.extent.map(|n| n as u32)),
            direction,
        ) {
            (None, Direction::In) => Op::Copy {
                to: Self::address_on(this, device)?,
                from: other,
                size,
            },
            (None, Direction::Out) => Op::Copy {
                to: other,
                from: Self::address_on(this, device)?,
                size,
            },
            (Some(extent), Direction::In) => Op::WriteImage {
                to: (Self::image_on(this, device)?, start),
                from: other,
                extent,
            },
            (Some(extent), Direction::Out) => Op::ReadImage {
                to: other,
                from: (Self::image_on(this, device)?, start),
                extent,
            },
        };
        let queue = Queue::helper(&this.context, device)?;
        let label = || match direction {
            Direction::In => Label::new("move buffer to device", Details::Bytes(size)),
            Direction::Out => Label::new("move buffer from device", Details::Bytes(size)),
        };
        timeline::follow(&queue, label, || {
            Queue::submit(&queue, Work::Ops(&[op]), &mut request)
        })
    }
}
