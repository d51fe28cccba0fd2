//! Keeps compiled code on disk, in a file that is named by a hash of the compiler's inputs.
//!
//! A file holds a checksum of its name and the code, and then the code. An entry that is missing,
//! damaged or cannot be written is never an error: the code is compiled again.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use sha2::digest::Output;
use sha2::{Digest, Sha256};

/// This is hashed into every file name, so that a later format never reads these files.
const FORMAT: &str = "zepi cuda cache 1";
const SUFFIX: &str = "code";

pub struct Cache {
    folder: PathBuf,
    /// When the entries take more bytes than this, the least recently used are deleted.
    limit: u64,
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Output<Sha256> {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()
}

impl Cache {
    /// Returns the cache in zepi's cache folder, the one that `zepi setup` also uses, or `None` if
    /// the environment names no such folder.
    pub fn of_user() -> Option<Self> {
        let under = |name, folder| {
            Some(
                path::absolute(zepi_settings::path(name)?)
                    .ok()?
                    .join(folder),
            )
        };
        let root = under("ZEPI_CACHE", "")
            .or_else(|| under("XDG_CACHE_HOME", "zepi"))
            .or_else(|| under("HOME", ".cache/zepi"))?;
        Some(Self::new(root.join("cuda-modules")))
    }

    fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            limit: 1 << 30,
        }
    }

    /// Returns the code that is stored for `inputs`. If there is none, calls `make` and stores
    /// that.
    pub(super) fn get<E>(
        &self,
        inputs: &[&str],
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let key = digest([FORMAT].iter().chain(inputs).map(|it| it.as_bytes()));
        let path = self.folder.join(format!("{key:x}.{SUFFIX}"));
        if let Some(code) = read(&path, &key) {
            return Ok(code);
        }
        let code = make()?;
        _ = self.write(&path, &key, &code).and_then(|()| self.prune());
        Ok(code)
    }

    /// Writes a temporary file and renames it, so that no process reads half an entry.
    fn write(&self, path: &Path, key: &[u8], code: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::with_suffix_in(format!(".{SUFFIX}"), &self.folder)?;
        file.write_all(&digest([key, code]))?;
        file.write_all(code)?;
        file.persist(path)?;
        Ok(())
    }

    fn prune(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let path = entry.ok()?.path();
            let metadata = (path.extension()? == SUFFIX).then(|| path.metadata().ok())??;
            Some((metadata.modified().ok()?, metadata.len(), path))
        });
        let mut entries = Vec::from_iter(entries);
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > self.limit {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn read(path: &Path, key: &[u8]) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    let (mut sum, mut code) = ([0; 32], Vec::new());
    file.read_exact(&mut sum).ok()?;
    file.read_to_end(&mut code).ok()?;
    _ = file.set_modified(SystemTime::now());
    (digest([key, &code]) == sum.into()).then_some(code)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Looks the inputs up, and returns whether that was a cache miss.
    fn misses(cache: &Cache, inputs: &[&str]) -> bool {
        let (code, mut was_made) = (inputs.join("+").into_bytes(), false);
        let got = cache.get(inputs, || {
            was_made = true;
            Ok::<_, ()>(code.clone())
        });
        assert_eq!(got, Ok(code));
        was_made
    }

    fn entries(cache: &Cache) -> Vec<PathBuf> {
        Vec::from_iter((fs::read_dir(&cache.folder).unwrap()).map(|it| it.unwrap().path()))
    }

    #[test]
    fn only_the_same_inputs_share_an_entry() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path().join("new/folder"));
        assert!(misses(&cache, &["ab", "c"]) && misses(&cache, &["a", "bc"]));
        assert!(!misses(&cache, &["ab", "c"]) && !misses(&cache, &["a", "bc"]));
        assert_eq!(cache.get(&["bad"], || Err("log")), Err("log"));
        assert_eq!(entries(&cache).len(), 2);
    }

    #[test]
    fn a_damaged_entry_is_made_again() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path().into());
        misses(&cache, &["another"]);
        let other = entries(&cache).remove(0);
        let foreign = fs::read(&other).unwrap();
        fs::remove_file(other).unwrap();
        misses(&cache, &["source"]);
        let path = entries(&cache).remove(0);
        let whole = fs::read(&path).unwrap();
        let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
        let flipped = (0..whole.len()).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            bytes
        });
        for damaged in cut.chain(flipped).chain([foreign]) {
            fs::write(&path, damaged).unwrap();
            assert!(misses(&cache, &["source"]) && !misses(&cache, &["source"]));
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_costs_time() {
        let cache = Cache::new("/dev/null/cache".into());
        assert!(misses(&cache, &["source"]) && misses(&cache, &["source"]));
    }

    #[test]
    fn the_least_recently_used_entry_is_evicted() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache {
            folder: root.path().into(),
            limit: 2 * 33,
        };
        fs::write(root.path().join("not ours"), [0; 100]).unwrap();
        assert!(misses(&cache, &["a"]) && misses(&cache, &["b"]));
        for path in entries(&cache) {
            let past = SystemTime::now() - Duration::from_secs(60);
            File::open(path).unwrap().set_modified(past).unwrap();
        }
        assert!(!misses(&cache, &["a"]) && misses(&cache, &["c"]));
        assert!(!misses(&cache, &["a"]) && misses(&cache, &["b"]));
        assert!(root.path().join("not ours").exists());
    }
}
