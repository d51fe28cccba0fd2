"""The build backend (PEP 517) through which `pip install` builds zepi from its sources."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from archives import metadata, write_tar, write_wheel
from contents import ROOT, File, build, output, workspace_field


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    version = workspace_field("version")
    info = Path(metadata_directory, f"zepi-{version}.dist-info")
    info.mkdir(exist_ok=True)
    (info / "METADATA").write_bytes(metadata(version).data)
    return info.name


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: str | None = None,
) -> str:
    return write_wheel(build(), Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        raise SystemExit(
            "error: zepi's source distribution holds the files that git tracks, "
            "so making one takes git and a checkout"
        )
    version = workspace_field("version")
    files = {"PKG-INFO": metadata(version)}
    for name in os.fsdecode(output("git", "ls-files", "-z")).split("\0"):
        path = ROOT / name
        if path.is_file():
            mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
            files[name] = File(path.read_bytes(), mode)
    top = f"zepi-{version}"
    return write_tar(Path(sdist_directory, f"{top}.tar.gz"), top, files).name
