"""What every request passes: access, admission, metrics, and errors turned into answers."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated

from fastapi import Depends, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import PROBES
from app.api.exchange import ClientGoneError, Exchange
from app.api.service import Service
from app.errors import OverloadedError

_CLIENT_GONE = 499  # nginx's status for it, seen only in the metrics
_NEVER_SHED = PROBES | {"/metrics"}


async def _exchange(request: Request) -> Exchange:
    exchange: Exchange = request.scope["digits.exchange"]
    return exchange


async def _service(request: Request) -> Service:
    service: Service = request.scope["digits.service"]
    return service


CurrentExchange = Annotated[Exchange, Depends(_exchange)]
CurrentService = Annotated[Service, Depends(_service)]
Endpoint = Callable[[Exchange, Service], Awaitable[Response]]


class Gate:
    """Raw ASGI, in front of FastAPI's middleware.

    `direct` maps busy POST routes to their endpoints, which are called from here. They are the very
    functions that FastAPI documents and would call, at several times the cost.
    """

    def __init__(self, app: ASGIApp, service: Service, direct: Mapping[str, Endpoint]) -> None:
        self._app = app
        self._service = service
        self._direct = direct

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service = self._service
        root = service.settings.root_path or scope.get("root_path")
        path = _strip_root(scope, root) if root else scope["path"]
        exchange = Exchange(scope, receive, service.uploads)
        status = _CLIENT_GONE
        service.in_flight += 1
        try:
            try:
                service.access.require_key(exchange.headers, path)
                if service.in_flight > service.settings.max_requests and path not in _NEVER_SHED:
                    raise OverloadedError("Too many requests are in progress. Try again shortly.")
                endpoint = self._direct.get(path) if scope["method"] == "POST" else None
                if endpoint is None:
                    status = await self._route(exchange, receive, send)
                    return None
                response = await endpoint(exchange, service)
            except ClientGoneError:
                return None
            except Exception as error:
                response = service.refusals.respond(exchange, path, error)
            status = response.status_code
            await _send(response, exchange, send)
        finally:
            service.in_flight -= 1
            exchange.close()
            service.metrics.count_request(path, status, time.monotonic() - exchange.started)

    async def _route(self, exchange: Exchange, receive: Receive, send: Send) -> int:
        """Hand a request to FastAPI, and return the status that it got."""
        status = _CLIENT_GONE

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        exchange.scope.update({"digits.exchange": exchange, "digits.service": self._service})
        try:
            await self._app(exchange.scope, receive, note_status)
        finally:
            del exchange.scope["digits.exchange"]  # a cycle would outlive the request
        return status


async def _send(response: Response, exchange: Exchange, send: Send) -> None:
    status, headers = response.status_code, response.raw_headers
    if lingers := status != 200 and exchange.must_linger():
        headers.append((b"connection", b"close"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": lingers})
    if lingers:
        await exchange.linger()
        await send({"type": "http.response.body"})


def _strip_root(scope: Scope, root: str) -> str:
    """The route's own path, whether or not the proxy has already removed its prefix."""
    path: str = scope["path"]
    if f"{path}/".startswith(f"{root}/"):
        path = path.removeprefix(root)
    scope["root_path"], scope["path"] = root, root + path
    return path
