//! A file that several `zepi` commands write together, as when an MPI launcher starts one for each
//! rank. The first to start replaces what it held, and the others add to it.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use crate::system::{self, Lock};

/// The offset of the byte that a writer locks exclusively.
const WRITING: i64 = 0;
/// The offset of the byte on which each [`SharedFile`] holds a shared lock.
const IN_USE: i64 = 1;

pub(crate) fn open(path: &Path, create: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    let file = options.read(true).write(true).create(create).open(path)?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// The exclusive lock that a process holds while it writes the file.
pub struct FileLock<'a>(pub &'a File);

impl<'a> FileLock<'a> {
    pub(crate) fn take(file: &'a File) -> io::Result<Self> {
        system::lock(file, WRITING, Lock::Sole).map_err(|error| {
            io::Error::other(format!("its file system does not lock files: {error}"))
        })?;
        Ok(Self(file))
    }
}

impl Drop for FileLock<'_> {
    /// Closing the file would not release the lock, since a child that was forked meanwhile has the
    /// file open too.
    fn drop(&mut self) {
        _ = system::lock(self.0, WRITING, Lock::None);
    }
}

pub struct SharedFile(File);

impl SharedFile {
    /// `prepare` is told whether no other command has the file in use.
    pub fn begin(
        path: &Path,
        prepare: impl FnOnce(&FileLock, bool) -> io::Result<()>,
    ) -> io::Result<Self> {
        let file = open(path, true)?;
        let lock = FileLock::take(&file)?;
        prepare(&lock, !system::is_locked(&file, IN_USE)?)?;
        system::lock(&file, IN_USE, Lock::Shared)?;
        drop(lock);
        Ok(Self(file))
    }

    /// Runs `finish`, and returns the file if no other command still has it in use.
    pub fn end(self, finish: impl FnOnce(&FileLock) -> io::Result<()>) -> io::Result<Option<File>> {
        let lock = FileLock::take(&self.0)?;
        system::lock(&self.0, IN_USE, Lock::None)?;
        finish(&lock)?;
        let is_last = !system::is_locked(&self.0, IN_USE)?;
        drop(lock);
        Ok(is_last.then_some(self.0))
    }
}
