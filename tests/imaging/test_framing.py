from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from app.datasets.mnist import load_test_set
from app.errors import DigitsError, NoDigitError, SeveralDigitsError
from app.imaging.decoding import open_image
from app.imaging.digit import find_digit
from app.imaging.drawing import plain_drawing
from app.imaging.framing import as_framed, fit_and_centre, frame_ink
from app.imaging.ink import find_ink
from app.imaging.preprocessing import DIGIT
from tests.imaging.not_digits import scribble, side_by_side
from tests.imaging.pictures import cropped, encode, grain, strokes
from tests.imaging.scenes import SCENES

MNIST = load_test_set().pixels.reshape(-1, 28, 28)
SEVEN = MNIST[0]


def prepare(data):
    return DIGIT.prepare(open_image(data, max_pixels=120_000_000))


def likeness(one, other):
    """The correlation of two frames, blurred so that stroke width and a pixel's shift are small."""
    return np.corrcoef([cv2.GaussianBlur(p, (0, 0), 1.5).ravel() for p in (one, other)])[0, 1]


def is_trusted(data):
    try:
        return not prepare(data).doubtful
    except DigitsError:
        return False


def test_every_mnist_test_image_sent_as_a_file_is_untouched():
    for digit in MNIST:
        frame = prepare(cv2.imencode(".png", digit)[1].tobytes())
        assert not frame.doubtful
        assert frame.pixels.tobytes() == digit.tobytes()


@pytest.mark.parametrize("pixels", [255 - SEVEN, np.dstack([SEVEN] * 3)], ids=["negative", "rgb"])
def test_an_mnist_image_in_disguise_is_restored_exactly(pixels):
    assert np.array_equal(prepare(encode(pixels)).pixels, SEVEN)


