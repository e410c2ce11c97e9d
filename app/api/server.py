"""Running the application on uvicorn, in this process or in supervised workers."""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from app.api.application import create_app
from app.api.connection import Connection
from app.api.logs import log_as_json
from app.cores import usable_cores
from app.errors import BadValueError
from app.inference.classifier import Classifier, load_classifier
from app.settings import Settings

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it hangs up first
_SHUTDOWN_SECONDS = 60


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        for listener in self.sockets:  # or new clients would queue while the workers drain
            listener.close()
        super().terminate_all()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. A model, engine or port that cannot be used is an error."""
    log_as_json("app", settings.log_level)
    log_as_json("uvicorn.error", "warning")
    threadpool_limits(1)  # before the model loads, so that it rounds as a later load will
    workers = settings.workers or usable_cores()
    with _listen(settings) as listener:
        if workers > 1:
            _check_model(settings)
            logger.info("Listening on %s", _address(listener))
            _supervise(settings, workers, listener)
            return
        factory = partial(_worker_app, settings, load_classifier(settings))
        logger.info("Listening on %s", _address(listener))
        # Once it has drained, uvicorn raises the signal again. An orderly stop should exit with 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(_config(factory, workers=1)).run([listener])


def _supervise(settings: Settings, workers: int, listener: socket.socket) -> None:
    with tempfile.TemporaryDirectory(prefix="digits-metrics-") as folder:
        pooled = settings.model_copy(update={"metrics_dir": settings.metrics_dir or Path(folder)})
        _Supervisor(_config(partial(_worker_app, pooled), workers), sockets=[listener]).run()


def _check_model(settings: Settings) -> None:
    """Fail now rather than in every worker. The supervisor itself never touches a device."""
    if settings.engine in ("auto", "numpy"):
        _try_model(settings.model_copy(update={"engine": "numpy"}))
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_try_model, settings).result()


def _try_model(settings: Settings) -> None:
    load_classifier(settings).close()


def _worker_app(settings: Settings, classifier: Classifier | None = None) -> FastAPI:
    log_as_json("uvicorn.error", "warning")
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    return create_app(settings, classifier)


def _stop_after(supervisor: multiprocessing.process.BaseProcess) -> None:
    """The workers of a supervisor that was killed must not keep its port."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _config(factory: Callable[[], Any], workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        http=Connection,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # nothing here depends on the client's address or scheme
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=30,  # a vendor's library can hold the GIL for seconds
    )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise BadValueError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
