//! The files in `/dev/dri` through which a system driver reaches an Intel GPU.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::findings::{Findings, Status, Step};
use crate::problem::Problem;

const INTEL: &str = "0x8086";
const DISPLAY_CLASS: &str = "0x03";

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn attribute(device: &Path, name: &str) -> Option<String> {
    Some(fs::read_to_string(device.join(name)).ok()?.trim().into())
}

/// Looks at the machine whose files are under `root`. Returns whether it may have an Intel GPU.
pub fn check(root: &Path, weight: Status, findings: &mut Findings) -> bool {
    let mut has_intel_node = false;
    for node in entries(root.join("dev/dri")) {
        let name = node.file_name().unwrap_or_default().to_string_lossy();
        if !name.starts_with("renderD") {
            continue;
        }
        let (device, path) = (
            root.join(format!("sys/class/drm/{name}/device")),
            node.display(),
        );
        if let Some(vendor) = attribute(&device, "vendor").filter(|vendor| vendor != INTEL) {
            findings.skip(
                Step::RenderNode,
                format!("{path} is of vendor {vendor}, not Intel"),
            );
            continue;
        }
        has_intel_node = true;
        // A container can forbid what the permissions allow, so only opening it tells.
        match OpenOptions::new().read(true).write(true).open(&node) {
            Ok(_) => findings.ok(
                Step::RenderNode,
                format!("{path} opens for reading and writing"),
            ),
            Err(error) => findings.note(Step::RenderNode, weight, closed(root, &node, &error)),
        }
    }
    if has_intel_node {
        return true;
    }

    let is_intel_gpu = |device: &PathBuf| {
        attribute(device, "vendor").is_some_and(|vendor| vendor == INTEL)
            && attribute(device, "class").is_some_and(|class| class.starts_with(DISPLAY_CLASS))
    };
    let gpu = (entries(root.join("sys/bus/pci/devices")).into_iter()).find(is_intel_gpu);
    match &gpu {
        Some(gpu) => findings.note(Step::RenderNode, weight, nodeless(gpu)),
        None if root.join("dev/dxg").exists() => {
            findings.skip(
                Step::RenderNode,
                "none; WSL reaches its GPUs through /dev/dxg",
            );
            return true;
        }
        None => findings.skip(Step::RenderNode, "the machine has no Intel GPU"),
    }
    gpu.is_some()
}

fn closed(root: &Path, node: &Path, error: &io::Error) -> Problem {
    let cause = format!("{} does not open: {error}", node.display());
    let (Some(libc::EACCES), Ok(file)) = (error.raw_os_error(), node.metadata()) else {
        let remedy =
            "have the container or the job scheduler grant the device, as with `--device /dev/dri`";
        return Problem::new(cause, remedy);
    };
    let group = group_name(root, file.gid()).unwrap_or(file.gid().to_string());
    let remedy = match file.mode() & 0o060 == 0o060 && file.gid() != 0 {
        true => format!("join its group with `sudo usermod -aG {group} $USER`, and log in again"),
        false => "have an administrator give it to a group of yours, such as render, with mode 660"
            .into(),
    };
    let mode = file.mode() & 0o777;
    Problem::new(
        format!("{cause}; it has mode {mode:03o} and group {group}"),
        remedy,
    )
}

fn group_name(root: &Path, id: u32) -> Option<String> {
    let groups = fs::read_to_string(root.join("etc/group")).ok()?;
    let mut entries = groups
        .lines()
        .map(|line| line.split(':').collect::<Vec<_>>());
    let entry = entries.find(|fields| fields.get(2) == Some(&&*id.to_string()))?;
    Some(entry[0].into())
}

fn nodeless(gpu: &Path) -> Problem {
    let address = gpu.file_name().unwrap_or_default().display();
    match gpu.join("driver").exists() {
        true => Problem::new(
            format!("the Intel GPU at {address} has no render node in /dev/dri"),
            "if this is a container, start it with `--device /dev/dri`",
        ),
        false => Problem::new(
            format!("the Intel GPU at {address} has no kernel driver"),
            "load i915 or xe, from a Linux that is new enough for this GPU",
        ),
    }
}
