//! Downloads packages of Debian sid and unpacks them into a folder, without installing them.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{announce, install, output, works};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub enum Dependencies {
    Included,
    LeftOut,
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

/// Unpacks into `entry`, with an apt state of its own that leaves the system's untouched.
pub fn unpack(entry: &Path, packages: &[&str], dependencies: Dependencies) -> Result<()> {
    let mirror = debian_mirror()?;
    announce(format!(
        "Unpacking {} from Debian sid (once)",
        packages.join(", ")
    ));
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
    let (fetch, folder): (&[&str], _) = match dependencies {
        Dependencies::Included => (
            &[
                "--yes",
                "--download-only",
                "--no-install-recommends",
                "install",
            ],
            state.join("cache/archives"),
        ),
        Dependencies::LeftOut => (&["download"], state.clone()),
    };
    apt(&[fetch, packages].concat())?;
    let files = fs::read_dir(folder)?.flatten().map(|file| file.path());
    for package in files.filter(|path| path.extension().is_some_and(|extension| extension == "deb"))
    {
        install(Command::new("dpkg-deb").arg("-x").arg(package).arg(entry))?;
    }
    Ok(fs::remove_dir_all(state)?)
}
