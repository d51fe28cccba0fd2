"""Installs zepi by each route as a new user would, and runs programs on it.

`cargo xtask dist --verify` makes the packages and the programs, and then starts this.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from contents import ROOT
from newcomer import PATH, Newcomer, quote

# For each program, the runtimes whose libraries it gets. 2026.2 ships no Level Zero
# loader and no OpenCL runtime, so it borrows those of 2025.3.
RUNTIMES = {"2024.2": ["2024.2"], "2025.3": ["2025.3"], "2026.2": ["2026.2", "2025.3"]}

SUM = (
    "import dpnp; a = dpnp.arange(1001); "
    'print("platform:", a.sycl_device.sycl_platform.name); print("sum:", a.sum())'
)


def expect(said: str, start: str) -> None:
    if not any(line.startswith(start) for line in said.splitlines()):
        raise SystemExit(f"error: no line of that output starts with `{start}`")


class Trial:
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        self.scratch = scratch
        self.target: Path = arguments.target
        prefixes = dict(zip(RUNTIMES, arguments.runtimes))
        self.lent = {scratch / "runtimes" / name: it for name, it in prefixes.items()}
        self.hidden = [ROOT, self.target, arguments.cache, *prefixes.values()]
        for folder in self.hidden:
            if folder.resolve() in scratch.parents:
                raise SystemExit(f"error: set TMPDIR to a folder outside {folder}")
        self.downloads = scratch / "my downloads"
        self.downloads.mkdir()
        for file in [*(self.target / "dist").glob("zepi-*"), *arguments.programs]:
            shutil.copyfile(file, self.downloads / file.name)
            (self.downloads / file.name).chmod(0o755)
        self.programs = [self.downloads / it.name for it in arguments.programs]

    def newcomer(self, name: str) -> Newcomer:
        return Newcomer(self.scratch / name, self.hidden, self.lent)

    def run_programs(self, user: Newcomer, run: str, prefix: Path) -> None:
        """`run` is how the user types `zepi run`, for the zepi that is installed in `prefix`."""
        said = user.run(
            f"LD_LIBRARY_PATH={self.library_path('2025.3')} {run} --driver cpu -- "
            "printenv LD_AUDIT ZEPI_PLUGIN ZEPI_ADAPTER ZE_ENABLE_ALT_DRIVERS"
        )
        if {Path(it).resolve().parent for it in said.splitlines()} != {
            prefix / "lib/zepi"
        }:
            raise SystemExit(f"error: those libraries are not all from {prefix}")
        # zepi finds a Level Zero loader and an OpenCL runtime in the SYCL runtime's
        # folder.
        zepi = run.removesuffix(" run")
        said = user.run(
            f"LD_LIBRARY_PATH={self.library_path('2025.3')} "
            f"{zepi} self-test --driver cpu allocation"
        )
        expect(said, "1 passed, 0 failed")
        for runtime, program in zip(RUNTIMES, self.programs):
            said = user.run(
                f"LD_LIBRARY_PATH={self.library_path(runtime)} {run} -- {quote(program)}"
            )
            expect(said, "platform: zepi")
            expect(said, "ok")

    def library_path(self, runtime: str) -> str:
        folders = [self.scratch / "runtimes" / it / "lib" for it in RUNTIMES[runtime]]
        return ":".join(map(quote, folders))

    def tarball(self) -> None:
        user = self.newcomer("tarball")
        user.run(
            "mkdir -p ~/.local\n"
            f"tar -xf {quote(self.downloads)}/zepi-*.tar.gz -C ~/.local --strip-components=1"
        )
        self.run_programs(user, "~/.local/bin/zepi run", user.home / ".local")
        user.run("mv .local 'moved to here'\nln -s 'moved to here/bin/zepi' link")
        self.run_programs(user, "./link run", user.home / "moved to here")

    def wheel(self) -> None:
        user = self.newcomer("wheel")
        pip = "'my venv/bin/python' -m pip"
        user.run(
            "python3 -m venv 'my venv'\n"
            f"{pip} install --quiet --no-index {quote(self.downloads)}/zepi-*.whl"
        )
        self.run_programs(user, "'my venv/bin/zepi' run", user.home / "my venv")
        if user.run(
            f"{pip} uninstall --quiet --yes zepi\nfind 'my venv' -path '*zepi*'"
        ):
            raise SystemExit("error: `pip uninstall` left those behind")

    def git(self) -> None:
        """The caller installs, since the build needs the caller's Rust and the repository."""
        prefix = self.scratch / "venv from git"
        # cargo detects changes by modification time, so two copies of the sources
        # cannot share a target folder.
        environment = {
            **os.environ,
            "CARGO_TARGET_DIR": str(self.target / "verify/git"),
        }
        url = f"git+{ROOT.as_uri()}"
        for command in (
            [
                shutil.which("python3", path=PATH) or "python3",
                "-m",
                "venv",
                str(prefix),
            ],
            [str(prefix / "bin/python"), "-m", "pip", "install", "--no-cache-dir", url],
        ):
            print(f"    $ {shlex.join(command)}", flush=True)
            if subprocess.call(command, env=environment, cwd=self.scratch) != 0:
                raise SystemExit("error: that failed")
        run = f"{quote(prefix / 'bin/zepi')} run"
        self.run_programs(self.newcomer("git"), run, prefix)

    def dpnp(self) -> None:
        """This user is given no runtime: it all comes from pip and from `zepi setup`."""
        user = Newcomer(self.scratch / "dpnp", self.hidden, {})
        said = user.run(
            "python3 -m venv venv\n"
            ". venv/bin/activate\n"
            f"pip install --quiet --no-cache-dir dpnp {quote(self.downloads)}/zepi-*.whl\n"
            "zepi setup\n"
            f"zepi run -- python -c {shlex.quote(SUM)}"
        )
        expect(said, "platform: zepi")
        expect(said, f"sum: {sum(range(1001))}")
        # NumPy has loaded the system's C++ runtime by then.
        script = f"import numpy, zepi; zepi.activate(); {SUM}"
        said = user.run(f"venv/bin/python -c {shlex.quote(script)}")
        expect(said, "platform: zepi")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--runtimes", type=Path, nargs=len(RUNTIMES), default=[])
    parser.add_argument("--programs", type=Path, nargs=len(RUNTIMES), default=[])
    parser.add_argument("routes", nargs="+")
    arguments = parser.parse_args()
    for tool in ("unshare", "setpriv", "mount", "python3"):
        if not shutil.which(tool, path=PATH):
            raise SystemExit(
                f"error: this check needs the system's `{tool}`, in {PATH}"
            )

    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="verify-") as folder:
        scratch = Path(folder).resolve()
        scratch.chmod(0o755)
        trial = Trial(scratch, arguments)
        for route in arguments.routes:
            print(f"==> Trying the route `{route}`", flush=True)
            getattr(trial, route)()
    print("ok:", ", ".join(arguments.routes))


if __name__ == "__main__":
    main()
