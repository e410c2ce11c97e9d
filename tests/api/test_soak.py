from benchmarks.soak import soak


def test_a_short_soak_gets_no_wrong_or_crossed_answer():
    counts = soak(seconds=6).counts
    assert counts["right"] > 20
    assert counts["wrong"] == counts["unanswered"] == 0
