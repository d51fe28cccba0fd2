//! Seeded random retains, releases, submissions, waits and frees, against a model.
//!
//! The model knows each reference count, and which launches cannot have run because the device
//! has been paused since before they were submitted. From that it bounds what the driver may have.

use itertools::Itertools;

use crate::prelude::*;

/// Of each kind of object, so that most operations meet objects that others have used.
const MOST: usize = 6;

/// The references that the test holds, with repeats for those that it has retained.
struct Held<T>(Vec<T>);

impl<T: Object + PartialEq> Held<T> {
    fn count(&self, object: T) -> usize {
        self.0.iter().filter(|it| **it == object).count()
    }

    fn pick(&self, random: &mut fastrand::Rng) -> Option<T> {
        random.choice(&self.0).copied()
    }

    /// Makes, retains or releases one, and checks the count that `references` then reports.
    fn step(
        &mut self,
        random: &mut fastrand::Rng,
        make: impl FnOnce() -> abi::Result<T>,
        references: Option<fn(T) -> abi::Result<u32>>,
    ) -> Outcome {
        let object = if random.usize(..2 * MOST) < self.0.len() {
            let object = self.0.swap_remove(random.usize(..self.0.len()));
            object.release()?;
            object
        } else {
            let object = match self.pick(random).filter(|_| random.u8(..3) == 0) {
                Some(object) => object.retain().map(|()| object)?,
                None => make()?,
            };
            self.0.push(object);
            object
        };
        match (self.count(object), references) {
            (0, _) => assert!(
                object.release_unheld().is_err(),
                "{object:?} was released twice"
            ),
            (count, Some(references)) => assert_eq!(references(object)? as usize, count),
            (_, None) => {}
        }
        Ok(())
    }
}

/// A launch that cannot have started.
struct Stalled {
    kernel: Kernel,
    event: Option<Event>,
    queue: Queue,
}

struct Model {
    random: fastrand::Rng,
    stage: Stage,
    programs: Held<Program>,
    kernels: Held<Kernel>,
    buffers: Held<Mem>,
    queues: Held<Queue>,
    events: Held<Event>,
    blocks: Vec<Ptr>,
    /// `Some` while the device is paused.
    stalled: Option<Vec<Stalled>>,
    /// Blocks that were freed after a launch that is stalled.
    quarantined: Vec<Ptr>,
}

impl Model {
    fn launch(&mut self) -> Outcome {
        let random = &mut self.random;
        let (Some(queue), Some(kernel)) = (self.queues.pick(random), self.kernels.pick(random))
        else {
            return Ok(());
        };
        match (self.buffers.pick(random), random.choice(&self.blocks)) {
            (Some(buffer), _) if random.bool() => kernel.set(0, buffer)?,
            (_, Some(&block)) => kernel.set(0, block)?,
            _ => kernel.set(0, Ptr::NULL)?,
        }
        kernel.set(1, random.u32(..3))?;
        let waits: Vec<_> = (0..random.usize(..3))
            .filter_map(|_| self.events.pick(random))
            .collect();
        let event = match self.events.0.len() < 2 * MOST && random.bool() {
            true => Some(queue.submit_after(&waits, kernel.over(4))?),
            false => queue.post_after(&waits, kernel.over(4)).map(|()| None)?,
        };
        self.events.0.extend(event);
        if let Some(stalled) = &mut self.stalled {
            stalled.push(Stalled {
                kernel,
                event,
                queue,
            });
        }
        Ok(())
    }

    fn allocate_or_free(&mut self) -> Outcome {
        if self.random.usize(..2 * MOST) < self.blocks.len() {
            let block = self
                .blocks
                .swap_remove(self.random.usize(..self.blocks.len()));
            self.stage.context.free(block)?;
            if self.stalled.as_ref().is_some_and(|it| !it.is_empty()) {
                self.quarantined.push(block);
            }
        } else {
            let block = self.stage.allocate(Usm::ALL[self.random.usize(..3)], 64)?;
            assert!(!self.blocks.contains(&block), "a live block was handed out");
            assert!(
                !self.quarantined.contains(&block),
                "a block was reused early"
            );
            self.blocks.push(block);
        }
        Ok(())
    }

    fn wait_or_ask(&mut self) -> Outcome {
        let (queue, event) = (
            self.queues.pick(&mut self.random),
            self.events.pick(&mut self.random),
        );
        let Some(stalled) = &self.stalled else {
            if let Some(event) = event {
                event.wait()?;
                assert!(event.is_complete()?);
            }
            if let Some(queue) = queue.filter(|_| self.random.bool()) {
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

    fn step(&mut self) -> Outcome {
        let (stage, random) = (self.stage, &mut self.random);
        match random.u8(..20) {
            0 => self
                .programs
                .step(random, || stage.build(&BASIC), Some(Program::references))?,
            1 | 2 => {
                if let Some(program) = self.programs.pick(random) {
                    let make = || program.kernel(c"fold")?.with(&[&Ptr::NULL, &0]);
                    self.kernels.step(random, make, Some(Kernel::references))?;
                }
            }
            3 | 4 => self
                .buffers
                .step(random, || stage.context.buffer(64), None)?,
            5 | 6 => {
                let [order, profiling] = [QUEUE_FLAG_OUT_OF_ORDER, QUEUE_FLAG_PROFILING]
                    .map(|flag| if random.bool() { flag } else { NO_FLAGS });
                let make = || stage.context.queue(stage.device, order | profiling);
                self.queues.step(random, make, Some(Queue::references))?;
            }
            7..=9 => self
                .events
                .step(random, || stage.context.event(), Some(Event::references))?,
            10 | 11 => self.allocate_or_free()?,
            12 | 13 => self.wait_or_ask()?,
            14 if random.u8(..3) == 0 => self.pause_or_resume(),
            _ => self.launch()?,
        }
        Ok(())
    }
}

fn walk(rig: &Rig, seed: u64, steps: usize) -> Outcome {
    let mut model = Model {
        random: fastrand::Rng::with_seed(seed),
        stage: rig.stage()?,
        programs: Held(Vec::new()),
        kernels: Held(Vec::new()),
        buffers: Held(Vec::new()),
        queues: Held(Vec::new()),
        events: Held(Vec::new()),
        blocks: Vec::new(),
        stalled: None,
        quarantined: Vec::new(),
    };
    eprintln!("seed {seed}");
    for step in 1..=steps {
        model.step()?;
        // The driver also objects to anything that is destroyed under a pending command.
        assert_eq!(driver::findings(), [""; 0], "step {step}");
        for launch in model.stalled.iter().flatten().rev().take(4) {
            assert!(
                launch.kernel.references().is_ok(),
                "a stalled launch lost its kernel"
            );
        }
        if step % 500 == 0 && model.stalled.is_none() {
            let needed = model.kernels.0.iter().map(|it| it.bits()).unique().count() as u64;
            eventually("released kernels go", || {
                driver::live(Kind::Kernel) <= needed
            });
        }
    }
    driver::resume();
    abi::release_everything()?;
    eventually("everything goes", || driver::all_live().is_empty());
    Ok(())
}

#[test]
fn random_operations_agree_with_the_model() {
    let setups = [null().on_each_path(), vec![null().unpooled()]].concat();
    run(setups, |rig| {
        let first = std::env::var("ZEPI_TEST_SEED").map_or(0, |it| it.parse().expect("a number"));
        (first..first + scale(2, 200)).try_for_each(|seed| walk(rig, seed, 5000))
    });
}
