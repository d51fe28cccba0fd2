//! Passes a file descriptor from one process to another.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::{io, process};

use crate::error::{Error, Result};

/// Takes over the descriptor that a system call has returned.
///
/// # Safety
/// `result` is negative, or a descriptor that nothing else owns.
unsafe fn new_file(result: libc::c_long) -> io::Result<File> {
    match result {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the caller's promise.
        number => Ok(unsafe { File::from_raw_fd(number as RawFd) }),
    }
}

fn copy_of(number: RawFd) -> io::Result<File> {
    // SAFETY: the call accepts any number, and returns a new descriptor.
    unsafe { new_file(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0).into()) }
}

fn cannot_copy(number: RawFd, cause: io::Error) -> Error {
    Error::of_system(format!("cannot copy the file descriptor {number}: {cause}"))
}

pub fn duplicate(number: RawFd) -> Result<File> {
    copy_of(number).map_err(|cause| cannot_copy(number, cause))
}

/// An open file of the exporting process.
pub struct Descriptor {
    process: u64,
    number: u64,
    /// Distinguishes the file from a later one that has the same descriptor number.
    inode: u64,
}

pub type DescriptorBytes = [u8; size_of::<[u64; 3]>()];

impl Descriptor {
    /// Copies the descriptor `number`. The result is valid while the returned file is open.
    pub fn export(number: RawFd) -> Result<(Self, File)> {
        let file = duplicate(number)?;
        let metadata = file.metadata().map_err(|it| cannot_copy(number, it))?;
        let this = Self {
            process: process::id().into(),
            number: file.as_raw_fd() as u64,
            inode: metadata.ino(),
        };
        Ok((this, file))
    }

    pub fn to_bytes(&self) -> DescriptorBytes {
        let words = [self.process, self.number, self.inode].map(u64::to_le_bytes);
        words.as_flattened().try_into().expect("the sizes agree")
    }

    pub fn from_bytes(bytes: &DescriptorBytes) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Self {
            process: word(0),
            number: word(1),
            inode: word(2),
        }
    }

    /// Opens the file in this process. A file of another process needs the permission to trace that
    /// process.
    pub(crate) fn try_fetch(&self) -> io::Result<File> {
        let file = if self.process == u64::from(process::id()) {
            copy_of(self.number as RawFd)?
        } else {
            // SAFETY: both calls take only numbers, and return a new descriptor.
            unsafe {
                let owner = new_file(libc::syscall(libc::SYS_pidfd_open, self.process, 0))?;
                let owner = owner.as_raw_fd();
                new_file(libc::syscall(libc::SYS_pidfd_getfd, owner, self.number, 0))?
            }
        };
        match file.metadata()?.ino() == self.inode {
            true => Ok(file),
            false => Err(io::Error::from_raw_os_error(libc::EBADF)),
        }
    }

    pub fn fetch(&self) -> Result<File> {
        self.try_fetch().map_err(|cause| self.cannot_fetch(cause))
    }

    pub(crate) fn cannot_fetch(&self, cause: io::Error) -> Error {
        let advice = match is_forbidden(&cause) {
            true => {
                "that takes Linux 5.6 and the permission to trace it, as by prctl(PR_SET_PTRACER)"
            }
            false => "the handle may have been put back, its memory freed, or the process ended",
        };
        Error::of_system(format!(
            "cannot get the IPC handle's file descriptor from process {}: {cause}; {advice}",
            self.process
        ))
    }
}

pub(crate) fn is_forbidden(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EPERM | libc::ENOSYS))
}
