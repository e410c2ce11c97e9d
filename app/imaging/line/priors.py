"""How likely a run of pieces is to be one digit, from geometry alone.

A prior is a log odds: zero for a digit that stands alone and has the usual shape, and lower for
each oddity. The costs were fitted to lines put together from single digits.
"""

from itertools import accumulate, pairwise
from statistics import median

from app.imaging.line.layout import HEIGHT
from app.imaging.line.pieces import Piece, blots_of, bounds_of

_LOW = 7.0  # for a run half as tall as a small digit
_WIDE = 5.0  # for each height by which it is wider than tall
_LONG = 0.0  # for each of the line's heights by which it is wider than one
_GAP = 10.0  # for each height of empty columns inside it
_JOIN = 1.5  # for each further tall blot in it
_GRAFT = 0.0  # for joining part of a blot to another tall blot
_CUT = 0.0  # for cutting a blot
_SEVER = 0.5  # for each stroke's width of ink that the cut passes through
_CROWD = 6.0  # for a cut, for each height of space that the writer leaves between other digits
_OVERLAP = 3.0  # for parting blots of which one stands over the other
_STUB = 0.0


def ramp(value: float, zero_at: float, one_at: float) -> float:
    """From 0 to 1 between two values, in either order, and level beyond them."""
    return min(max((value - zero_at) / (one_at - zero_at), 0), 1)


def shape_prior(run: list[Piece]) -> float:
    left, top, right, bottom = bounds_of(run)
    width, height = (right - left) / HEIGHT, (bottom - top) / HEIGHT
    cost = _LOW * max(0.7 - height, 0) / 0.35
    cost = cost + _WIDE * max(width / max(height, 0.8) - 0.9, 0) + _LONG * max(width - 1.2, 0)
    if not any(piece.whole for piece in run):
        cost = cost + _STUB * ramp(height, 1, 0.7)
    blots = sorted(blots_of(run), key=lambda blot: blot.left)
    if len(blots) > 1:
        reaches = accumulate((blot.right for blot in blots), max)
        gaps = (blot.left - reach for blot, reach in zip(blots[1:], reaches, strict=False))
        cost = cost + _GAP * sum(max(gap, 0) for gap in gaps) / HEIGHT
        heights = sorted(blot.height / HEIGHT for blot in blots)
        cost = cost + _JOIN * sum(ramp(lesser, 0.4, 0.9) for lesser in heights[:-1])
    return -cost


def parting_priors(pieces: list[Piece], stroke: float, gaps: list[float]) -> list[float]:
    """For each piece, the prior that a digit starts with it. `gaps` lie between the tall blots."""
    spacing = min(max(median(gaps), 0), 0.4) * ramp(len(gaps), 0, 3) if gaps else 0
    priors = [0.0] * len(pieces)
    for index, (before, piece) in enumerate(pairwise(pieces), start=1):
        if before.blot != piece.blot and min(before.height, piece.height) > 0.3 * HEIGHT:
            shared = (before.right - piece.left) / min(before.width, piece.width)
            close = ramp((piece.left - before.right) / HEIGHT, 0.15, 0)
            priors[index] = -_OVERLAP * ramp(shared, 0.2, 1) - _CROWD * spacing * close / 2
    latest: dict[int, int] = {}
    for index, piece in enumerate(pieces):
        for between in range(latest.get(piece.blot, index) + 1, index + 1):
            priors[between] = (
                priors[between] - _CUT - _SEVER * piece.severed / stroke - _CROWD * spacing
            )
        latest[piece.blot] = index
    return priors
