"""Makes the set-up of `zepi run` in a process that has already started."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Literal

from . import _findings

USE_RUN = "start Python with `zepi run -- python`"

# The options of the call that has succeeded.
_active: list[str] | None = None


class ActivationError(RuntimeError):
    """zepi cannot be put in place. The message gives the cause and a remedy."""


def _set_up(options: list[str]) -> dict[str, str | None]:
    """Returns the variables that `zepi env` sets, and with None those that it unsets."""
    schemes = [sysconfig.get_default_scheme(), "posix_user"]
    folders = [sysconfig.get_path("scripts", it) for it in schemes] + os.get_exec_path()
    command = shutil.which("zepi", path=os.pathsep.join(folders))
    if not command:
        raise ActivationError("the zepi command is missing; install zepi again")
    ended = subprocess.run(
        [command, "env", *options],
        env={**os.environ, "VIRTUAL_ENV": sys.prefix},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    said = ended.stderr.decode(errors="replace")
    if ended.returncode != 0:
        raise ActivationError(said.strip().removeprefix("zepi: "))
    sys.stderr.write(said)
    variables: dict[str, str | None] = {}
    for word in shlex.split(os.fsdecode(ended.stdout))[1::2]:
        name, is_set, value = word.removesuffix(";").partition("=")
        variables[name] = value if is_set else None
    return variables


def _load_loader(path: str) -> None:
    """Loads the Level Zero loader, so that oneMKL's request for it by name finds the same one."""
    # The process gets one C++ runtime: the first. The one beside the loader is new enough for it.
    cxx_runtime = Path(path).resolve().with_name("libstdc++.so.6")
    if "/libstdc++.so" not in _mapped_files():
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(cxx_runtime))
    try:
        ctypes.CDLL(path)
    except OSError as error:
        raise ActivationError(
            f"the Level Zero loader does not load here ({error}); "
            f"call zepi.activate() before other imports, or {USE_RUN}"
        ) from None


def _mapped_files() -> str:
    return Path("/proc/self/maps").read_text(errors="replace")


def activate(
    driver: Literal["auto", "system", "cpu", "cuda", "null"] | None = None,
    *,
    check: bool | None = None,
    trace: str | os.PathLike[str] | None = None,
    profile: str | None = None,
    devices: int | None = None,
    device_type: Literal["gpu", "cpu"] | None = None,
) -> None:
    """Makes zepi the SYCL backend of this process and its children.

    The arguments are the options of `zepi run`. One that is left out has the value of its
    `ZEPI_` variable, or else its default. A second call with the same arguments does nothing.
    """
    global _active
    values = {
        "driver": driver,
        "check": check,
        "trace": trace and os.fspath(trace),
        "profile": profile,
        "devices": devices,
        "device-type": device_type,
    }
    options = [f"--{name}={it}" for name, it in values.items() if it is not None]
    if options == _active:
        return
    if re.search(r"/libsycl(-preview)?\.so", _mapped_files()):
        raise ActivationError(
            "it is too late, since the SYCL runtime is already loaded; restart Python or the "
            "notebook's kernel, and call zepi.activate() before importing dpctl or dpnp"
        )
    if Path(sys.prefix, "lib/libsycl.so.7").exists():
        raise ActivationError(f"SYCL runtime 2024.2 cannot be redirected; {USE_RUN}")
    variables = _set_up(options)
    if not variables.get("UR_ADAPTERS_FORCE_LOAD"):
        raise ActivationError(
            "ONEAPI_DEVICE_SELECTOR admits another backend, or zepi's path has a `:` or `,`; "
            f"change that, or {USE_RUN}"
        )
    if loader := variables.get("ZEPI_ZE_LOADER"):
        _load_loader(loader)
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if os.environ.get("ZEPI_CHECK") or os.environ.get("ZEPI_PROFILE"):
        _findings.start_collecting()
    _active = options
