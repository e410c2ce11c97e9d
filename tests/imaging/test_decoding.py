import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from app.datasets.mnist import load_test_set
from app.errors import (
    DamagedImageError,
    DigitsError,
    EmptyImageError,
    TooLargeError,
    UnsupportedImageError,
)
from app.imaging import png
from app.imaging.decoding import Region, decode, open_image
from app.imaging.encoding import png_bytes, png_data_url
from app.imaging.preprocessing import DIGIT, Preprocessing
from tests.imaging.pictures import encode, strokes

pillow_heif.register_heif_opener()

LIMIT = 120_000_000
INK = np.uint8(255 * strokes(load_test_set().pixels[1].reshape(28, 28), 96))[:, 8:]
PAGE = Image.fromarray(255 - INK)


def picture(data, **options):
    return decode(open_image(data, max_pixels=LIMIT), **options)


def frame(data):
    return DIGIT.prepare(open_image(data, max_pixels=LIMIT)).pixels.astype(int)


def on_nothing(colour):
    return Image.fromarray(np.dstack([np.full((*INK.shape, 3), colour, np.uint8), INK]))


def page_with_clear_margins():
    return ImageOps.expand(PAGE.convert("RGBA"), 20, (0, 0, 0, 0))


def chunk(name, content):
    checksum = zlib.crc32(name + content)
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", checksum)


def raw_png(width, height, colour_type, rows, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0))
    stream = zlib.compress(rows)
    parts = chunk(b"IDAT", stream[:7]) + chunk(b"IDAT", stream[7:])
    return b"\x89PNG\r\n\x1a\n" + header + extra + parts + chunk(b"IEND", b"")


