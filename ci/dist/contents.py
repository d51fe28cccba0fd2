"""Builds zepi, and gathers the files that an installation has."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]

COMMAND = "zepi"
LIBRARIES = [
    "libpi_level_zero.so",
    "libur_adapter_zepi.so",
    "libze_zepi.so",
    "libzepi_audit.so",
]
COMPLETIONS = {
    "bash": "share/bash-completion/completions/zepi",
    "fish": "share/fish/vendor_completions.d/zepi.fish",
    "zsh": "share/zsh/site-functions/_zepi",
}

# The system libraries that zepi may link. A manylinux wheel can rely on each of them.
SYSTEM_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
}
# The N of glibc 2.N that Rust's standard library requires.
OLDEST_GLIBC = 17
# The symbol versions that are not named after their release of glibc.
GLIBC_ALIASES = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


class File(NamedTuple):
    data: bytes
    mode: int = 0o644


class Contents(NamedTuple):
    version: str
    # A wheel's platform tag.
    platform: str
    # Keyed by the path under the installation prefix.
    files: dict[str, File]


def workspace_field(name: str) -> str:
    manifest = (ROOT / "Cargo.toml").read_text(encoding="utf-8")
    found = re.search(rf'^{name} = "([0-9.]+)"$', manifest, re.MULTILINE)
    if not found:
        raise SystemExit(f"error: Cargo.toml has no {name} of numbers and dots alone")
    return found[1]


def output(*command: str | Path) -> bytes:
    """What a successful command prints."""
    ended = subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, "LC_ALL": "C"},
        stdout=subprocess.PIPE,
        check=False,
    )
    if ended.returncode != 0:
        name = f"{Path(command[0]).name} {command[1]}"
        raise SystemExit(f"error: `{name}` failed with status {ended.returncode}")
    return ended.stdout


def find_cargo() -> str:
    """Gives cargo, after a check that the machine has all that the build takes."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SystemExit("error: zepi is for Linux on x86-64 only")
    cargo, needed = os.environ.get("CARGO", "cargo"), workspace_field("rust-version")
    try:
        asked = subprocess.run(
            [cargo, "--version"], cwd=ROOT, capture_output=True, check=True
        )
        found = asked.stdout.decode().strip()
    except (OSError, subprocess.CalledProcessError):
        found = f"no working `{cargo}` on PATH"
    version = re.match(r"cargo (\d+)\.(\d+)", found)
    if not version or [*map(int, version.groups())] < [
        *map(int, needed.split(".")[:2])
    ]:
        raise SystemExit(
            f"error: building zepi takes Rust {needed} or later, and there is {found}.\n"
            "Install Rust with rustup, or install a wheel of zepi, which needs none."
        )
    for tool in ("cc", "strip", "readelf"):
        if not shutil.which(tool):
            raise SystemExit(
                f"error: building zepi takes `{tool}`: install a C compiler and binutils"
            )
    return cargo


def compile_product() -> dict[str, Path]:
    """Builds the command and the libraries, and gives each by its name."""
    build = ["build", "--release", "--locked"]
    log = output(find_cargo(), *build, "--message-format=json-render-diagnostics")
    messages = [json.loads(line) for line in log.splitlines() if line.startswith(b"{")]
    paths = [Path(it) for message in messages for it in message.get("filenames", [])]
    return {path.name: path for path in paths}


def stripped(binary: Path) -> File:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, binary.name)
        output("strip", "--strip-unneeded", "-o", copy, binary)
        return File(copy.read_bytes(), 0o755)


def needs(binaries: list[Path]) -> str:
    """What readelf says of the libraries and symbol versions that the binaries need."""
    return output("readelf", "--wide", "--dynamic", "--version-info", *binaries).decode(
        errors="replace"
    )


def platform_tag(needs: str) -> str:
    """manylinux for the newest glibc needed, or plain Linux if more than glibc is."""
    libraries = set(re.findall(r"\(NEEDED\).*\[(.*)\]", needs))
    names = re.findall(r"Name: (GLIBC_\w[\w.]*) +Flags", needs)
    releases = [re.match(r"GLIBC_2\.(\d+)", GLIBC_ALIASES.get(it, it)) for it in names]
    if not releases or not all(releases) or not libraries <= SYSTEM_LIBRARIES:
        return "linux_x86_64"
    newest = max(OLDEST_GLIBC, *(int(release[1]) for release in releases if release))
    return f"manylinux_2_{newest}_x86_64"


def gather(built: dict[str, Path]) -> Contents:
    places = {f"bin/{COMMAND}": built[COMMAND]}
    places.update({f"lib/zepi/{name}": built[name] for name in LIBRARIES})
    files = {place: stripped(binary) for place, binary in places.items()}
    for shell, place in COMPLETIONS.items():
        files[place] = File(output(built[COMMAND], "completions", shell))
    pages = sorted(path for path in (ROOT / "docs").rglob("*") if path.is_file())
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *pages]:
        files[f"share/doc/zepi/{page.relative_to(ROOT)}"] = File(page.read_bytes())
    tag = platform_tag(needs([*places.values()]))
    return Contents(workspace_field("version"), tag, files)


def build() -> Contents:
    return gather(compile_product())
