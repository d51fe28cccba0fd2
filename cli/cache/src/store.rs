//! Creates the entries of the cache. An interrupted or concurrent run never leaves an incomplete
//! entry that looks complete.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::announce;

pub fn root() -> Result<PathBuf> {
    crate::root().context("there is no folder for the cache: set ZEPI_CACHE or HOME")
}

/// Calls `fill` to create the folder `entry`, unless it was already completed from the same
/// `recipe`.
///
/// A conda environment cannot be moved, so it is created in place and then marked as complete.
pub fn ensure(entry: &Path, recipe: &str, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = crate::ready_mark(entry);
    let is_ready = || fs::read_to_string(&mark).is_ok_and(|made_from| made_from == recipe);
    if is_ready() {
        return Ok(());
    }
    let _lock = lock(entry).with_context(|| format!("cannot set up {}", entry.display()))?;
    if is_ready() {
        return Ok(());
    }
    if entry.exists() {
        // Remove the mark first, so that a half-removed entry is never taken for complete.
        (fs::write(&mark, "").and_then(|()| fs::remove_file(&mark)))
            .and_then(|()| fs::remove_dir_all(entry))
            .with_context(|| format!("cannot clear {}", entry.display()))?;
    }
    fill()?;
    fs::write(&mark, recipe).with_context(|| format!("cannot write {}", mark.display()))
}

/// Locks the entry against other processes until the returned file is closed.
fn lock(entry: &Path) -> io::Result<File> {
    fs::create_dir_all(entry.parent().unwrap_or(entry))?;
    let mut path = entry.as_os_str().to_owned();
    path.push(".lock");
    let file = File::create(path)?;
    // SAFETY: the descriptor is open.
    let take = |flags| unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | flags) } == 0;
    if !take(libc::LOCK_NB) {
        announce(format!(
            "Waiting for another run to set up {}",
            entry.display()
        ));
        if !take(0) {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn concurrent_runs_fill_an_entry_once() {
        let root = tempfile::tempdir().unwrap();
        let (entry, fills) = (root.path().join("new/entry"), AtomicU32::new(0));
        let fill = || {
            fills.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(100));
            Ok(fs::create_dir_all(&entry)?)
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| ensure(&entry, "recipe", fill).unwrap());
            }
        });
        assert_eq!(fills.load(SeqCst), 1);
    }

    #[test]
    fn an_unfinished_or_outdated_entry_is_made_afresh() {
        let root = tempfile::tempdir().unwrap();
        let entry = root.path().join("entry");
        let make = |name| Ok(fs::create_dir_all(entry.join(name))?);
        let interrupted = || make("half").and(Err(anyhow::anyhow!("interrupted")));
        assert!(ensure(&entry, "old", interrupted).is_err());
        ensure(&entry, "old", || make("old")).unwrap();
        assert!(entry.join("old").exists() && !entry.join("half").exists());
        ensure(&entry, "new", || make("new")).unwrap();
        assert!(entry.join("new").exists() && !entry.join("old").exists());
    }
}
