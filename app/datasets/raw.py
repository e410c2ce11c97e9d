"""A set as its files have it, before it is fitted to a model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Labels, Pixels
from app.datasets.files import DataFile, printable

_BLOCK_VALUES = 2**20  # converted at a time, so that no float copy of a whole set is made
_MAX_CLASSES = 10_000
_LABEL_BYTES = 32  # what sorting and numbering a label costs


class RawLabels(NamedTuple):
    codes: Labels  # [N], positions in `texts`
    texts: Sequence[str]  # each distinct label, as the files spell it
    origins: Sequence[str]  # where each is first found, for messages
    titles: Sequence[str] = ()  # if the labels are numbers and the set names them: label k's name


class RawSet(NamedTuple):
    images: Pixels | Sequence[DataFile]  # [N, H, W] or [N, H, W, 3]; or a file for each
    labels: RawLabels
    name: str


def image_shape(file: DataFile, shape: tuple[int, ...]) -> tuple[int, ...]:
    """What one row of an array of images is: [H, W] or [H, W, 3], or else [3, H, W]."""
    match shape:
        case (size,) if is_square(size):
            return (math.isqrt(size),) * 2
        case (height, width) | (height, width, 1) | (1, height, width):
            return height, width
        case (_, _, 3) | (3, _, _):
            return shape
    raise file.fault(
        f"holds images of shape {shape}. Save them as [N, height, width] or, in colour, "
        "[N, height, width, 3]. Flat rows will do only for grey squares."
    )


def is_square(count: int) -> bool:
    return count > 1 and math.isqrt(count) ** 2 == count


def images_from_array(file: DataFile, array: NDArray[Any]) -> Pixels:
    if array.ndim < 2 or array.dtype.kind not in "buif":
        raise file.fault(f"holds {array.dtype} of shape {array.shape}, which are not images.")
    if not array.size:
        raise file.fault("holds no images.")
    images = array.reshape(len(array), *image_shape(file, array.shape[1:]))
    if images.ndim == 4 and images.shape[3] != 3:
        images = images.transpose(0, 2, 3, 1)
    highest = images.max()
    if images.dtype == np.uint8 and highest > 1:
        return images
    lowest = images.min()
    if not 0 <= lowest <= highest <= 255:  # NaN fails this too
        raise file.fault(
            f"has pixels from {float(lowest):g} to {float(highest):g}. "
            "Save them as 0 to 255, or 0 to 1, without standardising them."
        )
    pixels = np.empty(images.shape, np.uint8)
    step = max(1, _BLOCK_VALUES // images[0].size)
    for start in range(0, len(images), step):
        block = slice(start, start + step)
        pixels[block] = to_pixels(images[block], fractions=is_fraction(highest))
    return pixels


def is_fraction(highest: float) -> bool:
    """Whether pixels run from 0 to 1. Resampling leaves some a hair above that."""
    return bool(highest < 1.5)


def to_pixels(values: NDArray[Any], *, fractions: bool) -> Pixels:
    scaled = values.astype(np.float32) * (255 if fractions else 1)
    return np.rint(scaled).clip(0, 255).astype(np.uint8)


def labels_from_array(file: DataFile, array: NDArray[Any]) -> RawLabels:
    """Whole numbers or class names, [N] or [N, 1]; or one-hot rows, [N, C]."""
    file.allowance.spend(_LABEL_BYTES * math.prod(array.shape[:1]), file.name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and array.dtype.kind in "buif" and _is_one_hot(array):
        array = array.argmax(axis=1)
    if array.ndim != 1 or array.dtype.kind not in "buifUS":
        raise file.fault(
            f"holds {array.dtype} of shape {array.shape}, which are not labels. "
            "Give each image one whole number or class name."
        )
    distinct, firsts, codes = np.unique(array, return_index=True, return_inverse=True)
    check_class_count(file, len(distinct))
    origins = [f"{file.name}, image {first + 1:,}" for first in firsts.tolist()]
    if array.dtype.kind == "U":  # NumPy does not check that these are characters at all
        values = [
            row.tobytes().decode("utf-32-le", "replace").rstrip("\0")
            for row in distinct.astype(distinct.dtype.newbyteorder("<"))[:, None]
        ]
    else:
        values = distinct.tolist()
    return RawLabels(codes.astype(np.int64), [label_text(value) for value in values], origins)


def label_text(value: object) -> str:
    """One spelling for 7, 7.0, "07" and b"7"."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    try:
        number = float(text) if "_" not in text else math.nan
    except ValueError:
        return printable(text)
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else text


def check_class_count(file: DataFile, count: int) -> None:
    if count > _MAX_CLASSES:
        raise file.fault(f"has more than {_MAX_CLASSES:,} different labels. Are they labels?")


def _is_one_hot(array: NDArray[Any]) -> bool:
    return bool(((array == 1).sum(axis=1) == 1).all() and np.count_nonzero(array) == len(array))
