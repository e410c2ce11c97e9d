import math
import pickle
from collections import Counter

import numpy as np
import pytest

from app.datasets.mnist import load_test_set
from app.imaging.decoding import open_image
from app.imaging.line.paths import Step, best_path
from app.imaging.preprocessing import DIGIT, Preprocessing
from app.inference.reading import propose
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.model import describe_model
from app.store.versions import Store
from tests.api.samples import png
from tests.reading.lines import side_by_side
from tests.servers import serve


def proposal_for(rows):
    return propose(open_image(side_by_side(load_test_set().pixels[rows]), max_pixels=10**6))


def every_path(steps, start, length):
    if start == length:
        yield ()
    for step in steps:
        if step.start == start:
            yield from ((step, *rest) for rest in every_path(steps, step.end, length))


@pytest.mark.parametrize("seed", range(20))
def test_the_search_agrees_with_trying_every_path(seed):
    rng, length = np.random.default_rng(seed), 4  # short enough for the beam to hold every text
    steps = [
        Step(start, end, str(rng.integers(2)), rng.normal(0, 2), 1, None)
        for start in range(length)
        for end in range(start + 1, length + 1)
    ]
    odds = Counter()
    for path in every_path(steps, 0, length):
        odds["".join(step.sign for step in path)] += math.exp(sum(step.score for step in path))
    ((text, most),) = odds.most_common(1)

    path, share = best_path(steps, length)
    assert "".join(step.sign for step in path) == text
    assert share == pytest.approx(most / odds.total())


def test_candidates_grow_in_proportion_to_the_line():
    short, long = (len(proposal_for(np.tile(np.arange(10), times)).pixels) for times in (1, 8))
    assert 80 <= long <= 10 * short


def test_a_proposal_can_cross_processes():
    proposal = proposal_for(np.arange(5))
    copy = pickle.loads(pickle.dumps(proposal))
    assert (copy.lattice, copy.boxes) == (proposal.lattice, proposal.boxes)


@pytest.mark.parametrize(
    ("preprocessing", "classes"), [(DIGIT, "abc"), (Preprocessing("resize", (8, 8, 3)), "012")]
)
def test_only_a_model_of_framed_digits_reads_numbers(tmp_path, digits, preprocessing, classes):
    weights = np.zeros((np.prod(preprocessing.shape), 3), np.float32)
    network = Network((Layer(weights, np.zeros(3, np.float32)),))
    Store(tmp_path).add(
        describe_model("other", network, preprocessing=preprocessing, classes=classes)
    )
    (tmp_path / "7.png").write_bytes(png())
    flags, words = ("--store", tmp_path, "--model", "other"), "was not trained on framed digits"
    assert words in digits("read", "7.png", *flags, succeeds=False).stderr
    with serve(*flags) as server:
        response = server.client.post("/read", content=png())
    assert response.status_code == 422
    assert words in response.text
