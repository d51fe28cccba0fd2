//! The cases that call a C ABI directly, written once for PI, UR and raw Level Zero.

use std::mem;

use super::api::{Api, Arguments, Bits, MOST_ARGUMENTS, Order, Signature, Usm, WORK_ITEMS};
use crate::cases::BASELINE;

/// Operations in a batch.
const BATCH: u32 = 1000;
/// Operations in a batch of a case whose operations are expensive.
const SHORT_BATCH: u32 = 20;

const COPIED_BYTES: usize = 64;
const ALLOCATED_BYTES: usize = 4096;

/// Does some operations, and says how many.
pub type Batch = Box<dyn FnMut() -> u32 + Send>;

/// A kernel with `COUNT` arguments, of which the last `CHANGING` change from launch to launch.
/// The first is a buffer if `BUFFER`, and otherwise a pointer.
struct LaunchLoop<A: Api, const COUNT: u32, const CHANGING: u32, const BUFFER: bool = false> {
    api: &'static A,
    kernel: A::Kernel,
    other_block: Bits,
}

type Usual<A> = LaunchLoop<A, 3, 1>;

impl<A: Api, const COUNT: u32, const CHANGING: u32, const BUFFER: bool>
    LaunchLoop<A, COUNT, CHANGING, BUFFER>
{
    const SIGNATURE: Signature = Signature {
        count: COUNT,
        has_buffer: BUFFER,
        first_changing: COUNT - CHANGING,
    };

    fn new(api: &'static A) -> Self {
        let block = || match BUFFER {
            true => api.buffer(4 * WORK_ITEMS),
            false => api.allocate(Usm::Device, 4 * WORK_ITEMS),
        };
        let arguments = Arguments {
            memory: block(),
            numbers: [1; MOST_ARGUMENTS],
        };
        let name = match COUNT {
            1 => c"one",
            3 => c"three",
            _ => c"twenty",
        };
        Self {
            api,
            kernel: api.kernel(name, Self::SIGNATURE, Box::new(arguments)),
            other_block: block(),
        }
    }

    #[inline(always)]
    fn launch(&mut self, on: &A::Queue, after: Bits, event: bool) -> Bits {
        let arguments = A::arguments(&mut self.kernel);
        match Self::SIGNATURE.first_changing as usize {
            0 => mem::swap(&mut arguments.memory, &mut self.other_block),
            first => arguments.numbers[first..COUNT as usize]
                .iter_mut()
                .for_each(|it| *it ^= 1),
        }
        self.api
            .launch(on, &mut self.kernel, Self::SIGNATURE, after, event)
    }

    /// Creates a queue, launches once and waits. Returns the queue.
    fn launch_on_a_new_queue(&mut self) -> A::Queue {
        let queue = self.api.queue(Order::In);
        let event = self.launch(&queue, Bits::NONE, true);
        self.api.finish(&queue);
        self.api.release(event);
        queue
    }

    fn launches(mut self, queue: &'static A::Queue) -> Batch {
        Box::new(move || {
            for _ in 0..BATCH {
                let event = self.launch(queue, Bits::NONE, true);
                self.api.release(event);
            }
            self.api.finish(queue);
            BATCH
        })
    }
}

fn queue<A: Api>(api: &A, order: Order) -> &'static A::Queue {
    Box::leak(Box::new(api.queue(order)))
}

fn eventless<A: Api>(api: &'static A) -> Batch {
    let (mut launcher, queue) = (Usual::new(api), queue(api, Order::Eventless));
    Box::new(move || {
        for _ in 0..BATCH {
            launcher.launch(queue, Bits::NONE, false);
        }
        api.finish(queue);
        BATCH
    })
}

fn wait_each<A: Api>(api: &'static A) -> Batch {
    let (mut launcher, queue) = (Usual::new(api), queue(api, Order::In));
    Box::new(move || {
        for _ in 0..BATCH {
            let event = launcher.launch(queue, Bits::NONE, true);
            api.wait(event);
            api.release(event);
        }
        api.finish(queue);
        BATCH
    })
}

fn across_queues<A: Api>(api: &'static A) -> Batch {
    let (mut launcher, queues) = (Usual::new(api), [(); 2].map(|()| queue(api, Order::In)));
    Box::new(move || {
        let mut last = launcher.launch(queues[0], Bits::NONE, true);
        for sample in 1..BATCH as usize {
            let event = launcher.launch(queues[sample % 2], last, true);
            api.release(mem::replace(&mut last, event));
        }
        api.release(last);
        queues.iter().for_each(|queue| api.finish(queue));
        BATCH
    })
}

