"""MNIST digits put back into the world: on paper, boards, desks and screens, as image files.

Each scene takes a 28x28 digit and a random generator. Given an all-zero digit, it draws the
same scene with nothing written on it.
"""

import cv2
import numpy as np

from tests.imaging.pictures import (
    PENS,
    as_bytes,
    cropped,
    encode,
    grain,
    photograph,
    sheet,
    strokes,
    write,
)

SCENES = {}


def scene(draw):
    SCENES[draw.__name__] = draw
    return draw


def _pen(rng):
    return PENS[rng.integers(len(PENS))]


def _rule(page, rng, spacing, *, squared=False):
    colour = [(150, 180, 220), (170, 170, 170), (110, 130, 170), (60, 60, 60)][rng.integers(4)]
    thickness = rng.integers(1, 3)
    for axis in range(1 + squared):
        lines = page.swapaxes(0, axis)
        for start in range(rng.integers(spacing), len(lines), spacing):
            lines[start : start + thickness] = colour
    return page


@scene
def inverted_jpeg(digit, rng):
    return encode(as_bytes(255 - 255 * strokes(digit, rng.integers(56, 400))), "JPEG")


@scene
def poor_jpeg(digit, rng):
    page = write(sheet(120, 120), strokes(digit, rng.integers(50, 120)), _pen(rng), rng)
    return photograph(page, rng, quality=int(rng.integers(8, 25)))


@scene
def sixteen_pixels(digit, rng):
    return encode(255 - cv2.resize(digit[2:26, 2:26], (16, 16), interpolation=cv2.INTER_AREA))


@scene
def canvas(digit, rng):
    pixels = np.full((280, 280, 4), rng.choice([0, 255]), np.uint8)
    coverage = strokes(digit, rng.integers(120, 280), rng.integers(6, 18))
    pixels[..., 3] = as_bytes(write(sheet(280, 280, 0), coverage, 255, rng))[..., 0]
    return encode(pixels)


@scene
def dark_canvas(digit, rng):
    colour = [(240, 240, 240), (80, 160, 255), (255, 80, 80), (0, 0, 255)][rng.integers(4)]
    page = write(sheet(300, 400, (30, 31, 36)), strokes(digit, 240, 10), colour, rng)
    return encode(as_bytes(page))


@scene
def dotted(digit, rng):
    """As a program draws that puts a dot wherever it finds the mouse."""
    page = np.full((280, 280), 255, np.uint8)
    free = strokes(digit, 280, 1) > 0.5
    for y, x in rng.permutation(np.argwhere(free)).tolist():
        if free[y, x]:
            cv2.circle(page, (x, y), 3, 0, -1)
            free[max(y - 8, 0) : y + 9, max(x - 8, 0) : x + 9] = False
    return encode(page)


