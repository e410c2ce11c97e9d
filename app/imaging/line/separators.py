"""Small ink that stands by itself: a point, a comma, a dash, or a speck that means nothing.

The network knows only digits, so these are told apart by their size, shape and place.
"""

import math
from typing import NamedTuple

from app.imaging.line.layout import HEIGHT
from app.imaging.line.pieces import Piece
from app.imaging.line.priors import ramp


class Separator(NamedTuple):
    sign: str  # empty for a speck
    certainty: float  # that it is this sign, given that it is no digit nor part of one
    prior: float  # log odds against its being part of a digit


def pen_area(stroke: float) -> float:
    """About what a touch of the pen leaves. With a fat pen, points are made smaller than that."""
    return min(stroke, 0.12 * HEIGHT) ** 2


def read_separator(
    piece: Piece, tall: list[Piece], stroke: float, specks: list[float]
) -> Separator | None:
    """What a piece would be if it were not a digit's. `tall` are the pieces that may be digits."""
    others = [other for other in tall if other.blot != piece.blot]
    if not piece.whole or not others or piece.height > 0.8 * HEIGHT:
        return None
    centre = (piece.left + piece.right) / 2
    before = [other for other in others if other.left + other.right < 2 * centre]
    beside = before[-2:] + others[len(before) :][:2]
    top = sum(other.top for other in beside) / len(beside)
    base = sum(other.bottom for other in beside) / len(beside)
    # Places run from 0 at the digits' tops to 1 at their feet, and sizes are in the same unit.
    head, foot = (piece.top - top) / (base - top), (piece.bottom - top) / (base - top)
    level, height, width = (head + foot) / 2, foot - head, piece.width / (base - top)
    covered = max(min(other.right, piece.right) - max(other.left, piece.left) for other in beside)
    covered_share = max(covered / piece.width, 0)
    weight = piece.area / pen_area(stroke)

    if width > 0.22 and piece.width > 1.6 * piece.height and height < 0.45:
        if level > 0.95 and covered_share > 0.5:
            return Separator("", 1, 0)  # an underline
        if level < 0.2:
            return Separator("", 0.5, -4)  # most likely the bar of a five
        certainty = 1 - 0.5 * max(ramp(level, 0.75, 0.9), ramp(covered_share, 0.2, 0.5))
        return Separator("-", certainty, 1 - 5 * covered_share)

    size = max(height, width)
    if level > 0.62 and head > 0.35:
        bulk = 6 * ramp(head, 0.6, 0.35) * ramp(size, 0.3, 0.5) + 6 * ramp(width, 0.35, 0.6)
        prior = 2 * ramp(weight, 0.2, 0.6) - 4 * covered_share * ramp(level, 1.05, 0.85) - bulk
        if weight < 0.3 or head > 1.15:
            return Separator("", 1 - 0.5 * ramp(weight, 0.12, 0.3), prior)
        tail = ramp(piece.height / piece.width, 1.1, 1.7) * ramp(height, 0.17, 0.3)
        tail = max(tail, ramp(height, 0.25, 0.4) * ramp(foot, 1, 1.15))
        lookalikes = sum(piece.area / 2 < area < piece.area * 3 for area in specks)
        certainty = (0.5 + 0.5 * ramp(weight, 0.3, 0.55)) * max(0.5, 0.85**lookalikes)
        certainty *= 0.5 + 0.5 * ramp(abs(tail - 0.5), 0, 0.25)
        certainty *= 1 - 0.5 * max(ramp(covered_share, 0.6, 1), ramp(level, 0.72, 0.62))
        return Separator("," if tail > 0.5 else ".", certainty, prior)

    # Higher up it may be a raised point, an apostrophe or half of a colon, so it is cause for doubt.
    clear = ramp(covered_share, 0.8, 0.3) if level > -0.05 else 0
    certainty = 1 - 0.5 * max(ramp(weight, 0.3, 0.7) * clear, ramp(size, 0.25, 0.45))
    return Separator("", certainty, -math.log1p(weight) - 6 * ramp(size, 0.2, 0.6))
