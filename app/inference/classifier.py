"""A model on an engine, and the answers that it gives."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Annotated

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits
from typing_extensions import NotRequired, TypedDict

from app.arrays import Floats, Pixels
from app.engines.selection import MAX_LEAKED_BYTES, open_engine
from app.imaging.preprocessing import Frame
from app.settings import EngineName, Settings
from app.store.model import Model
from app.store.versions import Store

_DIGITS = {str(digit): digit for digit in range(10)}


class Prediction(TypedDict):
    digit: Annotated[int | None, Field(description="Null if the model's classes are not digits.")]
    label: Annotated[str, Field(description="The name of the most likely class.")]
    confidence: Annotated[float, Field(description="That class's calibrated probability.")]
    uncertain: Annotated[bool, Field(description="A close call, or not one clean digit.")]
    probabilities: list[float]
    model: Annotated[str, Field(description="The version that computed this answer.")]
    frame: NotRequired[
        Annotated[str, Field(description="On request: what the network saw, as a PNG data URL.")]
    ]


class Classifier:
    def __init__(
        self, model: Model, engine: EngineName = "auto", max_leaked_bytes: int = MAX_LEAKED_BYTES
    ) -> None:
        self.model = model
        self.preprocessing = model.preprocessing
        self.engine = open_engine(engine, model.network, max_leaked_bytes)
        self._inputs = model.manifest.layer_sizes[0]
        self._uncertain_below = model.manifest.calibration.uncertain_below
        classes = model.manifest.classes
        self.reads_digits = all(label in _DIGITS for label in classes)
        self._digits = [_DIGITS[label] if self.reads_digits else None for label in classes]

    def predict(self, frames: Sequence[Frame]) -> list[Prediction]:
        """Answer for prepared images, in one call of the engine."""
        probabilities = self.engine.probabilities(self.rows([frame.pixels for frame in frames]))
        return self.answers(probabilities, [frame.doubtful for frame in frames])

    def rows(self, images: Sequence[Pixels]) -> Pixels:
        """Prepared images, or blocks of them, as the engine's input [N, D]."""
        joined = b"".join([image.tobytes() for image in images])  # cheaper than np.concatenate
        return np.frombuffer(joined, np.uint8).reshape(-1, self._inputs)

    def uncertain(self, confidence: float, doubtful: bool) -> bool:
        return doubtful or confidence < self._uncertain_below

    def answers(self, probabilities: Floats, doubts: Sequence[bool]) -> list[Prediction]:
        """Word the engine's output [N, C]. `doubts` is what framing thought of each image."""
        version, classes, digits = self.model.version, self.model.manifest.classes, self._digits
        rows = probabilities.astype(np.float64).round(6).tolist()  # float32 holds little more
        return [
            {
                "digit": digits[best],
                "label": classes[best],
                "confidence": row[best],
                "uncertain": self.uncertain(row[best], doubtful),
                "probabilities": row,
                "model": version,
            }
            for row, best, doubtful in zip(
                rows, probabilities.argmax(axis=1).tolist(), doubts, strict=True
            )
        ]

    def close(self) -> None:
        self.engine.close()


def load_classifier(settings: Settings) -> Classifier:
    """The model and engine that the settings name."""
    model = Store(settings.store).load(settings.model)
    return Classifier(model, settings.engine, settings.max_leaked_bytes)


@contextmanager
def open_classifier(settings: Settings) -> Iterator[Classifier]:
    """The same, for a command. On one BLAS thread, it rounds exactly as the server does."""
    with threadpool_limits(1), closing(load_classifier(settings)) as classifier:
        yield classifier
