"""How an image becomes a model's input: one definition, for training and serving alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2

from app.arrays import Pixels
from app.errors import NoDigitError
from app.imaging import Raster, png
from app.imaging.decoding import EncodedImage, Region, decode, normalise
from app.imaging.digit import Digit, find_digit
from app.imaging.drawing import plain_drawing
from app.imaging.framing import SIDE, as_framed, frame_ink, plainly_framed
from app.imaging.ink import find_ink
from app.imaging.paper import is_scenery

_WORTH_STACKING = 6  # images
_LEGIBLE = 7  # pixels: the least height at which a digit has a shape
_DETAILED = 32  # pixels: a smaller digit is worth decoding again, if the file has more to give


class Frame(NamedTuple):
    pixels: Pixels  # of the model's input shape
    doubtful: bool = False  # framing saw something other than one clean digit


@dataclass(frozen=True)
class Preprocessing:
    kind: Literal["digit", "resize"]
    shape: tuple[int, ...]  # (height, width) or (height, width, 3)

    def prepare(self, image: EncodedImage) -> Frame:
        """Raises DamagedImageError and, for a digit, NoDigitError or SeveralDigitsError."""
        return self._prepare(decode(image).pixels, image)

    def prepare_framed(self, images: Sequence[EncodedImage]) -> dict[int, Frame]:
        """A short cut for many images at once: by position, those that are framed digits already.

        They are as `prepare` gives them, in a third of the time. The rest are left to it.
        """
        if self.kind != "digit" or len(images) < _WORTH_STACKING:
            return {}
        files = [image.data if image.plain_png else b"" for image in images]
        positions, pictures = png.decode_alike(files, SIDE)
        if not positions:
            return {}
        found = zip(positions, pictures, plainly_framed(pictures).tolist(), strict=True)
        return {position: Frame(picture) for position, picture, is_framed in found if is_framed}

    def prepare_pixels(self, pixels: Pixels) -> Frame:
        """Prepare grey [H, W], RGB [H, W, 3] or RGBA [H, W, 4] pixels."""
        return self._prepare(normalise(pixels), None)

    def _prepare(self, pixels: Raster, source: EncodedImage | None) -> Frame:
        if self.kind == "resize":
            return Frame(_resize(pixels, self.shape))
        if (framed := as_framed(pixels)) is not None:
            return Frame(framed)
        digit = plain_drawing(pixels) or _find_digit(pixels)
        is_reduced = source and source.pixel_count > 2 * pixels.shape[0] * pixels.shape[1]
        if source and is_reduced and digit.box.size < _DETAILED:
            digit = _look_closer(source, digit, pixels.shape)
        is_small = digit.box.size < min(20, max(pixels.shape) / 12)
        if digit.box.size < max(_LEGIBLE, (3.5 if is_small else 2.2) * digit.pen):
            raise NoDigitError(
                "The image holds only specks or blots. Send a picture of one handwritten digit, "
                f"at least {_LEGIBLE} pixels tall."
            )
        return Frame(frame_ink(digit.ink, digit.pen), digit.doubtful)


DIGIT = Preprocessing("digit", (28, 28))


def _find_digit(pixels: Raster) -> Digit:
    ink = find_ink(pixels)
    digit = find_digit(ink)
    around = digit.box.grown(digit.box.size // 3, ink.shape).slices
    doubtful = digit.doubtful or is_scenery(pixels[around], ink[around], digit.pen)
    return digit._replace(doubtful=doubtful)


def _look_closer(source: EncodedImage, digit: Digit, shape: tuple[int, ...]) -> Digit:
    box, (height, width) = digit.box.grown(digit.box.size + 4, shape), shape[:2]
    region = Region(box.left / width, box.top / height, box.right / width, box.bottom / height)
    closer = _find_digit(decode(source, working_pixels=300**2, region=region).pixels)
    return closer._replace(doubtful=closer.doubtful or digit.doubtful)


def _resize(pixels: Raster, shape: tuple[int, ...]) -> Raster:
    if pixels.ndim != len(shape):
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2GRAY if pixels.ndim == 3 else cv2.COLOR_GRAY2RGB
        )
    method = cv2.INTER_AREA if pixels.shape[0] > shape[0] else cv2.INTER_LINEAR
    return cv2.resize(pixels, (shape[1], shape[0]), interpolation=method)
