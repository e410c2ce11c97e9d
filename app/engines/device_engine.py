"""What every accelerator needs around it: one call at a time, and a way back from failure."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol, TypeVar

from app.arrays import Floats, Pixels
from app.errors import EngineError

_RETRY_SECONDS = 1  # for this long after a failed reopening, calls are refused without trying
_BUSY_SECONDS = 30  # a call stuck in a driver cannot be interrupted, but others need not join it

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


class Session(Protocol):
    """A network on a device, proven when it was opened. After any exception it is discarded."""

    leaked_bytes: int  # device memory that only the end of the process gives back

    def probabilities(self, pixels: Pixels) -> Floats: ...

    def forward_seconds(self, pixels: Pixels) -> float:
        """One forward pass as the course times it, leaving out the copies to and from the host."""

    def close(self) -> None: ...


class DeviceEngine:
    on_device = True

    def __init__(self, name: str, methods: Mapping[str, Callable[[], Session]]) -> None:
        """`methods` are the ways to open a session, best first, by their descriptions."""
        self.name = name
        self._methods = methods
        self._lock = threading.Lock()
        self._closed = False
        self._retry_at = 0.0
        self._session: Session | None
        self.method, self._session = self._open()

    def probabilities(self, pixels: Pixels) -> Floats:
        return self._call(lambda session: session.probabilities(pixels))

    def forward_seconds(self, pixels: Pixels) -> float:
        return self._call(lambda session: session.forward_seconds(pixels))

    def close(self) -> None:
        self._closed = True
        if self._lock.acquire(timeout=_BUSY_SECONDS):
            self._discard()
            self._lock.release()

    def _call(self, action: Callable[[Session], _Result]) -> _Result:
        if not self._lock.acquire(timeout=_BUSY_SECONDS):
            raise EngineError(f"The {self.name} engine has stopped answering. Try again shortly.")
        try:
            session = self._session or self._reopen()
            try:
                return action(session)
            except Exception as error:  # device libraries raise whatever they like
                logger.error("The %s engine failed: %s", self.name, describe_failure(error))
                self._discard()
                raise self._unavailable() from error
        finally:
            self._lock.release()

    def _open(self) -> tuple[str, Session]:
        failures: dict[str, str] = {}
        for method, open_session in self._methods.items():
            try:
                session = open_session()
            except Exception as error:
                failures[method] = describe_failure(error)
                continue
            for failed, reason in failures.items():
                logger.warning("The %s engine cannot run with %s: %s", self.name, failed, reason)
            return method, session
        raise EngineError(" ".join(dict.fromkeys(failures.values())))

    def _reopen(self) -> Session:
        if self._closed or time.monotonic() < self._retry_at:
            raise self._unavailable()
        try:
            self.method, self._session = self._open()
        except EngineError as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            logger.error("The %s engine cannot reopen: %s", self.name, error)
            raise self._unavailable() from error
        logger.warning("The %s engine has recovered, with %s.", self.name, self.method)
        return self._session

    def _discard(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(Exception):  # a lost device cannot even be tidied
                session.close()

    def _unavailable(self) -> EngineError:
        # Clients see this. What the library said, with its paths, goes only to the log.
        state = "is closed" if self._closed else "has failed and is being reopened"
        return EngineError(f"The {self.name} engine {state}. Try again shortly.")


def describe_failure(error: BaseException) -> str:
    """One sentence: torch follows its errors with paragraphs of advice."""
    if isinstance(error, EngineError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}."
