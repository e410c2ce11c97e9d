"""Small ink that stands by itself: a point, a comma, a dash, or a speck that means nothing.

The network knows only digits, so these are told apart by their size, shape and place.
"""

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from app.imaging.line.layout import HEIGHT
from app.imaging.line.pieces import Piece
from app.imaging.line.priors import ramp


class Separator(NamedTuple):
    sign: str  # empty for a speck
    certainty: float  # that it is this sign, given that it is no digit nor part of one
    prior: float  # log odds against its being a digit or part of one
    is_plain: bool = False  # a reading that makes it part of a digit cannot be trusted


class _Setting(NamedTuple):
    """A piece among its neighbours. Places run from 0 at their tops to 1 at their feet."""

    head: float
    foot: float
    width: float  # in the same unit
    weight: float  # its area, in touches of the pen
    covered: float  # the share of its columns in which a neighbour has ink
    hemmed: float  # the same, counting only ink at about its own level

    @property
    def level(self) -> float:
        return (self.head + self.foot) / 2

    @property
    def height(self) -> float:
        return self.foot - self.head


def pen_area(stroke: float) -> float:
    """About what a touch of the pen leaves. With a fat pen, points are made smaller than that."""
    return min(stroke, 0.12 * HEIGHT) ** 2


def read_separator(
    piece: Piece, blots: list[Piece], tall: list[Piece], stroke: float, specks: list[float]
) -> Separator | None:
    """What a piece would be if it were no part of a digit. `tall` are the digit-sized blots."""
    if not piece.whole or piece.height > 0.8 * HEIGHT:
        return None
    others = [other for other in tall if other.blot != piece.blot]
    if not others:
        return None
    before = sum(other.left + other.right < piece.left + piece.right for other in others)
    setting = _setting(piece, others[max(before - 2, 0) : before + 2], stroke)
    if setting.width > max(0.22, 1.6 * setting.height) and setting.height < 0.45:
        separator = _flat(setting, any(_is_flag(piece, blot) for blot in blots))
    elif setting.level > 0.62 and setting.head > 0.35:
        separator = _low(setting, sum(piece.area / 2 < area < piece.area * 3 for area in specks))
    else:
        separator = _high(setting)
    if separator.sign and setting.foot < 1.15 and _clings(piece, others, before):
        return separator._replace(sign="", certainty=0.5, prior=separator.prior - 3)
    return separator


def _clings(piece: Piece, tall: list[Piece], before: int) -> bool:
    """Whether a mark keeps close to one digit in a line that is evenly and widely spaced.

    A writer makes room for a separator, or puts it midway. This is more likely a slip of the pen.
    """
    gaps = [after.left - blot.right for blot, after in pairwise(tall)]
    if len(gaps) < 3 or (usual := median(gaps)) < 0.35 * HEIGHT:
        return False
    clearances = [
        max(blot.left - piece.right, piece.left - blot.right)
        for blot in tall[max(before - 1, 0) : before + 1]
    ]
    if len(clearances) < 2:
        return clearances[0] < 0.05 * HEIGHT
    return min(clearances) < 0.3 * max(clearances) and max(clearances) < 1.5 * usual


def is_slash(blot: Piece, tall: list[Piece]) -> bool:
    """Whether a stroke that the network would call a one is longer and leans more than the rest."""
    heights = sorted(other.height for other in tall if other.blot != blot.blot)
    if (
        len(heights) < 2
        or blot.height < 1.07 * heights[-1]
        or blot.blot in (tall[0].blot, tall[-1].blot)
    ):
        return False
    return bool(
        blot.width > 0.25 * blot.height and np.corrcoef(blot.rows, blot.columns)[0, 1] < -0.9
    )


def has_dash_attached(blot: Piece, stroke: float) -> bool:
    """Whether a blot starts with a level stroke at half height, longer than a seven's crossbar."""
    rows = blot.rows[blot.columns < blot.left + 0.25 * blot.height] - blot.top
    is_level = np.ptp(rows) < stroke + 0.1 * blot.height
    return bool(
        is_level and 0.3 < rows.mean() / blot.height < 0.75 and blot.width > 0.6 * blot.height
    )


