"""A short cut for the commonest upload: a small PNG of plain 8-bit pixels.

Pillow spends longer opening such a file than the rest of its answer takes. Whatever is unusual
or damaged is left to Pillow, so nothing here decides what is accepted.
"""

import struct

import cv2
import numpy as np
from zlib_ng import zlib_ng

from app.arrays import Pixels

MOST_PIXELS = 1 << 20

_START = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_HEADER = struct.Struct(">16sII5sI")  # start, width, height, the pixels' layout, checksum
_CHUNK = struct.Struct(">I4s")  # length, name
_CHANNELS = {b"\x08\0\0\0\0": 1, b"\x08\x02\0\0\0": 3, b"\x08\x06\0\0\0": 4}
_IGNORED = {b"sRGB", b"gAMA", b"cHRM", b"iCCP", b"sBIT", b"pHYs", b"bKGD", b"tIME"}
_MOST_CHUNKS = 1_000
_LAST_FILTER = 4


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


def decode_plain(data: bytes) -> Pixels | None:
    """Grey, RGB or RGBA pixels of a file that `plain_size` passed, or None to ask Pillow."""
    _, width, height, layout, _ = _HEADER.unpack_from(data)
    channels = _CHANNELS[layout]
    stride = 1 + width * channels  # each row starts with the number of its filter
    inflater = zlib_ng.decompressobj()
    try:
        stream = _stream(data)
        rows = inflater.decompress(stream, height * stride + 1)
    except (ValueError, struct.error, zlib_ng.error):
        return None
    # libpng writes its complaints to stderr, so it is only ever given what is known to be sound.
    if not inflater.eof or len(rows) != height * stride or max(rows[::stride]) > _LAST_FILTER:
        return None
    chunk = b"IDAT" + _stored(rows)
    file = b"%b%b%b%b%b" % (
        data[: _HEADER.size],
        (len(chunk) - 4).to_bytes(4, "big"),
        chunk,
        zlib_ng.crc32(chunk).to_bytes(4, "big"),
        _END,
    )
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    if channels == 1:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGRA2RGBA)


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


def _stored(rows: bytes) -> bytes:
    return zlib_ng.compress(rows, 0)
