//! The temporary file to which every process of a checked program appends its findings, so that
//! `zepi run` can count them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempPath;
use zepi_findings::{PREFIX, REPORT};

use crate::environment::inherited;

pub struct Report(TempPath);

impl Report {
    pub fn create() -> Result<Self> {
        let file = tempfile::Builder::new().prefix("zepi-check-").tempfile();
        let file = file.context("cannot create the file for findings")?;
        Ok(Self(file.into_temp_path()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Counts the findings and removes the file. If this process is itself being checked, they are
    /// also appended to the outer report.
    pub fn close(self) -> Result<usize> {
        let findings = fs::read(&self.0).context("the file of findings is gone")?;
        if let Some(outer) = inherited(REPORT) {
            let file = OpenOptions::new().append(true).open(&outer);
            (file.and_then(|mut file| file.write_all(&findings)))
                .with_context(|| format!("cannot append to {REPORT}={}", outer.display()))?;
        }
        let lines = findings.split(|&byte| byte == b'\n');
        Ok(lines
            .filter(|line| line.starts_with(PREFIX.as_bytes()))
            .count())
    }
}
