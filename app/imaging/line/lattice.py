"""Every likely way of grouping a line's pieces into digits and marks, with how likely it looks.

A prior is a log odds from geometry alone. Lengths in it are in digit heights.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from app.arrays import Pixels
from app.errors import NoDigitError
from app.imaging.framing import frame_ink
from app.imaging.marks import stroke_width
from app.imaging.line.layout import HEIGHT, Line
from app.imaging.line.separators import Mark, ramp, read_mark
from app.imaging.line.pieces import Piece, cut_into_pieces

Bounds: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom

MAX_RUN = 8  # pieces in one digit

_HOPELESS = -9  # a run with a lower prior is not worth framing
P = dict(cut=1.0, sev=0.5, space=6, low=7, wide=5, gap=10, overlap=3, join=1.5, lowat=0.7, wideat=1.0, over=1, part=1.5)


class Candidate(NamedTuple):
    """Pieces `start` to `end` (not included), taken as one digit."""

    start: int
    end: int
    prior: float
    bounds: Bounds  # in the picture


class Lattice(NamedTuple):
    frames: Pixels  # [K, 784], one for each candidate
    candidates: list[Candidate]
    marks: list[Mark | None]  # one for each piece
    doubtful: bool


def build_lattice(line: Line) -> Lattice:
    stroke = stroke_width(line.ink)
    pieces = cut_into_pieces(line.ink, least_area=0.1 * min(stroke, 0.12 * HEIGHT) ** 2)
    if not pieces:
        raise NoDigitError("The image holds only specks. Send a picture of a handwritten number.")
    blots = _blots(pieces)
    tall = [blot for blot in blots if blot.height > 0.55 * HEIGHT]
    marks = [read_mark(piece, tall, stroke, line.specks) for piece in pieces]
    gaps = [(after.left - before.right) / HEIGHT for before, after in pairwise(tall)]
    spacing = min(max(median(gaps), 0), 0.4) * ramp(len(gaps), 0, 3) if gaps else 0
    partings = _parting_priors(pieces, stroke, spacing)

    owners = np.zeros(line.ink.shape, np.uint16)
    for number, piece in enumerate(pieces, start=1):
        owners[piece.rows, piece.columns] = number
    bounds = [_bounds_in_picture(piece, line) for piece in pieces]
    candidates, frames = [], []
    for start, end, shape_prior in _runs(pieces):
        prior = shape_prior + partings[start]
        if prior > _HOPELESS or (end == start + 1 and marks[start] is None):
            candidates.append(Candidate(start, end, prior, _union(bounds[start:end])))
            frames.append(_frame(line.ink, owners, pieces, start, end).ravel())
    far_apart = bool(gaps) and max(gaps) > 2 + 2 * min(gaps) * (len(gaps) > 1)
    return Lattice(np.array(frames), candidates, marks, line.doubtful or far_apart)


def _blots(pieces: list[Piece]) -> list[Piece]:
    """The pieces put together again, as far as their bounds go."""
    blots: dict[int, Piece] = {}
    for piece in pieces:
        left, top, right, bottom = map(int, _union([piece[:4], blots.get(piece.blot, piece)[:4]]))
        blots[piece.blot] = piece._replace(left=left, top=top, right=right, bottom=bottom)
    return sorted(blots.values(), key=lambda blot: blot.left + blot.right)


def _union(boxes: list[Bounds]) -> Bounds:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _parting_priors(pieces: list[Piece], stroke: float, spacing: float) -> list[float]:
    """For each piece, the prior that a digit starts with it.

    Someone who spaces the other digits widely is unlikely to have let two of them touch.
    """
    priors = [0.0] * len(pieces)
    latest: dict[int, int] = {}
    for index, piece in enumerate(pieces):
        if piece.blot in latest:
            for between in range(latest[piece.blot] + 1, index + 1):
                priors[between] -= P['cut'] + P['sev'] * piece.severed / stroke + P['space'] * spacing
        latest[piece.blot] = index
    for index, (before, piece) in enumerate(pairwise(pieces), start=1):
        if not priors[index] and min(before.height, piece.height) > 0.3 * HEIGHT:
            shared = (before.right - piece.left) / min(before.width, piece.width)
            close = ramp((piece.left - before.right) / HEIGHT, 0.15, 0)
            priors[index] = -P['overlap'] * ramp(shared, 0.2, 1) - P['space'] * spacing * close / 2
    return priors


def _runs(pieces: list[Piece]) -> Iterator[tuple[int, int, float]]:
    """Runs of neighbouring pieces, and how much each has the shape of a single digit."""
    for start in range(len(pieces)):
        for end in range(start + 1, min(start + MAX_RUN, len(pieces)) + 1):
            run = pieces[start:end]
            left, top, right, bottom = _union([piece[:4] for piece in run])
            width, height = (right - left) / HEIGHT, (bottom - top) / HEIGHT
            if width > 2.2 and len(run) > 1:
                break
            prior = -P['low'] * max(P['lowat'] - height, 0) / 0.35
            prior -= P['wide'] * max(width / max(height, 0.8) - P['wideat'], 0)
            blots = sorted(_blots(run), key=lambda blot: blot.left)
            if len(blots) > 1:
                reaches = accumulate((blot.right for blot in blots), max)
                gaps = (blot.left - reach for blot, reach in zip(blots[1:], reaches, strict=False))
                prior -= P['gap'] * sum(max(gap / HEIGHT, 0) for gap in gaps)
                heights = sorted(blot.height / HEIGHT for blot in blots)
                prior -= P['join'] * sum(ramp(lesser, 0.4, 0.9) for lesser in heights[:-1])
            yield start, end, prior


def _bounds_in_picture(piece: Piece, line: Line) -> Bounds:
    x, y = line.to_picture[:, :2] @ (piece.columns, piece.rows) + line.to_picture[:, 2:]
    half = abs(line.to_picture[1, 1]) / 2  # of a pixel
    return float(x.min() - half), float(y.min() - half), float(x.max() + half), float(y.max() + half)


def _frame(ink: Pixels, owners: np.ndarray, pieces: list[Piece], start: int, end: int) -> Pixels:
    left, top, right, bottom = map(int, _union([piece[:4] for piece in pieces[start:end]]))
    window = np.s_[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
    own = cv2.inRange(owners[window], start + 1, end)
    # The margin takes in a stroke's soft edge, and some of the ink that two digits share.
    return frame_ink(ink[window] & cv2.dilate(own, np.ones((3, 3), np.uint8), iterations=P['over']))
