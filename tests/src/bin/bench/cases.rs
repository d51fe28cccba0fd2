//! What is timed. A new case is a function and a line in [`CASES`].

use zepi_tests::rig::abi::{Result, Stream};
use zepi_tests::rig::{Queue, Rig, Stage, Usm};

/// Does [`BATCH`] operations.
pub type Batch = Box<dyn Fn() -> Result<()>>;

/// Operations in a batch. A batch of launches ends with a finish, which is timed too.
pub const BATCH: u32 = 1000;

pub struct Case {
    pub name: &'static str,
    pub prepare: fn(&Rig) -> Result<Batch>,
}

pub const CASES: &[Case] = &[
    Case {
        name: "launch in order, with an event",
        prepare: |rig| launches(rig, Stage::in_order, true),
    },
    Case {
        name: "launch in order, with no event",
        prepare: |rig| launches(rig, Stage::in_order, false),
    },
    Case {
        name: "launch out of order, with an event",
        prepare: |rig| launches(rig, Stage::out_of_order, true),
    },
];

fn launches(rig: &Rig, queue: fn(&Stage) -> Result<Queue>, events: bool) -> Result<Batch> {
    let stage = rig.stage()?;
    let stream = Stream {
        queue: queue(&stage)?,
        kernel: stage.kernel(c"ramp")?,
        out: stage.allocate(Usm::Device, 4 * Stream::WORK_ITEMS)?,
        events,
    };
    Ok(Box::new(move || {
        stream.launch(0..BATCH)?;
        stream.queue.finish()
    }))
}
