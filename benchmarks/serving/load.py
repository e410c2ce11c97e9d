"""One turn of load, from wrk."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from benchmarks.machine import BenchmarkError
from benchmarks.serving.workloads import Case

_SCRIPT = Path(__file__).with_suffix(".lua")


class Turn(BaseModel):
    rate: float  # successful requests a second
    median_ms: float
    p99_ms: float
    answered: int
    failed: int  # error statuses, broken connections and timeouts
    checked: int  # digits compared with the expected ones
    wrong: int
    cpu_seconds: float = 0  # of the server's whole process tree


def write_cases(file: Path, cases: Sequence[Case]) -> None:
    with file.open("wb") as stream:
        for body, digits in cases:
            stream.writelines([f"{len(body)} {digits}\n".encode(), body])


def apply_load(
    url: str,
    headers: dict[str, str],
    cases: Path,
    *,
    connections: int,
    seconds: int,
    answer_kind: str,
) -> Turn:
    """One of the connections belongs to a wrk of its own, which checks each of its answers."""
    command = ["wrk", "--threads=1", f"--duration={seconds}", "--timeout=30", f"--script={_SCRIPT}"]
    command += [f"--header={name}: {value}" for name, value in headers.items()]

    def start(count: int, *arguments: str) -> subprocess.Popen[str]:
        rest = [f"--connections={count}", url, "--", str(cases), str(count), *arguments]
        return subprocess.Popen(command + rest, stdout=subprocess.PIPE, text=True)

    checker = start(1, answer_kind)
    if connections == 1:
        return _result(checker)
    crowd, sample = _result(start(connections - 1)), _result(checker)
    totals = ("rate", "answered", "failed", "checked", "wrong")
    return crowd.model_copy(update={k: getattr(crowd, k) + getattr(sample, k) for k in totals})


def _result(wrk: subprocess.Popen[str]) -> Turn:
    output, _ = wrk.communicate()
    if wrk.returncode:
        raise BenchmarkError("wrk could not reach it.")
    return Turn.model_validate_json(output.splitlines()[-1])
