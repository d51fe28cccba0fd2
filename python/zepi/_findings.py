"""Collects the findings of this process and its children, with Python's frames for each.

zepi appends a finding to a file and sends the process SIGURG. Python runs the handler on its main
thread as soon as that is back from native code, which is still in the frames that made the call.
"""

from __future__ import annotations

import json
import os
import re
import signal
import tempfile
import threading
import traceback
from dataclasses import dataclass
from types import FrameType
from typing import Any

RECORDS = "ZEPI_CHECK_RECORDS"


@dataclass(frozen=True)
class Finding:
    """A race, a bad access or a broken rule."""

    text: str
    """As zepi prints it, with the native frames."""
    frames: traceback.StackSummary
    """Where Python's main thread was. It is empty for a finding of another process."""


def _laid_out(record: dict[str, Any]) -> str:
    rule = re.sub(r"(?<=.)([A-Z])", r"-\1", record["finding"]["rule"]).lower()
    return f"{rule}: {record['text']}".replace("\n", "\n  ")


class _Collector:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.offset = 0
        self.owner = os.getpid()
        self.outer = os.environ.get(RECORDS)
        self.findings: list[Finding] = []
        # A finding that occurs again comes without its text.
        self.texts: dict[str, str] = {}
        self.reading = threading.Lock()

    def read(self, frame: FrameType | None) -> None:
        # The signal's handler may interrupt this function.
        if os.getpid() != self.owner or not self.reading.acquire(blocking=False):
            return
        try:
            file = self.file.fileno()
            data = os.pread(file, os.fstat(file).st_size - self.offset, self.offset)
            data = data[: data.rfind(b"\n") + 1]
            self.offset += len(data)
            self.add(data, frame)
        finally:
            self.reading.release()

    def add(self, data: bytes, frame: FrameType | None) -> None:
        if self.outer and data:
            with open(self.outer, "ab", buffering=0) as pipe:
                pipe.write(data)
        new = {}
        for line in data.splitlines():
            if record := json.loads(line).get("Finding"):
                key = json.dumps(record["finding"])
                new[key] = self.texts.setdefault(key, _laid_out(record))
        frames = traceback.extract_stack(frame) if frame else traceback.StackSummary()
        self.findings += [Finding(text, frames) for text in new.values()]


_collector: _Collector | None = None


def start_collecting() -> None:
    global _collector
    if _collector:
        return
    collector = _collector = _Collector()
    os.environ[RECORDS] = f"/proc/{os.getpid()}/fd/{collector.file.fileno()}"
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGURG, lambda _, frame: collector.read(frame))
        signal.siginterrupt(signal.SIGURG, False)
        os.environ["ZEPI_CHECK_SIGNAL"] = "1"


def take_findings() -> list[Finding]:
    """Returns the findings since the last call. Leaks are found only at exit, and go to stderr."""
    if not _collector:
        return []
    _collector.read(None)
    findings, _collector.findings = _collector.findings, []
    return findings
