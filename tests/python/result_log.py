"""A pytest plugin that records each test as it starts and ends, so that a crash loses nothing.

`suites.py` loads it, and passes the job in the JSON file that ZEPI_SUITE_JOB names.
"""

import faulthandler
import json
import os
from pathlib import Path
from typing import Any

import dpctl  # type: ignore[import-not-found, unused-ignore]

JOB = json.loads(Path(os.environ["ZEPI_SUITE_JOB"]).read_text())
# pytest points the real one at a file of its own while a test runs.
STDERR = os.dup(2)
outcomes: dict[str, tuple[str, str]] = {}


def record(test: str, outcome: str, detail: str = "") -> None:
    with open(JOB["result_log"], "a") as result_log:
        print(json.dumps([test, outcome, detail]), file=result_log)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    platform = dpctl.select_default_device().sycl_platform.name
    if not platform.startswith(JOB["platform"]):
        raise RuntimeError(f"the default platform is {platform}")
    done, only = set(JOB["done"]), JOB["only"] and set(JOB["only"])
    items[:] = [
        item
        for item in items
        if item.nodeid not in done and (not only or item.nodeid in only)
    ]


def pytest_runtest_logstart(nodeid: str) -> None:
    record(nodeid, "crash", "the process ended, or was ended at the time limit")
    faulthandler.dump_traceback_later(JOB["timeout"], exit=True, file=STDERR)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        outcomes[report.nodeid] = (
            "fail",
            str(crash.message if crash else report.longrepr),
        )
    elif hasattr(report, "wasxfail") and report.skipped:
        outcomes.setdefault(
            report.nodeid, ("skip", f"expected to fail: {report.wasxfail}")
        )
    elif report.skipped:
        outcomes.setdefault(report.nodeid, ("skip", report.longrepr[2]))


def pytest_runtest_logfinish(nodeid: str) -> None:
    faulthandler.cancel_dump_traceback_later()
    record(nodeid, *outcomes.pop(nodeid, ("pass", "")))
