"""The races, and the margin by which each is to be won."""

from typing import Literal, NamedTuple

from benchmarks.peers.launch import Tuning
from benchmarks.serving.contenders import FASTAPI, MOSEC, PEERS, PRODUCT, Contender
from benchmarks.serving.workloads import Work

Metric = Literal["rate", "median_ms", "p99_ms"]

BEST_PEER = "the best peer"


class Entry(NamedTuple):
    label: str
    contender: Contender
    work: Work
    tuning: Tuning | None = None  # in place of the searched one


class Goal(NamedTuple):
    metric: Metric
    rival: str  # an entry's label, or BEST_PEER
    ratio: float | None  # how many times better the product is to be; None only reports it


class Row(NamedTuple):
    title: str
    connections: int
    entries: list[Entry]
    goals: list[Goal]
    may_misread: float = 0  # the share of answers; framing a picture can change how it reads


def _everyone(work: Work) -> list[Entry]:
    """The product runs between its two closest rivals."""
    return [Entry(each.name, each, work) for each in (PEERS[0], PRODUCT, *PEERS[1:])]


_UPLOAD_FILE = Entry("FastAPI, UploadFile", FASTAPI, "multipart")
_RAW_MOSEC = Entry("Mosec, raw body", MOSEC, "png")
_FULL_SIZE = Entry("FastAPI, full-size decoding", FASTAPI, "photo", Tuning(full_size=True))

ROWS = {
    "png": Row(
        "28x28 PNG, 64 connections",
        64,
        _everyone("png"),
        [Goal("rate", MOSEC.name, 2), Goal("p99_ms", MOSEC.name, 1)],
    ),
    "multipart": Row(
        "28x28 PNG as multipart, 64 connections",
        64,
        [_UPLOAD_FILE, Entry(PRODUCT.name, PRODUCT, "multipart"), _RAW_MOSEC],
        [Goal("rate", _UPLOAD_FILE.label, 4), Goal("rate", _RAW_MOSEC.label, 1)],
    ),
    "single": Row(
        "28x28 PNG, one connection", 1, _everyone("png"), [Goal("median_ms", FASTAPI.name, 2)]
    ),
    "canvas": Row(
        "280x280 canvas PNG, 64 connections",
        64,
        _everyone("canvas"),
        [Goal("rate", BEST_PEER, 2)],
        may_misread=0.1,
    ),
    "photo": Row(
        "12 MP photo, one connection",
        1,
        [*_everyone("photo"), _FULL_SIZE],
        [Goal("median_ms", BEST_PEER, 2), Goal("median_ms", _FULL_SIZE.label, None)],
        may_misread=0.1,
    ),
    "npy": Row(
        "10,000 images by /predict/batch", 1, _everyone("npy"), [Goal("median_ms", BEST_PEER, 2)]
    ),
    "v2": Row("10,000 images by /v2", 1, _everyone("v2"), [Goal("median_ms", BEST_PEER, 2)]),
}