UNFRAMED = {
    "off-centre": np.roll(SEVEN, 3, axis=1),
    "full-bleed": cv2.resize(SEVEN[7:27, 4:24], (28, 28)),
    "small": np.pad(cv2.resize(SEVEN, (18, 18), interpolation=cv2.INTER_AREA), 5),
    "faint": SEVEN // 3,
    "in a frame": np.pad(255 - SEVEN[1:-1, 1:-1], 1),
    "padded": np.pad(170 - SEVEN[5:27, 3:25] // 2, 3, constant_values=255),
    "on grey": np.maximum(SEVEN, 60),
    "on noise": np.maximum(SEVEN, np.random.default_rng(0).integers(0, 20, (28, 28), np.uint8)),
}


@pytest.mark.parametrize("fault", UNFRAMED)
def test_a_28_pixel_image_that_needs_framing_gets_it(fault):
    frame = prepare(encode(UNFRAMED[fault])).pixels
    assert likeness(frame, SEVEN) > 0.9
    assert as_framed(frame) is not None


def test_a_centred_hairline_or_patch_of_noise_is_not_taken_as_framed():
    hairline = cv2.ellipse(np.zeros((28, 28), np.uint8), (14, 14), (6, 9), 0, 0, 360, 255)
    noise = np.pad(np.random.default_rng(0).integers(1, 256, (19, 19), np.uint8), (5, 4))
    noise[14, 14] = 255
    assert as_framed(hairline) is None
    assert as_framed(noise) is None
    assert prepare(encode(hairline)).pixels.sum() > 1.3 * hairline.sum()


def test_fitting_an_enlarged_mnist_image_gives_it_back():
    enlarged = [np.pad(np.uint8(255 * strokes(digit, 140)), (70, 3)) for digit in MNIST[:100]]
    assert np.mean([*map(likeness, map(fit_and_centre, enlarged), MNIST)]) > 0.97


@pytest.mark.parametrize("name", SCENES)
def test_the_digit_is_recovered_from_each_scene(name):
    rng = np.random.default_rng(2)
    frames = [prepare(SCENES[name](digit, rng)) for digit in MNIST[:7]]
    assert sorted(map(likeness, (frame.pixels for frame in frames), MNIST))[1] > 0.75
    assert sum(frame.doubtful for frame in frames) <= 2


BUSY = ["chalk", "screenshot"]  # smudges and toolbars are marks, though not digits


@pytest.mark.parametrize("name", BUSY)
def test_a_busy_scene_with_nothing_written_on_it_is_not_trusted(name):
    rng = np.random.default_rng(3)
    assert not any(is_trusted(SCENES[name](0 * SEVEN, rng)) for _ in range(3))


@pytest.mark.parametrize("name", [name for name in SCENES if name not in BUSY])
def test_a_scene_with_nothing_written_on_it_has_no_digit(name):
    rng = np.random.default_rng(3)
    for _ in range(2):
        with pytest.raises(NoDigitError):
            prepare(SCENES[name](np.zeros((28, 28), np.uint8), rng))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_tiny_digit_on_a_large_page_is_decoded_again_in_detail(kind):
    page = np.full((3000, 4000), 240, np.uint8)
    page[2900:2956, 100:156] -= np.uint8(220 * strokes(MNIST[1], 56))
    assert likeness(prepare(encode(page, kind)).pixels, MNIST[1]) > 0.93


STRAIGHT = {
    "1": [[(5, 0), (5, 10)]],
    "4": [[(0, 0), (0, 6), (8, 6)], [(6, 0), (6, 10)]],
    "5": [[(7, 0), (0, 0), (0, 5), (7, 5), (7, 10), (0, 10)]],
    "7": [[(0, 0), (7, 0), (3, 10)]],
    "detached 5": [[(1, 1), (0, 5), (6, 6), (5, 10), (0, 10)], [(3, 0), (9, 0)]],
}


@pytest.mark.parametrize("shape", STRAIGHT)
@pytest.mark.parametrize("pen", [3, 16])
@pytest.mark.parametrize("margin", [0, 60])
def test_straight_strokes_are_not_mistaken_for_ruling(shape, pen, margin):
    ink = np.zeros((260, 260), np.uint8)
    cv2.polylines(ink, [np.int32(line) * 20 + 30 for line in STRAIGHT[shape]], False, 255, pen)
    sides = margin or 30 * (shape == "1")  # or there would be no paper at all
    page = 255 - np.pad(cropped(ink), ((margin,), (sides,)))
    assert likeness(prepare(encode(page, "JPEG")).pixels, frame_ink(ink)) > 0.9


@pytest.mark.parametrize("level", [0.1, 0.5], ids=["bold", "plain"])
@pytest.mark.parametrize("is_light", [False, True], ids=["dark", "light"])
def test_a_digit_cut_to_its_box_is_framed_as_it_is_with_room(level, is_light):
    likenesses = []
    for digit in MNIST[:60]:
        ink = np.uint8(255 * (strokes(digit, 120) > level))
        cut = cropped(ink)
        frame = prepare(encode(cut if is_light else 255 - cut)).pixels
        likenesses.append(likeness(frame, frame_ink(ink)))
    assert sorted(likenesses)[1] > 0.9


@pytest.mark.parametrize(
    "lines",
    [[[(7, 10), (7, 0), (0, 7), (8, 7)]], [[(0, 1), (8, 0), (7, 10)]]],
    ids=["closed four", "upright seven"],
)
def test_strokes_that_cross_a_tight_crop_are_kept(lines):
    ink = cv2.polylines(np.zeros((90, 90), np.uint8), np.int32(lines) * 6 + 9, False, 255, 4)
    frame = prepare(encode(255 - cropped(ink))).pixels
    assert likeness(frame, frame_ink(ink)) > 0.95


def test_speckle_is_not_gathered_into_the_digit():
    rng = np.random.default_rng(8)
    for digit in MNIST[:20]:
        inked = strokes(digit, 200, 5) > 0.5
        found = find_digit(find_ink(np.uint8(255 * (inked | (rng.random(inked.shape) < 0.03)))))
        assert found.box == pytest.approx(cv2.boundingRect(np.uint8(inked)), abs=4)


@pytest.mark.parametrize("paper", [190, 210])
def test_white_padding_does_not_turn_the_paper_into_ink(paper):
    for digit in MNIST[:10]:
        photo = np.uint8(paper - 180 * strokes(digit, 160, 8))
        padded = prepare(encode(np.pad(photo, (12, 30), constant_values=255), "JPEG"))
        assert not padded.doubtful
        plain = prepare(encode(photo, "JPEG"))
        assert np.count_nonzero(padded.pixels) < 1.2 * np.count_nonzero(plain.pixels)
        assert likeness(padded.pixels, plain.pixels) > 0.9


@pytest.mark.parametrize("left", [20, 110, 200])
def test_light_fading_across_the_paper_cuts_nothing_off(left):
    rng = np.random.default_rng(10)
    for digit in MNIST[:10]:
        ink = np.pad(strokes(digit, 100, 4), (110, 110))
        lit = (210 - 150 * np.roll(ink, left - 110, axis=1)) * np.linspace(0.6, 1, 320)
        frame = prepare(encode(np.uint8(lit + rng.normal(0, 6, lit.shape))))
        assert likeness(frame.pixels, frame_ink(np.uint8(255 * ink))) > 0.9


@pytest.mark.parametrize("top", [10, 120], ids=["beside", "astride"])
def test_a_phones_shadow_is_not_taken_for_the_page(top):
    light = np.full((400, 480), 220, np.float32)
    light[200:, 100:380] = 150
    for digit in MNIST[:5]:
        ink = np.pad(strokes(digit, 170, 5), ((top, 230 - top), (150, 160)))
        photo = cv2.GaussianBlur(light, (0, 0), 5) * (1 - 0.8 * ink)
        frame = prepare(encode(np.uint8(photo), "JPEG"))
        assert likeness(frame.pixels, frame_ink(np.uint8(255 * ink))) > 0.9


@pytest.mark.parametrize("ends", [[(0, 0), (400, 400)], [(400, 0), (280, 330)]])
def test_a_shadow_that_spans_the_picture_is_not_a_cropped_digit(ends):
    light = cv2.blur(cv2.line(np.full((400, 400), 220, np.float32), *ends, 110, 130), (15, 15))
    for digit in MNIST[:5]:
        ink = np.pad(strokes(digit, 260, 5), 70)
        frame = prepare(encode(np.uint8(light * (1 - 0.7 * ink)), "JPEG"))
        assert likeness(frame.pixels, frame_ink(np.uint8(255 * ink))) > 0.9


def test_a_pen_lying_beside_the_digit_is_not_read_as_a_one():
    for digit in MNIST[:5]:
        ink = np.pad(strokes(digit, 170, 4), ((150, 160), (240, 230)))
        photo = cv2.line(np.uint8(225 - 150 * ink), (560, 120), (500, 500), 20, 22)
        assert likeness(prepare(encode(photo, "JPEG")).pixels, frame_ink(np.uint8(255 * ink))) > 0.9


def test_pencil_on_evenly_shaded_paper_is_not_doubted():
    for digit in MNIST[:10]:
        page = (255 - 75 * strokes(digit, 140)) * np.linspace(0.6, 1, 140)
        assert is_trusted(encode(np.uint8(page)))


def test_a_digit_like_shape_in_a_busy_picture_is_doubted():
    rng = np.random.default_rng(9)
    pole = cv2.line(np.zeros((48, 48), np.float32), (26, 8), (22, 40), 1, 4)
    assert is_trusted(encode(np.uint8(170 - 160 * pole)))
    for _ in range(10):
        scenery = (170 + 30 * grain(pole.shape, rng, 6)[..., 0]).clip(0, 255)
        assert not is_trusted(encode(np.uint8(scenery * (1 - 0.7 * pole))))


def test_the_short_cut_for_drawings_agrees_with_the_long_way():
    pages = [np.uint8(255 - 255 * strokes(digit, 280, 12)) for digit in MNIST[:40]]
    taken = [(page, digit) for page in pages if (digit := plain_drawing(page))]
    assert len(taken) > 30
    for page, quick in taken:
        long = find_digit(find_ink(page))
        assert not long.doubtful
        assert likeness(frame_ink(quick.ink), frame_ink(long.ink)) > 0.95


@pytest.mark.parametrize("count", [2, 5])
def test_several_digits_are_pointed_to_read(count):
    rng = np.random.default_rng(4)
    for start in range(0, 50, 5):
        with pytest.raises(SeveralDigitsError, match=r"POST /read \(`digits read`\)"):
            prepare(side_by_side(MNIST[start : start + count], rng, gap=20))


def test_scribbles_and_noise_are_mostly_doubted_even_before_the_model_sees_them():
    rng = np.random.default_rng(5)
    assert sum(is_trusted(scribble(rng)) for _ in range(30)) <= 10
    for side in (16, 28, 200):
        assert not is_trusted(encode(rng.integers(0, 256, (side, side), np.uint8)))


def test_any_pixels_give_a_frame_or_one_of_our_errors():
    rng = np.random.default_rng(6)
    for _ in range(300):
        height, width = rng.choice([1, 2, 5, 16, 28, 47, 64, 130, 400], 2).tolist()
        coarse = rng.integers(0, 256, (*rng.integers(1, 12, 2), rng.choice([1, 3, 4])), np.uint8)
        if rng.random() < 0.5:
            coarse = np.uint8(coarse > rng.integers(256)) * 255
        pixels = cv2.resize(coarse, (width, height), interpolation=int(rng.integers(2)))
        try:
            frame = DIGIT.prepare_pixels(pixels)
        except (NoDigitError, SeveralDigitsError):
            continue
        assert frame.pixels.shape == (28, 28)
        assert frame.pixels.max() >= 254


@pytest.mark.parametrize("shape", [(6, 60_000), (60_000, 6), (32, 12_000), (12_000, 32)])
def test_a_ribbon_of_a_picture_is_not_trusted(shape):
    pixels = np.full(shape, 230, np.uint8)
    pixels[::9] = pixels[:, ::11] = 20
    assert not is_trusted(encode(pixels))


def test_threads_get_the_frames_that_one_would():
    rng = np.random.default_rng(7)
    files = [SCENES[name](digit, rng) for name in ("canvas", "boxed") for digit in MNIST[:8]]
    with ThreadPoolExecutor(4) as pool:
        for data, frame in zip(files, pool.map(prepare, files), strict=True):
            assert np.array_equal(frame.pixels, prepare(data).pixels)
