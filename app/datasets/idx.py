"""MNIST's file format: a type, a shape and then the values, all big-endian."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import DatasetError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def idx_dimensions(head: bytes) -> int:
    """How many dimensions the file's array has, or 0 if it is not an IDX file."""
    valid = len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _TYPES and head[3] <= 4
    return head[3] if valid else 0


def parse_idx(name: str, content: bytes) -> NDArray[Any]:
    dimensions = idx_dimensions(content)
    if not dimensions:
        raise DatasetError(f"{name} is not an IDX file: it starts with {content[:4]!r}.")
    start = 4 + 4 * dimensions
    if len(content) < start:
        raise DatasetError(f"{name} is truncated within its header. Download or copy it again.")
    shape = struct.unpack_from(f">{dimensions}I", content, 4)
    return array_at(name, content, start, np.dtype(_TYPES[content[2]]), shape)


def array_at(
    name: str, content: bytes, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> NDArray[Any]:
    """View the rest of a file as the array that its header promises, if that is what it holds."""
    if min(*shape, dtype.itemsize, 1) < 1:
        raise DatasetError(f"{name} holds no images or labels: its shape is {shape}.")
    promised, found = math.prod(shape) * dtype.itemsize, len(content) - start
    if found != promised:
        fault = "is truncated" if found < promised else "disagrees with itself"
        raise DatasetError(
            f"{name} {fault}: its header promises {' x '.join(map(str, shape))} values in "
            f"{promised:,} bytes, and {found:,} follow. Download or copy it again."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
