//! Random allocations, frees, launches, buffers and graphs on several threads, near the limit of the
//! device's memory. Each thread has a model of its own values, and a share of the memory.

use std::thread;

use proptest::prelude::*;

use crate::prelude::*;
use crate::property::{check, pick, sequence};

const THREADS: usize = 3;
/// Of a device of 8 MiB. The rest is for the parts of slabs that small blocks leave unused.
const SHARE: usize = 2_400_000;
/// The words at the start of an allocation that the kernels change.
const WORDS: usize = 16;

#[derive(Clone, Copy, Debug)]
enum Action {
    Allocate {
        size: usize,
        is_buffer: bool,
    },
    /// Copies the values out and frees at once, with no wait.
    Free(u8),
    Launch(u8, u32),
    RunGraph(u8, u32),
    Finish,
}

fn action() -> impl Strategy<Value = Action> {
    let size = prop_oneof![4 * WORDS..2_000, 2_000..200_000_usize, 200_000..SHARE];
    prop_oneof![
        4 => (size, any::<bool>()).prop_map(|(size, is_buffer)| Action::Allocate { size, is_buffer }),
        2 => any::<u8>().prop_map(Action::Free),
        4 => (any::<u8>(), 0..31_u32).prop_map(|(it, digit)| Action::Launch(it, digit)),
        1 => (any::<u8>(), 0..31_u32).prop_map(|(it, digit)| Action::RunGraph(it, digit)),
        1 => Just(Action::Finish),
    ]
}

#[derive(Clone, Copy)]
enum Storage {
    Usm(Ptr),
    Buffer(Mem),
}

#[derive(Clone, Copy)]
struct Allocation {
    storage: Storage,
    size: usize,
    queue: Queue,
    value: u32,
}

struct Model {
    fixture: Fixture,
    kernel: Kernel,
    queues: [Queue; 2],
    live: Vec<Allocation>,
    /// Where the values of freed allocations are copied to, and what they must be.
    expected: Vec<(Ptr, u32)>,
}

impl Model {
    fn index(&self, choice: u8) -> Option<usize> {
        pick(&Vec::from_iter(0..self.live.len()), choice)
    }

    fn allocate(&mut self, size: usize, is_buffer: bool) -> Outcome {
        while self.live.iter().map(|it| it.size).sum::<usize>() + size > SHARE {
            self.free(0)?;
        }
        let (queue, bytes) = (self.queues[size % 2], 4 * WORDS);
        let storage = match is_buffer {
            true => Storage::Buffer(self.fixture.context.buffer(size)?),
            false => Storage::Usm(self.fixture.allocate(Usm::Device, size)?),
        };
        queue.post(match storage {
            Storage::Usm(block) => Memset(block, 0, size),
            Storage::Buffer(buffer) => Fill(buffer.at(0), &[0], bytes),
        })?;
        self.live.push(Allocation {
            storage,
            size,
            queue,
            value: 0,
        });
        Ok(())
    }

    fn free(&mut self, index: usize) -> Outcome {
        let (it, result) = (self.live.remove(index), Ptr::zeroed(4 * WORDS));
        self.expected.push((result, it.value));
        match it.storage {
            Storage::Usm(block) => {
                it.queue.post(Memcpy(result, block, 4 * WORDS))?;
                self.fixture.context.free(block)?;
            }
            Storage::Buffer(buffer) => {
                it.queue.post(Read(result, buffer.at(0), 4 * WORDS))?;
                buffer.release()?;
            }
        }
        Ok(())
    }

    fn launch(&mut self, index: usize, digit: u32, in_graph: bool) -> Outcome {
        let it = &mut self.live[index];
        it.value = it.value.wrapping_mul(31).wrapping_add(digit);
        let kernel = match it.storage {
            Storage::Usm(block) => self.kernel.with(&[&block, &digit]),
            Storage::Buffer(buffer) => self.kernel.with(&[&buffer, &digit]),
        }?;
        if !in_graph {
            return Ok(it.queue.post(kernel.over(WORDS))?);
        }
        let graph = self.fixture.context.graph(self.fixture.device)?;
        graph.record(&[], kernel.over(WORDS))?;
        graph.finalise()?;
        it.queue.post(EnqueueCommandBuffer(graph))?;
        Ok(graph.release()?)
    }

    fn finish(&mut self) -> Outcome {
        self.queues.into_iter().try_for_each(Queue::finish)?;
        for (result, value) in self.expected.drain(..) {
            assert_eq!(result.read::<u32>(WORDS), [value; WORDS]);
        }
        Ok(())
    }

    fn run(mut self, actions: Vec<Action>) -> Outcome {
        for action in actions {
            match action {
                Action::Allocate { size, is_buffer } => self.allocate(size, is_buffer),
                Action::Free(it) => self.index(it).map_or(Ok(()), |it| self.free(it)),
                Action::Launch(it, digit) | Action::RunGraph(it, digit) => {
                    let in_graph = matches!(action, Action::RunGraph(..));
                    (self.index(it)).map_or(Ok(()), |it| self.launch(it, digit, in_graph))
                }
                Action::Finish => self.finish(),
            }?;
        }
        (0..self.live.len()).try_for_each(|_| self.free(0))?;
        self.finish()
    }
}

#[test]
fn values_are_right_all_that_fits_is_granted_and_all_comes_back() {
    let small = cpu().set("ZEPI_MEMORY_LIMIT", "8M");
    run(
        [small.clone(), small.set("ZEPI_SCHEDULE", "random:1")],
        |harness| {
            let inputs = prop::collection::vec(sequence(action(), 150), THREADS);
            check(scale(6, 300), inputs, |inputs| {
                let fixture = harness.fixture()?;
                let program = fixture.build(&BASIC)?;
                let mut threads = Vec::new();
                for actions in inputs {
                    let model = Model {
                        fixture,
                        kernel: program.kernel(c"fold")?,
                        queues: [fixture.in_order()?, fixture.in_order()?],
                        live: Vec::new(),
                        expected: Vec::new(),
                    };
                    threads.push(thread::spawn(move || model.run(actions)));
                }
                let outcomes = Vec::from_iter(threads.into_iter().map(|it| it.join()));
                outcomes.into_iter().try_for_each(|it| it.unwrap())?;
                Ok(fixture
                    .context
                    .free(fixture.allocate(Usm::Device, 8 << 20)?)?)
            });
            Ok(())
        },
    );
}
