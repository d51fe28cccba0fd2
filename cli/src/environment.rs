//! Changes to the environment, kept apart from this process's own.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// The variables to set and, with no value, those to unset.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<&'static str, Option<OsString>>);

/// A variable that holds paths, and has no way to quote its separator.
#[derive(Clone, Copy)]
pub struct PathList {
    pub name: &'static str,
    pub separator: u8,
}

pub const AUDITORS: PathList = PathList {
    name: "LD_AUDIT",
    separator: b':',
};
pub const DRIVERS: PathList = PathList {
    name: "ZE_ENABLE_ALT_DRIVERS",
    separator: b',',
};
pub const OPENCL_RUNTIMES: PathList = PathList {
    name: "OCL_ICD_FILENAMES",
    separator: b':',
};

/// What the user set a variable to. An empty variable counts as unset.
pub fn inherited(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

impl PathList {
    /// Refuses a path that the list would split.
    pub fn check(self, path: &Path) -> Result<()> {
        ensure!(
            !path.as_os_str().as_bytes().contains(&self.separator),
            "{} cannot carry the `{}` in {}; move it to a folder without one",
            self.name,
            char::from(self.separator),
            path.display()
        );
        Ok(())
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

    pub fn unset(&mut self, name: &'static str) {
        self.0.insert(name, None);
    }

    pub fn set_list(&mut self, list: PathList, entries: &[OsString]) {
        let entries: Vec<_> = entries.iter().map(|entry| entry.as_bytes()).collect();
        let value = (!entries.is_empty()).then(|| entries.join(&list.separator));
        self.0.insert(list.name, value.map(OsString::from_vec));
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