fn copies<A: Api>(api: &'static A, from: Bits) -> Batch {
    let (to, queue) = (
        api.allocate(Usm::Device, COPIED_BYTES),
        queue(api, Order::In),
    );
    Box::new(move || {
        for _ in 0..BATCH {
            api.release(api.copy(queue, to, from, COPIED_BYTES));
        }
        api.finish(queue);
        BATCH
    })
}

fn allocations<A: Api>(api: &'static A, kind: Usm) -> Batch {
    // As in a program, the context has a queue that has run something.
    mem::forget(Usual::new(api).launch_on_a_new_queue());
    Box::new(move || {
        for _ in 0..BATCH {
            api.free(api.allocate(kind, ALLOCATED_BYTES));
        }
        BATCH
    })
}

fn new_queues<A: Api>(api: &'static A) -> Batch {
    let mut launcher = Usual::new(api);
    Box::new(move || {
        for _ in 0..SHORT_BATCH {
            api.release_queue(launcher.launch_on_a_new_queue());
        }
        SHORT_BATCH
    })
}

fn replays<A: Api>(api: &'static A) -> Batch {
    let graph = api.graph(&mut Usual::new(api).kernel, Usual::<A>::SIGNATURE, 100);
    let queue = queue(api, Order::In);
    Box::new(move || {
        for _ in 0..SHORT_BATCH {
            let event = api.replay(queue, graph);
            api.finish(queue);
            api.release(event);
        }
        SHORT_BATCH
    })
}

/// Makes live objects that nothing uses afterwards: a tenth as many for a baseline.
fn make_idle_objects<A: Api>(api: &'static A, of: &str, is_baseline: bool) -> Option<()> {
    let (mut launcher, tenths) = (Usual::new(api), if is_baseline { 1 } else { 10 });
    match of {
        "queues" => (0..10 * tenths).for_each(|_| mem::forget(launcher.launch_on_a_new_queue())),
        "events" => {
            let queue = queue(api, Order::In);
            (0..1000 * tenths).for_each(|_| _ = launcher.launch(queue, Bits::NONE, true));
            api.finish(queue);
        }
        "blocks" => (0..1000 * tenths).for_each(|_| _ = api.allocate(Usm::Device, ALLOCATED_BYTES)),
        _ => return None,
    }
    Some(())
}

/// Sets a case up, and gives a batch for each of its threads.
pub fn prepare<A: Api>(api: &'static A, name: &str) -> Option<Vec<Batch>> {
    let (is_baseline, name) = (name.ends_with(BASELINE), name.trim_end_matches(BASELINE));
    let launches = |order| Usual::new(api).launches(queue(api, order));
    let batch = match name {
        "in-order" => launches(Order::In),
        "buffer" => LaunchLoop::<A, 3, 1, true>::new(api).launches(queue(api, Order::In)),
        "out-of-order" => launches(Order::Out),
        "no-event" => eventless(api),
        "profiled" => launches(Order::Profiled),
        "wait-each" => wait_each(api),
        "args-1" => LaunchLoop::<A, 1, 1>::new(api).launches(queue(api, Order::In)),
        "args-20" => LaunchLoop::<A, 20, 1>::new(api).launches(queue(api, Order::In)),
        "args-20-changing" => LaunchLoop::<A, 20, 19>::new(api).launches(queue(api, Order::In)),
        "across-queues" => across_queues(api),
        "copy-device" => copies(api, api.allocate(Usm::Device, COPIED_BYTES)),
        "copy-upload" => copies(
            api,
            Bits(vec![0u8; COPIED_BYTES].leak().as_ptr().expose_provenance()),
        ),
        "usm-device" => allocations(api, Usm::Device),
        "usm-host" => allocations(api, Usm::Host),
        "usm-shared" => allocations(api, Usm::Shared),
        "new-queue" => new_queues(api),
        "graph" => replays(api),
        "threads-one-queue" => {
            let queue = queue(api, Order::In);
            return Some([(); 2].map(|()| Usual::new(api).launches(queue)).into());
        }
        "threads-two-queues" => {
            let threads = if is_baseline { 1 } else { 2 };
            return Some((0..threads).map(|_| launches(Order::In)).collect());
        }
        "first-kernel" => {
            mem::forget(Usual::new(api).launch_on_a_new_queue());
            return Some(Vec::new());
        }
        _ => {
            let (of, operation) = name.split_once('-')?;
            make_idle_objects(api, of, is_baseline)?;
            return prepare(
                api,
                match operation {
                    // Its pointer changes, so that the allocation has to be looked up.
                    "launch" if of == "blocks" => "args-1",
                    "launch" => "in-order",
                    "copy" => "copy-device",
                    "usm" => "usm-device",
                    other => other,
                },
            );
        }
    };
    Some(vec![batch])
}
