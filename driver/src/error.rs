//! Why a call did not succeed.

use std::num::NonZeroU64;
use std::sync::Arc;

use level_zero_sys::*;
use zepi_findings::Site;

use crate::check::origin::Appended;
use crate::check::{self, Rule, Subjects};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A Level Zero result other than success, and what to say about it.
#[derive(Debug)]
pub struct Error {
    /// Never zero, which lets a `Result<()>` travel in registers. A whole word, or the compiler
    /// would move the values that share a `Result` with it in halves.
    code: NonZeroU64,
    pub detail: Option<Box<Detail>>,
}

#[derive(Debug)]
pub struct Detail {
    pub text: String,
    /// The rule that the caller broke. Meeting a limit, or asking for what is not there, breaks none.
    pub rule: Option<Rule>,
    pub subjects: Subjects,
    /// Where the rule was broken.
    pub site: Option<Site>,
    /// The unfinished commands that are concerned.
    pub commands: Vec<Arc<Appended>>,
    /// The finished command that wrote the data in question.
    pub writer: Option<Arc<Appended>>,
}

impl Error {
    pub const NOT_READY: Self = Self::plain(ZE_RESULT_NOT_READY);
    pub const DEVICE_LOST: Self = Self::plain(ZE_RESULT_ERROR_DEVICE_LOST);

    pub const fn plain(code: ze_result_t) -> Self {
        Self {
            code: NonZeroU64::new(code.0 as u64).expect("success is no error"),
            detail: None,
        }
    }

    /// `text` is a closure so that a check which passes spends nothing on its message.
    #[cold]
    #[inline(never)]
    pub fn described(code: ze_result_t, rule: Option<Rule>, text: impl FnOnce() -> String) -> Self {
        let (text, subjects) = check::with_subjects(text);
        Self {
            detail: Some(Box::new(Detail {
                text,
                rule,
                subjects,
                site: rule.map(|_| Site::here()),
                commands: Vec::new(),
                writer: None,
            })),
            ..Self::plain(code)
        }
    }

    pub fn code(&self) -> ze_result_t {
        ze_result_t(self.code.get() as u32)
    }
}

/// An error for a broken rule. It is printed, and kept as a finding.
macro_rules! misuse {
    ($rule:ident, $code:ident, $($text:tt)+) => {
        $crate::error::Error::described(
            ::level_zero_sys::$code,
            Some($crate::check::Rule::$rule),
            move || format!($($text)+),
        )
    };
}

/// An error that a correct program may meet. Only `zeDriverGetLastErrorDescription` tells of it.
macro_rules! failure {
    ($code:ident, $($text:tt)+) => {
        $crate::error::Error::described(::level_zero_sys::$code, None, move || format!($($text)+))
    };
}

/// Returns a [`misuse`] unless the rule holds.
macro_rules! require {
    ($holds:expr, $($error:tt)+) => {
        if !$holds {
            return Err($crate::error::misuse!($($error)+));
        }
    };
}

pub(crate) use {failure, misuse, require};

/// Prints one line on stderr. A closed stderr is no reason to fail.
pub fn say(text: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("zepi driver: {text}\n").as_bytes());
}
