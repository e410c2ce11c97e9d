"""Uploads, models and independent references for the service's tests."""

import io
import socket
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from prometheus_client.parser import text_string_to_metric_families

from app.datasets.mnist import load_test_set
from app.imaging.preprocessing import DIGIT
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.model import describe_model
from app.store.versions import Store

SHIPPED = Path(__file__).parents[2] / "model_store" / "mnist-v1"
IMAGES = load_test_set().pixels.reshape(-1, 28, 28)
LABELS = load_test_set().labels


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def png(index=0):
    """An MNIST test image. The first is a 7."""
    return encoded(Image.fromarray(IMAGES[index]))


@cache
def photo(index=0, size=(4000, 3000), format="JPEG"):
    """The same, large and dark on a white page."""
    page, side = Image.new("RGB", size, "white"), min(size) // 2
    digit = ImageOps.invert(Image.fromarray(IMAGES[index])).resize((side, side), Image.BICUBIC)
    page.paste(digit, (side // 2, side // 2))
    return encoded(page, format, **({"compress_level": 1} if format == "PNG" else {}))


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def reference(images):
    """The shipped model's probabilities, in float64 and straight from its files."""
    values = images.reshape(len(images), -1).astype(np.float64)
    slope = Store().manifest("mnist-v1").leaky_slope
    for layer in (1, 2, 3):
        logits = values @ np.load(SHIPPED / f"w{layer}.npy") + np.load(SHIPPED / f"b{layer}.npy")
        values = np.where(logits > 0, logits, slope * logits)
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def constant_model(digit, hidden=8):
    """A model called always-N, whose every answer shows that it was the one to compute it."""
    layers = (
        Layer(np.ones((784, hidden), np.float32), np.zeros(hidden, np.float32)),
        Layer(np.zeros((hidden, 10), np.float32), 9 * np.eye(10, dtype=np.float32)[digit]),
    )
    return describe_model(
        f"always-{digit}", Network(layers), preprocessing=DIGIT, classes=list("0123456789")
    )


def store_with(folder, *digits, hidden=8):
    store = Store(folder)
    for digit in digits:
        store.add(constant_model(digit, hidden))
    return store


def damage(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def mutations(content, count, seed=0):
    """Seeded damage, much of it near the start, where the structure is."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(random.integers(1, 4)):
            at = random.integers(min(len(mutant), random.choice([200, 10**9])) + 1)
            alphabet = random.choice([b'0123456789-[]{}(),:"e.', bytes(range(1, 256))])
            new = random.choice(list(alphabet), random.integers(3)).astype(np.uint8).tobytes()
            mutant[at : at + random.choice([0, 1, 1, 1, 4, 10**9])] = new
        yield bytes(mutant)


def refusal(response):
    """The status and code of an error, which must have the documented shape."""
    body = response.json()
    assert set(body) == {"detail", "code"}, body
    assert response.headers["x-request-id"]
    assert ("retry-after" in response.headers) == (response.status_code == 503)
    return response.status_code, body["code"]


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def begin_request(server, body, *, length=None, path="/predict", method="POST"):
    """A socket on which a request has been sent, or as much of one as `body` holds."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"{method} {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n"
    connection.sendall(f"{head}content-length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def finish_request(connection):
    with connection, connection.makefile("rb") as answer:
        return answer.read()
