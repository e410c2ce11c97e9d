"""From the labels that a set spells to positions among a model's classes."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from app.arrays import Labels
from app.datasets.files import natural_order
from app.datasets.labelled import DIGIT_CLASSES
from app.datasets.raw import RawLabels, RawSet, label_text
from app.errors import DatasetError

_NOT_A_LABEL = re.compile(r"|nan|-?inf|-[0-9.e+-]+|[0-9]*\.[0-9e+-]+", re.IGNORECASE)
_STRAY_SHARE = 0.05

# Fashion-MNIST has MNIST's file names and layout. These are the SHA-256 of its two parts' labels.
_FASHION_LABELS = {
    "657fbd221bfc9f4198cc14b5619cc33ec57c58dd0e47af4d99d6650759e869a7",
    "3d0e6c6ea990b53b6f8f500a41cac93881d981b315f84578b7d915342ade01e9",
}
_FASHION_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def own_classes(raw: RawSet) -> tuple[str, ...]:
    """The classes of a model that is to be trained on this set."""
    labels = raw.labels
    if titles := _titles(raw):
        return tuple(titles)
    counts = np.bincount(labels.codes, minlength=len(labels.texts))
    others = [code for code, text in enumerate(labels.texts) if text not in DIGIT_CLASSES]
    if others and counts[others].max() == 1 and len(others) <= _STRAY_SHARE * len(labels.codes):
        raise _unknown(labels, others[0], DIGIT_CLASSES)  # a slip, not an eleventh class
    return tuple(sorted(set(labels.texts), key=natural_order))


def class_positions(raw: RawSet, classes: Sequence[str], *, by_number: bool) -> Labels:
    """Match by name. With `by_number`, the label k may also mean a model's k-th named class."""
    labels, titles = raw.labels, _titles(raw)
    known = {label_text(name).casefold(): position for position, name in enumerate(classes)}
    known |= {name: position for position, name in enumerate(classes)}
    if by_number and not titles and not any(name.isdecimal() for name in classes):
        known |= {str(position): position for position in range(len(classes))}
    positions = []
    for code, text in enumerate(labels.texts):
        if isinstance(raw.images, np.ndarray) and _NOT_A_LABEL.fullmatch(text):
            raise DatasetError(
                f"{labels.origins[code]} has the label {text[:40]!r}. "
                "A label is a whole number from 0, or a class's name."
            )
        title = titles[int(text)] if titles else text
        spellings = [name for name in (title, title.casefold(), text) if name in known]
        if not spellings:
            raise _unknown(labels, code, classes)
        positions.append(known[spellings[0]])
    return np.array(positions, np.int64)[labels.codes]


def _titles(raw: RawSet) -> Sequence[str]:
    """Without its names, a model of Fashion-MNIST would call a sneaker the digit 7."""
    labels = raw.labels
    if labels.titles or not set(labels.texts) <= set(DIGIT_CLASSES):
        return labels.titles
    numbers = np.array(list(map(int, labels.texts)), np.uint8)[labels.codes]
    is_fashion = hashlib.sha256(numbers.tobytes()).hexdigest() in _FASHION_LABELS
    shuffled_copy = re.search(r"fashion[-_ ]?mnist[^/]*$", raw.name, re.IGNORECASE)  # Kaggle's
    return _FASHION_CLASSES if is_fashion or shuffled_copy else ()


def _unknown(labels: RawLabels, code: int, classes: Sequence[str]) -> DatasetError:
    listed = ", ".join(classes[:12]) + (", ..." if len(classes) > 12 else "")
    return DatasetError(
        f"{labels.origins[code]} has the unknown label {labels.texts[code][:40]!r}. "
        f"The classes are: {listed}."
    )
