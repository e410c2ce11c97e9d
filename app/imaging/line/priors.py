"""How likely a run of pieces is to be one digit, from geometry alone.

A prior is a log odds, on the same scale as the classifier's evidence: zero for a digit that
stands alone and has the usual shape, and lower for each oddity. Most costs and the evidence were
fitted to lines put together from single digits.
"""

from itertools import accumulate, pairwise
from operator import sub
from statistics import median

from app.imaging.line.layout import HEIGHT
from app.imaging.line.pieces import Piece, bounds_of, by_blot

_LOW = 8.0  # for a run half as tall as a small digit
_STUB = 1.2  # for a low one that was cut out of something taller
_STICK = 2.5  # for a low one that is also thin: a comma, or the stem of a four
_WIDE = 5.2  # for each height by which it is wider than a digit of its height
_LONG = 2.1  # for each height by which it is wider than any digit of the line
_GAP = 7.5  # for each height of empty columns inside it
_JOIN = 1.7  # for each further tall blot in it
_CUT = 1.5  # for cutting a blot
_SEVER = 0.7  # for each stroke's width of ink that the cut passes through
_CROWD = 8.9  # for a cut, for each height of space that the writer leaves between other digits
_OVERLAP = 1.5  # for parting blots of which one stands over the other
_RING = 6.0  # for parting strokes that face each other like brackets: a zero, not two ones


def ramp(value: float, zero_at: float, one_at: float) -> float:
    """From 0 to 1 between two values, in either order, and level beyond them."""
    return min(max((value - zero_at) / (one_at - zero_at), 0), 1)


def shape_prior(run: list[Piece]) -> float:
    left, top, right, bottom = bounds_of(run)
    width, height = (right - left) / HEIGHT, (bottom - top) / HEIGHT
    cost = _LOW * max(0.7 - height, 0) / 0.35
    if len(run) == 1 and run[0].whole and height > 0.35 and 0.7 < width / height < 1.6:
        cost /= 3  # the zeros of an amount are often written small
    cost += _WIDE * max(width / max(height, 0.8) - 0.9, 0) + _LONG * max(width - 1.2, 0)
    cost += _STICK * ramp(height, 0.85, 0.6) * ramp(width / height, 0.45, 0.3)
    if not any(piece.whole for piece in run):
        cost += _STUB * ramp(height, 1, 0.7)
    if any(piece.blot != run[0].blot for piece in run):
        lefts, tops, rights, bottoms = zip(*sorted(map(bounds_of, by_blot(run))), strict=True)
        gaps = map(sub, lefts[1:], accumulate(rights, max))
        cost += _GAP * sum(max(gap, 0) for gap in gaps) / HEIGHT
        heights = sorted(map(sub, bottoms, tops))
        cost += _JOIN * sum(ramp(lesser / HEIGHT, 0.4, 0.9) for lesser in heights[:-1])
    return -cost


def parting_priors(pieces: list[Piece], stroke: float, gaps: list[float]) -> list[float]:
    """For each piece, the prior that a digit starts with it. `gaps` lie between the tall blots."""
    spacing = min(max(median(gaps), 0), 0.4) * ramp(len(gaps), 0, 3) if gaps else 0
    if len(gaps) > 2:  # more so if the writer never comes close
        spacing *= 1 + 0.8 * ramp(min(gaps), 0.15, 0.35)
    priors = [0.0] * len(pieces)
    for index, (before, piece) in enumerate(pairwise(pieces), start=1):
        if before.blot != piece.blot and min(before.height, piece.height) > 0.3 * HEIGHT:
            shared = (before.right - piece.left) / min(before.width, piece.width)
            close = ramp((piece.left - before.right) / HEIGHT, 0.15, 0)
            priors[index] = -_OVERLAP * ramp(shared, 0.2, 1) - _CROWD * spacing * close / 2
            if piece.left - before.right < 0.2 * HEIGHT and before.whole and piece.whole:
                priors[index] -= _RING * ramp(min(-_bow(before), _bow(piece)), 0.06, 0.12)
    latest: dict[int, int] = {}
    for index, piece in enumerate(pieces):
        for between in range(latest.get(piece.blot, index) + 1, index + 1):
            priors[between] -= _CUT + _SEVER * piece.severed / stroke + _CROWD * spacing

        latest[piece.blot] = index
    return priors


def _bow(piece: Piece) -> float:
    """How far right of its ends the middle of a narrow, tall stroke lies, in its own heights."""
    middle = abs(piece.rows - piece.top - piece.height / 2) < piece.height / 4
    if piece.width > piece.height / 2:
        return 0
    return float(piece.columns[middle].mean() - piece.columns[~middle].mean()) / piece.height
