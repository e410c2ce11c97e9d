"""A session in a child process, for a library that leaks, prints, holds the GIL or exits.

Both ends are this module, and the socket between them has no name, so its pickles are trusted.
"""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from app.arrays import Floats, Pixels
from app.engines.device_engine import Session, describe_failure
from app.errors import EngineError

_OPEN_SECONDS = 120  # pycnnl's first call takes about 10 s on an idle machine
_CALL_SECONDS = 30
_EXIT_SECONDS = 2
_JOB_BYTES = 2**20  # of pixels: bounds the time of one call, and what it can leak

# The child finds the modules that its parent would, whatever its working directory holds.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__}; {__name__}.work()"


class _Reply(NamedTuple):
    value: Any = None
    leaked_bytes: int = 0
    failure: str | None = None


class _Worker:
    """One child. Starting it waits for nothing, so a successor can get ready in the background."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self.leaked_bytes = 0
        with ExitStack() as resources:
            self._printed = resources.enter_context(tempfile.TemporaryFile("a+b", buffering=0))
            self._socket, theirs = map(resources.enter_context, socket.socketpair())
            self._replies = resources.enter_context(self._socket.makefile("rb"))
            with theirs, tempfile.TemporaryFile() as orders:
                pickle.dump(open_session, orders)
                orders.seek(0)
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                    stdin=orders,
                    stdout=self._printed,
                    stderr=self._printed,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for the server, which drains first
                )
            self._resources = resources.pop_all()

    def opened(self) -> "_Worker":
        """Wait until its session has proven itself."""
        self._exchange(b"", _OPEN_SECONDS)
        if self._process.poll() is not None:  # its reply may have been waiting for days
            self._fail(self._cause_of_death())
        return self

    def call(self, method: str, pixels: Pixels, seconds: float) -> Any:
        self._printed.truncate(0)  # only last words are of interest, and pycnnl prints every call
        return self._exchange(pickle.dumps((method, pixels)), seconds)

    def close(self) -> None:
        self._resources.close()
        self._process.kill()  # it has nothing to save, and the driver frees what it held
        with suppress(subprocess.TimeoutExpired):  # a process stuck in a driver ignores even that
            self._process.wait(_EXIT_SECONDS)

    def _exchange(self, request: bytes, seconds: float) -> Any:
        try:
            self._socket.settimeout(seconds)
            if request:
                self._socket.sendall(request)
            reply: _Reply = pickle.load(self._replies)
        except TimeoutError:
            reply = _Reply(failure=f"Its worker gave no answer in {seconds} s.")
        except (OSError, EOFError, pickle.UnpicklingError):
            reply = _Reply(failure=self._cause_of_death())
        if reply.failure:
            self._fail(reply.failure)
        self.leaked_bytes = reply.leaked_bytes
        return reply.value

    def _fail(self, reason: str) -> NoReturn:
        self.close()
        raise EngineError(reason)

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._printed.seek(0)
        lines = self._printed.read().decode(errors="replace").strip().splitlines()
        last_words = f", saying {lines[-1][:300]!r}" if lines else ""
        return f"Its worker ended with status {self._process.returncode}{last_words}."


class WorkerSession:
    """Runs the session that `open_session` gives in a worker, replaced before it leaks too much."""

    leaked_bytes = 0  # in this process

    def __init__(
        self, open_session: Callable[[], Session], max_leaked_bytes: int = sys.maxsize
    ) -> None:
        self._open_session = open_session
        self._max_leaked_bytes = max_leaked_bytes
        self._successor: _Worker | None = None
        self._worker = _Worker(open_session).opened()

    def probabilities(self, pixels: Pixels) -> Floats:
        answers = []
        for job in np.array_split(pixels, min(pixels.nbytes // _JOB_BYTES, len(pixels)) + 1):
            self._renew_if_due()
            answers.append(self._worker.call("probabilities", job, _CALL_SECONDS))
        return np.concatenate(answers)

    def forward_seconds(self, pixels: Pixels) -> float:
        return float(self._worker.call("forward_seconds", pixels, _OPEN_SECONDS))

    def close(self) -> None:
        self._worker.close()
        if self._successor:
            self._successor.close()

    def _renew_if_due(self) -> None:
        spent = self._worker.leaked_bytes / self._max_leaked_bytes
        if spent >= 0.25 and not self._successor:  # early, so that no request waits for it
            self._successor = _Worker(self._open_session)
        if spent >= 1 and self._successor:
            self._worker.close()
            self._worker, self._successor = self._successor, None
            try:
                self._worker.opened()
            except EngineError:  # it died while it waited, or the card had no room for two
                self._worker = _Worker(self._open_session).opened()


def work() -> None:
    """The child's whole life. It ends when its parent hangs up, however that came about."""
    with socket.socket(fileno=int(sys.argv[1])) as parent, parent.makefile("rb") as requests:
        try:
            session: Session = pickle.load(sys.stdin.buffer)()
            value = None
            while True:
                parent.sendall(pickle.dumps(_Reply(value, session.leaked_bytes)))
                method, pixels = pickle.load(requests)
                value = getattr(session, method)(pixels)
        except Exception as error:
            with suppress(OSError):
                parent.sendall(pickle.dumps(_Reply(failure=describe_failure(error))))
    os._exit(0)  # without the libraries' destructors, which can hang on a lost device
