//! Runs random retains, releases, launches, waits and frees, and compares the plugin with a model.
//!
//! The model knows each reference count, and which launches cannot have run because the device
//! has been paused since before they were submitted. From that it knows which objects the driver
//! must still have, and which it must have destroyed.

use std::collections::HashSet;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};

use crate::prelude::*;
use crate::property::{self, pick};

/// The most objects of each kind. They are few, so that most operations reuse one.
const MOST: usize = 12;

/// Creates, retains or releases an object. Each `u8` here and in [`Op`] selects a live object.
#[derive(Clone, Copy, Debug)]
struct Change {
    /// A release if the test has more references than this, which keeps their number in bounds.
    limit: usize,
    /// Otherwise a retain if this is set, or else a new object.
    retains: bool,
    object: u8,
}

#[derive(Clone, Debug)]
struct LaunchOp {
    queue: u8,
    kernel: u8,
    prefers_buffer: bool,
    memory: u8,
    digit: u32,
    waits: Vec<u8>,
    wants_event: bool,
}

#[derive(Clone, Debug)]
enum Op {
    Program(Change),
    Kernel {
        change: Change,
        program: u8,
    },
    Buffer(Change),
    Queue {
        change: Change,
        out_of_order: bool,
        profiling: bool,
    },
    Event(Change),
    /// Allocates or frees.
    Usm {
        change: Change,
        kind: usize,
    },
    /// Waits, or only queries while the device is paused.
    Wait {
        event: u8,
        queue: u8,
        finishes: bool,
    },
    PauseOrResume,
    Launch(LaunchOp),
}

fn ops() -> impl Strategy<Value = Op> {
    let (choice, flag) = (any::<u8>(), any::<bool>());
    let change = || {
        (0..MOST, proptest::bool::weighted(0.33), choice).prop_map(|(limit, retains, object)| {
            Change {
                limit,
                retains,
                object,
            }
        })
    };
    let launch = (
        choice,
        choice,
        flag,
        choice,
        0..3u32,
        vec(choice, 0..3),
        flag,
    )
        .prop_map(
            |(queue, kernel, prefers_buffer, memory, digit, waits, wants_event)| LaunchOp {
                queue,
                kernel,
                prefers_buffer,
                memory,
                digit,
                waits,
                wants_event,
            },
        );
    prop_oneof![
        3 => change().prop_map(Op::Program),
        6 => (change(), choice).prop_map(|(change, program)| Op::Kernel { change, program }),
        6 => change().prop_map(Op::Buffer),
        6 => (change(), flag, flag).prop_map(|(change, out_of_order, profiling)| {
            Op::Queue { change, out_of_order, profiling }
        }),
        9 => change().prop_map(Op::Event),
        6 => (change(), 0..Usm::ALL.len()).prop_map(|(change, kind)| Op::Usm { change, kind }),
        6 => (choice, choice, flag)
            .prop_map(|(event, queue, finishes)| Op::Wait { event, queue, finishes }),
        1 => Just(Op::PauseOrResume),
        17 => launch.prop_map(Op::Launch),
    ]
}

/// Applies `change` to `owned`, which has an entry for each reference that the test owns. Then
/// checks the count that `references` reports.
fn change_references<T: Object + PartialEq>(
    owned: &mut Vec<T>,
    change: Change,
    create: impl FnOnce() -> abi::Result<T>,
    references: Option<fn(T) -> abi::Result<u32>>,
) -> Outcome {
    let object = if change.limit < owned.len() {
        let object = owned.swap_remove(usize::from(change.object) % owned.len());
        object.release()?;
        object
    } else {
        let object = match pick(owned, change.object).filter(|_| change.retains) {
            Some(object) => object.retain().map(|()| object)?,
            None => create()?,
        };
        owned.push(object);
        object
    };
    match (owned.iter().filter(|it| **it == object).count(), references) {
        (0, _) => assert!(
            object.release_unheld().is_err(),
            "{object:?} was released twice"
        ),
        (count, Some(references)) => assert_eq!(references(object)? as usize, count),
        (_, None) => {}
    }
    Ok(())
}

/// A launch that cannot have started, because the device is paused.
struct Stalled {
    kernel: Kernel,
    event: Option<Event>,
    queue: Queue,
}

#[derive(Default)]
struct Model {
    programs: Vec<Program>,
    kernels: Vec<Kernel>,
    buffers: Vec<Mem>,
    queues: Vec<Queue>,
    events: Vec<Event>,
    blocks: Vec<Ptr>,
    /// `Some` while the device is paused.
    stalled: Option<Vec<Stalled>>,
    /// Blocks that were allocated before a stalled launch, and so must not be reused yet.
    quarantined: HashSet<usize>,
}

