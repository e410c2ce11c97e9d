"""Answers, and the one place where errors become HTTP."""

import logging
import re
import secrets
import time

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from app.api.exchange import Exchange
from app.api.metrics import Metrics
from app.errors import (
    DigitsError,
    MalformedRequestError,
    MethodNotAllowedError,
    RouteNotFoundError,
    UnauthorizedError,
    UnavailableError,
)

logger = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_LOGGED_A_SECOND = 50  # logging every refusal of a flood would deepen it; metrics count them all
_JSON_TYPE = (b"content-type", b"application/json")


class JsonResponse(Response):
    """JSON that is already encoded, without the header handling that Starlette does each time."""

    media_type = "application/json"
    background = None

    def __init__(self, body: bytes, status_code: int = 200) -> None:
        self.status_code = status_code
        self.body = body
        self.raw_headers = [_JSON_TYPE, (b"content-length", b"%d" % len(body))]


class Refusals:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._second = self._logged = 0

    def respond(self, exchange: Exchange, path: str, cause: Exception) -> Response:
        given = exchange.headers.get(b"x-request-id", b"")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        error = _as_digits_error(cause, request_id)
        # The Open Inference Protocol has its own shape of error.
        body = {"error": str(error)} if path.split("/")[1:2] == ["v2"] else error.body()
        response = JsonResponse(orjson.dumps(body), error.status)
        response.headers["x-request-id"] = request_id
        if isinstance(error, UnavailableError):
            response.headers["retry-after"] = "1"
        elif isinstance(error, UnauthorizedError):
            response.headers["www-authenticate"] = "Bearer"
        elif isinstance(cause, HTTPException):
            response.headers.update(cause.headers or {})
        self._metrics.count_refusal(error.code)
        self._log(path, error, cause, request_id)
        return response

    def _log(self, path: str, error: DigitsError, cause: Exception, request_id: str) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._logged = second, 0
        self._logged += 1
        # A 4xx message may quote the upload, and a wrong path may hold a secret: neither is logged.
        fields = {
            "request_id": request_id,
            "route": self._metrics.route_label(path),
            "status": error.status,
            "code": error.code,
        }
        if error.status == 500:
            logger.error("Request failed", exc_info=cause, extra={"fields": fields})
        elif self._logged <= _LOGGED_A_SECOND:
            if isinstance(error, UnavailableError):
                logger.warning("Request refused: %s", error, extra={"fields": fields})
            else:
                logger.info("Request refused", extra={"fields": fields})


def _as_digits_error(error: Exception, request_id: str) -> DigitsError:
    match error:
        case DigitsError():
            return error
        case HTTPException(status_code=404):
            return RouteNotFoundError("There is no such route. They are listed at /docs.")
        case HTTPException(status_code=405):
            return MethodNotAllowedError("This route does not take that method. See /docs.")
        case HTTPException() | RequestValidationError():
            return MalformedRequestError("The request does not fit this route. See /docs.")
    return DigitsError(f"The server failed. Its log has the cause, under request {request_id}.")
