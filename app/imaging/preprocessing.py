"""How an image becomes a model's input: one definition, for training and serving alike."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.arrays import Pixels


class Frame(NamedTuple):
    pixels: Pixels  # of the model's input shape
    doubtful: bool = False  # framing saw something other than one clean digit


@dataclass(frozen=True)
class Preprocessing:
    kind: Literal["digit", "resize"]
    shape: tuple[int, ...]  # (height, width) or (height, width, 3)


DIGIT = Preprocessing("digit", (28, 28))
