//! Seeded random graphs of commands, over queues of every kind, against a model on the host.

use crate::prelude::*;

const COMMANDS: usize = 400;

/// One word of memory, the value that it will get, and the command that writes it.
#[derive(Clone, Copy)]
struct Node {
    word: Ptr,
    value: u32,
    writer: Event,
}

fn random_graph(stage: &Stage, add: Kernel, seed: u64) -> Outcome {
    let mut random = fastrand::Rng::with_seed(seed);
    let new_queue = |kind: usize| {
        let flags = [
            NO_FLAGS,
            QUEUE_FLAG_OUT_OF_ORDER,
            QUEUE_FLAG_OUT_OF_ORDER | QUEUE_FLAG_PROFILING,
            QUEUE_FLAG_SUBMISSION_BATCHED,
        ];
        stage.context.queue(stage.device, flags[kind])
    };
    let mut queues = (0..4).map(new_queue).collect::<Result<Vec<_>, _>>()?;
    // Copies between the two kinds of memory may go to the copy engine.
    let blocks = [
        stage.allocate(Usm::Device, 4 * COMMANDS)?,
        stage.allocate(Usm::Host, 4 * COMMANDS)?,
    ];
    for block in blocks {
        stage.queue.run(Memset(block, 0, 4 * COMMANDS))?;
    }
    let (word, writer) = (stage.shared(&[1u32])?, stage.context.event()?);
    let mut nodes = vec![Node {
        word,
        value: 1,
        writer,
    }];
    // The older nodes are no inputs any more, and their events are released.
    let (mut oldest, mut gates) = (0, Vec::new());
    // A last marker on each queue that is released on the way.
    let mut ends = Vec::new();

    for index in 0..COMMANDS {
        let [a, b] = [(); 2].map(|()| nodes[random.usize(oldest..nodes.len())]);
        let (kind, word) = (random.usize(..4), blocks[random.usize(..2)].plus(4 * index));
        let (command, value, mut waits) = match random.u8(..3) {
            0 => (Memcpy(word, a.word, 4), a.value, vec![a.writer]),
            _ => {
                let launch = add.with(&[&word, &a.word, &b.word])?.over(1);
                (
                    launch,
                    a.value.wrapping_add(b.value),
                    vec![a.writer, b.writer],
                )
            }
        };
        let queue = queues[kind];
        if random.u8(..12) == 0 {
            gates.push(stage.context.host_event()?);
            waits.extend(gates.last());
        }
        let writer = match random.u8(..8) {
            0 => queue
                .post_after(&waits, Barrier)
                .and_then(|()| queue.submit(command))?,
            1 => queue
                .post_after(&waits, command)
                .and_then(|()| queue.submit(Marker))?,
            _ => queue.submit_after(&waits, command)?,
        };
        nodes.push(Node {
            word,
            value,
            writer,
        });

        if nodes.len() - oldest > 8 {
            nodes[oldest].writer.release()?;
            oldest += 1;
        }
        match random.u8(..16) {
            0 | 1 if !gates.is_empty() => {
                let gate = gates.swap_remove(random.usize(..gates.len()));
                gate.complete()?;
                gate.release()?;
            }
            2 if gates.is_empty() => nodes[oldest].writer.wait()?,
            3 => {
                ends.push(queue.submit(Marker)?);
                std::mem::replace(&mut queues[kind], new_queue(kind)?).release()?;
            }
            _ => {}
        }
    }

    gates.into_iter().try_for_each(Event::complete)?;
    queues.into_iter().try_for_each(Queue::finish)?;
    ends.into_iter().try_for_each(Event::wait)?;
    for node in nodes {
        assert_eq!(
            stage.fetch::<u32>(node.word, 1)?,
            [node.value],
            "seed {seed}"
        );
    }
    Ok(())
}

#[test]
fn each_command_sees_the_results_of_those_that_it_waits_for() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let add = stage.kernel(c"add")?;
        (0..5).try_for_each(|seed| random_graph(&stage, add, seed))
    });
}
