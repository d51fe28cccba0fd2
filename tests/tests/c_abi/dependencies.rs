//! Runs random graphs of commands on queues of every kind, and compares the results with values
//! computed on the host.

use proptest::bool::weighted;
use proptest::prelude::{Just, Strategy, any, prop_oneof};

use crate::prelude::*;
use crate::property::{self, pick};

const MOST_COMMANDS: usize = 800;

/// One command, which writes a new word of memory. Each `u8` selects among the live candidates.
#[derive(Clone, Copy, Debug)]
struct Step {
    inputs: [u8; 2],
    queue: usize,
    block: usize,
    /// Copies the first input, and does not add the two.
    is_copy: bool,
    waits_for_user_event: bool,
    submission: Submission,
    then: Then,
}

#[derive(Clone, Copy, Debug)]
enum Submission {
    /// The command has the wait list and returns the event.
    Direct,
    /// A barrier before the command has the wait list.
    AfterBarrier,
    /// A marker after the command returns the event.
    BeforeMarker,
}

/// What the host does after submitting the command.
#[derive(Clone, Copy, Debug)]
enum Then {
    Nothing,
    SignalUserEvent(u8),
    WaitForOldest,
    ReplaceQueue,
}

fn steps() -> impl Strategy<Value = Step> {
    let submission = prop_oneof![
        6 => Just(Submission::Direct),
        1 => Just(Submission::AfterBarrier),
        1 => Just(Submission::BeforeMarker),
    ];
    let then = prop_oneof![
        12 => Just(Then::Nothing),
        2 => any::<u8>().prop_map(Then::SignalUserEvent),
        1 => Just(Then::WaitForOldest),
        1 => Just(Then::ReplaceQueue),
    ];
    let (inputs, flags) = (any::<[u8; 2]>(), (weighted(0.33), weighted(0.08)));
    (inputs, 0..4usize, 0..2usize, flags, submission, then).prop_map(
        |(inputs, queue, block, (is_copy, waits_for_user_event), submission, then)| Step {
            inputs,
            queue,
            block,
            is_copy,
            waits_for_user_event,
            submission,
            then,
        },
    )
}

/// One word of memory, the value that it will get, and the command that writes it.
#[derive(Clone, Copy)]
struct Node {
    word: Ptr,
    value: u32,
    writer: Event,
}

fn computes_the_same_as_the_host(fixture: &Fixture, steps: Vec<Step>) -> Outcome {
    let add = fixture.kernel(c"add")?;
    let new_queue = |kind: usize| {
        let flags = [
            NO_FLAGS,
            QUEUE_FLAG_OUT_OF_ORDER,
            QUEUE_FLAG_OUT_OF_ORDER | QUEUE_FLAG_PROFILING,
            QUEUE_FLAG_SUBMISSION_BATCHED,
        ];
        fixture.context.queue(fixture.device, flags[kind])
    };
    let mut queues = (0..4).map(new_queue).collect::<Result<Vec<_>, _>>()?;
    // Copies between the two kinds of memory may go to the copy engine.
    let blocks = [
        fixture.allocate(Usm::Device, 4 * MOST_COMMANDS)?,
        fixture.allocate(Usm::Host, 4 * MOST_COMMANDS)?,
    ];
    for block in blocks {
        fixture.queue.run(Memset(block, 0, 4 * MOST_COMMANDS))?;
    }
    let (word, writer) = (fixture.shared(&[1u32])?, fixture.context.event()?);
    let mut nodes = vec![Node {
        word,
        value: 1,
        writer,
    }];
    // Nodes before `oldest` are no longer used as inputs, and their events have been released.
    let (mut oldest, mut user_events) = (0, Vec::new());
    // A final marker on each queue that was released early.
    let mut ends = Vec::new();

    for (index, step) in steps.into_iter().enumerate() {
        let [a, b] = step
            .inputs
            .map(|it| pick(&nodes[oldest..], it).expect("a node"));
        let (kind, word) = (step.queue, blocks[step.block].plus(4 * index));
        let (command, value, mut waits) = match step.is_copy {
            true => (Memcpy(word, a.word, 4), a.value, vec![a.writer]),
            false => {
                let launch = add.with(&[&word, &a.word, &b.word])?.over(1);
                (
                    launch,
                    a.value.wrapping_add(b.value),
                    vec![a.writer, b.writer],
                )
            }
        };
        let queue = queues[kind];
        if step.waits_for_user_event {
            user_events.push(fixture.context.host_event()?);
            waits.extend(user_events.last());
        }
        let writer = match step.submission {
            Submission::AfterBarrier => queue
                .post_after(&waits, Barrier)
                .and_then(|()| queue.submit(command))?,
            Submission::BeforeMarker => queue
                .post_after(&waits, command)
                .and_then(|()| queue.submit(Marker))?,
            Submission::Direct => queue.submit_after(&waits, command)?,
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
        match step.then {
            Then::SignalUserEvent(choice) if !user_events.is_empty() => {
                let user_event = user_events.swap_remove(usize::from(choice) % user_events.len());
                user_event.complete()?;
                user_event.release()?;
            }
            Then::WaitForOldest if user_events.is_empty() => nodes[oldest].writer.wait()?,
            Then::ReplaceQueue => {
                ends.push(queue.submit(Marker)?);
                std::mem::replace(&mut queues[kind], new_queue(kind)?).release()?;
            }
            _ => {}
        }
    }

    user_events.into_iter().try_for_each(Event::complete)?;
    queues.into_iter().try_for_each(Queue::finish)?;
    ends.into_iter().try_for_each(Event::wait)?;
    for node in nodes {
        assert_eq!(fixture.fetch::<u32>(node.word, 1)?, [node.value]);
    }
    Ok(())
}

#[test]
fn each_command_sees_the_results_of_those_that_it_waits_for() {
    run(cpu().on_each_path(), |harness| {
        property::check(5, property::sequence(steps(), MOST_COMMANDS), |steps| {
            computes_the_same_as_the_host(&harness.fixture()?, steps)
        });
        Ok(())
    });
}
