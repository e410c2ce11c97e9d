"""One request in flight, and the bounds on reading its body."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from starlette.datastructures import QueryParams
from starlette.types import Message, Receive, Scope

from app.errors import MalformedRequestError, OverloadedError, TooLargeError, UploadTimeoutError
from app.settings import Settings

_LINGER_SECONDS = 0.5  # of silence
_WHOLE_UPLOAD_TIMEOUTS = 15  # so that a trickle cannot hold memory for ever


class ClientGoneError(Exception):
    """The client hung up, so there is nobody left to work for."""


class Uploads:
    """The bodies that one worker holds."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.free_bytes = max(settings.max_buffered_bytes, settings.max_body_bytes)
        self.reading: dict[Exchange, asyncio.Task[Any] | None] = {}

    def expire_stalled(self) -> None:
        """One sweep over all uploads costs less than a timer for each."""
        now, patience = time.monotonic(), self.settings.upload_timeout
        for exchange, task in list(self.reading.items()):
            silent = now - exchange.last_heard > patience
            if task and (silent or now - exchange.started > patience * _WHOLE_UPLOAD_TIMEOUTS):
                del self.reading[exchange]
                task.cancel()


class Exchange:
    """Stands in for Starlette's Request, which is slower and reads bodies without bounds."""

    __slots__ = (
        "_departure",
        "_held_bytes",
        "_receive",
        "_received",
        "_uploads",
        "headers",
        "last_heard",
        "scope",
        "started",
    )

    def __init__(self, scope: Scope, receive: Receive, uploads: Uploads) -> None:
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.started = self.last_heard = time.monotonic()
        self._receive = receive
        self._uploads = uploads
        self._held_bytes = 0
        self._received = False  # the whole body
        self._departure: asyncio.Future[None] | None = None

    @property
    def content_type(self) -> bytes:
        return self.headers.get(b"content-type", b"")

    def flag(self, name: str) -> bool:
        """A true-or-false query parameter."""
        if not (query := self.scope["query_string"]):
            return False
        value = QueryParams(query).get(name, "false").lower()
        if value not in ("true", "1", "false", "0"):
            raise MalformedRequestError(f"The query parameter {name} must be true or false.")
        return value in ("true", "1")

    async def body(self) -> bytes:
        uploads = self._uploads
        declared = int(self.headers.get(b"content-length", 0))
        self._check_room(declared, more=declared)
        chunks = []
        uploads.reading[self] = asyncio.current_task()
        try:
            while True:
                message = await self._receive()
                chunks.append(self._hold(message))
                if self._received:
                    break
                self.last_heard = time.monotonic()
        except asyncio.CancelledError:
            if self in uploads.reading:
                raise
            raise UploadTimeoutError("The upload stalled. Send it again.") from None
        finally:
            uploads.reading.pop(self, None)
        if self._held_bytes < declared:  # uvicorn drops the body of a request to upgrade to h2c
            raise MalformedRequestError("The body was lost. Use HTTP/1.1, with no Upgrade header.")
        return b"".join(chunks)

    def must_linger(self) -> bool:
        """Whether the connection ends with this answer, while the client may still be sending."""
        headers = self.headers
        unread = not self._received and headers.keys() & {b"content-length", b"transfer-encoding"}
        closing = headers.get(b"connection", b"").lower() == b"close" or b"expect" in headers
        return bool(unread) and (closing or self.scope["http_version"] == "1.0")

    async def linger(self) -> None:
        """Discard the rest of the body. Closing on it would reset the client before it reads."""
        deadline = time.monotonic() + self._uploads.settings.upload_timeout
        with suppress(asyncio.TimeoutError):
            while time.monotonic() < deadline:
                if not (await asyncio.wait_for(self._receive(), _LINGER_SECONDS)).get("more_body"):
                    return

    def departure(self) -> asyncio.Future[None]:
        """Done when the client hangs up. Call this only once the body has been read."""
        if self._departure is None:
            self._departure = asyncio.create_task(self._await_disconnect())
        return self._departure

    async def give_way(self) -> None:
        """Let other requests run, in the middle of a long job that may no longer be wanted."""
        self.departure()
        await asyncio.sleep(0)
        self.require_client()

    def require_client(self) -> None:
        """Stop a job whose `departure` has come. A thread may call this."""
        if self._departure and self._departure.done():
            raise ClientGoneError

    def close(self) -> None:
        self._uploads.free_bytes += self._held_bytes
        if self._departure:
            self._departure.cancel()

    def _hold(self, message: Message) -> bytes:
        if message["type"] == "http.disconnect":
            raise ClientGoneError
        self._received = not message.get("more_body")
        chunk: bytes = message.get("body", b"")
        size = len(chunk)
        self._check_room(self._held_bytes + size, more=size)
        self._held_bytes += size
        self._uploads.free_bytes -= size
        return chunk

    def _check_room(self, total: int, *, more: int) -> None:
        if total > (limit := self._uploads.settings.max_body_bytes):
            raise TooLargeError(
                f"The body is over the limit of {limit:,} bytes. "
                "Send less at a time, or raise DIGITS_MAX_BODY_BYTES."
            )
        if more > self._uploads.free_bytes:
            raise OverloadedError("Too many uploads are in progress. Try again shortly.")

    async def _await_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
