//! The error type of every entry point, and the macros that make one.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use level_zero_sys::*;
use zepi_findings::{Backtrace, Rule};

use super::history::Appended;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A Level Zero result other than success.
#[derive(Debug)]
pub struct Error {
    pub code: ze_result_t,
    pub diagnostic: Option<Box<Diagnostic>>,
}

/// The explanation of an error.
#[derive(Debug)]
pub struct Diagnostic {
    pub text: String,
    /// The rule that the caller broke. `None` for an error that a correct program can get, such as
    /// running out of memory.
    pub rule: Option<Rule>,
    /// The objects that `text` names.
    pub objects: NamedObjects,
    /// Where the rule was broken.
    pub stack: Option<Backtrace>,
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
            code,
            diagnostic: None,
        }
    }

    #[cold]
    pub fn described(code: ze_result_t, rule: Option<Rule>, text: fmt::Arguments) -> Self {
        NAMED.take();
        let text = text.to_string();
        let diagnostic = Some(Box::new(Diagnostic {
            text,
            rule,
            objects: NAMED.take(),
            stack: rule.map(|_| Backtrace::here()),
            commands: Vec::new(),
            writer: None,
        }));
        Self { code, diagnostic }
    }

    /// Returns the error after `edit` has added to its diagnostic.
    pub fn with(mut self, edit: impl FnOnce(&mut Diagnostic)) -> Self {
        self.diagnostic.as_deref_mut().map(edit);
        self
    }
}

/// The result of a call that breaks the rule, unless the specification names another.
pub fn default_result(rule: Rule) -> ze_result_t {
    match rule {
        Rule::InUse | Rule::LiveChildren | Rule::Threads => ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        Rule::NullPointer => ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        Rule::Overrun => ZE_RESULT_ERROR_INVALID_SIZE,
        _ => ZE_RESULT_ERROR_INVALID_ARGUMENT,
    }
}

/// The first handles that a message names, padded with zeros.
type NamedObjects = [u64; 3];

thread_local! {
    static NAMED: Cell<NamedObjects> = const { Cell::new([0; 3]) };
}

/// Notes that the message being formatted names an object, so that the finding shows where the
/// object was created. The `Display` implementations of objects call this.
pub fn note_named(handle: u64) {
    let mut named = NAMED.get();
    if let Some(slot) = named.iter_mut().find(|it| [0, handle].contains(it)) {
        *slot = handle;
    }
    NAMED.set(named);
}

/// Makes the error for a broken rule, which the entry point then reports as a finding. The result
/// code may be left out if it is the rule's default.
macro_rules! violation {
    ($rule:ident, $($code:ident,)? $text:literal $($rest:tt)*) => {{
        let rule = ::zepi_findings::Rule::$rule;
        let code = [$(::level_zero_sys::$code,)? $crate::diagnostic::error::default_result(rule)][0];
        $crate::diagnostic::error::Error::described(code, Some(rule), format_args!($text $($rest)*))
    }};
}

/// Makes an error that a correct program can get. It is not printed, and only
/// `zeDriverGetLastErrorDescription` returns its text.
macro_rules! failure {
    ($code:ident, $($text:tt)+) => {{
        let code = ::level_zero_sys::$code;
        $crate::diagnostic::error::Error::described(code, None, format_args!($($text)+))
    }};
}

/// Returns a [`violation`] from the calling function unless the condition is true.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::diagnostic::error::violation!($($error)+));
        }
    };
}

/// Returns a [`failure`] from the calling function.
macro_rules! fail {
    ($($error:tt)+) => {
        return Err($crate::diagnostic::error::failure!($($error)+))
    };
}

pub(crate) use {fail, failure, require, violation};
