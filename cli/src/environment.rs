//! The environment variables to set or unset for a program. Collecting them never changes zepi's
//! own environment.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use crate::problem::Problem;

/// The variables to set and, with no value, those to unset.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<&'static str, Option<OsString>>);

/// A variable that holds paths, and has no way to quote its separator.
#[derive(Clone, Copy)]
pub struct PathList {
    pub name: &'static str,
    pub separator: u8,
    /// Other characters that have a meaning to the library that reads the list.
    pub reserved: &'static [u8],
}

pub const ADAPTERS: PathList = PathList {
    name: "UR_ADAPTERS_FORCE_LOAD",
    separator: b',',
    reserved: b":;",
};
pub const AUDITORS: PathList = PathList {
    name: "LD_AUDIT",
    separator: b':',
    reserved: b"",
};
pub const DRIVERS: PathList = PathList {
    name: "ZE_ENABLE_ALT_DRIVERS",
    separator: b',',
    reserved: b"",
};
pub const OPENCL_RUNTIMES: PathList = PathList {
    name: "OCL_ICD_FILENAMES",
    separator: b':',
    reserved: b"",
};

/// Returns what the user set a variable to, as the library that reads it will see it. An empty
/// variable counts as unset. zepi's own libraries also ignore spaces around a value.
pub fn inherited(name: &str) -> Option<OsString> {
    match name.starts_with("ZEPI_") {
        true => zepi_settings::path(name).map(OsString::from),
        false => env::var_os(name).filter(|value| !value.is_empty()),
    }
}

impl PathList {
    /// Refuses a path that the list would split or reject.
    pub fn check(self, path: &Path) -> Result<()> {
        let is_syntax = |byte: &&u8| **byte == self.separator || self.reserved.contains(byte);
        match path.as_os_str().as_bytes().iter().find(is_syntax) {
            Some(&byte) => bail!(Problem::new(
                format!(
                    "{} cannot carry the `{}` in {}",
                    self.name,
                    char::from(byte),
                    path.display()
                ),
                "move it to a folder without one, or set ZEPI_CACHE to such a folder, for a link"
            )),
            None => Ok(()),
        }
    }

    pub fn inherited(self) -> Vec<OsString> {
        let list = inherited(self.name).unwrap_or_default();
        (list.as_bytes().split(|&byte| byte == self.separator))
            .filter(|entry| !entry.is_empty())
            .map(|entry| OsStr::from_bytes(entry).into())
            .collect()
    }

    /// The inherited entries, but for those that an outer `zepi run` added with this file name.
    pub fn inherited_except(self, file_name: &str) -> Vec<OsString> {
        let mut entries = self.inherited();
        entries.retain(|entry| !Path::new(entry).ends_with(file_name));
        entries
    }
}

impl Environment {
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.0.insert(name, Some(value.into()));
    }

    /// The value that a program would see. An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<OsString> {
        let value = self.0.get(name).cloned().unwrap_or_else(|| inherited(name));
        value.filter(|value| !value.is_empty())
    }

    pub fn unset(&mut self, name: &'static str) {
        self.0.insert(name, None);
    }

    pub fn set_list(&mut self, list: PathList, entries: &[OsString]) {
        let entries: Vec<_> = entries.iter().map(|entry| entry.as_bytes()).collect();
        let value = (!entries.is_empty()).then(|| entries.join(&list.separator));
        self.0.insert(list.name, value.map(OsString::from_vec));
    }

    /// The changes as commands for a POSIX shell.
    pub fn script(&self) -> Vec<u8> {
        let lines = self.0.iter().map(|(name, value)| match value {
            Some(value) => [b"export ", name.as_bytes(), b"=", &quoted(value), b";\n"].concat(),
            None => format!("unset {name};\n").into_bytes(),
        });
        lines.flatten().collect()
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// Single quotes keep every byte but the quote itself.
fn quoted(text: &OsStr) -> Vec<u8> {
    let parts: Vec<_> = text.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
}
