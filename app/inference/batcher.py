"""Concurrent requests share one call of the engine.

There is no timer. The engine takes whatever is waiting, so a lone request never waits, and batches
grow by themselves under load.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from app.arrays import Floats, Pixels
from app.errors import EngineError
from app.imaging.preprocessing import Frame
from app.inference.classifier import Classifier, Prediction

BatchObserver = Callable[[int], None]  # told how many images each batch had


@dataclass(slots=True)
class _Batch:
    """Single images, whose answers are worded together, then blocks that want bare numbers."""

    frames: list[Frame] = field(default_factory=list)
    predictions: list[asyncio.Future[Prediction]] = field(default_factory=list)
    blocks: list[Pixels] = field(default_factory=list)
    probabilities: list[asyncio.Future[Floats]] = field(default_factory=list)

    def compute(self, classifier: Classifier) -> Floats:
        images = [frame.pixels for frame in self.frames] + self.blocks
        return classifier.engine.probabilities(classifier.rows(images))

    def deliver(self, classifier: Classifier, rows: Floats) -> None:
        start = len(self.frames)
        answers = classifier.answers(rows[:start], [frame.doubtful for frame in self.frames])
        for prediction, answer in zip(self.predictions, answers, strict=True):
            if not prediction.done():  # its request may have been cancelled
                prediction.set_result(answer)
        for probabilities, block in zip(self.probabilities, self.blocks, strict=True):
            if not probabilities.done():
                probabilities.set_result(rows[start : start + len(block)])
            start += len(block)

    def fail(self, error: Exception) -> None:
        waiters: list[asyncio.Future[Any]] = [*self.predictions, *self.probabilities]
        for waiter in waiters:
            if not waiter.done():
                waiter.set_exception(error)


class Batcher:
    def __init__(self, classifier: Classifier, observe: BatchObserver, timeout: float) -> None:
        self.classifier = classifier
        self._observe = observe
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._batch: _Batch | None = None
        self._feeder: asyncio.Task[None] | None = None

    @property
    def waiting(self) -> int:
        return len(self._batch.frames) + len(self._batch.blocks) if self._batch else 0

    def predict(self, frame: Frame) -> asyncio.Future[Prediction]:
        batch, prediction = self._batch or self._open_batch(), self._loop.create_future()
        batch.frames.append(frame)
        batch.predictions.append(prediction)
        return prediction

    def probabilities(self, pixels: Pixels) -> asyncio.Future[Floats]:
        """For a few framed images [N, D]."""
        batch, probabilities = self._batch or self._open_batch(), self._loop.create_future()
        batch.blocks.append(pixels)
        batch.probabilities.append(probabilities)
        return probabilities

    def _open_batch(self) -> _Batch:
        self._batch = _Batch()
        if not self.classifier.engine.on_device:
            # Runs once every request of this turn of the loop has been queued. A batch takes less
            # time on the loop itself than a hand-over to a thread would.
            self._loop.call_soon(self._run_on_loop, self._batch)
        elif self._feeder is None:
            self._feeder = self._loop.create_task(self._feed_device())
        return self._batch

    def _run_on_loop(self, batch: _Batch) -> None:
        self._batch = None
        try:
            self._finish(batch, batch.compute(self.classifier))
        except Exception as error:
            batch.fail(error)

    async def _feed_device(self) -> None:
        while batch := self._batch:
            self._batch = None
            call = asyncio.to_thread(batch.compute, self.classifier)
            try:
                self._finish(batch, await asyncio.wait_for(call, self._timeout))
            except asyncio.TimeoutError:
                batch.fail(EngineError("The device has stopped answering. Try again shortly."))
            except Exception as error:
                batch.fail(error)
        self._feeder = None

    def _finish(self, batch: _Batch, rows: Floats) -> None:
        batch.deliver(self.classifier, rows)
        self._observe(len(rows))
