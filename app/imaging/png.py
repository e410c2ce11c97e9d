"""A short cut for the commonest upload: a small PNG of plain 8-bit pixels.

Pillow spends longer opening such a file than the rest of its answer takes. Whatever is unusual
or damaged is left to Pillow, so nothing here decides what is accepted.
"""

import struct
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import _imaging as pillow_core
from zlib_ng import zlib_ng

from app.imaging import Raster

_MOST_PIXELS = 1 << 20
_FEW_PIXELS = 100 * 100  # up to here, looking for work to skip costs more than the work
_MOST_CHUNKS = 1_000

_START = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_HEADER = struct.Struct(">16sII5sI")  # start, width, height, the pixels' layout, checksum
_CHUNK = struct.Struct(">I4s")  # length, name
_GREY = b"\x08\0\0\0\0"
_MODES = {_GREY: "L", b"\x08\x02\0\0\0": "RGB", b"\x08\x06\0\0\0": "RGBA"}
_IGNORED = {b"sRGB", b"gAMA", b"cHRM", b"iCCP", b"sBIT", b"pHYs", b"bKGD", b"tIME"}
_AVERAGE, _PAETH = 3, 4  # the last two of the row filters
_DAMAGE: tuple[Any, ...] = (ValueError, struct.error, zlib_ng.error)


def plain_size(data: bytes) -> tuple[int, int] | None:
    """The width and height of a PNG that the short cut may suit."""
    if len(data) > _HEADER.size:
        start, width, height, layout, checksum = _HEADER.unpack_from(data)
        if (
            start == _START
            and layout in _MODES
            and 0 < width * height <= _MOST_PIXELS
            and checksum == zlib_ng.crc32(data[12:29])
        ):
            return width, height
    return None


def decode_plain(data: bytes) -> tuple[Raster, Raster | None] | None:
    """The grey or RGB pixels and the alpha of a file that `plain_size` passed, or None."""
    _, width, height, layout, _ = _HEADER.unpack_from(data)
    mode = _MODES[layout]
    try:
        if mode == "L":
            return _decode(_stream(data), mode, width, height), None
        if width * height <= _FEW_PIXELS:
            red, green, blue, *alpha = cv2.split(_decode(_stream(data), mode, width, height))
        else:
            red, green, blue, *alpha = _decode_planes(_stream(data), len(mode), width, height)
    except _DAMAGE:
        return None
    is_grey = _same(red, green) and _same(red, blue)
    return red if is_grey else cv2.merge((red, green, blue)), alpha[0] if alpha else None


def decode_alike(files: Sequence[bytes], side: int) -> tuple[list[int], Raster]:
    """Of files that `plain_size` passed, the positions and pixels of the grey squares of one size.

    Their rows are unfiltered as one tall picture, with a blank row above each to start it afresh.
    """
    size, stride = struct.pack(">II", side, side) + _GREY, 1 + side
    positions: list[int] = []
    rows: list[bytes] = []
    for position, data in enumerate(files):
        if data.startswith(size, len(_START)):
            try:
                inflated = zlib_ng.decompressobj().decompress(_stream(data), side * stride + 1)
            except _DAMAGE:
                continue
            if len(inflated) == side * stride and max(inflated[::stride]) <= _PAETH:
                positions.append(position)
                rows += bytes(stride), inflated
    if not positions:
        return [], np.empty((0, side, side), np.uint8)
    tall = _decode(zlib_ng.compress(b"".join(rows), 0), "L", side, len(positions) * (1 + side))
    return positions, np.ascontiguousarray(tall.reshape(-1, 1 + side, side)[:, 1:])


def _decode(stream: bytes, mode: str, width: int, height: int) -> Raster:
    """Inflate and unfilter with Pillow's codec, called as its plug-ins call it."""
    whole = 0, 0, width, height
    canvas = pillow_core.new(mode, (width, height))
    decoder = pillow_core.zip_decoder(mode, mode)
    decoder.setimage(canvas, whole)
    if decoder.decode(stream) != (-1, 0):  # finished, and without error
        raise ValueError("The rows are damaged")
    encoder = pillow_core.raw_encoder(mode, mode)
    encoder.setimage(canvas, whole)
    _, _, content = encoder.encode(width * height * len(mode))
    return np.ndarray((height, width) if mode == "L" else (height, width, len(mode)), "B", content)


def _decode_planes(stream: bytes, channels: int, width: int, height: int) -> list[Raster]:
    """Filters treat each channel alone, so channels that are alike need unfiltering only once."""
    stride = 1 + width * channels  # each row starts with the number of its filter
    inflated = zlib_ng.decompressobj().decompress(stream, height * stride + 1)
    rows = np.frombuffer(inflated, np.uint8).reshape(height, stride)
    residuals = cv2.split(rows[:, 1:].copy().reshape(height, width, channels))
    filters = inflated[::stride]
    red = _unfilter(residuals[0], filters)
    return [red] + [
        red if _same(residual, residuals[0]) else _unfilter(residual, filters)
        for residual in residuals[1:]
    ]


def _unfilter(residuals: Raster, filters: bytes) -> Raster:
    height, width = residuals.shape
    # Under every filter but one, the columns after the last change are all alike. That is a
    # canvas's right margin, and the whole of a channel that never varies.
    left, _, changing, _ = cv2.boundingRect(residuals)
    if not changing:
        return residuals
    kept = width if _AVERAGE in filters else min(left + changing + 1, width)
    rows = np.column_stack((np.frombuffer(filters, np.uint8), residuals[:, :kept]))
    plane = _decode(zlib_ng.compress(rows.data, 0), "L", kept, height)
    if kept <= 2 and plane.min() == plane.max():  # the alpha of an opaque picture
        return np.full_like(residuals, plane[0, 0])
    return cv2.copyMakeBorder(plane, 0, 0, 0, width - kept, cv2.BORDER_REPLICATE)


def _same(one: Raster, other: Raster) -> bool:
    return one is other or not cv2.norm(one, other, cv2.NORM_INF)


def _stream(data: bytes) -> bytes:
    """The compressed rows, which carry a checksum of their own."""
    parts, position = [], _HEADER.size
    for _ in range(_MOST_CHUNKS):
        length, name = _CHUNK.unpack_from(data, position)
        if name == b"IDAT":
            parts.append(data[position + 8 : position + 8 + length])
        elif name == b"IEND":
            return b"".join(parts)
        elif name not in _IGNORED:
            break
        position += length + 12
    raise ValueError("The file is not plain")
