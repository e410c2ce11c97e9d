"""The image formats that we read: how each is recognised, opened and paid for in memory."""

import importlib
import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from app.errors import DamagedImageError, DigitsError, TooLargeError, UnsupportedImageError

# Our own limit is applied to every header, and Pillow's would refuse a 200 MP phone's photo that
# ours had been raised to allow. Its warnings are about odd metadata, which we do not use.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module=r"PIL\.")

_LONGEST_SIDE = 65_535  # JPEG's and GIF's own limit; each row costs memory, however short
_MOST_JPEG_SCANS = 100  # encoders write about ten, and each is a pass over the whole image
_PNG_NOTES = (b"iCCP", b"zTXt", b"iTXt")  # each is inflated on opening, to as much as a megabyte
_MOST_PNG_NOTES = 32
_MOST_TIFF_NUMBERS = 200_000  # an offset and a length for each row, and tables to spare
_DEEP_AV1 = rb"av1C..[\x40-\x7f\xc0-\xff]"  # a codec configuration for 10 or 12 bits

# Pillow parses these formats in Python, so the number of its reads is a bound on its time.
_HEADER_READS = 20_000
_PIXEL_READS = 4_000_000


class Format(NamedTuple):
    name: str
    signature: bytes  # a regular expression
    module: str  # imported on first use, which keeps start-up short
    reader: str


_FORMATS = (
    Format("PNG", rb"\x89PNG\r\n\x1a\n", "PIL.PngImagePlugin", "PngImageFile"),
    # A phone's MPO is a JPEG with further pictures after it.
    Format("JPEG", rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    Format(
        "AVIF",
        rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])",
        "PIL.AvifImagePlugin",
        "AvifImageFile",
    ),
    Format("HEIC", rb"....ftyp(he[iv][cxms]|m[is]f1)", "pillow_heif", "HeifImageFile"),
    Format("WebP", rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    Format("GIF", rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    Format("BMP", rb"BM.{12}.\0\0\0", "PIL.BmpImagePlugin", "BmpImageFile"),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    Format("PGM", rb"P[1-6]\s", "PIL.PpmImagePlugin", "PpmImageFile"),
)


class _MeteredFile(io.BytesIO):
    reads_left = _HEADER_READS

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise _too_many_parts()
        return super().read(size)


def identify(data: bytes) -> Format:
    for candidate in _FORMATS:
        if re.match(candidate.signature, data, re.DOTALL):
            return candidate
    names = ", ".join(candidate.name for candidate in _FORMATS)
    raise UnsupportedImageError(f"This is not an image in a format that we read: {names}.")


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels or max(width, height) > _LONGEST_SIDE:
        raise TooLargeError(
            f"The image is {width:,} by {height:,} pixels. The limit is {max_pixels:,} in all, "
            f"and {_LONGEST_SIDE:,} a side. Crop it or scale it down."
        )


@contextmanager
def reporting_damage(kind: Format) -> Iterator[None]:
    try:
        yield
    except (DigitsError, ImportError):
        raise
    except Exception as error:  # decoders raise errors of every class at a file that lies to them
        raise DamagedImageError(
            f"The {kind.name} image is damaged or cut short, or uses a feature that we cannot "
            "read. Save it again as PNG or JPEG."
        ) from error


def read_header(data: bytes, kind: Format, max_pixels: int) -> Image.Image:
    """Open a file, with none of its pixels decoded."""
    file = _MeteredFile(data)
    if kind.name == "GIF":
        check_size(*_gif_extent(_MeteredFile(data)), max_pixels)
    elif kind.name == "TIFF":
        _check_tiff_tags(data)
    elif kind.name == "PNG" and sum(map(data.count, _PNG_NOTES)) > _MOST_PNG_NOTES:
        raise _too_many_parts()
    image: Image.Image = getattr(importlib.import_module(kind.module), kind.reader)(file)
    check_size(*image.size, max_pixels)
    file.reads_left = _PIXEL_READS
    return image


def read_pixels(data: bytes, kind: Format, image: Image.Image) -> Image.Image:
    """Decode the first frame of an opened file."""
    if kind.name == "WebP":  # Pillow would hold four copies of the picture at once
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError("OpenCV cannot decode the file")
        order = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        return Image.fromarray(cv2.cvtColor(pixels, order, dst=pixels))
    if kind.name == "JPEG" and image.info.get("progressive"):
        scans = re.finditer(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]", data)
        if sum(1 for _ in scans) > _MOST_JPEG_SCANS:
            raise ValueError("The file has too many scans")
    image.load()
    return image


def decoder_bytes(data: bytes, kind: Format, image: Image.Image) -> int:
    """The most memory that the decoder and the decoded picture take together.

    The figures are bytes a pixel, for the costliest variant of each format, rounded up.
    """
    pixels = image.width * image.height
    stored = 1 if image.mode in ("1", "L", "P") else 4  # Pillow pads RGB
    match kind.name:
        case "JPEG":  # a file of several scans is held whole, as 16-bit coefficients
            return pixels * (2 * len(image.getbands()) + stored)
        case "AVIF":
            return pixels * (20 if re.search(_DEEP_AV1, data, re.DOTALL) else 14)
        case "HEIC":
            return pixels * (24 if image.info.get("bit_depth", 8) > 8 else 14)
        case "WebP":
            return pixels * (13 if getattr(image, "is_animated", False) else 9)
        case "TIFF":  # one strip or tile is inflated at a time, and a tile may exceed the image
            tags = image.getexif()
            tile = int(tags.get(322, 0)) * int(tags.get(323, 0))
            inflated = max(4, -(-int(np.sum(tags.get(258, 8))) // 8))
            return pixels * stored + max(pixels, tile) * max(inflated, 2 * stored)
    return pixels * 3 * stored  # animations and run-length coding take copies


def _gif_extent(file: io.BytesIO) -> tuple[int, int]:
    """How far the first frame reaches. Pillow fills that much memory as it opens the file."""
    flags = file.read(13)[10]
    file.seek(3 << (flags & 7) + 1 if flags & 0x80 else 0, io.SEEK_CUR)  # the palette
    while (marker := file.read(1)) == b"!":  # an extension: a label, then counted blocks
        file.read(1)
        while length := file.read(1)[0]:
            file.seek(length, io.SEEK_CUR)
    if marker != b",":
        raise ValueError("The file has no frame")
    left, top, width, height = struct.unpack("<4H", file.read(8))
    return left + width, top + height


def _check_tiff_tags(data: bytes) -> None:
    """Pillow copies every tag as it opens the file, and makes an object of each strip."""
    order = "<" if data.startswith(b"II") else ">"
    is_big = b"+" in data[2:4]
    offset, total = (f"{order}u8", f"{order}u8") if is_big else (f"{order}u4", f"{order}u2")
    start = int(np.frombuffer(data, offset, 1, 8 if is_big else 4)[0])
    count = int(np.frombuffer(data, total, 1, start)[0])
    entry = [("tag", "u2"), ("type", f"{order}u2"), ("count", offset), ("value", offset)]
    tags = np.frombuffer(data, entry, count, start + np.dtype(total).itemsize)
    counts = tags["count"].astype(float)
    is_numbers = ~np.isin(tags["type"], (1, 2, 7))  # the rest are bytes and text
    if counts.sum() > len(data) or counts[is_numbers].sum() > _MOST_TIFF_NUMBERS:
        raise _too_many_parts()


def _too_many_parts() -> TooLargeError:
    return TooLargeError("The image is stored in too many parts. Save it again as PNG or JPEG.")
