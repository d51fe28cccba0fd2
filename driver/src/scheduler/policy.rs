//! The choices that `ZEPI_SCHEDULE` makes: when delayed work starts, and which of several commands
//! goes first.

use fastrand::Rng;

use crate::config::Schedule;

/// Under [`Policy::Late`], one in so many polls that find their work unfinished starts it.
const POLLS_TO_START: u32 = 16;
/// Under [`Policy::Random`], one in so many submissions and polls starts work.
const ODDS: u32 = 4;

#[derive(Default)]
pub enum Policy {
    /// Work starts as soon as it is ready, in the order that it was submitted.
    #[default]
    Eager,
    /// Work starts when something waits for it, newest first. The number counts failed polls.
    Late(u32),
    /// Some work starts early and some late, in any order.
    Random(Rng),
}

impl From<Schedule> for Policy {
    fn from(schedule: Schedule) -> Self {
        match schedule {
            Schedule::Eager => Self::Eager,
            Schedule::Late => Self::Late(0),
            Schedule::Random { seed } => Self::Random(Rng::with_seed(seed)),
        }
    }
}

impl Policy {
    pub fn is_eager(&self) -> bool {
        matches!(self, Self::Eager)
    }

    /// Which of `count` commands, the oldest being 0, goes first.
    pub(super) fn pick(&mut self, count: usize) -> usize {
        match self {
            Self::Eager => 0,
            Self::Late(_) => count - 1,
            Self::Random(random) => random.usize(..count),
        }
    }

    /// Whether work that nothing waits for starts at this submission.
    pub(super) fn starts_undemanded(&mut self) -> bool {
        match self {
            Self::Random(random) => random.u32(..ODDS) == 0,
            _ => false,
        }
    }

    /// Whether a poll that found its work unfinished starts it.
    pub(super) fn starts_on_poll(&mut self) -> bool {
        match self {
            Self::Late(polls) => {
                *polls = (*polls + 1) % POLLS_TO_START;
                *polls == 0
            }
            _ => self.starts_undemanded(),
        }
    }
}
