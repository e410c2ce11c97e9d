"""The outlines of a mask, in time and memory that a fine pattern cannot blow up."""

from collections.abc import Sequence

import cv2
import numpy as np

from app.imaging import Raster

Outline = cv2.typing.MatLike

# Edges are counted along the rows. In a fine pattern every two make an outline, of 600 bytes.
_MOST_EDGES = 50_000


def trace(mask: Raster, *, holes: bool = True) -> Sequence[Outline]:
    """Without `holes`, the outermost alone. OpenCV takes quadratic time to nest them."""
    if mask.size > _MOST_EDGES and np.count_nonzero(mask[:, 1:] != mask[:, :-1]) > _MOST_EDGES:
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    mode = cv2.RETR_LIST if holes else cv2.RETR_EXTERNAL
    return cv2.findContours(mask, mode, cv2.CHAIN_APPROX_SIMPLE)[0]


def hole_area(outline: Outline) -> float:
    """Positive for a hole and for nothing else, since holes are traced the other way round."""
    return cv2.contourArea(outline, oriented=True)


def stroke_length(outlines: Sequence[Outline]) -> float:
    """Half the length of the outlines, each of which runs half a pixel inside its true edge."""
    return max(1, sum([cv2.arcLength(outline, True) + 4 for outline in outlines]) / 2)
