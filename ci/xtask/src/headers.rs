//! Finds or fetches Level Zero's headers, which no conda package holds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zepi_cache::{self as cache, store};

use crate::debian;

/// The API version in the headers of Level Zero 1.32.
const OLDEST_API: (u32, u32) = (1, 17);

/// The folder that holds `level_zero/`.
pub fn find() -> Result<PathBuf> {
    if let Some(folder) = cache::path_in("ZEPI_ZE_INCLUDE") {
        check(&folder).context("ZEPI_ZE_INCLUDE is wrong")?;
        return Ok(folder);
    }
    let system = ["/usr/local/include", "/usr/include"].map(PathBuf::from);
    if let Some(folder) = system.into_iter().find(|folder| check(folder).is_ok()) {
        return Ok(folder);
    }
    let entry = store::root()?.join("level-zero-headers");
    let folder = entry.join("usr/include");
    store::ensure(&entry, &format!("API {OLDEST_API:?}"), || {
        debian::unpack(&entry, &["libze-dev"], debian::Dependencies::LeftOut)
            .and_then(|()| check(&folder))
    })
    .context(
        "no headers of Level Zero 1.32 or later can be had; \
         set ZEPI_ZE_INCLUDE to a folder that holds level_zero/ze_api.h",
    )?;
    Ok(folder)
}

fn check(folder: &Path) -> Result<()> {
    let path = folder.join("level_zero/ze_api.h");
    let header = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        api_version(&String::from_utf8_lossy(&header)) >= Some(OLDEST_API),
        "{} is older than Level Zero 1.32",
        path.display()
    );
    Ok(())
}

fn api_version(header: &str) -> Option<(u32, u32)> {
    let (_, rest) = header.split_once("ZE_API_VERSION_CURRENT = ZE_MAKE_VERSION(")?;
    let (major, minor) = rest.split_once(')')?.0.split_once(',')?;
    Some((major.trim().parse().ok()?, minor.trim().parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_headers_that_are_new_enough_pass() {
        let folder = tempfile::tempdir().unwrap();
        assert!(check(folder.path()).is_err());
        fs::create_dir(folder.path().join("level_zero")).unwrap();
        for (version, passes) in [
            ("1, 4", false),
            ("1, 17", true),
            ("2,0", true),
            ("?", false),
        ] {
            let header = format!("  ZE_API_VERSION_CURRENT = ZE_MAKE_VERSION( {version} ),");
            fs::write(folder.path().join("level_zero/ze_api.h"), header).unwrap();
            assert_eq!(check(folder.path()).is_ok(), passes, "{version}");
        }
    }
}
