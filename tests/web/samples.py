"""Files to give the page, and a model of colours whose class names are markup."""

import io
import json
import os
import subprocess
import zipfile

import numpy as np
from PIL import Image, ImageDraw

from app.imaging.preprocessing import Preprocessing
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.model import describe_model
from tests.web.browsing import strokes_for

COLOURS = {"red": "<img src=x onerror=alert(1)>", "lime": "<b>green & more", "blue": "blue"}
AWKWARD_NAME = "<img src=x onerror=alert(1)> it's $(a), b;type=c.png"


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def written(text):
    image = Image.new("L", (600, 400), "white")
    for stroke in strokes_for(text):
        ImageDraw.Draw(image).line(stroke, "black", width=12, joint="curve")
    return image


def swatch(colour):
    return encoded(Image.new("RGB", (40, 30), colour))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def colour_model(version):
    """Names a picture's strongest channel."""
    weights = np.tile(np.eye(3, dtype=np.float32), (16, 1)) / 400  # [4 * 4 * 3, 3]
    return describe_model(
        version,
        Network((Layer(weights, np.zeros(3, np.float32)),), 0.0),
        preprocessing=Preprocessing("resize", (4, 4, 3)),
        classes=list(COLOURS.values()),
        scores={"validation_accuracy": 0.6371},
    )


def run_in_shell(line, folder, **variables):
    """What a curl line from the page prints, when pasted into a shell."""
    environment = {"PATH": os.environ["PATH"], **variables}
    command = ["bash", "-c", line]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment, timeout=60))
