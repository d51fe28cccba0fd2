"""Runs commands as an ordinary user who has a new home, and cannot reach given folders."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from pathlib import Path

NOBODY = 65534
# Leaves out the caller's own cargo, conda and Python.
PATH = "/usr/bin:/bin"
# The only variables kept from the caller: those needed to reach package indexes.
NETWORK = re.compile(r"(?i:.*_proxy)|PIP_.*|SSL_CERT_.*|.*_CA_BUNDLE")


def quote(path: Path) -> str:
    return shlex.quote(str(path))


class Newcomer:
    """Each script runs in a mount namespace of its own, so nobody else sees a change."""

    def __init__(self, home: Path, hidden: list[Path], lent: dict[Path, Path]) -> None:
        """`lent` maps mount points to folders to show there, even hidden ones."""
        self.home, self.lent = home, lent
        # Sorted so that a folder is hidden before its parent is.
        self.hidden = sorted(
            {it.resolve() for it in hidden if it.is_dir()}, reverse=True
        )
        home.mkdir()
        if os.getuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        for place in lent:
            place.mkdir(parents=True, exist_ok=True)

    def run(self, script: str) -> str:
        """Runs a shell script in the home, and gives what it prints. Exits if it fails."""
        print(*(f"    $ {line}" for line in script.splitlines()), sep="\n", flush=True)
        if os.getuid() == 0:
            enter = ["unshare", "--mount"]
            step_down = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
        else:
            enter = ["unshare", "--mount", "--map-root-user"]
            step_down = f"unshare --map-user {os.getuid()} --map-group {os.getgid()}"
        mounts = [
            *(f"mount --rbind {quote(it)} {quote(at)}" for at, it in self.lent.items()),
            *(f"mount -t tmpfs -o ro hidden {quote(it)}" for it in self.hidden),
        ]
        guards = [
            '[ "$(id -u)" != 0 ] || { echo "the user is root" >&2; exit 1; }',
            *(
                f'[ -z "$(ls -A {it} 2>/dev/null)" ] || {{ echo {it} is in reach >&2; exit 1; }}'
                for it in map(quote, self.hidden)
            ),
        ]
        inner = shlex.quote("\n".join([*guards, script]))
        outer = "\n".join([*mounts, f"exec {step_down} sh -ec {inner}"])
        kept = {name: it for name, it in os.environ.items() if NETWORK.fullmatch(name)}
        ended = subprocess.run(
            [*enter, "sh", "-ec", outer],
            cwd=self.home,
            env={**kept, "HOME": str(self.home), "PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=False,
        )
        said = ended.stdout.decode(errors="replace")
        print(
            "".join(f"    {line}\n" for line in said.splitlines()), end="", flush=True
        )
        if ended.returncode != 0:
            raise SystemExit(f"error: that failed with status {ended.returncode}")
        return said
