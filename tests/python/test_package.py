"""Tests the Python package and the manual's recipes with dpnp: `cargo xtask python 2025.3 --tests`.

Each test starts an interpreter of its own, since zepi can be activated only once in a process.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ACTIVATE = "import zepi; zepi.activate('cpu')\n"


def run(folder: Path, *arguments: str) -> tuple[int, str]:
    ended = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    return ended.returncode, ended.stdout


def passes(folder: Path, script: str) -> str:
    (folder / "script.py").write_text(script)
    status, said = run(folder, "script.py")
    assert status == 0, said
    return said


def recipe(heading: str) -> str:
    """The first Python code under a heading of the page of recipes."""
    section = (ROOT / "docs/recipes.md").read_text().split(f"## {heading}\n")[1]
    return section.split("```python\n")[1].split("```")[0]


def test_linear_algebra_and_ffts_agree_with_numpy(tmp_path: Path) -> None:
    script = (ROOT / "tests/python/linear_algebra.py").read_text()
    assert "all agree" in passes(tmp_path, f"{ACTIVATE}exec({script!r})")


def test_a_late_or_wrong_call_is_explained(tmp_path: Path) -> None:
    for script, cause in [
        ("import dpctl\n" + ACTIVATE, "before importing dpctl"),
        (ACTIVATE + "import dpctl\nzepi.activate('null')", "too late"),
        ("import zepi; zepi.activate('gpu')", "invalid value 'gpu'"),
    ]:
        status, said = run(tmp_path, "-c", script)
        assert status == 1 and re.search(f"ActivationError: .*{cause}", said), said


def test_the_notebook_recipe_can_run_twice_and_has_findings(tmp_path: Path) -> None:
    cells = 2 * recipe("A notebook") + (
        "def mistake():\n"
        "    return (dpnp.empty(64, dtype='f4') * 2).asnumpy()\n"
        "mistake()\n"
        "[finding] = zepi.take_findings()\n"
        "assert finding.text.startswith('uninitialized: '), finding\n"
        "assert 'mistake' in [it.name for it in finding.frames], finding\n"
        "assert zepi.take_findings() == []\n"
    )
    assert passes(tmp_path, cells).count("zepi cpu engine") == 2


def test_the_multiprocessing_recipe_works_and_is_traced(tmp_path: Path) -> None:
    assert "[45, 190]" in passes(tmp_path, recipe("`multiprocessing`"))
    command = ["zepi", "summary", "--format", "json", "pool.json"]
    rows = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert any(row["kind"] == "kernel" for row in rows)


def test_pytest_fails_just_the_tests_with_findings(tmp_path: Path) -> None:
    (tmp_path / "conftest.py").write_text("import dpnp")
    (tmp_path / "test_it.py").write_text(
        "import dpnp\n"
        "def double(make): return (make(64, dtype='f4') * 2).asnumpy()\n"
        "def test_wrong(): double(dpnp.empty)\n"
        "def test_right(): assert double(dpnp.ones)[0] == 2\n"
        "def test_wrong_again(): double(dpnp.empty)\n"
    )
    for workers in ("0", "2"):
        pytest = ["-m", "pytest", "-p", "zepi.pytest_plugin", "-n", workers]
        status, said = run(tmp_path, *pytest, "--zepi")
        assert status == 1 and "2 failed, 1 passed" in said, said
        assert "::test_right" not in said
        assert 'test_it.py", line 5, in test_wrong_again' in said, said
