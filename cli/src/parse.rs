//! A clap value parser that ignores letter case and surrounding spaces. If a wrong value came from
//! an environment variable, the error names the variable.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, Command, Error};

use crate::variables::words;

/// Gives the inner parser the value in lower case and without stray spaces.
#[derive(Clone)]
pub struct Normalized<P>(pub P);

impl<P: TypedValueParser> TypedValueParser for Normalized<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<P::Value, Error> {
        let value = words(&value.to_string_lossy());
        self.0.parse_ref(command, arg, value.as_ref())
    }

    fn parse_ref_(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
        source: ValueSource,
    ) -> Result<P::Value, Error> {
        self.parse_ref(command, arg, value).map_err(|mut error| {
            if let (ValueSource::EnvVariable, Some(name)) = (source, arg.and_then(Arg::get_env)) {
                let name = ContextValue::String(name.display().to_string());
                error.insert(ContextKind::InvalidArg, name);
            }
            error
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}
