import csv
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from app.cli.spreadsheet import as_text
from app.cli.workers import prepare_files
from tests.datasets.layouts import mnist, photo, picture, written

IMAGES, _ = mnist(0, 5)  # 7, 2, 1, 0, 4
BLANK = picture(np.full((40, 40), 255, np.uint8))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def line_of(*positions):
    strip = np.hstack([IMAGES[position] for position in positions])
    return picture(255 - np.pad(strip, 10).repeat(3, 0).repeat(3, 1))


def test_one_file_gives_the_body_of_the_route(digits, server, tmp_path):
    written(tmp_path, {"seven.jpg": photo(IMAGES[0]), "line.png": line_of(0, 1, 4), "b.png": BLANK})
    for command, name in [("predict", "seven.jpg"), ("read", "line.png"), ("predict", "b.png")]:
        reply = server.client.post(f"/{command}", content=(tmp_path / name).read_bytes())
        assert reply.is_success == (name != "b.png")
        printed = digits(command, name, "--json", succeeds=reply.is_success).stdout
        assert json.loads(printed) == reply.json()


def test_a_folder_is_answered_in_order_past_its_bad_files(digits, tmp_path):
    files = {
        "scan2.png": picture(IMAGES[0]),
        "scan3.png": b"not an image",
        "scan10.JPG": photo(IMAGES[1]),
        "sub/blank.png": BLANK,
        "sub/scan2.png": picture(IMAGES[4]),
    }
    written(tmp_path / "in", files | {"notes.txt": b"", "._scan2.png": b"\0"})
    result = digits("predict", "in", "gone.png", "--json", "--frames", "seen", succeeds=False)
    answers = json.loads(result.stdout)["predictions"]
    assert [answer["file"] for answer in answers] == [*(f"in/{name}" for name in files), "gone.png"]
    outcomes = [
        answer["error"]["code"] if "error" in answer else answer["digit"] for answer in answers
    ]
    assert outcomes == [7, "unsupported_image", 2, "no_digit", 4, "bad_value"]
    assert "Answered 3 of 6" in result.stderr
    assert np.array_equal(Image.open(tmp_path / "seen/scan2.frame.png"), IMAGES[0])
    assert np.array_equal(Image.open(tmp_path / "seen/scan2.frame2.png"), IMAGES[4])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_a_files_name_stays_text(digits, tmp_path):
    names = ["=1+1.png", "\x1b[2J[red].png", os.fsdecode(b"caf\xe9.png")]
    written(tmp_path, dict.fromkeys(names, picture(IMAGES[0])))
    lines = digits("predict", *names).stdout.splitlines()
    spelt = ["=1+1.png", r"\x1b[2J[red].png", r"caf\udce9.png"]
    assert [line.split()[:2] for line in lines] == [[f"{name}:", "7"] for name in spelt]
    digits("predict", *names, "--csv", "out.csv", "--json")
    assert [row["file"] for row in rows_of(tmp_path / "out.csv")] == ["'=1+1.png", *spelt[1:]]


def test_a_postcode_keeps_its_zeros_in_a_spreadsheet(digits, tmp_path):
    written(tmp_path / "in", {"a.png": line_of(3, 3, 0), "b.png": line_of(4, 1), "c.png": BLANK})
    digits("read", "in", "--csv", "out.csv", "--frames", "seen", succeeds=False)
    rows = rows_of(tmp_path / "out.csv")
    assert [(row["text"], bool(row["error"])) for row in rows] == [
        ("'007", False),
        ("42", False),
        ("", True),
    ]
    with Image.open(tmp_path / "seen/a.frame.png") as seen:
        assert seen.size == (3 * 28, 28)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((kept, kept) for kept in ["0", "7", "90210", "7.png", "a-b.png", "T-shirt/top", ""]),
        *((risky, f"'{risky}") for risky in ["00501", "12-5", "1.50", "1,5", "4111111111111111"]),
        *((formula, f"'{formula}") for formula in ["=A1", "+1", "-12", "@SUM(A1)", " =A1"]),
        ("\t=A1", r"\t=A1"),
        ("a;=A1", "a;'=A1"),
    ],
)
def test_a_cell_is_marked_only_if_a_spreadsheet_would_change_it(value, cell):
    assert as_text(value) == cell


def test_an_image_is_never_overwritten_by_the_table(digits, tmp_path):
    written(tmp_path, {"a.png": BLANK, "b.png": BLANK})
    assert (
        "is an image's name" in digits("predict", "--csv", "a.png", "b.png", succeeds=False).stderr
    )
    assert (tmp_path / "a.png").read_bytes() == BLANK


def test_a_folder_without_images_is_an_error(digits):
    assert "There is no image in ." in digits("predict", ".", succeeds=False).stderr


def test_an_empty_folder_does_not_stop_the_other_files(tmp_path, digits):
    (tmp_path / "empty").mkdir()
    sample = Path(__file__).parents[2] / "docs" / "samples" / "seven.png"
    assert ": 7 " in digits("predict", "empty", sample).stdout


def test_a_terminal_is_shown_progress_and_a_pipe_only_results(tmp_path):
    pty = pytest.importorskip("pty")
    written(tmp_path, {f"{n}.png": picture(image) for n, image in enumerate(IMAGES)})
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "app", "predict", "."]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal, text=True
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert [line.split()[1] for line in process.stdout] == list("72104")
    assert b"5/5" in shown


def slowly_measure(image):
    time.sleep(0.1)
    return image.pixel_count, os.getpid()


def test_only_a_long_job_starts_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("app.cli.workers.usable_cores", lambda: 2)
    files = {f"{n}.png": picture(np.zeros((1, n), np.uint8)) for n in range(1, 31)}
    paths = [written(tmp_path, files) / name for name in files]

    def run(paths):
        return [item for chunk in prepare_files(paths, slowly_measure, 100) for item in chunk]

    assert run(paths[:1]) == [(1, os.getpid())]
    *results, missing = run([*paths, tmp_path / "gone.png"])
    assert [size for size, _ in results] == list(range(1, 31))
    assert results[-1][1] != os.getpid()
    assert missing.code == "bad_value"
