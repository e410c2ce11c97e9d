"""A line's ink in pieces so small that none should belong to two digits."""

from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.imaging import Raster
from app.imaging.line.layout import HEIGHT, too_long
from app.imaging.line.seams import find_seams
from app.imaging.marks import INKED

MAX_PIECES = 500

_WIDE = 0.7 * HEIGHT  # narrower ink is not cut
_TALL = 0.45 * HEIGHT  # nor is lower ink


class Piece(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    rows: NDArray[np.intp]  # of its pixels
    columns: NDArray[np.intp]
    blot: int  # the connected ink that it is part of
    whole: bool  # it is all of that
    severed: int  # pixels of ink that were cut through on its left

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return len(self.rows)


def cut_into_pieces(ink: Raster, least_area: float) -> list[Piece]:
    """The pieces in reading order. Blots of less than `least_area` are left out."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((ink >= INKED).view(np.uint8))
    blots = [blot for blot in np.flatnonzero(stats[:, 4] >= least_area).tolist() if blot]
    _check_count(len(blots))
    shapes = {
        blot: (labels[:, left : left + width] == blot).view(np.uint8)
        for blot, (left, _, width, _, _) in zip(blots, stats[blots].tolist(), strict=True)
    }
    wide = [blot for blot in blots if stats[blot, 2] >= _WIDE and stats[blot, 3] >= _TALL]
    _check_count(int(stats[wide, 2].sum() / (0.4 * HEIGHT)))
    seams = dict(zip(wide, find_seams([shapes[blot] for blot in wide]), strict=True))
    uncut = np.empty((0, len(ink)), np.intp)
    groups = [
        _split(shape, seams.get(blot, uncut), blot, int(stats[blot, 0]), least_area)
        for blot, shape in shapes.items()
    ]
    _check_count(sum(map(len, groups)))
    cut = [rejoined(pieces) for pieces in groups if len(pieces) > 1]
    placed: list[tuple[float, Piece]] = []
    for pieces in groups:
        placed += zip(
            accumulate((_place(piece, cut) for piece in pieces), max), pieces, strict=True
        )
    return [piece for _, piece in sorted(placed, key=lambda pair: pair[0])]


def _check_count(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise too_long()


def bounds_of(pieces: list[Piece]) -> tuple[int, int, int, int]:
    lefts, tops, rights, bottoms = zip(*(piece[:4] for piece in pieces), strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def by_blot(pieces: list[Piece]) -> list[list[Piece]]:
    groups: dict[int, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(piece.blot, []).append(piece)
    return list(groups.values())


def rejoined(pieces: list[Piece]) -> Piece:
    """All the pieces of one blot, as one."""
    rows, columns = (
        np.concatenate(axis) for axis in zip(*(piece[4:6] for piece in pieces), strict=True)
    )
    return Piece(*bounds_of(pieces), rows, columns, pieces[0].blot, True, 0)


def _split(
    shape: Pixels, seams: NDArray[np.intp], blot: int, offset: int, least_area: float
) -> list[Piece]:
    rows, columns = np.nonzero(shape)
    crossings = np.zeros(shape.shape, np.intp)
    np.add.at(crossings, (np.arange(len(shape)), seams), 1)
    sides = crossings.cumsum(axis=1)[rows, columns]  # how many seams lie left of each pixel
    severed = [0, *shape[np.arange(len(shape)), seams].sum(axis=1).tolist()]
    areas = np.bincount(sides, minlength=len(severed)).tolist()
    starts = [0]
    for side in range(1, len(areas)):  # seams that run together leave only a sliver between them
        if min(sum(areas[starts[-1] : side]), sum(areas[side:])) >= 6 * least_area:
            starts.append(side)
    pieces = []
    for start, end in zip(starts, [*starts[1:], len(areas)], strict=True):
        inside = (sides >= start) & (sides < end)
        y, x = rows[inside], columns[inside] + offset
        bounds = int(x.min()), int(y[0]), int(x.max()) + 1, int(y[-1]) + 1
        pieces.append(Piece(*bounds, y, x, blot, len(starts) == 1, severed[start]))
    return pieces


def _place(piece: Piece, cut_blots: list[Piece]) -> float:
    """Where a piece comes in reading order: at its centre, as a rule."""
    centre = float(piece.columns.mean())
    if not piece.whole or piece.height >= _TALL:
        return centre
    for blot in cut_blots:
        # A point tucked under the bar of a seven comes before all of the seven.
        if blot.left < centre < blot.right and 2 * piece.top > blot.top + blot.bottom:
            beside = blot.columns[blot.rows > piece.top - HEIGHT / 4]
            if len(beside) and not beside.min() < centre < beside.max():
                return blot.left if centre <= beside.min() else blot.right
    # The loose bar of a five often reaches over the next digit.
    return piece.left + 0.15 * piece.width if piece.width > piece.height else centre
