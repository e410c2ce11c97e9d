import math
import pickle
from collections import Counter

import numpy as np
import pytest

from app.datasets.mnist import load_test_set
from app.errors import BadValueError
from app.imaging.decoding import open_image
from app.imaging.line.paths import Step, best_path
from app.imaging.preprocessing import DIGIT, Preprocessing
from app.inference.classifier import Classifier
from app.inference.reading import propose, resolve
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.model import describe_model
from tests.reading.lines import side_by_side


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
    ("preprocessing", "classes"), [(DIGIT, "abc"), (Preprocessing("resize", (28, 28)), "012")]
)
def test_only_a_model_of_framed_digits_reads_numbers(preprocessing, classes):
    network = Network((Layer(np.zeros((784, 3), np.float32), np.zeros(3, np.float32)),), 0.0)
    model = describe_model("other", network, preprocessing=preprocessing, classes=classes)
    classifier, proposal = Classifier(model, "numpy"), proposal_for(np.arange(5))
    with pytest.raises(BadValueError, match="'other' was not trained on framed digits"):
        resolve(proposal, classifier.engine.probabilities(proposal.pixels), classifier)
