"""Tests of the packages' form, with small binaries in place of zepi's."""

from __future__ import annotations

import base64
import csv
import email
import hashlib
import os
import subprocess
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import backend
from archives import write_both
from contents import (
    COMMAND,
    LIBRARIES,
    ROOT,
    Contents,
    File,
    gather,
    needs,
    platform_tag,
)

SAMPLE = Contents(
    "1.2.3",
    "manylinux_2_28_x86_64",
    {
        "bin/zepi": File(b"command", 0o755),
        "lib/zepi/libze_zepi.so": File(b"driver", 0o755),
        'share/doc/zepi/a, "b".md': File(b"page"),
    },
)

ECHO = "#include <stdio.h>\nint main(int n, char **words) { return puts(words[n - 1]) < 0; }"


class Packages(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def compile(self, name: str, source: str, *flags: str) -> Path:
        path = self.folder / name
        command = ["cc", "-g", "-o", str(path), *flags, "-xc", "-"]
        subprocess.run(command, input=source.encode(), check=True)
        return path

    def test_the_record_vouches_for_each_file_of_the_wheel(self) -> None:
        with zipfile.ZipFile(write_both(SAMPLE, self.folder)[1]) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
        record = "zepi-1.2.3.dist-info/RECORD"
        *rows, last = csv.reader(files.pop(record).decode().splitlines())
        self.assertEqual(last, [record, "", ""])
        self.assertCountEqual([row[0] for row in rows], files)
        for name, digest, size in rows:
            self.assertRegex(digest, r"^sha256=[\w-]{43}$")
            got = base64.urlsafe_b64decode(digest[7:] + "=")
            self.assertEqual(got, hashlib.sha256(files[name]).digest())
            self.assertEqual(int(size), len(files[name]))

    def test_the_wheel_agrees_with_its_name_and_fills_the_prefix(self) -> None:
        path = write_both(SAMPLE, self.folder)[1]
        self.assertEqual(path.name, "zepi-1.2.3-py3-none-manylinux_2_28_x86_64.whl")
        with zipfile.ZipFile(path) as wheel:
            about, form = (
                email.message_from_bytes(wheel.read(f"zepi-1.2.3.dist-info/{name}"))
                for name in ("METADATA", "WHEEL")
            )
            command = wheel.getinfo("zepi-1.2.3.data/scripts/zepi")
            driver = wheel.read("zepi-1.2.3.data/data/lib/zepi/libze_zepi.so")
            self.assertLessEqual(
                {"zepi/py.typed", "zepi/pytest_plugin.py"}, {*wheel.namelist()}
            )
        self.assertEqual((about["Name"], about["Version"]), ("zepi", "1.2.3"))
        self.assertEqual(form["Tag"], "py3-none-manylinux_2_28_x86_64")
        self.assertEqual(command.external_attr >> 16, 0o100755)
        self.assertEqual(driver, b"driver")

    def test_the_tarball_is_a_prefix_with_stripped_binaries(self) -> None:
        echo = self.compile("echo", ECHO)
        contents = gather(dict.fromkeys([COMMAND, *LIBRARIES], echo))
        with tarfile.open(write_both(contents, self.folder)[0]) as tarball:
            entries = tarball.getmembers()
        tops = {(it.name.split("/")[0], it.uid, it.isfile()) for it in entries}
        self.assertEqual(tops, {(f"zepi-{contents.version}", 0, True)})
        modes = {it.name.split("/", 1)[1]: it.mode for it in entries}
        self.assertEqual(
            [name for name, mode in modes.items() if mode == 0o755],
            [
                "bin/zepi",
                "lib/zepi/libpi_level_zero.so",
                "lib/zepi/libur_adapter_zepi.so",
                "lib/zepi/libze_zepi.so",
                "lib/zepi/libzepi_audit.so",
            ],
        )
        self.assertEqual(modes["share/doc/zepi/docs/install.md"], 0o644)
        self.assertEqual(
            contents.files["share/zsh/site-functions/_zepi"].data, b"zsh\n"
        )
        for section in (b".symtab", b".debug_info"):
            self.assertIn(section, echo.read_bytes())
            self.assertNotIn(section, contents.files["bin/zepi"].data)

    def test_new_packages_replace_earlier_ones(self) -> None:
        write_both(SAMPLE._replace(version="1.0.0"), self.folder)
        written = write_both(SAMPLE, self.folder)
        self.assertCountEqual(self.folder.iterdir(), written)

    def test_the_tag_names_the_newest_glibc_that_any_binary_needs(self) -> None:
        # `puts` is as old as glibc on x86-64, and `getrandom` came with 2.25.
        old = self.compile("libold.so", ECHO, "-shared", "-fPIC")
        source = (
            "#include <sys/random.h>\nint f(void *p) { return getrandom(p, 1, 0); }"
        )
        new = self.compile("libnew.so", source, "-shared", "-fPIC")
        self.assertEqual(platform_tag(needs([old])), "manylinux_2_17_x86_64")
        both = needs([old, new, old])
        self.assertEqual(platform_tag(both), "manylinux_2_25_x86_64")
        for was, becomes, tag in [
            ("GLIBC_2.25", "GLIBC_ABI_DT_RELR", "manylinux_2_36_x86_64"),
            ("GLIBC_2.25", "GLIBC_PRIVATE", "linux_x86_64"),
            ("[libc.so.6]", "[libOpenCL.so.1]", "linux_x86_64"),
        ]:
            self.assertEqual(platform_tag(both.replace(was, becomes)), tag)

    def test_a_missing_or_old_rust_is_named(self) -> None:
        cargo = self.folder / "cargo"
        with mock.patch.dict(os.environ, CARGO=str(cargo)):
            with self.assertRaisesRegex(SystemExit, "takes Rust .* no working"):
                backend.build_wheel(str(self.folder))
            cargo.write_text("#!/bin/sh\necho cargo 1.9.0")
            cargo.chmod(0o755)
            with self.assertRaisesRegex(SystemExit, "takes Rust .* cargo 1.9.0"):
                backend.build_wheel(str(self.folder))

    @unittest.skipUnless((ROOT / ".git").exists(), "these sources are no checkout")
    def test_the_source_distribution_has_what_a_build_reads(self) -> None:
        with tarfile.open(self.folder / backend.build_sdist(str(self.folder))) as sdist:
            names = {name.split("/", 1)[1] for name in sdist.getnames()}
        needed = {"PKG-INFO", "pyproject.toml", "Cargo.lock", "ci/dist/backend.py"}
        self.assertLessEqual(needed, names)
        self.assertFalse([name for name in names if name.startswith("target/")])

    def test_a_source_distribution_needs_a_checkout(self) -> None:
        elsewhere = mock.patch("backend.ROOT", self.folder)
        with elsewhere, self.assertRaisesRegex(SystemExit, "git and a checkout"):
            backend.build_sdist(str(self.folder))
