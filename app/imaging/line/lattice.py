"""Every likely way of grouping a line's pieces into digits and separators."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.imaging import Raster
from app.imaging.framing import frame_ink
from app.imaging.line.layout import HEIGHT, Line, no_number
from app.imaging.line.pieces import Piece, bounds_of, by_blot, cut_into_pieces, rejoined
from app.imaging.line.priors import parting_priors, shape_prior
from app.imaging.line.separators import (
    Separator,
    has_dash_attached,
    is_slash,
    pen_area,
    read_separator,
)
from app.imaging.marks import square, stroke_width

MAX_RUN = 8  # pieces in one digit

_WIDEST = 2.2 * HEIGHT
_USUAL_EVIDENCE = 1.5  # what the classifier adds to a run's prior
_HANDICAP = 9  # the most that it makes up for


class Candidate(NamedTuple):
    """Pieces `start` to `end` (not included), taken as one digit."""

    start: int
    end: int
    prior: float


class Lattice(NamedTuple):
    candidates: list[Candidate]
    separators: list[Separator | None]  # what each piece would be, if it were no part of a digit
    doubtful: bool


def build_lattice(line: Line) -> tuple[Lattice, list[Pixels], NDArray[np.float64]]:
    """Also each candidate's frame, and its left, top, right and bottom [K, 4] in the picture."""
    stroke = stroke_width(line.ink)
    pieces = cut_into_pieces(line.ink, least_area=0.1 * pen_area(stroke))
    blots = sorted(map(rejoined, by_blot(pieces)), key=lambda blot: blot.left + blot.right)
    tall = [blot for blot in blots if blot.height > 0.55 * HEIGHT]
    if not tall:
        raise no_number()
    separators = [read_separator(piece, blots, tall, stroke, line.specks) for piece in pieces]
    gaps = [(after.left - before.right) / HEIGHT for before, after in pairwise(tall)]

    candidates = _contenders(list(_runs(pieces, parting_priors(pieces, stroke, gaps))), separators)
    if not candidates:
        raise no_number()

    owners = np.zeros(line.ink.shape, np.uint16)
    for number, piece in enumerate(pieces, start=1):
        owners[piece.rows, piece.columns] = number
    frames = [_frame(line.ink, owners, pieces, candidate) for candidate in candidates]
    corners = np.array([_corners_in_picture(piece, line) for piece in pieces])
    bounds = [
        (*corners[start:end, 0].min(axis=0), *corners[start:end, 1].max(axis=0))
        for start, end, _ in candidates
    ]
    # A gap much wider than the others parts two numbers, which must not pass for one.
    is_parted = bool(gaps) and max(gaps) > 2 + 2 * min(gaps) * (len(gaps) > 1)
    doubtful = (
        line.doubtful
        or is_parted
        or any(is_slash(blot, tall) or has_dash_attached(blot, stroke) for blot in tall)
    )
    return Lattice(candidates, separators, doubtful), frames, np.array(bounds)


def _runs(pieces: list[Piece], partings: list[float]) -> Iterator[Candidate]:
    for start, parting in enumerate(partings):
        for end in range(start + 1, min(start + MAX_RUN, len(pieces)) + 1):
            if end > start + 1 and pieces[end - 1].right - pieces[start].left > _WIDEST:
                break
            yield Candidate(start, end, parting + shape_prior(pieces[start:end]))


def _contenders(runs: list[Candidate], separators: list[Separator | None]) -> list[Candidate]:
    """The runs on any way through the line that the classifier could make the best one."""
    steps = [Candidate(start, end, prior + _USUAL_EVIDENCE) for start, end, prior in runs]
    steps += [Candidate(at, at + 1, mark.prior) for at, mark in enumerate(separators) if mark]
    steps.sort()
    before = [0, *[-math.inf] * len(separators)]  # the best score up to each piece
    after = before[::-1]  # and on from it
    for start, end, score in steps:
        before[end] = max(before[end], before[start] + score)
    for start, end, score in reversed(steps):
        after[start] = max(after[start], score + after[end])
    least = after[0] - _USUAL_EVIDENCE - _HANDICAP
    return [run for run in runs if before[run.start] + run.prior + after[run.end] > least]


def _corners_in_picture(piece: Piece, line: Line) -> NDArray[np.float64]:
    points = line.to_picture[:, :2] @ (piece.columns, piece.rows) + line.to_picture[:, 2:]
    half = abs(line.to_picture[1, 1]) / 2  # of a pixel
    return np.array([points.min(axis=1) - half, points.max(axis=1) + half])


def _frame(
    ink: Raster, owners: NDArray[np.uint16], pieces: list[Piece], candidate: Candidate
) -> Pixels:
    left, top, right, bottom = bounds_of(pieces[candidate.start : candidate.end])
    window = np.s_[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
    own = cv2.inRange(owners[window], (candidate.start + 1,), (candidate.end,))
    # The margin takes in a stroke's soft edge, and some of the ink that two digits share.
    return frame_ink(cv2.bitwise_and(ink[window], cv2.dilate(own, square(5))))
