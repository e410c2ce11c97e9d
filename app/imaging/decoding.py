"""An image file to upright, opaque pixels of a size that is quick to work on."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from app.errors import EmptyImageError, TooLargeError
from app.imaging import Raster, formats, png
from app.imaging.transparency import flatten

WORKING_PIXELS = 400_000

_WORKING_BYTES = 100  # a working pixel, for finding and framing ink
_BAND_PIXELS = 1 << 20  # converted at a time, so that a large picture is never copied whole
_MOST_DECODING_BYTES = 1_750 << 20  # with the rest of the process, under 2 GB

# EXIF orientation: whether to swap the axes, then whether to reverse the columns and the rows.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class EncodedImage(NamedTuple):
    """A file whose header has been read and found acceptable."""

    data: bytes
    pixel_count: int
    decoding_bytes: int  # an upper bound on the memory needed to prepare it
    plain_png: bool = False


class Picture(NamedTuple):
    pixels: Raster  # grey [H, W] or RGB [H, W, 3]
    width: int  # of the upright original
    height: int


class Region(NamedTuple):
    """Part of an upright picture, in fractions of its width and height."""

    left: float = 0
    top: float = 0
    right: float = 1
    bottom: float = 1


WHOLE = Region()


def open_image(data: bytes, *, max_pixels: int) -> EncodedImage:
    """Tell a file's format by its content and check its size, without decoding any pixels."""
    if size := png.plain_size(data):
        formats.check_size(*size, max_pixels)
        count = size[0] * size[1]
        return EncodedImage(data, count, count * _WORKING_BYTES + 2 * len(data), True)
    if not data:
        raise EmptyImageError("The image is empty: it has no bytes at all.")
    kind = formats.identify(data)
    with formats.reporting_damage(kind):
        header = formats.read_header(data, kind, max_pixels)
        memory = formats.decoder_bytes(data, kind, header) + 2 * len(data)
    count = header.width * header.height
    memory += min(count, _BAND_PIXELS) * _WORKING_BYTES
    if memory > _MOST_DECODING_BYTES:
        raise TooLargeError(
            f"This {kind.name} image would take {memory >> 20:,} MiB to decode, and the limit is "
            f"{_MOST_DECODING_BYTES >> 20:,}. Scale it down, or save it as JPEG."
        )
    return EncodedImage(data, count, memory)


def decode(
    image: EncodedImage, *, working_pixels: int = WORKING_PIXELS, region: Region = WHOLE
) -> Picture:
    """Decode a region, averaged down by a whole factor to about `working_pixels` or fewer.

    The bound is on area, so a long, thin line of writing keeps its height.
    """
    if image.plain_png and region is WHOLE and (planes := png.decode_plain(image.data)):
        pixels, alpha = planes
        height, width = pixels.shape[:2]
        if alpha is not None:
            pixels = flatten(pixels, alpha)
        if image.pixel_count > working_pixels:
            pixels = normalise(pixels, working_pixels)
        return Picture(pixels, width, height)
    kind = formats.identify(image.data)
    share = (region.right - region.left) * (region.bottom - region.top)
    with formats.reporting_damage(kind):
        header = formats.read_header(image.data, kind, image.pixel_count)
        width, height = header.size
        if kind.name == "JPEG":  # which can skip most of its work for a half, quarter or eighth
            factor = _factor(image.pixel_count * share, working_pixels)
            factor = min(8, 1 << (factor - 1).bit_length())
            header.draft(None, (max(1, width // factor), max(1, height // factor)))
        stored = formats.read_pixels(image.data, kind, header)
        swap, mirror, flip = _TURNS.get(_orientation(header), (False, False, False))
        left, top, right, bottom = region
        across = (1 - right, 1 - left) if mirror else (left, right)
        down = (1 - bottom, 1 - top) if flip else (top, bottom)
        pixels = _reduce(stored, *((down, across) if swap else (across, down)), working_pixels)
    if swap:
        pixels, width, height = pixels.swapaxes(0, 1), height, width
    pixels = pixels[:: -1 if flip else 1, :: -1 if mirror else 1]
    return Picture(normalise(np.ascontiguousarray(pixels), working_pixels), width, height)


def normalise(pixels: Raster, working_pixels: int = WORKING_PIXELS) -> Raster:
    """Grey, RGB or RGBA pixels of any size to grey or RGB ones of the working size."""
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        pixels = flatten(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pixels, 3))
    height, width = pixels.shape[:2]
    if height * width > 1.1 * working_pixels:  # the margin is for rounding in an earlier reduction
        factor = _factor(height * width, working_pixels)
        return np.asarray(Image.fromarray(pixels).reduce(factor))
    return pixels


def _factor(pixel_count: float, working_pixels: int) -> int:
    return max(1, math.ceil(math.sqrt(pixel_count / working_pixels)))


def _orientation(image: Image.Image) -> int:
    """What is left to apply: Pillow turns a TIFF itself, as libheif does a HEIC."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture whose metadata is damaged, as it is stored
        return 1


def _reduce(
    image: Image.Image, across: tuple[float, float], down: tuple[float, float], working_pixels: int
) -> Raster:
    left, right = int(across[0] * image.width), math.ceil(across[1] * image.width)
    top, bottom = int(down[0] * image.height), math.ceil(down[1] * image.height)
    factor = _factor((right - left) * (bottom - top), working_pixels)
    step = factor * max(1, _BAND_PIXELS // (factor * (right - left)))
    bands = (image.crop((left, y, right, min(y + step, bottom))) for y in range(top, bottom, step))
    pixels = np.concatenate([np.asarray(_plain(band).reduce(factor)) for band in bands])
    return pixels if pixels.dtype == np.uint8 else _eight_bit(pixels, image.mode)


def _plain(image: Image.Image) -> Image.Image:
    """The picture in the simplest mode that loses nothing: L, RGB, RGBA or, if deeper, F."""
    if image.mode[0] in "IF":
        return Image.fromarray(np.nan_to_num(np.asarray(image, np.float32)))
    if image.mode == "LAB":
        return image.getchannel("L")
    opaque = "L" if image.mode in ("1", "L") else "RGB"
    mode = "RGBA" if image.has_transparency_data else opaque
    return image if image.mode == mode else image.convert(mode)


def _eight_bit(pixels: np.ndarray, mode: str) -> Raster:
    """Deep files seldom say how much of their range they use: 12 bits of 16 are common."""
    peak = float(np.nan_to_num(pixels.max()))
    white = 1 if mode == "F" and peak <= 1 else max(255, 2 ** int(peak).bit_length() - 1)
    return cv2.convertScaleAbs(pixels.clip(0), alpha=255 / white)
