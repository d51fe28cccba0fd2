"""Runs the tests in the dpctl and dpnp wheels on zepi, then on OpenCL those that did not pass.

Run it with the Python that has the wheels. It fails if a test passes on OpenCL and fails or
crashes on zepi. Tests that pass there and skip themselves on zepi are listed by their reason.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))
FILES = {
    "dpctl": "sycl_device sycl_device_factory sycl_queue sycl_queue_memcpy sycl_event "
    "sycl_program sycl_kernel_submit sycl_usm",
    "dpnp": "sort sum amin_amax search counting indexing absolute bitwise logic "
    "binary_ufuncs umath mathematical linalg product fft",
}
SUITES = [f"{package}/{name}" for package in FILES for name in FILES[package].split()]
OUTCOMES = ["pass", "skip", "fail", "crash"]
# pytest's exit statuses for a run that finished without crashing.
FINISHED = [0, 1, 5]

Results = dict[str, tuple[str, str]]


@dataclass
class Backend:
    folder: Path
    platform: str
    launcher: list[str]
    variables: dict[str, str]
    timeout: int

    def run(self, suite: str, only: list[str]) -> Results:
        """Runs the tests that have no result yet, in a new process after each crash."""
        package, name = suite.split("/")
        self.folder.mkdir(parents=True, exist_ok=True)
        result_log, job, log = (
            self.folder / f"{package}-{name}.{kind}" for kind in ["jsonl", "job", "log"]
        )
        command = [*self.launcher, sys.executable, "-m", "pytest", "-q", "--tb=short"]
        command += ["-p", "result_log", "-p", "no:cacheprovider"]
        command += [f"--rootdir={PACKAGES}"]
        command += [str(PACKAGES / package / "tests" / f"test_{name}.py")]
        variables = {
            "PYTHONPATH": str(Path(__file__).resolve().parent),
            "PYTHONPYCACHEPREFIX": str(self.folder.parent / "bytecode"),
            "PYTHONHASHSEED": "0",
            "ZEPI_SUITE_JOB": str(job),
        }
        while True:
            before = read(result_log)
            order = {"result_log": str(result_log), "done": list(before), "only": only}
            job.write_text(
                json.dumps(order | {"platform": self.platform, "timeout": self.timeout})
            )
            with log.open("a") as output:
                status = subprocess.call(
                    command,
                    cwd=self.folder,
                    env=os.environ | variables | self.variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
            results = read(result_log)
            if any(results[test][0] == "crash" for test in results.keys() - before):
                continue
            if status not in FINISHED or not results:
                sys.exit(
                    f"{suite} ended with status {status} outside any test: see {log}"
                )
            return results


def read(result_log: Path) -> Results:
    lines = result_log.read_text().splitlines() if result_log.exists() else []
    return {test: (outcome, why) for test, outcome, why in map(json.loads, lines)}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zepi", type=Path, required=True, help="the zepi command")
    parser.add_argument(
        "--out", type=Path, required=True, help="the folder for results"
    )
    parser.add_argument("--device-type", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for one test")
    parser.add_argument("--resume", action="store_true", help="keep earlier results")
    parser.add_argument("suites", nargs="*", default=SUITES, help="such as dpnp/sort")
    options = parser.parse_args()
    for suite in options.suites:
        package, _, name = suite.partition("/")
        if "/" in name or not (PACKAGES / package / f"tests/test_{name}.py").is_file():
            parser.error(f"there is no suite {suite}")
    return options


def main() -> int:
    options = arguments()
    out, kind = options.out.resolve(), options.device_type
    launcher = [str(options.zepi.resolve()), "run", "--driver", "cpu"]
    launcher += ["--device-type", kind, "--"]
    runtime = {"OCL_ICD_FILENAMES": f"{sys.prefix}/lib/libintelocl.so"}
    # Runtime 2026.2 finds no device for `opencl:cpu`.
    selector = {"ONEAPI_DEVICE_SELECTOR": "*:cpu"}
    ours = Backend(out / f"zepi-{kind}", "zepi", launcher, runtime, options.timeout)
    peer = Backend(
        out / "opencl", "Intel(R) OpenCL", [], runtime | selector, options.timeout
    )

    worse: list[str] = []
    skipped: Counter[str] = Counter()
    print("suite", *OUTCOMES, "pass only on OpenCL", sep="\t")
    for suite in options.suites:
        for backend in [] if options.resume else [ours, peer]:
            for file in backend.folder.glob(suite.replace("/", "-") + ".*"):
                file.unlink()
        results = ours.run(suite, [])
        rest = [test for test, (outcome, _) in results.items() if outcome != "pass"]
        theirs = peer.run(suite, rest) if rest else {}
        behind = [test for test in rest if test in theirs and theirs[test][0] == "pass"]
        counts = Counter(outcome for outcome, _ in results.values())
        print(
            suite, *(counts[it] for it in OUTCOMES), len(behind), sep="\t", flush=True
        )
        for test in behind:
            outcome, why = results[test]
            if outcome == "skip":
                skipped[f"{suite}: {why}"] += 1
            else:
                worse.append(f"{outcome}: {test}: {why.partition(chr(10))[0]}")
    for reason, count in sorted(skipped.items()):
        print(f"{count} skipped only on zepi in {reason}")
    for line in worse:
        print(line)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
