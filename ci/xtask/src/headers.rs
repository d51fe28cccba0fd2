//! Finds or fetches Level Zero's headers, which no conda package holds.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{announce, install, output, works};
use crate::{cache, store};

/// The API version in the headers of Level Zero 1.32.
const OLDEST_API: (u32, u32) = (1, 17);

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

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
        unpack_from_debian(&entry).and_then(|()| check(&folder))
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

/// The Debian archive among the system's sources. apt lists them even before its first update.
fn debian_mirror() -> Result<String> {
    ensure!(
        works(Command::new("apt-get").arg("--version")),
        "this system has no apt to fetch Debian's with"
    );
    let listing = [
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI)",
    ];
    let sources = output(Command::new("apt-get").args(listing))?;
    (String::from_utf8_lossy(&sources).lines())
        .find(|uri| uri.ends_with("/debian/") || uri.ends_with("/debian.list/"))
        .map(String::from)
        .context("apt's sources name no Debian mirror")
}

/// Unpacks sid's `libze-dev` with an apt state of its own, which leaves the system's untouched.
fn unpack_from_debian(entry: &Path) -> Result<()> {
    let mirror = debian_mirror()?;
    announce("Unpacking the Level Zero headers from Debian sid (once)");
    let state = entry.join("apt");
    for folder in ["lists/partial", "cache/archives/partial", "no-parts"] {
        fs::create_dir_all(state.join(folder))?;
    }
    let source = format!("deb [arch=amd64 signed-by={KEYRING}] {mirror} sid main\n");
    let no_hooks = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
                    #clear APT::Update::Post-Invoke-Success;\n";
    for (name, text) in [
        ("sid.list", &*source),
        ("apt.conf", no_hooks),
        ("status", ""),
    ] {
        fs::write(state.join(name), text)?;
    }
    let places = [
        ("Dir::Etc::SourceList", "sid.list"),
        ("Dir::Etc::SourceParts", "no-parts"),
        ("Dir::State", ""),
        ("Dir::State::Lists", "lists"),
        ("Dir::State::status", "status"),
        ("Dir::Cache", "cache"),
    ];
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        apt.current_dir(&state).args(["-q", "-c", "apt.conf"]);
        for (option, name) in places {
            let mut setting = OsString::from(format!("{option}="));
            setting.push(state.join(name));
            apt.arg("-o").arg(setting);
        }
        apt.args(["-o", "Acquire::Languages=none", "-o", "Acquire::Retries=3"]);
        apt.args([
            "-o",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
        ]);
        install(apt.args(arguments))
    };
    apt(&["update"])?;
    apt(&["download", "libze-dev"])?;
    let package = (fs::read_dir(&state)?.flatten().map(|file| file.path()))
        .find(|path| path.extension().is_some_and(|extension| extension == "deb"))
        .context("apt left no package")?;
    install(Command::new("dpkg-deb").arg("-x").arg(package).arg(entry))?;
    Ok(fs::remove_dir_all(state)?)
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