impl Model {
    fn launch(&mut self, op: LaunchOp) -> Outcome {
        let (queue, kernel) = (pick(&self.queues, op.queue), pick(&self.kernels, op.kernel));
        let (Some(queue), Some(kernel)) = (queue, kernel) else {
            return Ok(());
        };
        match pick(&self.buffers, op.memory).filter(|_| op.prefers_buffer) {
            Some(buffer) => kernel.set(0, buffer)?,
            None => kernel.set(0, pick(&self.blocks, op.memory).unwrap_or(Ptr::NULL))?,
        }
        kernel.set(1, op.digit)?;
        let waits = Vec::from_iter(op.waits.iter().filter_map(|&it| pick(&self.events, it)));
        let event = match self.events.len() < MOST && op.wants_event {
            true => Some(queue.submit_after(&waits, kernel.over(4))?),
            false => queue.post_after(&waits, kernel.over(4)).map(|()| None)?,
        };
        self.events.extend(event);
        if let Some(stalled) = &mut self.stalled {
            (self.quarantined).extend(self.blocks.iter().map(|it| it.address()));
            stalled.push(Stalled {
                kernel,
                event,
                queue,
            });
        }
        Ok(())
    }

    fn allocate_or_free(&mut self, fixture: &Fixture, change: Change, kind: Usm) -> Outcome {
        if change.limit < self.blocks.len() {
            let index = usize::from(change.object) % self.blocks.len();
            let block = self.blocks.swap_remove(index);
            fixture.context.free(block)?;
        } else {
            let block = fixture.allocate(kind, 64)?;
            assert!(!self.blocks.contains(&block), "a live block was handed out");
            assert!(
                !self.quarantined.contains(&block.address()),
                "a block was reused early"
            );
            self.blocks.push(block);
        }
        Ok(())
    }

    fn wait_or_query(&self, event: Option<Event>, queue: Option<Queue>, finishes: bool) -> Outcome {
        let Some(stalled) = &self.stalled else {
            if let Some(event) = event {
                event.wait()?;
                assert!(event.is_complete()?);
            }
            if let Some(queue) = queue.filter(|_| finishes) {
                queue.finish()?;
                assert!(queue.is_empty()?);
            }
            return Ok(());
        };
        if let Some(queue) = queue.filter(|&queue| stalled.iter().any(|it| it.queue == queue)) {
            assert!(!queue.is_empty()?);
        }
        if let Some(event) = event.filter(|_| stalled.iter().any(|it| it.event == event)) {
            assert!(!event.is_complete()?);
        }
        Ok(())
    }

    fn pause_or_resume(&mut self) {
        if self.stalled.take().is_some() {
            self.quarantined.clear();
            driver::resume();
        } else {
            driver::pause();
            self.stalled = Some(Vec::new());
        }
    }

    fn apply(&mut self, fixture: &Fixture, op: Op) -> Outcome {
        match op {
            Op::Program(change) => {
                let create = || fixture.build(&BASIC);
                change_references(
                    &mut self.programs,
                    change,
                    create,
                    Some(Program::references),
                )?;
            }
            Op::Kernel { change, program } => {
                if let Some(program) = pick(&self.programs, program) {
                    let create = || program.kernel(c"fold")?.with(&[&Ptr::NULL, &0]);
                    change_references(&mut self.kernels, change, create, Some(Kernel::references))?;
                }
            }
            Op::Buffer(change) => {
                change_references(
                    &mut self.buffers,
                    change,
                    || fixture.context.buffer(64),
                    None,
                )?;
            }
            Op::Queue {
                change,
                out_of_order,
                profiling,
            } => {
                let flag = |is_set, flag| if is_set { flag } else { NO_FLAGS };
                let flags = flag(out_of_order, QUEUE_FLAG_OUT_OF_ORDER)
                    | flag(profiling, QUEUE_FLAG_PROFILING);
                let create = || fixture.context.queue(fixture.device, flags);
                change_references(&mut self.queues, change, create, Some(Queue::references))?;
            }
            Op::Event(change) => {
                let create = || fixture.context.event();
                change_references(&mut self.events, change, create, Some(Event::references))?;
            }
            Op::Usm { change, kind } => self.allocate_or_free(fixture, change, Usm::ALL[kind])?,
            Op::Wait {
                event,
                queue,
                finishes,
            } => {
                self.wait_or_query(
                    pick(&self.events, event),
                    pick(&self.queues, queue),
                    finishes,
                )?;
            }
            Op::PauseOrResume => self.pause_or_resume(),
            Op::Launch(op) => self.launch(op)?,
        }
        Ok(())
    }
}

fn agrees_with_the_model(fixture: &Fixture, ops: Vec<Op>) -> Outcome {
    let mut model = Model::default();
    for (step, op) in (1..).zip(ops) {
        model.apply(fixture, op)?;
        // The driver also reports anything that is destroyed while a pending command uses it.
        assert_eq!(driver::findings(), [""; 0], "step {step}");
        for launch in model.stalled.iter().flatten().rev().take(4) {
            assert!(
                launch.kernel.references().is_ok(),
                "a stalled launch lost its kernel"
            );
        }
        if step % 500 == 0 && model.stalled.is_none() {
            let needed = model.kernels.iter().map(|it| it.bits()).unique().count() as u64;
            eventually("released kernels are destroyed", || {
                driver::live(Kind::Kernel) <= needed
            });
        }
    }
    Ok(())
}

#[test]
fn random_operations_agree_with_the_model() {
    let setups = [null().on_each_path(), vec![null().unpooled()]].concat();
    run(setups, |harness| {
        property::check(scale(4, 400), property::sequence(ops(), 5000), |ops| {
            agrees_with_the_model(&harness.fixture()?, ops)
        });
        Ok(())
    });
}