RGB, BLANK = PAGE.convert("RGB"), Image.new("RGB", PAGE.size, "white")
FORMS = {
    "png": lambda: encode(RGB),
    "png palette": lambda: encode(RGB.quantize(16)),
    "png 1-bit": lambda: encode(PAGE.convert("1", dither=Image.Dither.NONE)),
    "png 16-bit": lambda: encode(np.uint16(PAGE) * 257),
    "png 12 bits of 16": lambda: encode(np.uint16(PAGE) * 16),
    "png 16-bit colour": lambda: cv2.imencode(".png", np.uint16(RGB) * 257)[1].tobytes(),
    "png black on nothing": lambda: encode(on_nothing(0)),
    "png white on nothing": lambda: encode(on_nothing(255)),
    "png yellow on nothing": lambda: encode(on_nothing((255, 230, 0))),
    "png grey and alpha": lambda: encode(on_nothing(255).convert("LA")),
    "png palette on nothing": lambda: encode(on_nothing(0).quantize(16)),
    "png colour key": lambda: encode(RGB, transparency=(255, 255, 255)),
    "png clear margins": lambda: encode(page_with_clear_margins()),
    "png animated": lambda: encode(RGB, save_all=True, append_images=[BLANK]),
    "jpeg": lambda: encode(RGB, "JPEG"),
    "jpeg progressive": lambda: encode(RGB, "JPEG", progressive=True),
    "jpeg cmyk": lambda: encode(RGB.convert("CMYK"), "JPEG"),
    "jpeg damaged exif": lambda: encode(RGB, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff"),
    "mpo": lambda: encode(RGB, "MPO", save_all=True, append_images=[BLANK]),
    "heic": lambda: encode(RGB, "HEIF"),
    "avif": lambda: encode(RGB, "AVIF"),
    "avif on nothing": lambda: encode(on_nothing(0), "AVIF"),
    "webp": lambda: encode(RGB, "WEBP"),
    "webp on nothing": lambda: encode(on_nothing(255), "WEBP", lossless=True),
    "webp animated": lambda: encode(RGB, "WEBP", save_all=True, append_images=[BLANK]),
    "gif": lambda: encode(PAGE, "GIF", comment=b"a digit"),
    "gif animated": lambda: encode(RGB, "GIF", save_all=True, append_images=[BLANK], disposal=2),
    "bmp": lambda: encode(RGB, "BMP"),
    "tiff": lambda: encode(RGB, "TIFF"),
    "tiff big": lambda: encode(RGB, "TIFF", big_tiff=True),
    "tiff lzw": lambda: encode(RGB, "TIFF", compression="tiff_lzw"),
    "tiff fax": lambda: encode(
        PAGE.convert("1", dither=Image.Dither.NONE), "TIFF", compression="group4"
    ),
    "tiff float": lambda: encode(np.float32(PAGE) / 255, "TIFF"),
    "tiff big-endian": lambda: encode((np.uint16(PAGE) * 256).astype(">u2"), "TIFF"),
    "pgm": lambda: encode(PAGE, "PPM"),
    "pgm 16-bit": lambda: encode(np.uint16(PAGE) * 257, "PPM"),
    "pgm text": lambda: (
        b"P2\n# a digit\n88 96\n255\n" + b" ".join(b"%d" % v for v in PAGE.tobytes())
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_drawing_gives_the_same_frame_in_every_form(form):
    assert np.abs(frame(FORMS[form]()) - frame(encode(PAGE))).mean() < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_and_their_regions_are_turned_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    tagged = RGB.copy()
    tagged.info["exif"] = exif.tobytes()
    upright = np.asarray(ImageOps.exif_transpose(tagged), int)
    height, width, _ = upright.shape
    data = (
        encode(RGB, kind, exif=exif.tobytes(), quality=95)
        if kind != "TIFF"
        else encode(RGB, kind, exif=exif)
    )

    whole, part = picture(data), picture(data, region=Region(0.25, 0.5, 1, 0.75))

    assert (whole.width, whole.height) == (width, height)
    assert np.abs(whole.pixels - upright).mean() < 2
    assert np.abs(part.pixels - upright[height // 2 : 3 * height // 4, width // 4 :]).mean() < 2


def test_the_png_short_cut_agrees_with_pillow_under_every_filter():
    rng = np.random.default_rng(0)
    for _ in range(150):
        colour_type, channels = [(0, 1), (2, 3), (6, 4)][rng.integers(3)]
        height, width = rng.choice([1, 28, 101, 130], 2).tolist()
        residuals = rng.integers(0, 256, (height, width, channels), np.uint8)
        residuals[:, rng.integers(width + 1) :] = 0
        if rng.random() < 0.5:
            residuals[..., :3] = residuals[..., :1] * rng.integers(2)
        filters = rng.choice([0, 1, 2, 4, 3][: rng.integers(1, 6)], height).astype(np.uint8)
        rows = np.column_stack([filters, residuals.reshape(height, -1)]).tobytes()
        data = raw_png(width, height, colour_type, rows, chunk(b"sRGB", b"\0"))
        image = open_image(data, max_pixels=LIMIT)

        quick, general = decode(image).pixels, decode(image._replace(plain_png=False)).pixels

        assert png.decode_plain(data) is not None
        assert (np.atleast_3d(quick) == np.atleast_3d(general)).all()


def test_a_long_thin_picture_keeps_its_height():
    result = picture(encode(np.zeros((100, 4000), np.uint8), "JPEG"))
    assert result.pixels.shape == (100, 4000)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_large_picture_is_reduced_and_remembers_its_size(kind):
    page = np.full((2400, 3200), 200, np.uint8)
    page[1200:, 1600:] = 40
    pixels, width, height = picture(encode(page, kind))
    assert (width, height) == (3200, 2400)
    assert 100_000 <= pixels.size <= 400_000
    assert np.abs(cv2.resize(page, pixels.shape[::-1]) - pixels.astype(int)).mean() < 1


@pytest.mark.parametrize(
    "data",
    [b"<html>", b"%PDF-1.7", b"<svg/>", b"BM is text", encode(RGB, "ICO"), encode(RGB, "EPS")],
    ids=lambda data: repr(data[:4]),
)
def test_other_formats_are_refused_with_the_list_of_ours(data):
    with pytest.raises(UnsupportedImageError, match=r"PNG, JPEG.*PGM"):
        open_image(data, max_pixels=LIMIT)


def test_no_bytes_is_its_own_error():
    with pytest.raises(EmptyImageError):
        open_image(b"", max_pixels=LIMIT)


@pytest.mark.parametrize(
    "form", ["png", "jpeg", "heic", "avif", "webp", "gif", "bmp", "tiff", "pgm"]
)
def test_the_limit_is_exact_and_a_cut_file_is_damaged(form):
    data = FORMS[form]()
    assert open_image(data, max_pixels=INK.size).pixel_count == INK.size
    with pytest.raises(TooLargeError, match="88 by 96"):
        open_image(data, max_pixels=INK.size - 1)
    with pytest.raises(DamagedImageError):
        picture(data[: len(data) * 2 // 3])


def test_our_limit_replaces_pillows(recwarn):
    huge = raw_png(20_000, 10_000, 0, b"")
    assert open_image(huge, max_pixels=200_000_000).pixel_count == 200_000_000
    assert not recwarn


@pytest.mark.parametrize(
    "data",
    [
        raw_png(60_000, 60_000, 6, b""),
        raw_png(1, 100_000_000, 0, b""),
        b"GIF89a\1\0\1\0\0\0\0!\xf9\4\x08\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2\0;",
        b"\xff\xd8\xff\xfe\0\2" + bytes(1_000_000),
        b"II*\0" + struct.pack("<IHHHIII", 8, 1, 273, 4, 250_000, 26, 0) + bytes(1_000_000),
    ],
    ids=["area", "side", "gif frame beyond its screen", "endless header", "endless strips"],
)
def test_costly_files_are_refused_from_their_header(data):
    with pytest.raises(TooLargeError):
        open_image(data, max_pixels=LIMIT)


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("form", FORMS)
def test_mutated_files_give_a_frame_or_one_of_our_errors_in_silence(form, capfd):
    rng, original = np.random.default_rng(1), FORMS[form]()
    for _ in range(20):
        data = bytearray(original)
        for position in rng.integers(0, rng.choice([min(len(data), 150), len(data)]), 3):
            data[position] = rng.choice([0, 1, 127, 255, rng.integers(256)])
        try:
            pixels = DIGIT.prepare(open_image(bytes(data), max_pixels=200_000)).pixels
        except DigitsError:
            continue
        assert pixels.shape == (28, 28)
    if not form.startswith("tiff"):  # libtiff's complaints cannot be turned off through Pillow
        assert capfd.readouterr().err == ""


MEASURE_MEMORY = """
import contextlib, pathlib, re, sys
from app.errors import NoDigitError
from app.imaging.decoding import open_image
from app.imaging.preprocessing import DIGIT
def memory(name):
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(name + r":\\s*(\\d+)", status)[1])
image = open_image(sys.stdin.buffer.read(), max_pixels=10**9)
before = memory("VmRSS")
with contextlib.suppress(NoDigitError):
    DIGIT.prepare(image)
print(memory("VmHWM") - before, image.decoding_bytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("PNG", "RGBA", {"compress_level": 1}),
        ("JPEG", "CMYK", {"progressive": True}),
        ("WEBP", "RGB", {"lossless": True, "method": 0}),
    ],
)
def test_decoding_takes_no_more_memory_than_was_declared(kind, mode, options):
    data = encode(Image.new(mode, (6000, 4000), "gray"), kind, **options)
    command = [sys.executable, "-c", MEASURE_MEMORY]
    output = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    taken, declared = map(int, output.split())
    assert declared / 6 < taken <= declared


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28), (20, 30, 3)])
def test_a_model_of_pictures_gets_them_resized_and_otherwise_untouched(shape):
    preprocessing = Preprocessing("resize", shape)
    exact = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    orange = Image.new("RGB", (300, 200), (250, 120, 10))

    def prepared(image):
        return preprocessing.prepare(open_image(encode(image), max_pixels=LIMIT)).pixels

    assert np.array_equal(prepared(exact), exact)
    assert prepared(orange).shape == prepared(PAGE).shape == shape
    assert (prepared(orange) == ((250, 120, 10) if len(shape) == 3 else 146)).all()


@pytest.mark.parametrize("shape", [(28, 28), (5, 9, 3)])
def test_encoded_pixels_decode_unchanged(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(picture(png_bytes(pixels)).pixels, pixels)
    assert png_data_url(pixels).startswith("data:image/png;base64,iVBOR")
