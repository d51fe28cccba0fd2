//! Joins the launches of a list or graph that is executed more than once, if the backend can run
//! several with one call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::command::{Action, Command};
use super::flags;
use crate::backend::work::{Launch, Work};
use crate::driver;

/// Fewer launches run as fast one by one.
const FEWEST: usize = 4;

#[derive(Default)]
pub struct Replay {
    has_run: AtomicBool,
    joined: OnceLock<Option<Vec<Command>>>,
}

fn launch_without_events(command: &Command) -> Option<&Arc<Launch>> {
    match command.action() {
        Action::Run(Work::Launch(launch))
            if command.waits.is_empty() && command.signal.is_none() =>
        {
            Some(launch)
        }
        _ => None,
    }
}

fn join(commands: &[Command]) -> Option<Command> {
    let launches = commands.iter().map(launch_without_events);
    let launches = launches
        .collect::<Option<Vec<_>>>()
        .filter(|it| it.len() >= FEWEST)?;
    let work = Work::Launches(driver::get().ok()?.backend.join_launches(&launches)?);
    let mut joined = commands[0].clone();
    joined.uses = commands.iter().flat_map(Command::objects).collect();
    joined.uses.sort_unstable_by_key(|it| it.handle());
    joined.uses.dedup();
    // SAFETY: it uses all that the commands did.
    unsafe { joined.set_action(Action::Run(work)) };
    Some(joined)
}

impl Replay {
    /// Returns the commands to submit for `recorded`, which must be the same in every call.
    pub fn commands<'a>(&'a self, recorded: &'a [Command]) -> &'a [Command] {
        if !(self.has_run.swap(true, Relaxed) && flags::get().is_empty()) {
            return recorded;
        }
        let joined = self.joined.get_or_init(|| {
            let runs = recorded.chunk_by(|a, b| {
                launch_without_events(a)
                    .and(launch_without_events(b))
                    .is_some()
            });
            let runs = runs.flat_map(|run| join(run).map_or_else(|| run.to_vec(), |it| vec![it]));
            Some(Vec::from_iter(runs)).filter(|it| it.len() < recorded.len())
        });
        joined.as_deref().unwrap_or(recorded)
    }
}
