"""Printed lines taken off the page: ruling, squares, underlines, boxes and the page's own edge.

A digit's strokes can be as straight as any of these. What gives a printed line away is that it
runs on to the picture's border or to another line, has many like it, or is not of the same pen.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.imaging.marks import Box, Marks, above, quantiles, square, stroke_width

_TILT = np.radians(12)  # the most by which a line may miss being level or upright
_WOBBLE = 3  # pixels by which it may stray from straight
_MOST_LINES = 80  # in each direction
_SHORTEST = 20  # pixels


class _Rule(NamedTuple):
    """A straight line. An upright one is described in the transposed picture, as if level."""

    upright: bool
    path: NDArray[np.int32]  # [length, 2] of x and y
    strength: float
    thickness: int

    @property
    def length(self) -> int:
        return len(self.path)

    def view(self, pixels: Pixels) -> Pixels:
        return pixels.T if self.upright else pixels


def remove_ruling(contrast: Pixels, floor: float) -> Pixels:
    """Erase printed lines from a contrast map, keeping the strokes that cross or follow them."""
    if min(contrast.shape) < 30:
        return contrast
    floor = max(0.7 * floor, 0.12 * cv2.minMaxLoc(contrast)[1])
    extent = _suspect_extent(above(contrast, floor))
    if extent is None:
        return contrast
    rules = [
        *_trace(contrast, floor, extent.width, upright=False),
        *_trace(cv2.transpose(contrast), floor, extent.height, upright=True),
    ]
    printed = _surely_printed(rules, contrast)
    suspects = [
        rule
        for rule in rules
        if not any(rule is other for other in printed)
        and (not rule.upright or _is_anchored(rule, rules, contrast))
    ]
    if suspects:
        rest = _erase(contrast, printed + suspects)
        printed += _not_of_the_pen(suspects, rules, rest, floor, bool(printed))
    return _erase(contrast, printed)


def _suspect_extent(mask: Pixels) -> Box | None:
    """The largest mark that could hold a printed line. Most pictures have none."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for outline in outlines:
        box = Box(*cv2.boundingRect(outline))
        if box.size >= _SHORTEST and (
            box.width > 0.9 * mask.shape[1]
            or box.height > 0.9 * mask.shape[0]
            or box.width > 1.6 * box.height
            or cv2.contourArea(outline)
            > max(0.5 * box.width * box.height, 2.5 * cv2.countNonZero(mask[box.slices]))
        ):
            boxes.append(box)
    if not boxes:
        return None
    extent = boxes[0]
    for box in boxes:
        extent = extent.union(box)
    return extent


