"""Where a benchmark runs, and a server process on it."""

import os
import platform
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from app.store.versions import SHIPPED_VERSION
from benchmarks.peers.launch import HOST

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "digit-server", "bench")
DIGITS = (sys.executable, "-m", "app")

# A developer's shell may hold settings that a user's does not.
_NOT_INHERITED = ("DIGITS_", "OPENBLAS_", "OMP_", "MKL_", "OTEL_", "PYTHON")
_START_SECONDS = 120
_STOP_SECONDS = 10


class BenchmarkError(Exception):
    """Something could not be installed, started or measured."""


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=CHECKOUT, capture_output=True, text=True
    )
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, commit {commit.stdout.strip() or 'unknown'}, "
        f"{date.today()}"
    )


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class Program:
    """A running command, with every process that it starts."""

    def __init__(self, process: psutil.Popen, log: Path) -> None:
        self.process = process
        self._log = log

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def send_signal(self, number: int) -> None:
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    @contextmanager
    def thawed(self) -> Iterator[None]:
        """Let it run for the length of a block, and then no more: idle servers poll."""
        self.send_signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.send_signal(signal.SIGSTOP)

    def wait_for(self, request: Callable[[], httpx.Response]) -> None:
        """Return once a request succeeds."""
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                request().raise_for_status()
                return
            except httpx.HTTPError as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise self.failure(f"It gave no answer ({error})") from error
                time.sleep(0.1)

    def cpu_seconds(self) -> float:
        return float(sum(sum(member.cpu_times()[:4]) for member in self.family()))

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def failure(self, what: str) -> BenchmarkError:
        return BenchmarkError(f"{what}. Its log ends: {self.output()[-1000:].strip() or '(empty)'}")


@contextmanager
def running(
    command: Sequence[object], variables: Mapping[str, str] | None = None
) -> Iterator[Program]:
    """Run a command in an empty folder, where the only model is the shipped one."""
    # It has a session of its own, so a signal that ends us must unwind this block to end it too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**inherited, "PYTHONPATH": str(CHECKOUT), "TMPDIR": folder, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # some servers stop by signalling their whole group
        )
        program = Program(process, Path(log.name))
        try:
            yield program
        finally:
            stop([program])


def stop(programs: Sequence[Program]) -> None:
    """Ask them all at once, as each may take seconds, and then kill whatever is left."""
    members = [member for program in programs for member in program.family()]
    for program in programs:
        program.send_signal(signal.SIGCONT)
        with suppress(psutil.NoSuchProcess):
            program.process.terminate()
    try:
        psutil.wait_procs(members, timeout=_STOP_SECONDS)
    finally:  # even after an impatient Ctrl-C
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def export_onnx(file: Path) -> None:
    with running(
        [*DIGITS, "models", "export", SHIPPED_VERSION, file, "--format", "onnx"]
    ) as export:
        if export.process.wait():
            raise export.failure("The export failed")
