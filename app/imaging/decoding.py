"""An image file to upright, opaque pixels of a size that is quick to work on."""

import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from app.arrays import Pixels
from app.errors import DamagedImageError, EmptyImageError, TooLargeError, UnsupportedImageError

WORKING_PIXELS = 400_000


class EncodedImage(NamedTuple):
    """A file whose header has been read and found acceptable."""

    data: bytes
    pixel_count: int
    decoding_bytes: int  # an upper bound on the memory needed to prepare it


class Picture(NamedTuple):
    pixels: Pixels  # grey [H, W] or RGB [H, W, 3]
    width: int  # of the upright original
    height: int


def open_image(data: bytes, *, max_pixels: int) -> EncodedImage:
    if not data:
        raise EmptyImageError("The image is empty.")
    try:
        width, height = Image.open(io.BytesIO(data)).size
    except Exception as error:
        raise UnsupportedImageError("This is not an image that we read.") from error
    if width * height > max_pixels:
        raise TooLargeError(f"The image has {width}x{height} pixels; the limit is {max_pixels:,}.")
    return EncodedImage(data, width * height, 12 * width * height)


def decode(image: EncodedImage, *, working_pixels: int = WORKING_PIXELS) -> Picture:
    """Decode to at most about `working_pixels` pixels, whatever the picture's proportions."""
    try:
        opened = ImageOps.exif_transpose(Image.open(io.BytesIO(image.data)))
        size = opened.size
        if opened.mode != "L":
            opened = opened.convert("RGBA")
            opened = Image.alpha_composite(Image.new("RGBA", size, "white"), opened).convert("RGB")
        opened = opened.reduce(math.ceil(math.sqrt(image.pixel_count / working_pixels)))
    except Exception as error:
        raise DamagedImageError("The image is damaged.") from error
    return Picture(np.asarray(opened), *size)
