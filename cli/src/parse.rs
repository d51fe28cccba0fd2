//! A clap value parser that ignores letter case and surrounding spaces. If a wrong value came from
//! an environment variable, the error names the variable.

use std::env;
use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, Command, Error};

/// Stops an option from reading its environment variable if that is blank, and so counts as unset.
pub fn ignore_blank_variable(option: Arg) -> Arg {
    let name = option.get_env().and_then(OsStr::to_str);
    match name.is_some_and(|it| env::var_os(it).is_some() && zepi_settings::text(it).is_none()) {
        true => option.env(None),
        false => option,
    }
}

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
        let value = zepi_settings::normalize(&value.to_string_lossy());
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