@scene
def plotted(digit, rng):
    """As a plotting library shows an array: in false colour, in blocks, on a white figure."""
    page, side = np.full((300, 400, 3), 255, np.uint8), int(rng.integers(150, 260))
    blocks = cv2.resize(digit, (side, side), interpolation=cv2.INTER_NEAREST)
    page[20 : 20 + side, 70 : 70 + side] = cv2.applyColorMap(blocks, cv2.COLORMAP_VIRIDIS)[
        ..., ::-1
    ]
    for tick in range(0, 28, 5):
        cv2.putText(page, str(tick), (65 + tick * side // 28, side + 36), 0, 0.35, (0, 0, 0))
    return encode(page)


@scene
def hairline(digit, rng):
    return encode(as_bytes(write(sheet(700, 900, 255), strokes(digit, 600, 1), 0, rng)))


@scene
def fat_marker(digit, rng):
    page = write(sheet(220, 220), strokes(digit, 200, rng.integers(24, 32)), _pen(rng))
    return photograph(page, rng)


@scene
def coloured(digit, rng):
    paper, ink = [
        ((255, 240, 120), (30, 60, 200)),
        ((255, 255, 255), (255, 235, 0)),
        ((40, 150, 60), (240, 50, 50)),  # equally bright
        ((200, 40, 50), (255, 255, 255)),
        ((250, 180, 200), (20, 130, 60)),
    ][rng.integers(5)]
    return photograph(write(sheet(200, 200, paper), strokes(digit, 160, 7), ink, rng), rng)


@scene
def faint_pencil(digit, rng):
    coverage = strokes(digit, 260, 3)
    coverage *= (0.8 + 0.25 * grain(coverage.shape, rng, 2)[..., 0]).clip(0, 1)
    return photograph(write(sheet(360, 360), coverage, rng.uniform(170, 200), rng), rng)


@scene
def chalk(digit, rng):
    board = sheet(360, 480, (45, 70, 58))
    board += 5 * grain(board.shape, rng, 50) + 3 * grain(board.shape, rng, 3)
    coverage = strokes(digit, 280, 11)
    coverage *= (0.65 + 0.35 * grain(coverage.shape, rng, 2)[..., 0]).clip(0, 1)
    return photograph(write(board, coverage, 235, rng), rng)


@scene
def shadow(digit, rng):
    page = write(sheet(400, 400), strokes(digit, 260, rng.integers(3, 16)), _pen(rng), rng)
    shade = np.zeros((400, 400), np.float32)
    edge = [(0, 0), (400, 0), (400, 400), (0, 400)][rng.integers(4)]
    cv2.line(shade, edge, rng.integers(50, 350, 2).tolist(), 1, int(rng.integers(120, 350)))
    shade = cv2.blur(cv2.blur(shade, (int(rng.integers(3, 60)),) * 2), (5, 5))
    return photograph(page * (1 - rng.uniform(0.3, 0.6) * shade[..., None]), rng)


@scene
def under_the_phone(digit, rng):
    """With the oblong shadow of the phone that took the picture."""
    page = write(sheet(400, 480), strokes(digit, 170, 5), _pen(rng), rng)
    shade, left = np.zeros((400, 480), np.float32), rng.integers(20, 200)
    shade[rng.integers(120, 220) :, left : left + 250] = rng.uniform(0.2, 0.45)
    return photograph(page * (1 - cv2.GaussianBlur(shade, (0, 0), 5)[..., None]), rng, light=0.02)


@scene
def rough_paper(digit, rng):
    page = sheet(300, 300, (205, 185, 150))
    page += 7 * grain(page.shape, rng, 2) + 5 * grain(page.shape, rng, 7)
    return photograph(write(page, strokes(digit, 200, 5), _pen(rng), rng), rng)


@scene
def ruled(digit, rng):
    page = _rule(sheet(360, 420), rng, rng.integers(35, 130))
    margin = rng.integers(20, 70)
    page[:, margin : margin + 2] = (220, 110, 120)
    coverage = strokes(digit, rng.integers(120, 280), rng.integers(3, 9))
    return photograph(write(page, coverage, _pen(rng)), rng, tilt=4)


@scene
def squared(digit, rng):
    page = _rule(sheet(360, 360), rng, rng.integers(20, 70), squared=True)
    coverage = strokes(digit, rng.integers(120, 280), rng.integers(4, 10))
    return photograph(write(page, coverage, _pen(rng)), rng, tilt=4)


@scene
def boxed(digit, rng):
    page, inset = sheet(240, 220), int(rng.integers(0, 45))
    cv2.rectangle(page, (inset, inset), (219 - inset, 239 - inset), (30,) * 3, rng.integers(1, 5))
    size = int((220 - 2 * inset) * rng.uniform(0.7, 1))
    coverage = strokes(digit, size, rng.choice([None, 4, 7]))
    return photograph(write(page, coverage, _pen(rng)), rng, tilt=3 * (inset > 12))


@scene
def crossing_its_box(digit, rng):
    page = sheet(260, 260)
    cv2.rectangle(page, (70, 55), (190, 195), (40,) * 3, 2)
    at = tuple(rng.integers(25, 65, 2))
    return photograph(write(page, strokes(digit, 170, 6), _pen(rng), at=at), rng, tilt=2)


@scene
def circled(digit, rng):
    page = cv2.ellipse(sheet(220, 220), ((110, 110), (170, 190), rng.uniform(0, 180)), PENS[0], 3)
    page = page if digit.any() else sheet(220, 220)  # an empty circle is a zero
    return photograph(write(page, strokes(digit, 130, 5), PENS[0]), rng)


@scene
def underlined(digit, rng):
    page, level = sheet(200, 320), rng.integers(140, 165)
    page[level : level + 2, 20:300] = 40
    return photograph(write(page, strokes(digit, 130, 5), _pen(rng)), rng, tilt=2)


@scene
def specks(digit, rng):
    page = write(sheet(300, 300), strokes(digit, 200, rng.choice([None, 4, 8])), _pen(rng), rng)
    for centre in rng.integers(0, 300, (rng.integers(5, 60), 2)).tolist():
        cv2.circle(page, centre, int(rng.integers(0, 3)), (30,) * 3, -1)
    return photograph(page, rng)


@scene
def page_edge(digit, rng):
    page = write(sheet(400, 400), strokes(digit, rng.integers(100, 260), 5), _pen(rng))
    for side in rng.choice(4, rng.integers(1, 4), replace=False):
        np.rot90(page, side)[: rng.integers(3, 60)] = rng.uniform(10, 110)
    return photograph(page, rng, tilt=3)


@scene
def small_in_a_corner(digit, rng):
    size = int(rng.integers(36, 90))
    at = rng.choice([10, 1590 - size]), rng.choice([10, 1190 - size])
    return photograph(write(sheet(1600, 1200), strokes(digit, size), _pen(rng), at=at), rng)


@scene
def touching_the_border(digit, rng):
    coverage = cropped(strokes(digit, 200, rng.choice([None, 5])))
    at = rng.choice([0, 240 - coverage.shape[0]]), rng.choice([0, 240 - coverage.shape[1]])
    return photograph(write(sheet(240, 240), coverage, _pen(rng), at=at), rng)


@scene
def cropped_tight(digit, rng):
    coverage = cropped(strokes(digit, rng.integers(40, 250)))
    return encode(as_bytes(255 - 255 * coverage))


@scene
def cut_out_by_contour(digit, rng):
    """Thresholded to white on black, then cropped so that ink may be most of the picture."""
    coverage = cropped(np.float32(strokes(digit, rng.integers(40, 250)) > rng.uniform(0.2, 0.6)))
    return encode(as_bytes(255 * coverage))


@scene
def speckled(digit, rng):
    """As thresholding leaves a noisy photo."""
    inked = strokes(digit, 200, rng.integers(4, 9)) > 0.5
    return encode(np.uint8(255 * ~(inked | (rng.random(inked.shape) < rng.uniform(0.005, 0.03)))))


@scene
def pasted_on_white(digit, rng):
    photo = write(sheet(200, 160, rng.uniform(170, 225)), strokes(digit, 160, 6), _pen(rng))
    photo += 2 * grain(photo.shape, rng, 1)
    page = np.pad(photo, (*rng.integers(5, 60, (2, 2)), (0, 0)), constant_values=255)
    return encode(as_bytes(page), "JPEG")


@scene
def page_on_a_desk(digit, rng):
    page = sheet(560, 420)
    if rng.random() < 0.4:
        _rule(page, rng, 36)
    write(page[30:-30, 30:-30], strokes(digit, rng.integers(90, 300), 4), _pen(rng), rng)
    desk = sheet(900, 700, [(120, 80, 45), (40, 40, 45), (180, 150, 110)][rng.integers(3)])
    desk += 12 * cv2.resize(grain((200, 12), rng, 1), (700, 900))[..., None]  # wood
    corners = np.float32([[0, 0], [420, 0], [420, 560], [0, 560]])
    placed = corners * rng.uniform(0.8, 1.3) + (80, 80) + rng.uniform(-35, 35, (4, 2))
    view = cv2.getPerspectiveTransform(corners, np.float32(placed))
    cv2.warpPerspective(page, view, (700, 900), desk, borderMode=cv2.BORDER_TRANSPARENT)
    return photograph(desk, rng, light=0.1)


@scene
def scrap_on_a_desk(digit, rng):
    desk, angles = sheet(480, 640, 30), np.linspace(0, 2 * np.pi, 9, endpoint=False)
    corners = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(180, 220, (9, 1)) + (320, 240)
    cv2.fillPoly(desk, [np.int32(corners)], (235, 232, 225))
    return photograph(write(desk, strokes(digit, 180, 5), _pen(rng)), rng)


@scene
def snipped_canvas(digit, rng):
    """A screenshot of a black canvas, with slivers of the white page round it."""
    page = write(sheet(280, 280, 0), strokes(digit, 220, 12), 255, rng)
    for side in rng.choice(4, 3, replace=False):
        np.rot90(page, side)[: rng.integers(3, 5)] = 255
    return encode(as_bytes(page))


@scene
def screenshot(digit, rng):
    chrome, paper, ink, text = [(225, 255, 0, 30), (45, 255, 0, 220), (60, 15, 255, 220)][
        rng.integers(3)
    ]
    page = sheet(480, 640, chrome)
    page[:28] = (40, 90, 170)
    for words, y, colour in (("Untitled - Paint", 20, 255), ("File  Edit  View  Help", 50, text)):
        cv2.putText(page := as_bytes(page), words, (10, y), 0, 0.5, (colour,) * 3, 1, cv2.LINE_AA)
    for top in range(80, 400, 40):
        cv2.rectangle(page, (12, top), (40, top + 28), rng.integers(0, 255, 3).tolist(), -1)
    page = np.float32(page)
    page[70:460, 60:620] = paper
    write(page[70:460, 60:620], strokes(digit, rng.integers(150, 380), 6), ink, rng)
    return encode(as_bytes(page))
