"""`pytest --zepi` runs the tests on zepi with `--check`, and fails each that causes a finding."""

from __future__ import annotations

import os
import traceback
from collections.abc import Generator
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pytest  # type: ignore[import-not-found, unused-ignore]

from . import ActivationError, Finding, activate, take_findings


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--zepi",
        action="store_true",
        help="run SYCL work on zepi, and fail the tests in which its check has a finding",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This runs before any conftest.py can import dpctl, also in each worker of xdist.
    if early_config.known_args_namespace.zepi:
        has_driver = os.environ.get("ZEPI_DRIVER", "").strip()
        try:
            activate(None if has_driver else "cpu", check=True)
        except ActivationError as error:
            raise pytest.UsageError(f"--zepi: {error}") from None


def _describe(finding: Finding) -> str:
    def is_pytests(frame: traceback.FrameSummary) -> bool:
        return bool({"_pytest", "pluggy"} & {*Path(frame.filename).parts})

    inner = dropwhile(lambda it: not is_pytests(it), finding.frames)
    own = [it for it in inner if not is_pytests(it) and it.filename != __file__]
    frames = "".join(traceback.format_list(own[-20:]))
    return f"zepi check: {finding.text}\n" + (frames and f"Python frames:\n{frames}")


def _fail_on_findings(report: pytest.TestReport | pytest.CollectReport) -> None:
    if text := "\n".join(map(_describe, take_findings())):
        if report.failed:
            report.sections.append(("zepi", text))
        else:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc, untyped-decorator, unused-ignore]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if item.config.option.zepi:
        _fail_on_findings(report)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc, untyped-decorator, unused-ignore]
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if collector.config.option.zepi:
        _fail_on_findings(report)
