//! How long ready work is held back, and which of several commands goes first.

use std::str::FromStr;

use fastrand::Rng;

/// Under [`Policy::Late`], one in so many polls that find their work unfinished starts it.
const POLLS_TO_START: u32 = 16;
/// Under [`Policy::Random`], one in so many submissions and polls starts work.
const ODDS: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Work starts as soon as it is ready, in the order that it was submitted.
    Eager,
    /// Work starts when something waits for it, newest first. Counts the polls in vain.
    Late(u32),
    /// Some work starts early and some late, in any order.
    Random(Rng),
}

impl FromStr for Policy {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match (text, text.strip_prefix("random:").map(str::parse)) {
            ("eager", _) => Ok(Self::Eager),
            ("late", _) => Ok(Self::Late(0)),
            (_, Some(Ok(seed))) => Ok(Self::Random(Rng::with_seed(seed))),
            _ => Err(()),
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
    pub(super) fn starts_unasked(&mut self) -> bool {
        match self {
            Self::Random(random) => random.u32(..ODDS) == 0,
            _ => false,
        }
    }

    /// Whether a poll in vain starts the work that it asks about.
    pub(super) fn heeds_poll(&mut self) -> bool {
        match self {
            Self::Late(polls) => {
                *polls = (*polls + 1) % POLLS_TO_START;
                *polls == 0
            }
            _ => self.starts_unasked(),
        }
    }
}