def _trace(contrast: Pixels, floor: float, extent: int, *, upright: bool) -> list[_Rule]:
    """Find the long, nearly level lines."""
    smooth = cv2.blur(contrast, (5, 3), borderType=cv2.BORDER_CONSTANT)
    padded = cv2.copyMakeBorder(smooth, 1, 1, 0, 0, cv2.BORDER_CONSTANT)
    crests = (smooth >= padded[:-2]) & (smooth > padded[2:]) & (smooth > floor / 2)
    shortest = max(_SHORTEST, extent // 3)
    found = cv2.HoughLines(
        crests.view(np.uint8),
        rho=2,
        theta=min(np.radians(1), 3 / extent),
        threshold=int(0.7 * shortest),
        min_theta=np.pi / 2 - _TILT,
        max_theta=np.pi / 2 + _TILT,
    )
    rules: list[_Rule] = []
    taken = np.zeros_like(contrast)
    columns = np.arange(contrast.shape[1])
    for distance, angle in [] if found is None else found.reshape(-1, 2)[: 4 * _MOST_LINES]:
        rows = np.rint((distance - columns * np.cos(angle)) / np.sin(angle)).astype(np.int32)
        if np.count_nonzero(taken[rows.clip(0, len(taken) - 1), columns]) > shortest / 2:
            continue
        if rule := _follow(contrast, rows, floor, shortest, upright):
            cv2.polylines(taken, [rule.path[::4].copy()], False, (255,), rule.thickness + 4)
            rules.append(rule)
    return rules[:_MOST_LINES]


def _follow(
    contrast: Pixels, rows: NDArray[np.int32], floor: float, shortest: int, upright: bool
) -> _Rule | None:
    """Measure the longest unbroken stretch of ink along a line."""
    height, width = contrast.shape
    reach = max(2 * _WOBBLE, max(height, width) // 16)
    across = rows + np.arange(-reach, reach + 1)[:, None]
    inside = (across >= 0) & (across < height)
    strip = contrast[across.clip(0, height - 1), np.arange(width)] * inside  # [2 * reach + 1, W]
    wobble = min(_WOBBLE, 1 + width // 80)
    core = strip[reach - wobble : reach + wobble + 1]
    crest = core.max(axis=0)
    inked = np.flatnonzero(crest > floor)
    run = max(np.split(inked, 1 + np.flatnonzero(np.diff(inked) > 2 + width // 50)), key=len)
    if len(run) < shortest:
        return None
    strength = float(np.median(crest[run]))
    solid = strip[:, run] > strength / 2
    thickness = int(np.median(solid.sum(axis=0) - _beyond_a_gap(solid, reach, wobble)))
    weights = core[:, run].astype(np.float32) ** 2
    centres = rows[run] + np.arange(-wobble, wobble + 1) @ weights / weights.sum(axis=0)
    columns = np.arange(run[0], run[-1] + 1)
    curve = np.polyval(np.polyfit(run, centres, 2), columns)  # pages bend, and so do lenses
    path = np.stack([columns, np.rint(curve).clip(0, height - 1)], axis=1).astype(np.int32)
    return _Rule(upright, path, strength, max(thickness, 1))


def _beyond_a_gap(solid: NDArray[np.bool_], middle: int, wobble: int) -> NDArray[np.int64]:
    """How many inked pixels of each column are cut off from the line in the middle."""
    halves = solid[middle + wobble :], solid[middle - wobble :: -1]
    counts = [half.sum(axis=0) - np.logical_and.accumulate(half).sum(axis=0) for half in halves]
    return np.asarray(counts[0] + counts[1])


def _ends_on(rule: _Rule, end: int, others: list[_Rule]) -> bool:
    """Whether the first (0) or last (-1) point of a line lies on one that crosses its way."""
    x, y = rule.path[end].tolist()
    for other in others:
        if other.upright != rule.upright:
            slack = 4 + max(rule.thickness, other.thickness)
            along, level = other.path[min(max(y - other.path[0, 0], 0), other.length - 1)].tolist()
            if abs(along - y) <= slack and abs(level - x) <= slack:
                return True
    return False


def _ends_at_border(rule: _Rule, end: int, contrast: Pixels) -> bool:
    height, width = rule.view(contrast).shape
    x, y = rule.path[end].tolist()
    leaves_sideways = min(y, height - 1 - y) <= 1
    return bool(min(x, width - 1 - x) <= 1 + width // 25 or leaves_sideways)


def _is_anchored(rule: _Rule, rules: list[_Rule], contrast: Pixels) -> bool:
    return all(
        _ends_at_border(rule, end, contrast) or _ends_on(rule, end, rules) for end in (0, -1)
    )


def _surely_printed(rules: list[_Rule], contrast: Pixels) -> list[_Rule]:
    """Thin lines that make a closed box, or that are more of a kind than any digit has."""
    thin = [rule for rule in rules if rule.length > 14 * rule.thickness]
    printed: list[_Rule] = []
    cornered = [rule for rule in thin if _ends_on(rule, 0, thin) and _ends_on(rule, -1, thin)]
    is_box = 2 <= sum(rule.upright for rule in cornered) <= len(cornered) - 2
    for upright in (False, True):
        parallel = [rule for rule in thin if rule.upright == upright]
        anchored = [rule for rule in parallel if _is_anchored(rule, thin, contrast)]
        if len(anchored) >= 3 and min(contrast.shape) >= 64:
            usual = float(np.median([rule.strength for rule in anchored]))
            printed += [
                rule
                for rule in parallel
                if rule.strength < 1.2 * usual
                and rule.thickness <= max(r.thickness for r in anchored)
                and len(anchored) > 3
                and rule.length > 0.6 * anchored[0].length
                or any(rule is other for other in anchored)
            ]
        elif len(parallel) >= 5:
            length = float(np.median([rule.length for rule in parallel]))
            printed += [rule for rule in parallel if rule.length > 0.8 * length]
        elif is_box:
            printed += [rule for rule in cornered if rule.upright == upright]
    return printed


def _not_of_the_pen(
    suspects: list[_Rule], rules: list[_Rule], rest: Pixels, floor: float, is_ruled: bool
) -> list[_Rule]:
    """Judge lone lines by the writing that is left without them."""
    anchored = [_is_anchored(rule, rules, rest) for rule in suspects]
    marks = Marks(above(rest, max(floor, 0.35 * float(rest.max()))))
    longest = max(rule.length for rule in suspects)
    thickest = max(rule.thickness for rule in suspects)
    pen = marks.most_like_writing(rest) if marks.all else None
    if pen is None or pen.box.size < max(8, min(0.2 * longest, 5 * thickest)):
        # The lines are all there is: a one or a seven if they stand clear of the border.
        if any(rule.upright and not _hugs_border(rule, rest) for rule in suspects) and not is_ruled:
            return []
        return [rule for rule, held in zip(suspects, anchored, strict=True) if held]
    mask = marks.mask(pen, Box(0, 0, *rest.shape[::-1]))
    width = stroke_width(mask)
    (strength,) = quantiles(rest, 0.75, mask=mask)
    near = cv2.dilate(mask, square(2 * thickest + 7))
    tallest = max(mark.box.height for mark in marks.all)
    printed = []
    for rule, held in zip(suspects, anchored, strict=True):
        start, span = (pen.box.top, pen.box.height) if rule.upright else pen.box[::2]
        room = rule.view(rest).shape[1]
        is_cropped_close = min(start, room - start - span) < 0.15 * room and (
            rule.upright or pen.box.height > 0.4 * rest.shape[0]
        )
        is_alike = rule.strength > 0.7 * strength and rule.thickness > 0.55 * width
        is_joined = rule.view(near)[rule.path[:, 1], rule.path[:, 0]].any()
        is_underline = not rule.upright and rule.length > 2 * tallest + 4 * width
        if is_underline or (held and not (is_cropped_close and is_alike and is_joined)):
            printed.append(rule)
    return printed


def _hugs_border(rule: _Rule, contrast: Pixels) -> bool:
    height = rule.view(contrast).shape[0]
    middle = int(rule.path[rule.length // 2, 1])
    return min(middle, height - middle) < 0.15 * height and rule.length > 14 * rule.thickness


def _erase(contrast: Pixels, rules: list[_Rule]) -> Pixels:
    """Along each line, keep only what is darker or thicker than the line."""
    contrast = contrast.copy()
    for rule in rules:
        reach = rule.thickness // 2 + 3
        rows = slice(max(rule.path[:, 1].min() - 3 * reach, 0), rule.path[:, 1].max() + 3 * reach)
        band = rule.view(contrast)[rows]
        pixels = np.ascontiguousarray(band)
        path = rule.path - (0, rows.start)
        path[[0, -1], 0] += (-reach, reach)
        covered = cv2.polylines(np.zeros_like(pixels), [path], False, (1,), 2 * reach)
        across = np.ones((rule.thickness + 2 | 1, 1), np.uint8)
        thicker = cv2.morphologyEx(
            pixels, cv2.MORPH_OPEN, across, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
        )
        thicker[thicker < 0.55 * rule.strength] = 0
        np.copyto(band, thicker, where=covered.view(bool) & (pixels < 1.4 * rule.strength + 4))
    return contrast
