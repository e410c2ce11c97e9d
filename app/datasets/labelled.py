"""A set of images, ready for a network, and their labels."""

from dataclasses import dataclass
from typing import NamedTuple

from app.arrays import Labels, Pixels
from app.imaging.preprocessing import Preprocessing

DIGIT_CLASSES = tuple("0123456789")


class Refusal(NamedTuple):
    """An image of the set in which framing did not find one digit."""

    position: int  # in the set, counting the refused images too
    name: str | None
    label: int
    code: str
    detail: str


@dataclass(frozen=True, eq=False)
class LabelledImages:
    pixels: Pixels  # [N, D], and perhaps read-only
    labels: Labels  # [N], positions in `classes`
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    names: tuple[str, ...] | None = None  # [N], if each image had a file of its own
    refusals: tuple[Refusal, ...] = ()  # these have no row in the arrays

    def __len__(self) -> int:
        return len(self.labels)
