import json

import pytest

from app.imaging.preprocessing import Preprocessing
from app.store.model import describe_model
from app.store.versions import Store
from tests.engines.networks import random_network


@pytest.fixture
def tiny(tmp_path):
    """Flags for a model that is quick to time."""
    model = describe_model(
        "tiny",
        random_network(16, 8, 3, leaky_slope=0.1),
        preprocessing=Preprocessing("resize", (4, 4)),
        classes="abc",
    )
    Store(tmp_path / "store").add(model)
    return "--store", tmp_path / "store", "--model", "tiny"


@pytest.mark.heavy
def test_every_engine_is_measured_or_explained(card, digits, tiny):
    pytest.importorskip("torch")
    report = json.loads(digits("doctor", "--json", *tiny, env=card.environment).stdout)

    findings = {finding["name"]: finding for finding in report["engines"]}
    assert list(findings) == ["numpy", "mlu", "cuda", "pycnnl"]
    assert findings["cuda"]["available"] or "finds no cuda device" in findings["cuda"]["reason"]
    for name in ("numpy", "mlu", "pycnnl"):
        assert findings[name]["same_answers"] == report["images"] == 10_000
        assert 0 < findings[name]["max_difference"] < 1e-5
        assert list(findings[name]["seconds"]) == ["1", "64", "10000"]
        assert findings[name]["course_ratio"] > 0
    assert findings["pycnnl"]["method"] == "one copy of the weights"


def test_the_table_shows_the_courses_measure(digits, tiny):
    shown = digits("doctor", "--engine", "numpy", *tiny).stdout
    assert "numpy: runs" in shown
    assert "Batch 10,000" in shown
    assert "full marks are at 200x" in shown


def test_a_named_engine_that_cannot_run_fails(card, digits, tiny):
    card.set("absent")
    ended = digits("doctor", "--engine", "pycnnl", *tiny, env=card.environment, succeeds=False)
    assert "pycnnl: unavailable" in ended.stdout
    assert "cnrtErrorNoDevice" in ended.stderr
