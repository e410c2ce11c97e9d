"""What one worker holds while it runs, and where each size of job is done."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from app.api.access import Access
from app.api.exchange import Exchange, Uploads
from app.api.lanes import Lane
from app.api.metrics import Metrics
from app.api.responses import Refusals
from app.arrays import Floats, Pixels
from app.cores import usable_cores
from app.errors import DigitsError, UnavailableError
from app.imaging.decoding import EncodedImage, open_image
from app.imaging.preprocessing import Frame
from app.inference.batcher import Batcher
from app.inference.classifier import Classifier
from app.inference.rollout import Rollout
from app.settings import MIB, Settings

T = TypeVar("T")

# Up to these sizes, work takes a millisecond or two and stays on the event loop.
INLINE_BYTES = 128 * 1024
_INLINE_PIXELS = 320 * 320
_INLINE_MEMORY = 16 * MIB  # a tiny TIFF can be stored in a huge tile
_INLINE_IMAGES = 128
_PHOTO_PIXELS = 1_000_000  # larger images queue apart, so that drawings never wait behind photos
_IMAGE_MEMORY = 256 * MIB
_TURN_SECONDS = 0.002  # how long a request may keep the event loop before it gives way
_TICK_SECONDS = 0.25


def is_small(image: EncodedImage) -> bool:
    return (
        image.pixel_count <= _INLINE_PIXELS
        and len(image.data) <= INLINE_BYTES
        and image.decoding_bytes <= _INLINE_MEMORY
    )


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access = Access(settings)
        self.metrics = Metrics(settings.metrics_dir)
        self.refusals = Refusals(self.metrics)
        self.rollout = Rollout(settings, self.metrics.count_batch)
        self.uploads = Uploads(settings)
        self.in_flight = 0
        cores = usable_cores()
        threads = max(1, cores // (settings.workers or cores))
        self._images = Lane("image", settings, threads=threads, memory=_IMAGE_MEMORY)
        self._photos = Lane("photo", settings, threads=threads, memory=settings.max_decoding_bytes)
        # A second thread, so that one long evaluation does not hold up every batch.
        self.bulk = Lane("bulk", settings, threads=threads + 1, memory=settings.max_decoding_bytes)

    @asynccontextmanager
    async def running(self, classifier: Classifier | None) -> AsyncIterator[None]:
        if classifier:
            self.rollout.serve(classifier)
        await self.rollout.follow()
        self.publish_gauges()
        chores = [asyncio.create_task(self._follow_store()), asyncio.create_task(self._tidy())]
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            for lane in (self._images, self._photos, self.bulk):
                lane.close()
            self.rollout.close()

    async def unpack(
        self, exchange: Exchange, body: bytes, parse: Callable[[bytes], T], *, growth: int = 4
    ) -> T:
        """Parse bytes, off the loop if there are many. That takes `growth` times their memory."""
        if len(body) <= INLINE_BYTES:
            return parse(body)
        return await self._images.run(exchange, partial(parse, body), memory=growth * len(body))

    async def decode(
        self,
        exchange: Exchange,
        image: EncodedImage,
        work: Callable[[EncodedImage], T],
        *,
        slow: bool = False,
    ) -> T:
        """Decode an image where one of its size belongs. Slow work always leaves the loop."""
        if not slow and is_small(image):
            return work(image)
        is_photo = image.pixel_count > _PHOTO_PIXELS or image.decoding_bytes > _IMAGE_MEMORY
        lane = self._photos if is_photo else self._images
        return await lane.run(exchange, partial(work, image), memory=image.decoding_bytes)

    async def probabilities(self, exchange: Exchange, batcher: Batcher, pixels: Pixels) -> Floats:
        """A few framed images [N, D] join other requests' batch; many make one of their own."""
        if len(pixels) <= _INLINE_IMAGES:
            return await batcher.probabilities(pixels)
        # The job holds the batcher, which keeps its engine open even if this request is dropped.
        rows = await self.bulk.run(
            exchange, lambda: batcher.classifier.engine.probabilities(pixels)
        )
        self.metrics.count_batch(len(rows))
        return rows

    async def prepare(
        self, exchange: Exchange, batcher: Batcher, files: Sequence[bytes]
    ) -> list[Frame | DigitsError]:
        """Frame files in turn. A bad one gives its error, and does not fail the others."""
        opener = partial(open_image, max_pixels=self.settings.max_pixels)
        prepare = batcher.classifier.preprocessing.prepare
        results: list[Frame | DigitsError] = []
        paused = time.monotonic()
        for content in files:
            try:
                image = await self.unpack(exchange, content, opener)
                results.append(await self.decode(exchange, image, prepare))
            except UnavailableError:
                raise
            except DigitsError as error:
                results.append(error.with_traceback(None))
            if time.monotonic() - paused > _TURN_SECONDS:
                await exchange.give_way()
                paused = time.monotonic()
        return results

    def publish_gauges(self) -> None:
        batcher = self.rollout.batcher
        lanes = {lane.name: lane.waiting for lane in (self._images, self._photos, self.bulk)}
        self.metrics.set_gauges(
            version=batcher.classifier.model.version if batcher else "",
            engine=batcher.classifier.engine.name if batcher else "",
            in_flight=self.in_flight,
            queues={"engine": batcher.waiting if batcher else 0, **lanes},
        )

    async def _follow_store(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self.rollout.follow()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self.uploads.expire_stalled()
            self.publish_gauges()
