"""Which model a worker serves: it follows the store's pointer, and swaps between two batches."""

import asyncio
import gc
import logging
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

from app.errors import BadValueError, DigitsError, NotReadyError
from app.inference.batcher import Batcher, BatchObserver
from app.inference.classifier import Classifier
from app.settings import Settings
from app.store.versions import Store

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 5  # between attempts at a version that would not load


class Rollout:
    def __init__(self, settings: Settings, observe: BatchObserver) -> None:
        self.store = Store(settings.store)
        self.batcher: Batcher | None = None
        self._settings = settings
        self._observe = observe
        self._swapping = asyncio.Lock()
        self._closer = ThreadPoolExecutor(1, thread_name_prefix="closer")
        self._fault = "The model is still loading."
        self._refused_version: str | None = None
        self._retry_at = 0.0

    def current(self) -> Batcher:
        """A request holds on to this, so that one model frames, computes and signs its answer."""
        if self.batcher is None:
            raise NotReadyError(self._fault)
        return self.batcher

    async def follow(self) -> None:
        """Serve the version that is wanted now. If it will not load, the old one carries on."""
        async with self._swapping:
            version = None
            try:
                version = self._settings.model or await asyncio.to_thread(self.store.active)
                if self.batcher and version == self.batcher.classifier.model.version:
                    return
                if version == self._refused_version and time.monotonic() < self._retry_at:
                    return
                self.serve(await asyncio.to_thread(self._open, version))
            except Exception as error:  # a worker that stopped following would go stale for good
                self._refuse(version, error)

    async def activate(self, version: str) -> None:
        """Prove a version on this worker's engine, then point every worker to it."""
        if self._settings.model:
            raise BadValueError(
                f"This server is held to {self._settings.model!r} by --model. "
                "Start it without that to switch versions."
            )
        async with self._swapping:
            classifier = await asyncio.to_thread(self._open, version)
            batcher = self._own(classifier)
            await asyncio.to_thread(self.store.activate, version)
            self._swap(batcher)

    def serve(self, classifier: Classifier) -> None:
        self._swap(self._own(classifier))

    def close(self) -> None:
        self.batcher, self._fault = None, "The server is stopping."

    def _open(self, version: str) -> Classifier:
        # Opening an engine checks it against NumPy, which also warms it.
        model = self.store.load(version)
        return Classifier(model, self._settings.engine, self._settings.max_leaked_bytes)

    def _own(self, classifier: Classifier) -> Batcher:
        """The engine is closed, off the loop, when the last request lets go of its batcher."""
        batcher = Batcher(classifier, self._observe, self._settings.queue_timeout)
        weakref.finalize(batcher, self._closer.submit, classifier.close).atexit = False
        return batcher

    def _swap(self, batcher: Batcher) -> None:
        self.batcher, self._refused_version, self._fault = batcher, None, ""
        gc.collect()  # a failed request's traceback can hold an old model in a cycle
        model, engine = batcher.classifier.model, batcher.classifier.engine
        logger.info("Serving %s on the %s engine", model.version, engine.name)

    def _refuse(self, version: str | None, error: Exception) -> None:
        expected = isinstance(error, DigitsError)
        fault = str(error) if expected else "The model failed to load. See the server's log."
        if fault != self._fault:
            logger.error("Not switching models: %s", fault, exc_info=None if expected else error)
        self._fault, self._refused_version = fault, version
        self._retry_at = time.monotonic() + _RETRY_SECONDS
