"""Writes the tarball and the wheel. Run with a folder, it builds zepi and puts both there."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import stat
import sys
import tarfile
import time
import zipfile
from pathlib import Path

from contents import ROOT, Contents, File, build

SUMMARY = "A Level Zero backend for the DPC++ SYCL runtime"


def metadata(version: str) -> File:
    fields = (
        f"Metadata-Version: 2.2\nName: zepi\nVersion: {version}\nSummary: {SUMMARY}\n"
    )
    return File(fields.encode())


def write_tar(path: Path, top: str, files: dict[str, File]) -> Path:
    # Folders get no entries, which would change the modes of those that a prefix already has.
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, file in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode = len(file.data), file.mode
            entry.mtime = int(time.time())
            archive.addfile(entry, io.BytesIO(file.data))
    return path


def write_tarball(contents: Contents, folder: Path) -> Path:
    top = f"zepi-{contents.version}"
    return write_tar(folder / f"{top}-linux-x86_64.tar.gz", top, contents.files)


def record(files: dict[str, File], own_name: str) -> File:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    for name, file in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.data).digest())
        table.writerow([name, f"sha256={digest.decode().rstrip('=')}", len(file.data)])
    table.writerow([own_name, "", ""])
    return File(text.getvalue().encode())


def write_wheel(contents: Contents, folder: Path) -> Path:
    """An installer puts `scripts` in the prefix's `bin`, and `data` in the prefix itself."""
    stem, tag = f"zepi-{contents.version}", f"py3-none-{contents.platform}"
    files = {}
    for name, file in contents.files.items():
        top, _, rest = name.partition("/")
        place = f"scripts/{rest}" if top == "bin" else f"data/{name}"
        files[f"{stem}.data/{place}"] = file
    for path in sorted((ROOT / "python/zepi").iterdir()):
        if path.is_file():
            files[f"zepi/{path.name}"] = File(path.read_bytes())
    info = f"{stem}.dist-info"
    files[f"{info}/entry_points.txt"] = File(b"[pytest11]\nzepi = zepi.pytest_plugin\n")
    wheel = f"Wheel-Version: 1.0\nGenerator: zepi\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{info}/METADATA"] = metadata(contents.version)
    files[f"{info}/WHEEL"] = File(wheel.encode())
    files[f"{info}/RECORD"] = record(files, f"{info}/RECORD")

    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(entry, file.data, zipfile.ZIP_DEFLATED)
    return path


def write_both(contents: Contents, folder: Path) -> list[Path]:
    """Replaces any earlier packages, so that a pattern such as `zepi-*.whl` names one file."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in [*folder.glob("zepi-*.whl"), *folder.glob("zepi-*.tar.gz")]:
        earlier.unlink()
    return [write_tarball(contents, folder), write_wheel(contents, folder)]


if __name__ == "__main__":
    print(*write_both(build(), Path(sys.argv[1])), sep="\n")
