"""Weights that stay on a PyTorch device, and pixels that reach it through pinned buffers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from app.arrays import Floats, Pixels
from app.engines.proof import CANARY_ROWS, GuardedBatch, Proof
from app.engines.timing import median_seconds
from app.network.mlp import Network

_LANE_IMAGES = (1, 8, 64, 512, 2048)
_MAX_ELEMENTS = 2**26  # in one activation: 256 MiB, and far below CNNL's limit of 2**31
_WARM_UP_RUNS = 3

# While one model replaces another, two sessions share the device. Capturing a graph waits for the
# whole device and empties its caches, so it must not overlap other work.
_device_lock = threading.RLock()

# Freeing a pinned buffer records an event. On a lost device that throws inside a C++ destructor,
# which aborts the process, so such a session is kept here for good.
_lost_sessions: list["TorchSession"] = []


@dataclass(eq=False)
class _Lane:
    """Host buffers for one batch size. A graph replays fixed addresses, so they never move."""

    batch: GuardedBatch
    outputs: Floats
    launch: Callable[[], object]  # queues the work from `batch` to `outputs`, and does not wait


class TorchSession:
    leaked_bytes = 0

    def __init__(self, device: str, network: Network, graph_class: str | None) -> None:
        torch.set_float32_matmul_precision("highest")  # TF32 keeps three decimal digits
        self._device = device
        self._backend = getattr(torch, device)  # torch.mlu mirrors torch.cuda
        # Waiting on a stream that is at hand saves the device look-ups of `synchronize`.
        queue = self._backend if device == "cpu" else self._backend.default_stream()
        self._wait = queue.synchronize
        self._slope = network.leaky_slope
        self._inputs, *_, self._classes = network.sizes
        self._max_images = max(_MAX_ELEMENTS // max(network.sizes), 1)
        self._chunk_images = min(_LANE_IMAGES[-1], self._max_images)
        self._layers: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._lanes: list[_Lane] = []
        try:
            self._open(network, graph_class)
        except Exception:
            self.close()
            raise

    def probabilities(self, pixels: Pixels) -> Floats:
        result = np.empty((len(pixels), self._classes), np.float32)
        running: tuple[_Lane, Floats] | None = None
        with _device_lock:
            for start in range(0, len(pixels), self._chunk_images):
                chunk = slice(start, start + self._chunk_images)
                images = pixels[chunk]
                lane = self._lane_for(len(images), busy=running[0] if running else None)
                lane.batch.load(images)
                if running:
                    self._collect(*running)
                lane.launch()
                running = lane, result[chunk]
            if running:
                self._collect(*running)
        return result

    def forward_seconds(self, pixels: Pixels) -> float:
        def run() -> None:
            for chunk in chunks:
                self._forward(chunk)
            self._wait()

        with _device_lock:
            chunks = [
                self._upload(pixels[start : start + self._max_images]).float()
                for start in range(0, len(pixels), self._max_images)
            ]
            return median_seconds(run)

    def close(self) -> None:
        with _device_lock:
            try:
                self._backend.synchronize()
            except RuntimeError:
                if self._lanes:
                    _lost_sessions.append(self)
            else:  # torch keeps the memory for the next session
                self._lanes.clear()
                self._layers.clear()

    def _open(self, network: Network, graph_class: str | None) -> None:
        proof = Proof(network)
        sizes = sorted({min(size, self._chunk_images) for size in _LANE_IMAGES})
        with _device_lock:
            # A bias of one dimension is what lets torch_mlu fuse it into the product.
            self._layers += [(self._upload(w), self._upload(b)) for w, b in network.layers]
            # Two of the largest, so that the host fills one while the device works on the other.
            self._lanes += [self._new_lane(size, proof) for size in [*sizes, self._chunk_images]]
        if graph_class:
            stream = self._backend.Stream()
            for lane in self._lanes:
                with _device_lock:
                    self._capture(lane, getattr(self._backend, graph_class)(), stream)
        proof.check(self.probabilities, [*sizes, 2 * self._chunk_images])

    def _upload(self, array: Floats | Pixels) -> torch.Tensor:
        return torch.tensor(array).to(self._device)

    def _new_lane(self, images: int, proof: Proof) -> _Lane:
        pixels = torch.zeros((images + CANARY_ROWS, self._inputs), dtype=torch.uint8)
        outputs = torch.zeros((images + CANARY_ROWS, self._classes), dtype=torch.float32)
        if self._device != "cpu":
            pixels, outputs = pixels.pin_memory(), outputs.pin_memory()
        launch = partial(self._launch, pixels, outputs)
        return _Lane(GuardedBatch(pixels.numpy(), proof), outputs.numpy(), launch)

    def _capture(self, lane: _Lane, graph: torch.cuda.CUDAGraph, stream: torch.Stream) -> None:
        """Record the copies and every operator, so that one call to the driver replays them."""
        # When a capture fails, `graph` does not restore the thread's stream. This outer block does.
        with self._backend.stream(stream):
            for _ in range(_WARM_UP_RUNS):  # libraries set up their handles on first use
                lane.launch()
            with self._backend.graph(graph, stream=stream, capture_error_mode="relaxed"):
                lane.launch()
        lane.launch = graph.replay

    def _launch(self, pixels: torch.Tensor, outputs: torch.Tensor) -> None:
        on_device = pixels.to(self._device, non_blocking=True)  # a quarter of float32's bytes
        outputs.copy_(self._forward(on_device.float()), non_blocking=True)

    def _forward(self, values: torch.Tensor) -> torch.Tensor:
        *hidden, (last_weights, last_bias) = self._layers
        for weights, bias in hidden:
            values = torch.addmm(bias, values, weights)
            if self._slope:
                values = torch.nn.functional.leaky_relu(values, self._slope)
            else:
                values = torch.relu(values)
        return torch.softmax(torch.addmm(last_bias, values, last_weights), dim=1)

    def _lane_for(self, images: int, busy: _Lane | None) -> _Lane:
        return next(
            lane for lane in self._lanes if lane.batch.capacity >= images and lane is not busy
        )

    def _collect(self, lane: _Lane, destination: Floats) -> None:
        self._wait()
        destination[:] = lane.batch.unload(lane.outputs)
