//! The possible results of one test on one backend.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Skipped,
    /// It failed, and the suite says that it should or may.
    ExpectedFailure,
    Failed,
    /// The process died, or ended without a verdict.
    Crashed,
    TimedOut,
    /// It loaded the plugin of another backend, so its verdict says nothing.
    WrongBackend,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TestResult {
    pub outcome: Outcome,
    /// Whether the backend's plugin was seen to load. Some tests never touch a device.
    pub proven: bool,
}

impl Outcome {
    pub const ALL: [Self; 7] = [
        Self::Passed,
        Self::Skipped,
        Self::ExpectedFailure,
        Self::Failed,
        Self::Crashed,
        Self::TimedOut,
        Self::WrongBackend,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "pass",
            Self::Skipped => "skip",
            Self::ExpectedFailure => "xfail",
            Self::Failed => "fail",
            Self::Crashed => "crash",
            Self::TimedOut => "timeout",
            Self::WrongBackend => "wrong_backend",
        }
    }

    pub fn is_bad(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped | Self::ExpectedFailure)
    }
}
