"""The FastAPI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from threadpoolctl import threadpool_limits

from app import __version__
from app.api.express import Express
from app.api.gate import Gate
from app.api.logs import log_as_json
from app.api.page import add_page
from app.api.routes import evaluate, models, monitoring, predict, v2
from app.api.service import Service
from app.api.tensors import HEADER_LENGTH
from app.inference.classifier import Classifier
from app.settings import Settings

_DIRECT = {"/predict": predict.predict, f"{v2.MODEL}/infer": v2.infer}


class Application(FastAPI):
    def __init__(self, settings: Settings, classifier: Classifier | None) -> None:
        self.service = Service(settings)
        self.express = Express(self.service)
        super().__init__(
            title="digit-server",
            summary="Reads handwritten digits.",
            version=__version__,
            lifespan=lambda _: _running(self.service, classifier),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers=dict.fromkeys(
                (Exception, HTTPException, RequestValidationError), _leave_to_the_gate
            ),
        )
        self._front = _with_cors(Gate(super().__call__, self.service, _DIRECT), settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._front(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"bearer": []}, {}]  # a key is needed only where one is set
        return document


def create_app(settings: Settings, classifier: Classifier | None = None) -> FastAPI:
    """Unless it is handed a classifier, the app opens one itself, and is not ready till then."""
    app = Application(settings, classifier)
    for routes in (predict, evaluate, models, monitoring, v2):
        app.include_router(routes.router)
    add_page(app)
    return app


@asynccontextmanager
async def _running(service: Service, classifier: Classifier | None) -> AsyncIterator[None]:
    log_as_json("app", service.settings.log_level)
    # Workers, not BLAS threads, share out the cores: those spin, and would fight each other.
    with threadpool_limits(1):
        async with service.running(classifier):
            # Collections would otherwise walk every imported object, for tens of milliseconds.
            gc.freeze()
            gc.set_threshold(20_000)
            yield


def _with_cors(app: ASGIApp, settings: Settings) -> ASGIApp:
    if not settings.cors_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST", "PUT"],
        allow_headers=["authorization", "content-type", "x-request-id", HEADER_LENGTH],
        expose_headers=["retry-after", "x-request-id", HEADER_LENGTH],
    )


async def _leave_to_the_gate(_: Request, error: Exception) -> NoReturn:
    raise error
