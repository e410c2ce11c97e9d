"""Real server processes, on ports of the system's choosing."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil


@dataclass
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen
    log_file: Path

    @property
    def port(self):
        return httpx.URL(self.url).port

    def log(self):
        return self.log_file.read_text()


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value


@contextmanager
def serve(*flags, env=None, command=("app", "serve"), probe="/readyz", core=None):
    """Run `digits serve` in an empty folder, with `env` added to the environment."""
    with tempfile.TemporaryDirectory() as folder:
        log_file = Path(folder, "log")
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", *command, "--port", "0", *map(str, flags)],
                cwd=folder,
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                stdout=log,
                stderr=log,
            )

        if core is not None:
            os.sched_setaffinity(process.pid, [core])

        def address():
            assert process.poll() is None, log_file.read_text()
            return re.search(r"on (http://[\d.]+:\d+)", log_file.read_text())

        try:
            url = wait_for(address)[1]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                wait_for(lambda: client.get(probe).is_success)
                yield Server(url, client, process, log_file)
        finally:
            _stop(process)


def _stop(process):
    children = psutil.Process(process.pid).children(True) if process.poll() is None else []
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(20)
    for survivor in (process, *children):
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
    process.wait()
