//! Times the commands inside a command buffer, for the trace.
//!
//! The list writes the device's clock before and after each command, to the same host memory in
//! every run. So each run ends with a copy of that memory, which the trace reads later.

use std::sync::Arc;

use zepi_handles::Ref;
use zepi_loader::{Address, Op};

use super::label::Label;
use crate::command::data::Resource;
use crate::command::encoder::{Encoder, Ops};
use crate::context::Context;
use crate::device::clock::Clock;
use crate::error::Result;
use crate::pool::memory::Block;

const TIMESTAMP: usize = size_of::<u64>();
const COMMANDS_PER_BLOCK: usize = 1024;
const BLOCK: usize = 2 * TIMESTAMP * COMMANDS_PER_BLOCK;

/// The commands of a recording or of one run, and the memory that holds their times.
#[derive(Default)]
pub(crate) struct GraphTimes {
    labels: Arc<Vec<Label>>,
    blocks: Vec<Arc<Block>>,
}

fn block(context: &Ref<Context>) -> Result<Arc<Block>> {
    let mut block = context.host_block(BLOCK)?;
    block.write(0, &[0; BLOCK]);
    Ok(Arc::new(block))
}

impl GraphTimes {
    /// Returns where the next command's start and end are to be written.
    pub fn next_addresses(&mut self, context: &Ref<Context>) -> Result<[Address; 2]> {
        let index = self.labels.len();
        if index == self.blocks.len() * COMMANDS_PER_BLOCK {
            self.blocks.push(block(context)?);
        }
        let start = self.blocks[index / COMMANDS_PER_BLOCK].address();
        let start = start.plus(index % COMMANDS_PER_BLOCK * 2 * TIMESTAMP);
        Ok([start, start.plus(TIMESTAMP)])
    }

    /// Names the command that has been recorded with those addresses.
    pub fn push(&mut self, label: Label) {
        Arc::make_mut(&mut self.labels).push(label);
    }

    /// Adds to a run's `ops` the copies of the times, and returns the run's own times.
    pub fn encode_run(&self, encoder: &mut Encoder, ops: &mut Ops) -> Result<Self> {
        let mut blocks = Vec::new();
        for from in &self.blocks {
            let to = block(encoder.context)?;
            ops.push(Op::Copy {
                to: to.address(),
                from: from.address(),
                size: BLOCK,
            });
            encoder.retain(Resource::Shared(from.clone()));
            encoder.retain(Resource::Shared(to.clone()));
            blocks.push(to);
        }
        let labels = self.labels.clone();
        Ok(Self { labels, blocks })
    }

    /// Returns each command of a completed run, with its start and end in nanoseconds from the
    /// first one's start. There are none if the device wrote no times.
    #[allow(unsafe_code)]
    pub(super) fn read(&self, clock: &Clock) -> Vec<(&Label, [u64; 2])> {
        let mut bytes = vec![0; self.labels.len() * 2 * TIMESTAMP];
        for (block, bytes) in self.blocks.iter().zip(bytes.chunks_mut(BLOCK)) {
            // SAFETY: only the run writes its blocks, and it has completed.
            unsafe { block.read(bytes) };
        }
        let ticks = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        if ticks.contains(&0) {
            return Vec::new();
        }
        let times = (ticks.as_chunks().0.iter())
            .map(|pair: &[u64; 2]| pair.map(|it| clock.between(ticks[0], it)));
        self.labels.iter().zip(times).collect()
    }
}
