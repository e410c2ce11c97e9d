"""A short cut for the commonest upload: a small PNG of plain 8-bit pixels.

Pillow spends longer opening such a file than the rest of its answer takes. Whatever is unusual
or damaged is left to Pillow, so nothing here decides what is accepted.
"""

import struct
from functools import lru_cache

import cv2
import numpy as np
from zlib_ng import zlib_ng

from app.arrays import Pixels

MOST_PIXELS = 1 << 20

_START = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_HEADER = struct.Struct(">16sII5sI")  # start, width, height, the pixels' layout, checksum
_CHUNK = struct.Struct(">I4s")  # length, name
_GREY = b"\x08\0\0\0\0"
_CHANNELS = {_GREY: 1, b"\x08\x02\0\0\0": 3, b"\x08\x06\0\0\0": 4}
_IGNORED = {b"sRGB", b"gAMA", b"cHRM", b"iCCP", b"sBIT", b"pHYs", b"bKGD", b"tIME"}
_MOST_CHUNKS = 1_000
_FILTERS = bytes(range(5))
_AVERAGE = 3
_BLOCK = 0xFFFF  # the most bytes in one of deflate's stored blocks
_BLOCK_HEADER = struct.Struct("<?HH")


def plain_size(data: bytes) -> tuple[int, int] | None:
    """The width and height of a PNG that the short cut may suit."""
    if len(data) > _HEADER.size:
        start, width, height, layout, checksum = _HEADER.unpack_from(data)
        if (
            start == _START
            and layout in _CHANNELS
            and 0 < width * height <= MOST_PIXELS
            and checksum == zlib_ng.crc32(data[12:29])
        ):
            return width, height
    return None


def decode_plain(data: bytes) -> tuple[Pixels, Pixels | None] | None:
    """The grey or RGB pixels and the alpha of a file that `plain_size` passed, or None."""
    _, width, height, layout, _ = _HEADER.unpack_from(data)
    channels = _CHANNELS[layout]
    stride = 1 + width * channels  # each row starts with the number of its filter
    inflater = zlib_ng.decompressobj()
    try:
        rows = inflater.decompress(_stream(data), height * stride + 1)
    except (ValueError, struct.error, zlib_ng.error):
        return None
    filters = rows[::stride]
    # libpng writes its complaints to stderr, so it is only ever given what is known to be sound.
    if not inflater.eof or len(rows) != height * stride or filters.translate(None, _FILTERS):
        return None
    if channels == 1:
        return _unfilter(rows, width, height, layout), None
    residuals = np.ndarray((height, width, channels), np.uint8, rows, 1, (stride, channels, 1))
    red, green, blue, *alpha = cv2.split(residuals)
    if cv2.norm(red, green, cv2.NORM_INF) or cv2.norm(red, blue, cv2.NORM_INF):
        pixels = _unfilter(rows, width, height, layout)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), cv2.extractChannel(
            pixels, 3
        ) if alpha else None
    # Filters treat each channel alone, so a drawing in black and white needs one of the three.
    return _unfilter_plane(red, filters), _unfilter_plane(alpha[0], filters) if alpha else None


def _unfilter_plane(residuals: Pixels, filters: bytes) -> Pixels:
    height, width = residuals.shape
    # Under every filter but one, the columns after the last change are all alike. That is most
    # of a canvas's margin, and the whole of a channel that never varies.
    left, _, changing, _ = cv2.boundingRect(residuals)
    kept = width if _AVERAGE in filters else min(left + changing + 1, width)
    rows = np.column_stack((np.frombuffer(filters, np.uint8), residuals[:, :kept]))
    plane = _unfilter(rows.tobytes(), kept, height, _GREY)
    if kept == width:
        return plane
    last = cv2.resize(plane[:, -1:], (width - kept, height), interpolation=cv2.INTER_NEAREST)
    return cv2.hconcat([plane, last])


def _unfilter(rows: bytes, width: int, height: int, layout: bytes) -> Pixels:
    """Have libpng undo the filters, by handing it the rows as an uncompressed file."""
    stream = [b"IDAT\x78\x01"]
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        is_last = start + _BLOCK >= len(rows)
        stream += (_BLOCK_HEADER.pack(is_last, len(block), len(block) ^ 0xFFFF), block)
    stream.append(zlib_ng.adler32(rows).to_bytes(4, "big"))
    file = b"".join((_preamble(width, height, layout), _chunk(b"".join(stream)), _END))
    return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)


@lru_cache(maxsize=64)
def _preamble(width: int, height: int, layout: bytes) -> bytes:
    return _START[:8] + _chunk(struct.pack(">4sII5s", b"IHDR", width, height, layout))


def _chunk(content: bytes) -> bytes:
    length, checksum = len(content) - 4, zlib_ng.crc32(content)  # the name is not counted
    return length.to_bytes(4, "big") + content + checksum.to_bytes(4, "big")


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
