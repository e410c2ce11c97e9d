"""The arithmetic between a benchmark's turns and its verdicts."""

import pytest

import benchmarks  # noqa: F401  (turns ONNX Runtime's telemetry off, before it is imported)

pytest.importorskip("onnxruntime")

from benchmarks.serving.load import Turn
from benchmarks.serving.results import Runner, compare
from benchmarks.serving.rows import BEST_PEER, Goal


def runner(label, rates, **counts):
    counts = {"answered": 100, "failed": 0, "checked": 100, "wrong": 0} | counts
    turns = [Turn(rate=rate, median_ms=1000 / rate, p99_ms=1, **counts) for rate in rates]
    return Runner(label=label, turns=turns)


@pytest.mark.parametrize("metric", ["rate", "median_ms"])
def test_a_ratio_is_the_median_of_the_rounds_own_ratios(metric):
    runners = [runner("digits serve", [10, 30, 90]), runner("Mosec", [4, 30, 30])]
    found = compare("png", runners, Goal(metric, "Mosec", 2))
    assert (found.ratio, found.verdict) == (pytest.approx(2.5), "met")


def test_the_best_peer_is_the_hardest_to_beat():
    runners = [runner("Triton", [1]), runner("digits serve", [30]), runner("Mosec", [20])]
    found = compare("canvas", runners, Goal("rate", BEST_PEER, 2))
    assert (found.theirs.label, found.verdict) == ("Mosec", "missed")


@pytest.mark.parametrize("fault", [{"wrong": 1}, {"failed": 1}, {"checked": 0}])
def test_speed_counts_for_nothing_without_right_answers(fault):
    runners = [runner("digits serve", [90], **fault), runner("Mosec", [1])]
    assert compare("png", runners, Goal("rate", "Mosec", 2)).verdict.startswith("void")


def test_a_rival_that_dropped_out_is_not_beaten():
    runners = [runner("digits serve", [90]), Runner(label="Mosec", failure="It did not start.")]
    assert compare("png", runners, Goal("rate", "Mosec", 2)) is None
