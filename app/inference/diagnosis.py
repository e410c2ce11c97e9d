"""What each engine can do on this machine: whether it runs, how rightly and how fast."""

from contextlib import closing
from functools import partial
from typing import get_args

import numpy as np
from pydantic import BaseModel

from app.arrays import Pixels
from app.datasets.mnist import load_test_set
from app.engines.device_engine import DeviceEngine
from app.engines.proof import probe_images
from app.engines.protocol import Engine
from app.engines.selection import engines_with_devices, prove_engine
from app.engines.timing import median_seconds
from app.errors import EngineError
from app.network.layers import Layer
from app.network.mlp import Network
from app.settings import EngineName
from app.store.model import Model

BATCH_SIZES = (1, 64, 10_000)
FULL_MARKS_RATIO = 200

_ENGINES: list[EngineName] = [name for name in get_args(EngineName) if name != "auto"]


class Finding(BaseModel, frozen=True):
    name: EngineName
    available: bool
    reason: str | None = None  # why it is not
    method: str | None = None
    same_answers: int | None = None  # images given the class that float64 NumPy gives them
    max_difference: float | None = None  # between any probability and float64 NumPy's
    seconds: dict[str, float] = {}  # host to host, by batch size
    course_ratio: float | None = None


class Diagnosis(BaseModel, frozen=True):
    model: str
    images: int
    float64_seconds: float
    auto: EngineName | None  # None if only one engine was examined
    engines: list[Finding]


class Baseline:
    """The course's CPU side: one forward pass over all the images, in float64 NumPy."""

    def __init__(self, network: Network, pixels: Pixels) -> None:
        layers = [Layer(*(array.astype(float) for array in layer)) for layer in network.layers]
        forward = partial(
            Network(tuple(layers), network.leaky_slope).probabilities, pixels.astype(float)
        )
        self.pixels = pixels
        self.answers = forward()
        self.seconds = median_seconds(forward)


def diagnose(model: Model, only: EngineName = "auto") -> Diagnosis:
    if model.manifest.preprocessing == "digit":
        pixels = load_test_set().pixels
    else:
        pixels = probe_images(BATCH_SIZES[-1], model.network.sizes[0])
    baseline = Baseline(model.network, pixels)
    findings = [
        _examine(name, model.network, baseline) for name in _ENGINES if only in ("auto", name)
    ]
    working = {finding.name for finding in findings if finding.available}
    preferred: list[EngineName] = [*engines_with_devices(), "numpy"]
    return Diagnosis(
        model=model.version,
        images=len(pixels),
        float64_seconds=baseline.seconds,
        auto=next((name for name in preferred if name in working and only == "auto"), None),
        engines=findings,
    )


def _examine(name: EngineName, network: Network, baseline: Baseline) -> Finding:
    try:
        with closing(prove_engine(name, network)) as engine:
            return _measure(name, engine, baseline)
    except EngineError as error:
        return Finding(name=name, available=False, reason=str(error))


def _measure(name: EngineName, engine: Engine, baseline: Baseline) -> Finding:
    pixels = baseline.pixels
    answers = engine.probabilities(pixels)
    seconds = {
        str(size): median_seconds(partial(engine.probabilities, pixels[:size]))
        for size in BATCH_SIZES
    }
    method, forward_seconds = "float32 on the CPU", seconds[str(len(pixels))]
    if isinstance(engine, DeviceEngine):
        method, forward_seconds = engine.method, engine.forward_seconds(pixels)
    return Finding(
        name=name,
        available=True,
        method=method,
        same_answers=int((answers.argmax(axis=1) == baseline.answers.argmax(axis=1)).sum()),
        max_difference=float(np.abs(answers - baseline.answers).max()),
        seconds=seconds,
        course_ratio=baseline.seconds / forward_seconds,
    )
