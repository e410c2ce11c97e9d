"""The likeliest text among all the ways of stepping through a line's pieces."""

import math
from typing import NamedTuple

_BEAM = 4  # texts kept at each piece, which makes the search linear in the line's length


class Step(NamedTuple):
    """Pieces `start` to `end` (not included), read as `sign`."""

    start: int
    end: int
    sign: str
    score: float  # log odds
    certainty: float  # of the sign, given that these pieces are one
    row: int | None  # the candidate, if this is a digit


class _Paths(NamedTuple):
    """All the ways found of spelling one text."""

    total: float  # log of their summed odds
    score: float  # of the best one
    steps: tuple[Step, ...]  # of the best one


def best_path(steps: list[Step], length: int) -> tuple[tuple[Step, ...], float]:
    """The best path for the likeliest text, and that text's share of the odds of all paths.

    Cuts that differ by a few pixels spell the same text, and so support each other.
    """
    leaving: list[list[Step]] = [[] for _ in range(length)]
    for step in steps:
        leaving[step.start].append(step)
    texts: list[dict[str, _Paths]] = [{"": _Paths(0, 0, ())}, *({} for _ in range(length))]
    totals = [0, *[-math.inf] * length]
    for at, onward in enumerate(leaving):
        kept = sorted(texts[at].items(), key=lambda item: -item[1].total)[:_BEAM]
        for step in onward if kept else ():
            totals[step.end] = _log_sum(totals[step.end], totals[at] + step.score)
            arrived = texts[step.end]
            for text, (total, score, path) in kept:
                new = _Paths(total + step.score, score + step.score, (*path, step))
                if old := arrived.get(text + step.sign):
                    better = new if new.score > old.score else old
                    new = _Paths(_log_sum(old.total, new.total), better.score, better.steps)
                arrived[text + step.sign] = new
    best = max(texts[-1].values(), key=lambda paths: paths.total)
    return best.steps, min(math.exp(best.total - totals[-1]), 1)


def _log_sum(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other)))
