"""Lines of writing put together from single digits, with the true box of each."""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from tests.imaging.pictures import encode

HEIGHT = 60  # of a digit, in pixels


class Written(NamedTuple):
    ink: np.ndarray  # uint8 coverage
    boxes: list  # x, y, width, height of each digit


def side_by_side(digits: np.ndarray) -> bytes:
    """Whole 28x28 frames in a row, dark on light, as JPEG."""
    Image.fromarray(255 - np.hstack([digit.reshape(28, 28) for digit in digits])).save(
        file := io.BytesIO(), "JPEG"
    )
    return file.getvalue()


def enlarge(digit, height=HEIGHT, slant=0.0):
    """One digit's ink, cropped tight."""
    x, y, width, tall = cv2.boundingRect(np.uint8(digit > 60))
    zoom = height / max(tall, 0.8 * width)
    ink = cv2.resize(np.pad(digit[y : y + tall, x : x + width], 1), None, fx=zoom, fy=zoom)
    rows, columns = ink.shape
    lean = np.float32([[1, -slant, max(slant, 0) * rows], [0, 1, 0]])
    ink = cv2.warpAffine(ink, lean, (columns + int(abs(slant) * rows) + 1, rows))
    x, y, width, tall = cv2.boundingRect(np.uint8(ink > 60))
    return ink[y : y + tall, x : x + width]


def separator(sign, pen):
    """A point, comma or dash, and how far its top is below the digits' tops."""
    stroke, top = {
        ".": ([(0, 0), (0, 1)], 0.95 * HEIGHT - pen),
        ",": ([(6, 0), (5, 9), (0, 18)], 0.85 * HEIGHT - pen / 2),
        "-": ([(0, 1), (26, 0)], 0.5 * HEIGHT - pen / 2),
    }[sign]
    ink = np.zeros((60, 60), np.uint8)
    cv2.polylines(ink, [np.int32(stroke) + 15], False, 255, pen, cv2.LINE_AA)
    x, y, width, height = cv2.boundingRect(ink)
    return ink[y : y + height, x : x + width], round(top)


def write(text, hand, rng, *, gap=(6, 20), slant=0.0, pitch=None, pen=6, sizes=(0.92, 1.08)):
    """Write `text`, taking each digit's ink from `hand(digit)`.

    `gap` is the range of the least distance between neighbours in pixels: at 0 they touch.
    With `pitch`, each digit is centred in a cell of that width instead.
    """
    margin = HEIGHT // 2
    page = np.zeros((2 * HEIGHT, (len(text) + 1) * 3 * HEIGHT), np.uint8)
    boxes, edge, after_mark = [], margin, False
    for index, sign in enumerate(text):
        if sign.isdigit():
            ink = enlarge(hand(int(sign)), HEIGHT * rng.uniform(*sizes), slant)
            top = margin + HEIGHT - len(ink) + rng.integers(-3, 4)
        else:
            ink, drop = separator(sign, pen)
            top = margin + drop
        height, width = ink.shape
        if pitch:
            left = margin + index * pitch + (pitch - width) // 2
        elif index == 0 or after_mark or not sign.isdigit():
            left = edge + rng.integers(4, 12)
        else:
            left = _touching(page[top : top + height], ink, boxes[-1]) + rng.integers(*gap)
        place = page[top : top + height, left : left + width]
        np.maximum(place, ink, out=place)
        edge, after_mark = max(edge, left + width), not sign.isdigit()
        if sign.isdigit():
            boxes.append([int(left), int(top), width, height])
    return Written(page[:, : 2 * margin + len(text) * pitch if pitch else edge + margin], boxes)


def _touching(rows, ink, previous):
    """The column at which `ink`, sliding in from the right, first meets what is written."""
    written, new = rows > 127, ink > 127
    both = written.any(axis=1) & new.any(axis=1)
    reach = rows.shape[1] - written[:, ::-1].argmax(axis=1) - new.argmax(axis=1)
    return int(max(reach[both].max(initial=0), previous[0] + previous[2] * 0.4))


def form(written, style, pitch=None, thickness=2):
    """The same ink with a form's printing under it: underline, boxes, cells (apart) or comb."""
    ink = written.ink.copy()
    margin, right = HEIGHT // 2, ink.shape[1] - HEIGHT // 2
    top, bottom = margin - 14, margin + HEIGHT + 12
    if style == "underline":
        cv2.line(ink, (8, bottom - 14), (ink.shape[1] - 8, bottom - 11), 230, thickness)
    elif style == "cells":
        for left in range(margin, right, pitch):
            cv2.rectangle(ink, (left + 4, top), (left + pitch - 4, bottom), 230, thickness)
    else:
        for level in (top, bottom) if style == "boxes" else (bottom,):
            cv2.line(ink, (margin, level), (right, level), 230, thickness)
        for x in range(margin, right + 1, pitch):
            cv2.line(
                ink, (x, top if style == "boxes" else bottom - 26), (x, bottom), 230, thickness
            )
    return Written(ink, written.boxes)


def scan(ink, rng, *, zoom=1.0, tilt=0.0, noise=3):
    """Ink on paper, as a JPEG."""
    if tilt:
        ink = np.pad(ink, ((ink.shape[1] // 5,) * 2, (10, 10)))
        turn = cv2.getRotationMatrix2D((ink.shape[1] / 2, ink.shape[0] / 2), tilt, 1)
        ink = cv2.warpAffine(ink, turn, ink.shape[::-1])
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    ink = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=method)
    paper = 232 - 0.8 * ink + noise * rng.standard_normal(ink.shape, np.float32)
    return encode(paper.clip(0, 255).astype(np.uint8), "JPEG", quality=85)
