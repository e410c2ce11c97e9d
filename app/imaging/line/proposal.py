"""An image of a number to the frames that an engine should score, and where each came from."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.errors import NoDigitError, SeveralDigitsError, SeveralLinesError
from app.imaging.decoding import WHOLE, EncodedImage, Picture, Region, decode
from app.imaging.digit import find_digit
from app.imaging.framing import as_framed
from app.imaging.ink import find_ink
from app.imaging.line.lattice import Lattice, build_lattice
from app.imaging.line.layout import LEGIBLE, MAX_LENGTH, Line, find_line, no_number, too_long
from app.imaging.line.printing import remove_printing
from app.imaging.marks import Box
from app.imaging.preprocessing import DIGIT, Frame

_DETAILED = 32  # pixels: smaller writing is worth decoding again, if the file has more to give


class Proposal(NamedTuple):
    """Rows are the lattice's candidates and then, if there is one, the lone digit."""

    pixels: Pixels  # [K, 784]
    boxes: list[list[int]]  # x, y, width and height in the upright original
    lattice: Lattice | None  # None if the picture makes sense only as one digit
    lone: Frame | None  # what /predict would make of it, where that could be the whole story
    refusal: SeveralLinesError | None = None  # stands unless the lone digit is convincing


def propose(image: EncodedImage) -> Proposal:
    """Raises NoDigitError, SeveralLinesError, TooLargeError or DamagedImageError."""
    picture = decode(image)
    if (framed := as_framed(picture.pixels)) is not None:
        return _lone_proposal(Frame(framed), Box(*cv2.boundingRect(framed)), picture)
    if picture.width > MAX_LENGTH * picture.height:
        raise too_long()
    try:
        line, region, shape = _find_line(image, picture)
        lattice, frames, bounds = build_lattice(line)
    except (NoDigitError, SeveralLinesError) as error:
        # One digit is easier to pick out of clutter than a line is.
        if (lone := _lone_digit(image, picture)) and not lone[0].doubtful:
            refusal = error.with_traceback(None) if isinstance(error, SeveralLinesError) else None
            return _lone_proposal(*lone, picture)._replace(refusal=refusal)
        raise
    boxes = _in_original(bounds, shape, region, picture)
    is_short = line.box.width < 3 * line.height
    if (is_short or shape[1] < 2 * shape[0]) and (lone := _lone_digit(image, picture)):
        frames, boxes = [*frames, lone[0].pixels], boxes + _lone_proposal(*lone, picture).boxes
        return Proposal(np.reshape(frames, (len(frames), -1)), boxes, lattice, lone[0])
    return Proposal(np.reshape(frames, (len(frames), -1)), boxes, lattice, None)


def _find_line(image: EncodedImage, picture: Picture) -> tuple[Line, Region, tuple[int, ...]]:
    """The line, with the region of the image that it was found in and that region's shape."""
    ink, region = find_ink(picture.pixels, remove_printing), WHOLE
    line = find_line(ink)
    if line.height < _DETAILED and image.pixel_count > 2 * ink.size:
        box, (height, width) = line.box.grown(2 * line.height + 4, ink.shape), ink.shape
        if 2 * box.width * box.height < ink.size:
            region = Region(
                box.left / width, box.top / height, box.right / width, box.bottom / height
            )
            ink = find_ink(decode(image, region=region).pixels, remove_printing)
            closer = find_line(ink)
            line = closer._replace(doubtful=closer.doubtful or line.doubtful)
    if line.height < LEGIBLE:
        raise no_number()
    return line, region, ink.shape


def _lone_digit(image: EncodedImage, picture: Picture) -> tuple[Frame, Box] | None:
    with suppress(NoDigitError, SeveralDigitsError):
        box = find_digit(find_ink(picture.pixels)).box
        if box.size < _DETAILED:  # it may need decoding again
            return DIGIT.prepare(image), box
        return DIGIT.prepare_pixels(picture.pixels), box
    return None


def _lone_proposal(frame: Frame, box: Box, picture: Picture) -> Proposal:
    bounds = np.array([[box.left, box.top, box.right, box.bottom]], np.float64)
    boxes = _in_original(bounds, picture.pixels.shape, WHOLE, picture)
    return Proposal(frame.pixels.reshape(1, -1), boxes, None, frame)


def _in_original(
    bounds: NDArray[np.float64], shape: tuple[int, ...], region: Region, picture: Picture
) -> list[list[int]]:
    """Edges [K, 4] in a region's pixels, to boxes in the original's."""
    start, end, size = np.array(region[:2]), np.array(region[2:]), (picture.width, picture.height)
    shares = start + bounds.reshape(-1, 2, 2) / shape[1::-1] * (end - start)
    corners = (shares.clip(0, 1) * size).round().astype(int)
    corners[:, 1] -= corners[:, 0]
    boxes: list[list[int]] = corners.reshape(-1, 4).tolist()
    return boxes