def _setting(piece: Piece, neighbours: list[Piece], stroke: float) -> _Setting:
    top = sum(other.top for other in neighbours) / len(neighbours)
    unit = sum(other.height for other in neighbours) / len(neighbours)
    covered = hemmed = 0
    for other in neighbours:
        if (shared := min(other.right, piece.right) - max(other.left, piece.left)) > 0:
            covered = max(covered, shared)
            near = np.abs(other.rows - (piece.top + piece.bottom) / 2) < 0.35 * unit
            if len(columns := other.columns[near]):
                shared = min(columns.max() + 1, piece.right) - max(columns.min(), piece.left)
                hemmed = max(hemmed, int(shared))
    return _Setting(
        head=(piece.top - top) / unit,
        foot=(piece.bottom - top) / unit,
        width=piece.width / unit,
        weight=piece.area / pen_area(stroke),
        covered=covered / piece.width,
        hemmed=hemmed / piece.width,
    )


def _is_flag(bar: Piece, body: Piece) -> bool:
    """Whether a bar starts at the top of a low blot, as the bar of a squat five does."""
    is_low = 0.3 * HEIGHT < body.height < 0.75 * HEIGHT and body.blot != bar.blot
    return is_low and bar.top < body.top + 2 and body.left < bar.left < body.right + 0.1 * HEIGHT


def _flat(mark: _Setting, is_flag: bool) -> Separator:
    if mark.level > 0.95 and mark.covered > 0.5:  # an underline, or the foot of a one
        return Separator("", 1, 0)
    if mark.level < 0.2 or is_flag:  # most likely the bar of a five
        return Separator("", 0.5, -4)
    certainty = 1 - 0.5 * max(ramp(mark.level, 0.75, 0.9), ramp(mark.covered, 0.2, 0.5))
    prior = 4 * ramp(abs(mark.level - 0.55), 0.35, 0.2) - 6 * mark.covered
    prior -= 8 * ramp(mark.height, 0.25, 0.45)  # a squat digit, rather
    return Separator("-", certainty, prior, prior > 2)


def _low(mark: _Setting, lookalikes: int) -> Separator:
    """A point or a comma, unless it is too slight, or the page is strewn with its like."""
    prior = (
        2 * ramp(mark.weight, 0.2, 0.6) * (1 + ramp(mark.hemmed, 0.3, 0))
        + 4 * ramp(mark.foot, 1.05, 1.25)
        - 4 * mark.hemmed * ramp(mark.level, 1.05, 0.85)
        - 6 * ramp(mark.head, 0.6, 0.35) * ramp(max(mark.height, mark.width), 0.3, 0.5)
        - 6 * ramp(mark.width, 0.35, 0.6)
    )
    if mark.weight < 0.35 or mark.head > 1.15 or lookalikes > 3:
        return Separator("", 1 - 0.5 * ramp(mark.weight, 0.12, 0.3), prior)
    slender = mark.height / mark.width
    tail = max(
        ramp(slender, 1.1, 1.7) * ramp(mark.height, 0.17, 0.3),
        ramp(slender, 1.1, 1.4) * ramp(mark.foot, 1.04, 1.14),
        ramp(mark.height, 0.25, 0.4) * ramp(mark.foot, 1, 1.15),
    )
    doubt = max(
        ramp(mark.weight, 0.55, 0.3),
        ramp(lookalikes, 0, 3),
        ramp(abs(tail - 0.5), 0.25, 0),
        ramp(mark.hemmed, 0.6, 1),
        0.3 * ramp(mark.covered, 0.7, 1),
        ramp(mark.level, 0.72, 0.62),
    )
    return Separator("," if tail > 0.5 else ".", 1 - doubt / 2, prior, prior > 1.5)


def _high(mark: _Setting) -> Separator:
    """A speck, but perhaps a raised point, an apostrophe or half of a colon, and so a doubt."""
    size = max(mark.height, mark.width)
    clear = ramp(mark.hemmed, 0.8, 0.3) if mark.level > -0.05 else 0
    doubt = max(ramp(mark.weight, 0.12, 0.5) * clear, ramp(size, 0.25, 0.45))
    prior = -math.log1p(mark.weight) - 6 * ramp(size, 0.2, 0.6)
    is_plain = mark.covered < 0.2 and mark.weight > 0.15 and mark.level > 0.25 and size < 0.4
    return Separator("", 1 - doubt / 2, prior, is_plain)
